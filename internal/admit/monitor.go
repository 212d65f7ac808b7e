package admit

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Monitor follows the use of the queues, and tells cheaply which waiting groups quota cannot admit.
// With each such answer it names gauges, one of which must reach a threshold before the answer can
// change, unless the use of the group's own queue does. It holds until the queues themselves change.
type Monitor struct {
	*forest.View
	snap     *snapshot.Snapshot
	siblings map[*forest.Node]*siblings // by parent
	running  map[*forest.Node][]layer   // by leaf
}

// A Gauge is a number that depends on the use of many queues.
type Gauge struct {
	kind gaugeKind
	node *forest.Node
	id   forest.ID
}

type gaugeKind uint8

const (
	available     gaugeKind = iota
	unborrowed              // what the queue can add without borrowing
	belowTopShare           // what it can add without having the top share among its siblings
	topShare                // among its children, as the bits of a float64, which are in the same order
)

// A Watch is told of a gauge and its threshold.
type Watch func(g Gauge, threshold int64)

// siblings have the share of each child of a queue, which is above zero if it borrows at all.
type siblings struct {
	index  map[*forest.Node]int
	shares []float64
	top    float64
}

// A layer is what the running pods of a queue use that have at most some priority.
type layer struct {
	priority int32
	amounts  []forest.Amount
}

// NewMonitor returns one for the queues of a snapshot.
func NewMonitor(snap *snapshot.Snapshot) *Monitor {
	return &Monitor{forest.NewView(ledger.Read(snap).Forest()), snap, map[*forest.Node]*siblings{}, map[*forest.Node][]layer{}}
}

// Update moves to a snapshot in which only the pods of the named queues differ.
func (m *Monitor) Update(snap *snapshot.Snapshot, changed []string) {
	m.snap = snap
	m.Follow(ledger.Read(snap).Forest(), changed...)
	for _, name := range changed {
		delete(m.running, m.Node(name))
		for n := m.Node(name); n.Parent != nil; n = n.Parent {
			if s := m.siblings[n.Parent]; s != nil {
				s.shares[s.index[n]] = shareOf(n)
				s.top = slices.Max(s.shares)
			}
		}
	}
}

func shareOf(n *forest.Node) float64 {
	if !n.Borrows() {
		return 0
	}
	return max(n.Share(), math.SmallestNonzeroFloat64)
}

func (m *Monitor) topShare(parent *forest.Node) float64 {
	s := m.siblings[parent]
	if s == nil {
		s = &siblings{index: map[*forest.Node]int{}}
		for child := range parent.Children() {
			share := shareOf(child)
			s.index[child], s.shares, s.top = len(s.shares), append(s.shares, share), max(s.top, share)
		}
		m.siblings[parent] = s
	}
	return s.top
}

func above(share float64) int64 { return int64(math.Float64bits(share)) + 1 }

// Read returns the level of a gauge.
func (m *Monitor) Read(g Gauge) int64 {
	switch g.kind {
	case available:
		return g.node.Available(g.id)
	case unborrowed:
		return -g.node.Borrowed(g.id)
	case belowTopShare:
		return g.node.MostWithin(g.id, m.topShare(g.node.Parent))
	default:
		return int64(math.Float64bits(m.topShare(g.node)))
	}
}

// Has reports whether a leaf has a demand available.
func (m *Monitor) Has(leaf *forest.Node, demand []forest.Amount, watch Watch) bool {
	return !slices.ContainsFunc(demand, func(a forest.Amount) bool { return lacks(leaf, a, watch) })
}

func lacks(leaf *forest.Node, a forest.Amount, watch Watch) bool {
	has, by := leaf.Limit(a.ID)
	if a.Value > has && by != leaf {
		watch(Gauge{available, leaf.Parent, a.ID}, a.Value-max(leaf.Kept(a.ID)-leaf.Used(a.ID), 0))
	}
	return a.Value > has
}

