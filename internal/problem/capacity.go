package problem

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
)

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
		n = min(n, need.divisor.Into(free))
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

// SieveSize is the number of nodes that are best sieved together.
const SieveSize = 128

// Sieve returns, in order and until the next call, those of the nodes that would have
// room for some pods of a shape, up to most, if the placement were empty. It takes a
// fraction of the time of Capacity, which Confirm then seldom needs.
func (p *Problem) Sieve(shape int, nodes []ledger.Slot, most int) []ledger.Fit {
	p.sieved = slices.Grow(p.sieved[:0], len(nodes))
	fits := p.sieved[:len(nodes)]
	for i, slot := range nodes {
		fits[i] = ledger.Fit{Slot: slot, Pods: int32(min(most, math.MaxInt32))}
	}
	for _, need := range p.Shapes[shape].needs {
		fits = need.column.Sieve(fits, need.divisor)
	}
	return fits
}

// Confirm is Capacity for a node that Sieve kept, given at least the same most.
func (p *Problem) Confirm(shape int, fit ledger.Fit, most int) int {
	if s := &p.Shapes[shape]; !s.Restricted && !s.claiming && len(s.nodeRules) == 0 && !p.IsTouched(fit.Slot) {
		return min(int(fit.Pods), most)
	}
	return p.Capacity(shape, fit.Slot, most)
}

// Count returns the sum of Capacity over the nodes, or most if that is less.
func (p *Problem) Count(shape int, nodes []ledger.Slot, most int) int {
	left := most
	for some := range slices.Chunk(nodes, SieveSize) {
		for _, fit := range p.Sieve(shape, some, left) {
			if left -= p.Confirm(shape, fit, left); left == 0 {
				return most
			}
		}
	}
	return most - left
}

// CountAtMost bounds Count by the shape's scarcest request alone, in a fifth of the time.
func (p *Problem) CountAtMost(shape int, nodes []ledger.Slot, most int) int {
	resource, request := p.Scarcest(shape)
	return resource.Portions(nodes, request, most)
}

// Scarcest returns the request of a shape that is likeliest to run out. There is one,
// as every shape needs a place among a node's pods.
func (p *Problem) Scarcest(shape int) (*ledger.Resource, wide.Divisor) {
	need := &p.Shapes[shape].needs[0]
	return need.column, need.divisor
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
	for _, l := range s.preferences {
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
	if t := s.failedTest(slot); t != nil {
		return t.reason(slot), true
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
