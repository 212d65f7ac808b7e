package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A counter has a sum for each domain of a partition.
type counter struct {
	Partition
	// bound is what running pods add, and sums the rest.
	bound ledger.Counts
	sums  map[Part]int64
	total int64
	// worth, by shape, is what one pod adds. Nil is 1 for all.
	worth []int64
	// moved, if not nil, is told of each change to a sum.
	moved func(from, to int64)
}

func newCounter(partition Partition) *counter { return &counter{Partition: partition} }

// newCounterFrom returns a counter that starts from the running pods. The partition's parts
// must be the labels that they are counted by.
func newCounterFrom(partition Partition, bound *ledger.Counts) *counter {
	return &counter{Partition: partition, bound: *bound, total: int64(bound.Total())}
}

// counting makes a counter follow the placement of the given shapes.
func (c *compiler) counting(pods *counter, shapes ShapeSet) *counter {
	c.each(shapes, func(_ int, s *Shape) { s.counters = append(s.counters, pods) })
	return pods
}

func (c *counter) in(part Part) int64 { return int64(c.bound.In(ledger.Label(part))) + c.sums[part] }

// at returns the sum of a node's domain, or zero if it is in none.
func (c *counter) at(slot ledger.Slot) int64 {
	if c.bound.Total() == 0 && c.sums == nil {
		return 0
	}
	return c.in(c.Of(slot))
}

func (c *counter) add(slot ledger.Slot, n int64) {
	part := c.Of(slot)
	if part == NoPart {
		return
	}
	if c.sums == nil {
		c.sums = map[Part]int64{}
	}
	c.sums[part] += n
	c.total += n
	if c.moved != nil {
		now := c.in(part)
		c.moved(now-n, now)
	}
}

// A minimum follows the least sum of a counter, without visiting its domains.
type minimum struct {
	least int64

	bound *ledger.Counts
	// gained, by sum, is how many more domains have it than bound says.
	gained map[int64]int
}

// followMinimum returns the minimum of c over a number of domains, which include all that
// it counts. Nothing may have been added to c.
func followMinimum(c *counter, domains int) *minimum {
	m := &minimum{bound: &c.bound, gained: map[int64]int{0: domains - c.bound.Occupied()}}
	if m.gained[0] == 0 {
		least, _ := c.bound.Range()
		m.least = int64(least)
	}
	c.moved = m.moved
	return m
}

// domainsWith returns the number of domains that have a sum.
func (m *minimum) domainsWith(sum int64) int { return m.bound.With(int(sum)) + m.gained[sum] }

func (m *minimum) moved(from, to int64) {
	m.gained[from]--
	m.gained[to]++
	m.least = min(m.least, to)
	for m.domainsWith(m.least) == 0 {
		m.least++
	}
}

// selected counts the running pods that term i of a pod selects.
func (c *compiler) selected(partition Partition, pod *snapshot.Pod, kind ledger.TermKind, i int) *counter {
	return newCounterFrom(partition, c.store.Selected(c.store.Term(pod, kind, i), func() bool { return c.meter.Tick(16) }))
}

// nominated counts the nominees that match.
func (c *compiler) nominated(partition Partition, matches func(*snapshot.Pod) bool) *counter {
	pods := newCounter(partition)
	for _, n := range c.nominees {
		if matches(n.Pod) {
			pods.add(n.Slot, 1)
		}
	}
	return pods
}

// selectedShapes returns the shapes that all of some terms of the group's select.
func (c *compiler) selectedShapes(terms ...snapshot.PodTerm) ShapeSet {
	return c.shapesMatching(func(pod *snapshot.Pod) bool { return allSelect(c.snap, terms, c.Source.Namespace, pod) })
}

// allSelect reports whether all the terms, of a pod in the given namespace, select a pod.
func allSelect(snap *snapshot.Snapshot, terms []snapshot.PodTerm, namespace string, pod *snapshot.Pod) bool {
	return !slices.ContainsFunc(terms, func(t snapshot.PodTerm) bool { return !snap.Selects(t, namespace, pod) })
}
