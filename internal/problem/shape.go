package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A Shape is a set of pods that no rule can tell apart, with the rules that
// apply to it.
type Shape struct {
	prototype
	// Restricted is set if some test may keep the shape off a node.
	Restricted bool
	// Confined is set if its node affinity names the only nodes that it may use.
	Confined bool

	named []ledger.Slot // those nodes, in order of name
	needs []need
	// claiming is set if it needs devices.
	claiming bool
	// mounting is set if Volumes has a say in where it goes, and competing are its volume claims
	// that may take a free volume.
	mounting  bool
	competing []lateClaim
	// tests do not depend on the placement, so verdicts keeps their outcome.
	tests    []test
	verdicts []verdict // by slot; made once many nodes have been tested
	tested   int
	// nodeRules are the exclusions that only ever concern one node at a time.
	nodeRules   []*Exclusion
	couplings   []coupling
	preferences []preference
	// selectedBy are the terms of running pods that select it.
	selectedBy []*ledger.HeldTerm[snapshot.Node, snapshot.Pod]
	// counters are told of each pod of this shape that is placed.
	counters []*counter
}

// A need is a request that is not zero.
type need struct {
	column  *ledger.Resource
	index   int
	amount  int64
	divisor wide.Divisor // of amount
}

// Claiming reports whether the shape needs devices.
func (s *Shape) Claiming() bool { return s.claiming }

// Among returns the nodes of d, in order of name, but for those that a Confined shape does not
// name. They must not be modified.
func (s *Shape) Among(d *ledger.Domain) []ledger.Slot {
	if !s.Confined {
		return d.Nodes()
	}
	return d.Filter(slices.Clone(s.named))
}

// Mounting reports whether the shape's volumes depend on the other pods of its node.
func (s *Shape) Mounting() bool { return s.mounting }

// Scarcest returns the request that is likeliest to run out. There is one,
// as every shape needs a place among a node's pods.
func (s *Shape) Scarcest() (*ledger.Resource, wide.Divisor) {
	need := &s.needs[0]
	return need.column, need.divisor
}

// A test is a rule whose outcome on a node does not depend on the placement.
// Tests are run on demand, so a decision pays only for the nodes that it visits.
type test struct {
	Reason
	passes predicate
	// fixed is set if no eviction can change the outcome.
	fixed bool
	// why, if not nil, gives the reason for a node that fails in place of Reason.
	why func(ledger.Slot) Reason
}

type predicate func(ledger.Slot) bool

type verdict uint8

const (
	untested verdict = iota
	admitted
	rejected
)

// passesTests keeps its answers once it has been asked about many of the slots.
func (s *Shape) passesTests(slot ledger.Slot, t *ledger.Table) bool {
	if s.verdicts == nil {
		// Most decisions test a few nodes, and must not pay for a table of all.
		const slotsPerTest = 64
		s.tested++
		if s.tested*slotsPerTest < t.Slots() {
			return s.failedTest(slot) == nil
		}
		s.verdicts = make([]verdict, t.Slots())
	}
	if s.verdicts[slot] == untested {
		s.verdicts[slot] = admitted
		if s.failedTest(slot) != nil {
			s.verdicts[slot] = rejected
		}
	}
	return s.verdicts[slot] == admitted
}

// failedTest returns the first test that a node fails, or nil.
func (s *Shape) failedTest(slot ledger.Slot) *test {
	for i := range s.tests {
		if !s.tests[i].passes(slot) {
			return &s.tests[i]
		}
	}
	return nil
}

func (t *test) reason(slot ledger.Slot) Reason {
	if t.why != nil {
		return t.why(slot)
	}
	return t.Reason
}

// Suits reports whether a node passes the tests that no eviction can change.
func (s *Shape) Suits(slot ledger.Slot) bool {
	for i := range s.tests {
		if t := &s.tests[i]; t.fixed && !t.passes(slot) {
			return false
		}
	}
	return true
}

// A coupling is a rule whose outcome on a node depends on pods of the group
// that are placed on other nodes.
type coupling struct {
	Reason
	// partitions are all that it reads of a node.
	partitions []Partition
	// allows reports whether one more pod may go on the node.
	allows predicate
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

// A ShapeSet says of each shape whether it is in the set.
type ShapeSet []bool

// Covers reports whether s has every shape of other.
func (s ShapeSet) Covers(other ShapeSet) bool {
	for shape, in := range other {
		if in && !s[shape] {
			return false
		}
	}
	return true
}

func (s ShapeSet) empty() bool { return !slices.Contains(s, true) }
