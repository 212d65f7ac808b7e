package allocate

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// This file answers the routine questions about one node, those that need no search,
// once for each state. BenchmarkDevices and the peers' scenarios show the gain.
//
// What the almanac happens to have changes no answer and no count of steps. An answer
// that is missing is worked out first in a hurry, which spends nothing and leaves no
// trace, and all that follows depends on the answer alone.

// A pace says whether a question may go on to the search.
type pace uint8

const (
	thorough pace = iota
	hurried
	thwarted // hurried, and it came to the search
)

// mayNotSearch reports whether the question is hurried, and notes that it came this far.
func (a *Allocator) mayNotSearch() bool {
	if a.pace != thorough {
		a.pace = thwarted
	}
	return a.pace != thorough
}

// hard is the answer to a question that needs the search or meets an error.
type hard struct{}

// inAHurry works out an answer, or hard, and records it with its size in bytes.
func (a *Allocator) inAHurry(e inventory.Entry, work func() (answer any, bytes int)) any {
	a.pace = hurried
	answer, size := work()
	if a.pace == thwarted || a.err != nil {
		answer, size = hard{}, 0
	}
	if a.pace, a.err = thorough, nil; a.meter.Err() == nil { // or else it may have been cut short
		a.almanac.Record(e, answer, size)
	}
	return answer
}

// A query is the claims of a question about one node, as Capacity takes them.
type query struct {
	text   key
	number int32 // in the almanac
	base   []Load
	each   []*Claim
}

// A routine has what an allocator keeps beside its almanac.
type routine struct {
	pace    pace
	queries map[string]*query
	latest  [aReason + 1]*query // of each sort, since most questions repeat the last
	written key                 // scratch
	glances []glance            // by slot
	// shown has the counts that were found to fit, for which no proof is kept yet.
	shown []showing
}

type showing struct {
	slot ledger.Slot
	*query
}

func (a *Allocator) query(sort byte, base []Load, each []*Claim) *query {
	text := append(a.written[:0], sort).number(len(base))
	for _, load := range base {
		text = text.number(load.Claim.id).number(load.Count)
	}
	for _, claim := range each {
		text = text.number(claim.id)
	}
	a.written = text
	if q := a.latest[sort]; q != nil && bytes.Equal(q.text, text) {
		return q
	}
	q := a.queries[string(text)]
	if q == nil {
		if q = (&query{slices.Clone(text), a.almanac.Number(text), slices.Clone(base), slices.Clone(each)}); a.queries == nil {
			a.queries = map[string]*query{}
		}
		a.queries[string(text)] = q
	}
	a.latest[sort] = q
	return q
}

// A bracket says that a node serves at least some rounds and at most some. Each is -1
// for not even the fixed part, and many if the rounds take nothing.
type bracket struct{ least, most int32 }

// unbracketed says nothing.
var unbracketed = bracket{-1, many}

// A glance is the latest bracket of a node. A refusal passes over the nodes several
// times with one question.
type glance struct {
	question int32
	bracket
}

// routineRounds is how far a bracket's least goes. A bracket is for any number of pods
// that may be asked about, and a shareable device can serve them without end.
const routineRounds = 64

// routineCapacity is Capacity, if the bracket of the node's state settles it.
func (a *Allocator) routineCapacity(slot ledger.Slot, base []Load, each []*Claim, most int) (pods int, settled bool) {
	if !a.open() {
		return 0, false
	}
	if a.glances == nil {
		a.glances = make([]glance, a.store.Slots())
	}
	g := &a.glances[slot]
	if q := a.query(aCount, base, each); g.question != q.number {
		*g = glance{q.number, a.bracketOf(slot, q)}
		if g.least >= 0 && g.most > 0 {
			a.show(showing{slot, q})
		}
	}
	pods = max(min(most, int(g.most)), 0)
	return pods, pods == 0 || int(g.least) >= pods
}

// bracketOf finds a bracket in the almanac, or adds it.
func (a *Allocator) bracketOf(slot ledger.Slot, q *query) bracket {
	e := inventory.Entry{State: a.stateOf(slot), Question: q.number}
	if e.State == stateless {
		return unbracketed
	}
	answer := a.almanac.Answer(e)
	if answer == nil {
		answer = a.inAHurry(e, func() (any, int) { return a.bracket(slot, q, a.meter), 0 })
	}
	if b, ok := answer.(bracket); ok {
		return b
	}
	return unbracketed
}

// bracket counts and then attempts, and leaves the picks in the scene.
func (a *Allocator) bracket(slot ledger.Slot, q *query, meter *budget.Meter) bracket {
	s, grows := a.poseLoads(slot, q.base, q.each)
	if !a.stage(s) {
		return bracket{-1, -1}
	}
	b := bracket{least: -1, most: int32(s.bound(many))}
	switch {
	case b.most < 0:
	case grows:
		b.least = int32(s.attempt(min(int(b.most), routineRounds), meter))
	case s.attempt(0, meter) == 0:
		b.least = many
	}
	return b
}

// mostShown bounds the memory of shown, at the cost of finding the proofs.
const mostShown = 1 << 16

func (a *Allocator) show(s showing) {
	if a.shown = append(a.shown, s); len(a.shown) == mostShown {
		a.proveShown()
	}
}

// proveShown keeps a proof of each count that was shown to fit. They are seldom needed,
// and the attempt that found one finds it again. The scene stays as it is.
func (a *Allocator) proveShown() {
	if len(a.shown) == 0 {
		return
	}
	outer, proved := a.scene, map[showing]bool{}
	a.scene = scene{}
	patient := budget.New(context.Background(), 0) // a plan needs its devices even after the deadline
	for _, s := range a.shown {
		if !proved[s] {
			a.bracket(s.slot, s.query, patient)
			a.keep(a.scene.proof())
			proved[s] = true
		}
	}
	a.scene, a.shown = outer, a.shown[:0]
}

// Reason is Explain as a clause.
func (a *Allocator) Reason(slot ledger.Slot, base []Load, each []*Claim) string {
	if state := a.stateOf(slot); state != stateless && a.err == nil {
		e := inventory.Entry{State: state, Question: a.query(aReason, base, each).number}
		answer := a.almanac.Answer(e)
		if answer == nil {
			answer = a.inAHurry(e, func() (any, int) {
				text := a.explain(slices.Clone(a.accuseAll(a.site(slot), base, each))).String()
				return text, len(text)
			})
		}
		if text, ok := answer.(string); ok {
			return text
		}
	}
	return a.Explain(slot, base, each).String()
}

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
		want, devices := indexes[pattern[0].want], out.devices.take(n)
		for i, p := range pattern[:n] {
			a.describeGrant(&devices[i], wants[want].Claim, grant{ref{pools[p.shelf], int(p.index)}, want, int(p.request), int(p.option)})
		}
		out.allocations[want], pattern = snapshot.Allocation{Devices: devices, Nodes: pin}, pattern[n:]
	}
}
