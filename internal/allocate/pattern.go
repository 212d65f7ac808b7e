package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// An allotment is one device for one of a node's wants, by their places.
type allotment struct {
	want, shelf, index int32
	request, option    uint8
}

// allotmentBytes is the size of an allotment.
const allotmentBytes = 16

// refusal is the answer for wants that a node cannot serve.
type refusal struct{}

// allocateRoutine writes the allocations of the wants that compete only with others on
// their node, wherever that needs no search. It returns the indexes of the rest in
// rising order, or false if some node refuses.
func (a *Allocator) allocateRoutine(wants []Want, out *scribe) (rest []int, ok bool) {
	var local []int
	for i, w := range wants {
		// Another preference can read what a state leaves out.
		if a.options.Preference == nil && allOne(w.Nodes) && a.stateOf(w.Nodes[0]) != stateless && a.private(w.Nodes[0]) {
			local = append(slices.Grow(local, len(wants)-i), i)
		} else {
			rest = append(rest, i)
		}
	}
	slices.SortFunc(local, func(i, j int) int {
		return cmp.Or(cmp.Compare(wants[i].Nodes[0], wants[j].Nodes[0]), cmp.Compare(i, j))
	})
	var claims []*Claim
	for len(local) > 0 {
		slot := wants[local[0]].Nodes[0]
		for claims = claims[:0]; len(claims) < len(local) && wants[local[len(claims)]].Nodes[0] == slot; {
			claims = append(claims, wants[local[len(claims)]].Claim)
		}
		here := local[:len(claims)]
		switch answer := a.pattern(slot, claims).(type) {
		case []allotment:
			a.writePattern(out, slot, answer, wants, here)
		case refusal:
			return nil, false
		default:
			rest = append(rest, here...)
		}
		local = local[len(here):]
	}
	slices.Sort(rest)
	return rest, true
}

func (a *Allocator) private(slot ledger.Slot) bool { return a.ownPoolsOnly || a.site(slot).private() }

// pattern returns the allotments of some claims on a node, in the order of their
// allocations, or else refusal or hard.
func (a *Allocator) pattern(slot ledger.Slot, claims []*Claim) any {
	e := inventory.Entry{State: a.stateOf(slot), Question: a.query(aChoice, nil, claims).number}
	if answer := a.almanac.Answer(e); answer != nil {
		return answer
	}
	return a.inAHurry(e, func() (any, int) {
		at := a.site(slot)
		var jobs []job
		for i, claim := range claims {
			jobs = appendJobs(jobs, i, claim, at)
		}
		if a.assign(jobs, nil) != budget.Yes {
			return refusal{}, 0
		}
		grants := grantsOf(a.refine(jobs))
		pattern := make([]allotment, len(grants))
		for i, g := range grants {
			shelf := slices.IndexFunc(at.shelves, func(sh shelf) bool { return sh.stock == g.pool })
			pattern[i] = allotment{int32(g.want), int32(shelf), int32(g.index), uint8(g.request), uint8(g.option)}
		}
		return pattern, allotmentBytes * len(pattern)
	})
}

// writePattern gives a node's devices to the wants with the given indexes.
func (a *Allocator) writePattern(out *scribe, slot ledger.Slot, pattern []allotment, wants []Want, indexes []int) {
	var pools []*stock
	if seat := a.plainSeat(slot); seat != nil {
		pools = seat.Stocks
	} else {
		for _, sh := range a.site(slot).shelves {
			pools = append(pools, sh.stock)
		}
	}
	var pin snapshot.NodeTerms
	for len(pattern) > 0 {
		n := 1
		for n < len(pattern) && pattern[n].want == pattern[0].want {
			n++
		}
		if pin == nil {
			pin = out.pin(a.store.Name(slot))
		}
		want, devices := indexes[pattern[0].want], out.devices.Take(n)
		for i, p := range pattern[:n] {
			a.describeGrant(&devices[i], wants[want].Claim, grant{ref{pools[p.shelf], int(p.index)}, want, int(p.request), int(p.option)})
		}
		out.allocations[want], pattern = snapshot.Allocation{Devices: devices, Nodes: pin}, pattern[n:]
	}
}
