package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
)

// A Step puts some pods of a lot on a node.
type Step struct {
	Lot   *Lot
	Slot  ledger.Slot
	Count int
}

// A Placement is a stack of steps, with what they take and what they achieve.
type Placement struct {
	*Scratch
	// Exclusivities are the rules between units, which count those that have pods.
	Exclusivities []*Exclusivity

	resources []*ledger.Resource
	shapes    []Shape
	// patterns, if it is kept, has the pods of each shape on each touched node.
	patterns map[ledger.Slot][]int
}

type progress struct {
	pods   int
	weight int         // towards the quorum
	first  ledger.Slot // where its first pod is, if it has one
}

// Scratch is the memory of a Problem that the next can use again. The zero value is
// ready to use.
type Scratch struct {
	steps []Step
	ofLot []int      // pods placed, by lot
	units []progress // by unit
	// rowOf, by slot, is one more than the node's index in touched, or zero.
	rowOf   []int32
	touched []ledger.Slot
	taken   []int64 // for each touched node, by resource

	sieved []ledger.Fit
}

func newPlacement(p *Problem, scratch *Scratch) Placement {
	if scratch == nil {
		scratch = new(Scratch)
	}
	if missing := p.Table.Slots() - len(scratch.rowOf); missing > 0 {
		scratch.rowOf = append(scratch.rowOf, make([]int32, missing)...)
	}
	scratch.ofLot = append(scratch.ofLot[:0], make([]int, len(p.Lots))...)
	scratch.units = append(scratch.units[:0], make([]progress, len(p.Units))...)
	return Placement{Scratch: scratch, resources: p.Resources, shapes: p.Shapes}
}

// Release leaves the Scratch ready for another problem. It ends the use of p.
func (p *Placement) Release() {
	if p.Scratch != nil {
		clear(p.steps)
		p.steps = p.steps[:0]
		p.forgetTouched()
	}
}

func (s *Scratch) forgetTouched() {
	for _, slot := range s.touched {
		s.rowOf[slot] = 0
	}
	s.touched, s.taken = s.touched[:0], s.taken[:0]
}

// Steps returns the steps so far. Its length is a mark for Undo.
func (p *Placement) Steps() []Step { return p.steps }

// Touched returns the nodes that have had a pod since the placement was empty.
func (p *Placement) Touched() []ledger.Slot { return p.touched }

// IsTouched reports whether a node is among Touched.
func (p *Placement) IsTouched(slot ledger.Slot) bool { return p.rowOf[slot] != 0 }

// Left returns the number of a lot's pods that are not placed.
func (p *Placement) Left(lot *Lot) int { return len(lot.Pods) - p.ofLot[lot.ID] }

// Placed returns the number of a unit's pods that are placed.
func (p *Placement) Placed(u *Unit) int { return p.units[u.ID].pods }

// Gained returns how much of its quorum a unit has: its pods, or the weight of
// the children that have any.
func (p *Placement) Gained(u *Unit) int { return p.units[u.ID].weight }

// First returns the node of the first pod placed of a unit.
func (p *Placement) First(u *Unit) ledger.Slot { return p.units[u.ID].first }

// Taken returns what the placement takes from a node, until the next step.
func (p *Placement) Taken(slot ledger.Slot) ledger.Taken {
	return ledger.Taken{Resources: p.resources, Amounts: p.takenFrom(slot)}
}

// PodsOn returns the number of pods placed on a node that is touched.
func (p *Placement) PodsOn(slot ledger.Slot) int { return int(p.takenFrom(slot)[len(p.resources)-1]) }

func (p *Placement) takenFrom(slot ledger.Slot) []int64 {
	end := int(p.rowOf[slot]) * len(p.resources)
	return p.taken[max(end-len(p.resources), 0):end]
}

// KeepPatterns makes Pattern work from now on. The placement must be empty.
func (p *Placement) KeepPatterns() { p.patterns = map[ledger.Slot][]int{} }

// Pattern returns the pods of each shape on a node, until the next step. It may be
// nil if there are none.
func (p *Placement) Pattern(slot ledger.Slot) []int { return p.patterns[slot] }

// Put takes a step, which the node must have room for.
func (p *Placement) Put(step Step) {
	if !p.IsTouched(step.Slot) {
		p.touched = append(p.touched, step.Slot)
		p.taken = append(p.taken, make([]int64, len(p.resources))...)
		p.rowOf[step.Slot] = int32(len(p.touched))
	}
	p.steps = append(p.steps, step)
	p.account(step, step.Count)
}

// Undo takes back the steps after the first mark.
func (p *Placement) Undo(mark int) {
	for _, step := range slices.Backward(p.steps[mark:]) {
		p.account(step, -step.Count)
	}
	clear(p.steps[mark:])
	p.steps = p.steps[:mark]
	if mark == 0 {
		p.forgetTouched()
	}
}

func (p *Placement) account(step Step, n int) {
	taken := p.takenFrom(step.Slot)
	for r, request := range p.shapes[step.Lot.Shape].Requests {
		taken[r] += request * int64(n)
	}
	if p.patterns != nil {
		if p.patterns[step.Slot] == nil {
			p.patterns[step.Slot] = make([]int, len(p.shapes))
		}
		p.patterns[step.Slot][step.Lot.Shape] += n
	}
	p.Note(step.Lot.Shape, step.Slot, n)
	p.ofLot[step.Lot.ID] += n
	weight := n
	for u := step.Lot.Unit; u != nil; u = u.Parent {
		at := &p.units[u.ID]
		had := at.pods > 0
		if !had {
			at.first = step.Slot
		}
		at.pods, at.weight = at.pods+n, at.weight+weight
		starts := oneIf(at.pods > 0) - oneIf(had)
		if u.Set != nil {
			p.Exclusivity(u).started.add(step.Slot, int64(starts))
		}
		weight = u.Weight * starts
	}
}

// Note shows n more pods of a shape on a node to the rules between pods, and
// takes no room. A negative n takes that back.
func (p *Placement) Note(shape int, slot ledger.Slot, n int) {
	for _, c := range p.shapes[shape].counters {
		if c.worth != nil {
			c.add(slot, c.worth[shape]*int64(n))
		} else {
			c.add(slot, int64(n))
		}
	}
}
