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
	ofLot []int      // pods placed, by lot
	units []progress // by unit
	// patterns, if it is kept, has the pods of each shape on each touched node.
	patterns map[ledger.Slot][]int
}

type progress struct {
	pods   int
	weight int         // towards the quorum
	first  ledger.Slot // where its first pod is, if it has one
}

// Scratch is the memory of a Placement that grows with the cluster or the plan.
// The zero value is ready to use.
type Scratch struct {
	steps []Step
	// rowOf, by slot, is one more than the node's index in touched, or zero.
	rowOf   []int32
	touched []ledger.Slot
	taken   []int64 // for each touched node, by resource
}

func newPlacement(p *Problem, scratch *Scratch) Placement {
	if scratch == nil {
		scratch = new(Scratch)
	}
	if missing := p.Table.Slots() - len(scratch.rowOf); missing > 0 {
		scratch.rowOf = append(scratch.rowOf, make([]int32, missing)...)
	}
	return Placement{Scratch: scratch, ofLot: make([]int, len(p.Lots)), units: make([]progress, len(p.Units))}
}

// Release leaves the Scratch ready for another problem. It ends the use of p.
func (p *Problem) Release() {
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
func (p *Problem) Steps() []Step { return p.steps }

// Touched returns the nodes that have had a pod since the placement was empty.
func (p *Problem) Touched() []ledger.Slot { return p.touched }

// IsTouched reports whether a node is among Touched.
func (p *Problem) IsTouched(slot ledger.Slot) bool { return p.rowOf[slot] != 0 }

// Left returns the number of a lot's pods that are not placed.
func (p *Problem) Left(lot *Lot) int { return len(lot.Pods) - p.ofLot[lot.ID] }

// Placed returns the number of a unit's pods that are placed.
func (p *Problem) Placed(u *Unit) int { return p.units[u.ID].pods }

// Gained returns how much of its quorum a unit has: its pods, or the weight of
// the children that have any.
func (p *Problem) Gained(u *Unit) int { return p.units[u.ID].weight }

// First returns the node of the first pod placed of a unit.
func (p *Problem) First(u *Unit) ledger.Slot { return p.units[u.ID].first }

// Taken returns what the placement takes from a node, until the next step.
func (p *Problem) Taken(slot ledger.Slot) ledger.Taken {
	return ledger.Taken{Resources: p.Resources, Amounts: p.takenFrom(slot)}
}

// PodsOn returns the number of pods placed on a node that is touched.
func (p *Problem) PodsOn(slot ledger.Slot) int { return int(p.takenFrom(slot)[len(p.Resources)-1]) }

func (p *Problem) takenFrom(slot ledger.Slot) []int64 {
	end := int(p.rowOf[slot]) * len(p.Resources)
	return p.taken[max(end-len(p.Resources), 0):end]
}

// KeepPatterns makes Pattern work from now on. The placement must be empty.
func (p *Problem) KeepPatterns() { p.patterns = map[ledger.Slot][]int{} }

// Pattern returns the pods of each shape on a node, until the next step. It may be
// nil if there are none.
func (p *Problem) Pattern(slot ledger.Slot) []int { return p.patterns[slot] }

// Put takes a step, which the node must have room for.
func (p *Problem) Put(step Step) {
	if !p.IsTouched(step.Slot) {
		p.touched = append(p.touched, step.Slot)
		for range p.Resources {
			p.taken = append(p.taken, 0)
		}
		p.rowOf[step.Slot] = int32(len(p.touched))
	}
	p.steps = append(p.steps, step)
	p.account(step, step.Count)
}

// Undo takes back the steps after the first mark.
func (p *Problem) Undo(mark int) {
	for _, step := range slices.Backward(p.steps[mark:]) {
		p.account(step, -step.Count)
	}
	clear(p.steps[mark:])
	if p.steps = p.steps[:mark]; mark == 0 {
		p.forgetTouched()
	}
}

func (p *Problem) account(step Step, n int) {
	taken := p.takenFrom(step.Slot)
	for r, request := range p.Shapes[step.Lot.Shape].Requests {
		taken[r] += request * int64(n)
	}
	if p.patterns != nil {
		if p.patterns[step.Slot] == nil {
			p.patterns[step.Slot] = make([]int, len(p.Shapes))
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
		weight = u.Weight * (order(at.pods > 0) - order(had))
	}
}

// Note shows n more pods of a shape on a node to the rules between pods, and
// takes no room. A negative n takes that back.
func (p *Problem) Note(shape int, slot ledger.Slot, n int) {
	for _, c := range p.Shapes[shape].counters {
		if c.worth != nil {
			c.add(slot, c.worth[shape]*int64(n))
		} else {
			c.add(slot, int64(n))
		}
	}
}

// Capacity returns how many more pods of a shape, up to most, a node takes by
// every rule but the shape's couplings and the ties between claims.
func (p *Problem) Capacity(shape int, slot ledger.Slot, most int) int {
	s, taken, n := &p.Shapes[shape], p.takenFrom(slot), int64(most)
	for i := range s.needs {
		need := &s.needs[i]
		free := need.column.Free(slot)
		if len(taken) > 0 {
			free -= taken[need.index]
		}
		if free < need.amount {
			return 0
		}
		// A division costs more than the rest together, and large pods seldom need one.
		if free-need.amount < need.amount {
			n = min(n, 1)
		} else if n > 1 {
			n = min(n, free/need.amount)
		}
	}
	if s.Restricted && !p.admits(s, slot) {
		return 0
	}
	for _, e := range s.nodeRules {
		if !e.allows(shape, slot) {
			return 0
		}
		if e.Left[shape] && e.Right[shape] && e.Of(slot) != NoPart {
			n = min(n, 1)
		}
	}
	if s.claiming && n > 0 {
		return p.Devices.Most(slot, p.patterns[slot], shape, int(n))
	}
	return int(n)
}

// Count returns the sum of Capacity over the nodes, or most if that is less.
func (p *Problem) Count(shape int, nodes []ledger.Slot, most int) int {
	left, needs := most, p.Shapes[shape].needs
	scarce, amount := needs[0].column, needs[0].amount // every shape needs a place among a node's pods
	for _, slot := range nodes {
		if scarce.Free(slot) < amount { // in a busy cluster, most nodes end here
			continue
		}
		if left -= p.Capacity(shape, slot, left); left == 0 {
			break
		}
	}
	return most - left
}

// Coupled reports whether pods of the group on other nodes can decide whether
// the shape fits a node.
func (s *Shape) Coupled() bool { return len(s.couplings) > 0 }

// Reads returns the partitions, wider than a node, through which pods on other
// nodes affect the shape's couplings and preferences.
func (s *Shape) Reads() (partitions []Partition) {
	for _, c := range s.couplings {
		for _, partition := range c.partitions {
			if !partition.PerNode {
				partitions = append(partitions, partition)
			}
		}
	}
	for _, l := range s.leanings {
		if l.across != nil {
			partitions = append(partitions, *l.across)
		}
	}
	return partitions
}

// Allows reports whether the shape's couplings let one more pod on a node. If
// not, alike says whether the same goes for the nodes that are with it in all
// of Reads.
func (s *Shape) Allows(slot ledger.Slot) (ok, alike bool) {
	for i := range s.couplings {
		if c := &s.couplings[i]; !c.allows(slot) {
			return false, !slices.ContainsFunc(c.partitions, func(p Partition) bool { return p.PerNode })
		}
	}
	return true, false
}

// Obstacle returns the first reason for which one more pod of a shape does not
// fit a node, if there is one.
func (p *Problem) Obstacle(shape int, slot ledger.Slot) (Reason, bool) {
	s := &p.Shapes[shape]
	if reason, fails := s.failedTest(slot); fails {
		return reason, true
	}
	for _, need := range s.needs {
		if need.column.Free(slot)-p.Taken(slot).Of(need.column) < need.amount {
			return Reason{RuleResource, need.column.Name()}, true
		}
	}
	for _, e := range s.nodeRules {
		if !e.allows(shape, slot) {
			return e.reason, true
		}
	}
	for _, c := range s.couplings {
		if !c.allows(slot) {
			return c.Reason, true
		}
	}
	if s.claiming {
		return p.Devices.obstacle(shape, slot)
	}
	return Reason{}, false
}
