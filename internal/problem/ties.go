package problem

import (
	"slices"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Seat is some pods of a shape on a node.
type Seat struct {
	Shape int
	Slot  ledger.Slot
	Pods  int
}

// A wantList has each claim that some seats need allocated.
type wantList struct {
	wants []allocate.Want
	// firsts has, for each want, the entry and the seat that first needed it.
	firsts []firstUse
	shared map[*SharedClaim]int // by index in wants
}

type firstUse struct {
	entry, group string
	seat         int
}

func (d *Devices) wants(seats []Seat, onlyTied bool) *wantList {
	l := &wantList{wants: make([]allocate.Want, 0, len(seats)), firsts: make([]firstUse, 0, len(seats)), shared: map[*SharedClaim]int{}}
	slots := make([]ledger.Slot, len(seats))
	for i, seat := range seats {
		slots[i] = seat.Slot
		uses := d.shapes[seat.Shape].uses
		if extended, _ := d.extendedOn(seat.Shape, seat.Slot); extended != nil {
			uses = append(slices.Clip(uses), claimUse{Claim: extended, entry: snapshot.ExtendedResources})
		}
		for _, use := range uses {
			if use.tied || !onlyTied {
				l.add(use, i, seat.Pods, slots[i:i+1:i+1])
			}
		}
	}
	for _, i := range l.shared {
		slices.SortFunc(l.wants[i].Nodes, d.p.Table.ByName)
		l.wants[i].Nodes = slices.Compact(l.wants[i].Nodes)
	}
	return l
}

func (l *wantList) add(use claimUse, seat, pods int, node []ledger.Slot) {
	if i, known := l.shared[use.shared]; known {
		l.wants[i].Nodes = append(l.wants[i].Nodes, node...)
		return
	}
	if use.shared != nil {
		l.shared[use.shared], pods, node = len(l.wants), 1, slices.Clone(node)
	}
	for range pods {
		l.wants, l.firsts = append(l.wants, allocate.Want{Claim: use.Claim, Nodes: node}), append(l.firsts, firstUse{use.entry, use.group, seat})
	}
}

// Serve decides whether the claims of some seats, each node's of which fit on their
// own, can all be met, going by the relaxed form of those that are shared. If not, it returns
// the nodes of some that cannot, whatever pods are added.
func (d *Devices) Serve(seats []Seat) (answer budget.Answer, blamed []ledger.Slot) {
	if d == nil || !d.Tied {
		return budget.Yes, nil
	}
	l := d.wants(seats, d.Separable)
	for shared, i := range l.shared {
		l.wants[i].Claim = shared.relaxed
	}
	answer, conflict := d.Serves(l.wants)
	for i, want := range l.wants {
		if answer == budget.Unknown || slices.Contains(conflict, i) {
			blamed = append(blamed, want.Nodes...)
		}
	}
	return answer, blamed
}

// ServeInFull has the last word on seats that Serve accepts. Its refusal says nothing
// of other seats, not even of these with more beside them.
func (d *Devices) ServeInFull(seats []Seat) budget.Answer {
	if d == nil || !d.uneven {
		return budget.Yes
	}
	answer, _ := d.Serves(d.wants(seats, d.Separable).wants)
	return answer
}

// Served reports whether the claims of the placement are known to be met.
func (d *Devices) Served() bool { return d.servedWith() }

// Admits is Served with one more pod.
func (d *Devices) Admits(shape int, slot ledger.Slot) bool { return d.servedWith(Seat{shape, slot, 1}) }

func (d *Devices) servedWith(seats ...Seat) bool {
	if d == nil || !d.Tied {
		return true
	}
	for _, step := range d.p.steps {
		seats = append(seats, Seat{step.Lot.Shape, step.Slot, step.Count})
	}
	answer, _ := d.Serve(seats)
	return answer == budget.Yes && d.ServeInFull(seats) == budget.Yes
}

// Bind allocates the claims of some bindings, each of which has a seat of one pod.
// It returns false if the budget does not allow that.
func (d *Devices) Bind(bindings []snapshot.Binding, seats []Seat) ([]snapshot.ClaimBinding, bool) {
	l := d.wants(seats, false)
	if len(l.wants) == 0 {
		return nil, true
	}
	allocations, answer := d.Allocate(l.wants)
	if answer != budget.Yes {
		return nil, false
	}
	claims := make([]snapshot.ClaimBinding, len(allocations))
	for i, first := range l.firsts {
		if claims[i] = (snapshot.ClaimBinding{Group: first.group, Name: first.entry, Allocation: allocations[i]}); first.group == "" {
			claims[i].Pod = bindings[first.seat].Pod
		}
	}
	return claims, true
}

// Sure reports whether every refusal so far was proved.
func (d *Devices) Sure() bool { return d == nil || !d.Unproved() }

// Failure returns the first error of a selector or a claim.
func (d *Devices) Failure() error {
	if d == nil {
		return nil
	}
	return d.Err()
}
