package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// RuleAntiAffinity keeps a pod and those that its term selects in different domains.
const RuleAntiAffinity Rule = "pod anti-affinity"

func hasAntiAffinity(c *snapshot.Constraints) bool { return len(c.AntiAffinity) > 0 }

func antiAffinitySelectors(all []snapshot.Selector, c *snapshot.Constraints) []snapshot.Selector {
	return appendSelectors(all, c.AntiAffinity)
}

func antiAffinityConflicts(p pair, node *snapshot.Node) bool {
	avoids := func(owner, other *snapshot.Pod) bool {
		return slices.ContainsFunc(constraintsOf(owner).AntiAffinity, func(t snapshot.PodTerm) bool {
			if node != nil {
				if _, inDomain := node.Labels[t.TopologyKey]; !inDomain {
					return false
				}
			}
			return p.snap.Selects(t, owner.Namespace, other)
		})
	}
	return avoids(p.other, p.pending) || avoids(p.pending, p.other)
}

func compileAntiAffinity(c *compiler) {
	plainTerms := func(s *Shape) []snapshot.PodTerm {
		terms := s.Pod.Constraints.AntiAffinity
		return terms[:len(terms)-oneIf(s.setRule > 0)]
	}
	for _, o := range distinct(c, plainTerms) {
		repel(c, o, c.selectedShapes(o.rule))
	}
	compileExclusivities(c)
	for i := range c.Shapes {
		avoidBound(c, &c.Shapes[i])
		if len(c.nominees) > 0 {
			avoidNominees(c, &c.Shapes[i])
		}
	}
}

// repel keeps the owners of a term away from some shapes, and from the running and nominated
// pods that it selects.
func repel(c *compiler, o owned[snapshot.PodTerm], shapes ShapeSet) {
	reason, domains := Reason{RuleAntiAffinity, o.rule.TopologyKey}, ByKey(c.Table, o.rule.TopologyKey)
	c.bar(reason, o.owners, c.selected(domains, o.pod, ledger.AntiAffinity, o.index))
	if len(c.nominees) > 0 { // one is seen from its own node alone, provided that is in a domain
		selects := func(pod *snapshot.Pod) bool { return c.snap.Selects(o.rule, c.Source.Namespace, pod) }
		c.bar(reason, o.owners, c.nominated(ByNode().only(domains.has), selects))
	}
	c.exclude(reason, domains, o.owners, shapes)
}

// avoidBound honours the terms of bound pods that select a shape.
func avoidBound(c *compiler, s *Shape) {
	for _, t := range s.selectedBy {
		if t.Kind == ledger.AntiAffinity && t.Holders.Total() > 0 {
			column := c.Table.Column(t.Key)
			c.require(s, Reason{RuleAntiAffinity, t.Key}, func(slot ledger.Slot) bool { return t.Holders.In(column.Of(slot)) == 0 })
		}
	}
}

// avoidNominees honours those of nominated pods.
func avoidNominees(c *compiler, s *Shape) {
	barred := map[ledger.Slot]bool{}
	for _, n := range c.nominees {
		for _, term := range constraintsOf(n.Pod).AntiAffinity {
			if c.snap.Selects(term, n.Pod.Namespace, s.Pod) && ByKey(c.Table, term.TopologyKey).has(n.Slot) {
				barred[n.Slot] = true
			}
		}
	}
	if len(barred) > 0 {
		c.require(s, Reason{Rule: RuleAntiAffinity}, func(slot ledger.Slot) bool { return !barred[slot] })
	}
}
