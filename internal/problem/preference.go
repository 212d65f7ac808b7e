package problem

import "github.com/muster/muster/internal/ledger"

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

// forNodes gives points to the nodes that pass a test.
func forNodes(nodes predicate, points int64) preference {
	return preference{
		points: func(slot ledger.Slot) int64 { return points * int64(oneIf(nodes(slot))) },
		most:   func() int64 { return max(points, 0) },
	}
}

func (c *compiler) prefer(shapes ShapeSet, l preference) {
	c.each(shapes, func(_ int, s *Shape) { s.preferences = append(s.preferences, l) })
}
