package allocate

import (
	"context"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
)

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
	g := a.glances.ref(slot)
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

// A showing is a query for which a node's bracket has shown that something fits.
type showing struct {
	slot ledger.Slot
	*query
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
