package problem

import (
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// The points of each kind of preference. Their proportions follow the weights
// of kube-scheduler's plugins: taints 3, the others 2, on a scale of 100.
const (
	pointsPerWeight = 2
	pointsPerTaint  = -300
	pointsPerSkew   = -200
	// A node without the key of a soft spread comes after all that have it.
	pointsWithoutKey = -1 << 40
)

// A preference gives a node points for a shape.
type preference struct {
	points func(ledger.Slot) int64
	// most returns no less than the points of any node on which no pod is placed. Nil is zero.
	most func() int64
	// across is set if the points are the same throughout a domain of it, and
	// change with pods placed on other nodes.
	across *Partition
}

// Indifferent reports whether the shape has no preference among nodes.
func (s *Shape) Indifferent() bool { return len(s.preferences) == 0 }

// OwnPoints returns the preference for a node that only pods placed on that
// node can change.
func (s *Shape) OwnPoints(slot ledger.Slot) int64 { return s.points(slot, false) }

// SharedPoints returns the rest of the preference for a node. It is equal for
// nodes that are together in all of [Shape.Reads].
func (s *Shape) SharedPoints(slot ledger.Slot) int64 { return s.points(slot, true) }

func (s *Shape) points(slot ledger.Slot, shared bool) (points int64) {
	for _, l := range s.preferences {
		if (l.across != nil) == shared {
			points += l.points(slot)
		}
	}
	return points
}

// MostPoints bounds all the points of any node on which no pod is placed.
func (s *Shape) MostPoints() (points int64) {
	for _, l := range s.preferences {
		if l.most != nil {
			points += l.most()
		}
	}
	return points
}

// perPod gives points for each pod that c counts in a node's domain. The nodes are in the
// given number of domains. Nothing may have been added to c.
func perPod(c *counter, domains int, each int64) preference {
	l := preference{points: func(slot ledger.Slot) int64 { return each * c.at(slot) }}
	if !c.PerNode {
		l.across = &c.Partition
	}
	switch {
	case each > 0:
		_, bound := c.bound.Range()
		most := int64(bound)
		if l.across != nil {
			c.moved = func(_, to int64) { most = max(most, to) }
		}
		l.most = func() int64 { return each * most }
	case l.across != nil || c.bound.Occupied() == domains: // otherwise zero is near enough
		m := followMinimum(c, domains)
		l.most = func() int64 { return each * m.least }
	}
	return l
}

// perPodByKey is perPod for the domains of a key. The nodes that lack it count as one more.
func (p *Problem) perPodByKey(c *counter, key string, weight int32) preference {
	column := p.Table.Column(key)
	return perPod(c, column.Len()+order(!p.Table.OnAll(column)), pointsPerWeight*int64(weight))
}

func (p *Problem) prefer(shapes ShapeSet, l preference) {
	p.each(shapes, func(_ int, s *Shape) { s.preferences = append(s.preferences, l) })
}

// forNodes gives points to the nodes that pass a test.
func forNodes(nodes predicate, points int64) preference {
	return preference{
		points: func(slot ledger.Slot) int64 { return points * int64(order(nodes(slot))) },
		most:   func() int64 { return max(points, 0) },
	}
}

// preferEven is a soft spread. A node outside its domains has no points for pods, which is
// above the bound, but it loses more than that for being outside.
func (p *Problem) preferEven(spread *Spread, domains int) {
	p.prefer(spread.Owners, perPod(spread.pods, domains, min(pointsPerSkew/spread.MaxSkew, -1)))
	p.prefer(spread.Owners, forNodes(func(slot ledger.Slot) bool { return !spread.has(slot) }, pointsWithoutKey))
}

func (p *Problem) compilePreferences() {
	for i := range p.Shapes {
		s := &p.Shapes[i]
		for _, preferred := range s.Pod.Constraints.PreferredNodes {
			if nodes, possible := p.matchingNodes(preferred.Term); possible {
				s.preferences = append(s.preferences, forNodes(nodes, pointsPerWeight*int64(preferred.Weight)))
			}
		}
		for _, t := range s.selectedBy {
			if t.Kind == ledger.Preference {
				s.preferences = append(s.preferences, p.perPodByKey(newCounterFrom(ByKey(p.Table, t.Key), &t.Holders), t.Key, t.Weight))
			}
		}
	}
	// As in Kubernetes, a preferred term works both ways: it draws its owner to
	// the pods that it selects, and those to its owner.
	for _, o := range distinct(p, func(s *Shape) []snapshot.PodPreference { return s.Pod.Constraints.PreferredPods }) {
		key, selected := o.rule.Term.TopologyKey, p.shapesMatching(p.selecting(p.Source.Namespace, o.rule.Term))
		domains := ByKey(p.Table, key)
		p.prefer(o.owners, p.perPodByKey(p.counting(p.selected(domains, o.pod, ledger.Preference, o.index), selected), key, o.rule.Weight))
		p.prefer(selected, p.perPodByKey(p.counting(newCounter(domains), o.owners), key, o.rule.Weight))
	}
}
