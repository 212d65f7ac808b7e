package problem

import (
	"iter"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Part is the number of one domain of a Partition. It depends on the
// snapshot's history, so nothing may be ordered by it.
type Part int32

// NoPart is the Part of a node that is in no domain.
const NoPart = Part(ledger.NoLabel)

// A Partition divides the nodes into the domains that a rule reads.
type Partition struct {
	Of func(ledger.Slot) Part
	// PerNode is set if no domain has two nodes.
	PerNode bool
}

func (p *Problem) byKey(key string) Partition {
	column := p.Table.Column(key)
	return Partition{func(slot ledger.Slot) Part { return Part(column.Of(slot)) }, p.Table.PerNode(column)}
}

// ByKeys returns the partition whose domains agree on all the keys.
func (p *Problem) ByKeys(keys []string) Partition {
	if len(keys) == 1 {
		return p.byKey(keys[0])
	}
	parts := make([]Part, p.Table.Slots())
	for i, domain := range p.Cluster.Split(keys...) {
		for _, slot := range domain.Nodes() {
			parts[slot] = Part(i + 1)
		}
	}
	return Partition{Of: func(slot ledger.Slot) Part { return parts[slot] }}
}

// ByNode returns the partition in which each node is alone.
func ByNode() Partition {
	return Partition{func(slot ledger.Slot) Part { return Part(slot + 1) }, true}
}

func allAsOne() Partition { return Partition{Of: func(ledger.Slot) Part { return 1 }} }

// A counter has a sum for each domain of a partition.
type counter struct {
	Partition
	sums  map[Part]int64
	total int64
	// worth, by shape, is what one pod adds. Nil is 1 for all.
	worth []int64
	// moved, if not nil, is told of each change to a sum.
	moved func(from, to int64)
}

func newCounter(partition Partition) *counter {
	return &counter{Partition: partition, sums: map[Part]int64{}}
}

// counting makes c follow the placement of the given shapes.
func (p *Problem) counting(c *counter, shapes ShapeSet) *counter {
	p.each(shapes, func(_ int, s *Shape) { s.counters = append(s.counters, c) })
	return c
}

// at returns the sum of a node's domain, or zero if it is in none.
func (c *counter) at(slot ledger.Slot) int64 { return c.sums[c.Of(slot)] }

func (c *counter) add(slot ledger.Slot, n int64) {
	part := c.Of(slot)
	if part == NoPart {
		return
	}
	from := c.sums[part]
	c.sums[part], c.total = from+n, c.total+n
	if c.moved != nil {
		c.moved(from, from+n)
	}
}

// count returns a counter of the given pods.
func count(partition Partition, slots iter.Seq[ledger.Slot]) *counter {
	c := newCounter(partition)
	for slot := range slots {
		c.add(slot, 1)
	}
	return c
}

// running yields the node of each bound pod that matches. Only pods that the
// selector matches may do so, which lets most be passed over unread.
func (p *Problem) running(selector snapshot.Selector, matches func(*snapshot.Pod) bool) iter.Seq[ledger.Slot] {
	var marks ledger.Marks
	for _, r := range selector {
		if r.Operator == snapshot.In && len(r.Values) == 1 {
			marks |= ledger.Mark(r.Key, r.Values[0])
		}
	}
	return func(yield func(ledger.Slot) bool) {
		for r := range p.store.Marked(marks, func(pods int) bool { return p.meter.Tick(4 * pods) }) {
			if matches(r.Pod) && !yield(r.Slot) {
				return
			}
		}
	}
}

// tagged yields the node of each pod with a tag.
func (p *Problem) tagged(kind ledger.Kind, text string) iter.Seq[ledger.Slot] {
	return func(yield func(ledger.Slot) bool) {
		for t := range p.store.Tagged(kind, text) {
			if !yield(t.Slot) {
				return
			}
		}
	}
}

// nominated yields the node of each nominee that matches.
func (p *Problem) nominated(matches func(*snapshot.Pod) bool) iter.Seq[ledger.Slot] {
	return func(yield func(ledger.Slot) bool) {
		for _, n := range p.nominees {
			if matches(n.Pod) && !yield(n.Slot) {
				return
			}
		}
	}
}

// selecting returns the test of whether all the terms, of a pod in the given
// namespace, select a pod.
func (p *Problem) selecting(namespace string, terms ...snapshot.PodTerm) func(*snapshot.Pod) bool {
	return func(pod *snapshot.Pod) bool {
		return !slices.ContainsFunc(terms, func(t snapshot.PodTerm) bool { return !p.snap.Selects(t, namespace, pod) })
	}
}

func (p *Problem) shapesMatching(matches func(*snapshot.Pod) bool) ShapeSet {
	return p.shapesWhere(func(s *Shape) bool { return matches(s.Pod) })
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