// MayEvict reports whether a group might be allowed victims that would give it one of its demands.
func (m *Monitor) MayEvict(t *Ticket, demand []forest.Amount, watch Watch) bool {
	r := t.request
	if !t.mayEvict || slices.ContainsFunc(demand, func(a forest.Amount) bool { return a.Value > r.node.Potential(a.ID) }) {
		return false
	}
	rest := demand // beyond what its own queue could give way
	if own := m.evictable(r); own != nil {
		rest = slices.Clone(demand)
		for i, a := range rest {
			rest[i].Value -= amountOf(own, a.ID)
		}
		if m.Has(r.node, rest, watch) {
			return true
		}
	}
	switch {
	case r.queue.Evicts.Borrowers == snapshot.EvictNone:
		return false
	case r.fairShare() == snapshot.NoFairShare:
		return m.mayReclaim(r.node, demand, r.queue.Evicts.WhileBorrowing || !borrows(r.node, rest), unborrowed, watch)
	case r.node.Parent == nil:
		return false
	}
	share := r.node.ShareWith(r.node, demand)
	if share < m.topShare(r.node.Parent) {
		return true
	}
	watch(Gauge{kind: topShare, node: r.node.Parent}, above(share))
	return m.mayReclaim(r.node, demand, mayBeOwed(r.node, demand, watch), belowTopShare, watch)
}

// Borrows reports whether a group would borrow in each of its demands.
func (t *Ticket) Borrows() bool {
	return !slices.ContainsFunc(t.Demands, func(demand []forest.Amount) bool { return !borrows(t.request.node, demand) })
}

func borrows(leaf *forest.Node, demand []forest.Amount) bool {
	return slices.ContainsFunc(demand, func(a forest.Amount) bool { return a.Value > -leaf.Borrowed(a.ID) })
}

// mayBeOwed reports whether a leaf might borrow none of the contested pairs of a demand. Those are
// all of its pairs, or those that are short.
func mayBeOwed(leaf *forest.Node, demand []forest.Amount, watch Watch) bool {
	var within bool
	for _, a := range demand {
		if a.Value <= -leaf.Borrowed(a.ID) {
			within = true
		} else if lacks(leaf, a, watch) {
			return false
		}
	}
	return within
}

// mayReclaim reports whether some queue borrows beside one above a leaf that may take from it: any,
// if it is entitled to, and otherwise one whose gauge of a kind has room for the demand.
func (m *Monitor) mayReclaim(leaf *forest.Node, demand []forest.Amount, entitled bool, kind gaugeKind, watch Watch) bool {
	for n := leaf; n.Parent != nil; n = n.Parent {
		has := entitled || n != leaf && !slices.ContainsFunc(demand, func(a forest.Amount) bool {
			for below := leaf; below != n; below = below.Parent {
				a.Value -= below.Kept(a.ID)
			}
			g := Gauge{kind, n, a.ID}
			if a.Value <= 0 || a.Value <= m.Read(g) {
				return false
			}
			watch(g, a.Value)
			return true
		})
		switch {
		case has && m.topShare(n.Parent) > 0:
			return true
		case has:
			watch(Gauge{kind: topShare, node: n.Parent}, above(0))
		}
		entitled = entitled || has && kind == unborrowed
	}
	return false
}

// evictable returns what the pods of a group's own queue use that it may be allowed to evict, or nil
// if there are none.
func (m *Monitor) evictable(r *request) []forest.Amount {
	if r.queue.Evicts.Own == snapshot.EvictNone {
		return nil
	}
	layers, known := m.running[r.node]
	if !known {
		layers = m.layersOf(r.node)
		m.running[r.node] = layers
	}
	i, equal := slices.BinarySearchFunc(layers, r.group.PriorityInQueue(), func(l layer, priority int32) int { return cmp.Compare(l.priority, priority) })
	switch {
	case equal && r.queue.Evicts.Own == snapshot.EvictLowerOrNewer:
		return layers[i].amounts
	case i > 0:
		return layers[i-1].amounts
	default:
		return nil
	}
}

func (m *Monitor) layersOf(leaf *forest.Node) (layers []layer) {
	pods := ledger.Read(m.snap).Tagged(ledger.Tag{Kind: ledger.Charged, Text: leaf.Name})
	slices.SortFunc(pods, func(a, b ledger.StoredPod[snapshot.Pod]) int {
		return cmp.Compare(a.Pod.PriorityInQueue(), b.Pod.PriorityInQueue())
	})
	var sum []forest.Amount
	for i, stored := range pods {
		sum = appendAmounts(sum, m.View, stored.Pod, stored.Pod.Charge.Flavors)
		if priority := stored.Pod.PriorityInQueue(); i+1 == len(pods) || pods[i+1].Pod.PriorityInQueue() != priority {
			layers = append(layers, layer{priority, slices.Clone(sum)})
		}
	}
	return layers
}
