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

// A leaning gives a node points for a shape.
type leaning struct {
	points func(ledger.Slot) int64
	// across is set if the points are the same throughout a domain of it, and
	// change with pods placed on other nodes.
	across *Partition
}

// Indifferent reports whether the shape has no preference among nodes.
func (s *Shape) Indifferent() bool { return len(s.leanings) == 0 }

// OwnPoints returns the preference for a node that only pods placed on that
// node can change.
func (s *Shape) OwnPoints(slot ledger.Slot) int64 { return s.points(slot, false) }

// SharedPoints returns the rest of the preference for a node. It is equal for
// nodes that are together in all of [Shape.Reads].
func (s *Shape) SharedPoints(slot ledger.Slot) int64 { return s.points(slot, true) }

func (s *Shape) points(slot ledger.Slot, shared bool) (points int64) {
	for _, l := range s.leanings {
		if (l.across != nil) == shared {
			points += l.points(slot)
		}
	}
	return points
}

// lean gives the shapes points for each pod that c counts in a node's domain.
func (p *Problem) lean(shapes ShapeSet, c *counter, each int64) {
	l := leaning{points: func(slot ledger.Slot) int64 { return each * c.at(slot) }}
	if !c.PerNode {
		l.across = &c.Partition
	}
	p.each(shapes, func(_ int, s *Shape) { s.leanings = append(s.leanings, l) })
}

func (s *Shape) prefer(nodes predicate, points int64) {
	s.leanings = append(s.leanings, leaning{points: func(slot ledger.Slot) int64 { return points * int64(order(nodes(slot))) }})
}

func (p *Problem) leanTowardsEven(spread *Spread) {
	p.lean(spread.Owners, spread.pods, min(pointsPerSkew/spread.MaxSkew, -1))
	p.each(spread.Owners, func(_ int, s *Shape) {
		s.prefer(func(slot ledger.Slot) bool { return spread.Of(slot) == NoPart }, pointsWithoutKey)
	})
}

func (p *Problem) compilePreferences() {
	for i := range p.Shapes {
		s := &p.Shapes[i]
		for _, preference := range s.Pod.Constraints.PreferredNodes {
			s.prefer(p.matchingNodes(preference.Term), pointsPerWeight*int64(preference.Weight))
		}
		p.avoidTaints(s)
	}
	// As in Kubernetes, a preferred term works both ways: it draws its owner to
	// the pods that it selects, and those to its owner.
	for _, o := range distinct(p, func(s *Shape) []snapshot.PodPreference { return s.Pod.Constraints.PreferredPods }) {
		term, each := o.rule.Term, pointsPerWeight*int64(o.rule.Weight)
		selects, domains := p.selecting(p.Source.Namespace, term), p.byKey(term.TopologyKey)
		selected := p.shapesMatching(selects)
		p.lean(o.owners, p.counting(count(domains, p.running(term.Selector, selects)), selected), each)
		p.lean(selected, p.counting(newCounter(domains), o.owners), each)
	}
	for t := range p.store.Texts(ledger.Attracter) {
		preference := t.Pod.Constraints.PreferredPods[t.Index]
		if selected := p.shapesMatching(p.selecting(t.Namespace, preference.Term)); !selected.empty() {
			owners := count(p.byKey(preference.Term.TopologyKey), p.tagged(ledger.Attracter, t.Text))
			p.lean(selected, owners, pointsPerWeight*int64(preference.Weight))
		}
	}
}

func (p *Problem) avoidTaints(s *Shape) {
	var points map[ledger.Label]int64
	for _, class := range p.traits {
		for _, taint := range p.Node(class.Slot).Taints {
			if taint.Effect == snapshot.PreferNoSchedule && !s.Pod.Constraints.Tolerates(taint) {
				if points == nil {
					points = map[ledger.Label]int64{}
				}
				points[class.Label] += pointsPerTaint
			}
		}
	}
	if points != nil {
		traits := p.Table.Column(ledger.TraitsKey)
		s.leanings = append(s.leanings, leaning{points: func(slot ledger.Slot) int64 { return points[traits.Of(slot)] }})
	}
}
