package problem

import (
	"iter"
	"math"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Problem is a group on a snapshot, with a tentative placement that starts
// out empty. Its own methods say what fits beside that placement. It is for one
// goroutine and one decision.
type Problem struct {
	*Group
	// Table is the snapshot's, less the room that nominated pods hold.
	Table     *ledger.Table
	Cluster   *ledger.Domain
	Resources []*ledger.Resource
	Shapes    []Shape

	// The rules that tie the group's own pods to each other. What other pods
	// and the nodes allow is in each shape's tests.
	Exclusions []*Exclusion
	Affinities []*Affinity
	Spreads    []*Spread
	Limits     []*Limit
	// Devices is nil if no pod needs any.
	Devices *Devices
	// Ties is nil unless pods on one node can decide whether another has devices for its own.
	Ties *Ties
	// Volumes is nil unless some shape is Mounting.
	Volumes *Volumes
	// Sharings are the claims, of devices or volumes, that keep several pods in one region.
	Sharings []Sharing

	// Shortfalls are those of the group's floor. If there are any, nothing may be placed.
	// FloorEnforced is set if there is a floor, and the caller sees to it.
	Shortfalls    []Shortfall
	FloorEnforced bool

	Placement

	snap     *snapshot.Snapshot
	store    *store
	nominees []resident
	viewer   *Viewer // nil until it is needed
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Node returns the node in a slot.
func (p *Problem) Node(slot ledger.Slot) *snapshot.Node { return p.store.Node(slot) }

// Confined reports whether every shape is.
func (p *Problem) Confined() bool {
	return !slices.ContainsFunc(p.Shapes, func(s Shape) bool { return !s.Confined })
}

// NamedIn returns, in order of name, the nodes of d that some shape names. All must be Confined.
func (p *Problem) NamedIn(d *ledger.Domain) (nodes []ledger.Slot) {
	for shape := range p.Shapes {
		nodes = append(nodes, p.Shapes[shape].Among(d)...)
	}
	slices.SortFunc(nodes, p.Table.ByName)
	return slices.Compact(nodes)
}

// LeastRoom returns the room below which no node holds a pod of the shape.
func (p *Problem) LeastRoom(shape int) ledger.Room {
	return p.Table.RoomOf(ledger.Taken{Resources: p.Resources, Amounts: p.Shapes[shape].Requests}.Of)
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
		n = min(n, need.divisor.Into(free))
	}
	if s.Restricted && !s.passesTests(slot, p.Table) {
		return 0
	}
	for _, e := range s.nodeRules {
		if !e.Allows(shape, slot) {
			return 0
		}
		if e.Left[shape] && e.Right[shape] && e.Of(slot) != NoPart {
			n = min(n, 1)
		}
	}
	if s.claiming || s.mounting {
		return p.MostBeside(slot, p.patterns[slot], shape, int(n))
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
		fits = need.column.Filter(fits, need.divisor)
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
			left -= p.Confirm(shape, fit, left)
			if left == 0 {
				return most
			}
		}
	}
	return most - left
}

// CountAtMost bounds Count by the shape's scarcest request alone, in a fifth of the time.
func (p *Problem) CountAtMost(shape int, nodes []ledger.Slot, most int) int {
	resource, request := p.Shapes[shape].Scarcest()
	return resource.Portions(nodes, request, most)
}

// Obstacle returns the first of Obstacles, if there is one.
func (p *Problem) Obstacle(shape int, slot ledger.Slot) (Reason, bool) {
	for reason := range p.Obstacles(shape, slot) {
		return reason, true
	}
	return Reason{}, false
}

// Obstacles yields each reason for which one more pod of a shape does not fit a node.
// Two rules may give the same.
func (p *Problem) Obstacles(shape int, slot ledger.Slot) iter.Seq[Reason] {
	return func(yield func(Reason) bool) { p.eachObstacle(shape, slot, yield) }
}

func (p *Problem) eachObstacle(shape int, slot ledger.Slot, yield func(Reason) bool) {
	s := &p.Shapes[shape]
	for i := range s.tests {
		if t := &s.tests[i]; !t.passes(slot) && !yield(t.reason(slot)) {
			return
		}
	}
	for _, need := range s.needs {
		if need.column.Free(slot)-p.Taken(slot).Of(need.column) < need.amount && !yield(Reason{RuleResource, need.column.Name()}) {
			return
		}
	}
	for _, e := range s.nodeRules {
		if !e.Allows(shape, slot) && !yield(e.reason) {
			return
		}
	}
	for _, c := range s.couplings {
		if !c.allows(slot) && !yield(c.Reason) {
			return
		}
	}
	if s.mounting {
		if reason, blocked := p.Volumes.obstacle(shape, slot); blocked && !yield(reason) {
			return
		}
	}
	if !s.claiming {
		return
	}
	reason, blocked := p.Devices.obstacle(slot, p.Pattern(slot), shape)
	if !blocked {
		reason, blocked = p.Ties.obstacle(shape, slot)
	}
	if blocked {
		yield(reason)
	}
}

// Eligible reports whether a node passes those rules of Capacity that are not about
// room, devices or what the volumes of its pods take together.
func (p *Problem) Eligible(shape int, slot ledger.Slot) bool {
	s := &p.Shapes[shape]
	return (!s.Restricted || s.passesTests(slot, p.Table)) && !slices.ContainsFunc(s.nodeRules, func(e *Exclusion) bool { return !e.Allows(shape, slot) })
}

// MostOnNode returns how many pods of a shape can share a node that has no others.
func (p *Problem) MostOnNode(shape int, slot ledger.Slot) int {
	s := &p.Shapes[shape]
	if slices.ContainsFunc(s.nodeRules, func(e *Exclusion) bool { return e.Left[shape] && e.Right[shape] && e.Of(slot) != NoPart }) {
		return 1
	}
	return s.Count
}
