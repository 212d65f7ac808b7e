package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// An Exclusivity lets each domain of a key have at most one of some exclusive sets. It is a
// rule between units, so no shape has it, and a search must ask before it starts one.
type Exclusivity struct {
	Partition
	Key string
	// Kinds has the units of the sets, the largest first. Those of one kind fit the same domains.
	Kinds [][]*Unit
	// Repelled are the other shapes that may share a domain with none of the sets.
	Repelled ShapeSet

	started *counter // the sets that have pods
}

// Exclusivity returns that of a unit, or nil if the unit is no exclusive set.
func (p *Placement) Exclusivity(u *Unit) *Exclusivity {
	if u.Set == nil {
		return nil
	}
	return p.Exclusivities[u.Set.rule-1]
}

// Excluded reports whether u is an exclusive set and another has the domain of a node.
func (p *Placement) Excluded(u *Unit, slot ledger.Slot) bool {
	x := p.Exclusivity(u)
	return x != nil && x.started.at(slot) > 0 && (p.Placed(u) == 0 || x.Of(p.First(u)) != x.Of(slot))
}

// compileExclusivities compiles the last anti-affinity term of the shapes that are in sets.
func compileExclusivities(c *compiler) {
	for rule := 1; rule <= c.setRules; rule++ {
		owners := c.shapesWhere(func(s *Shape) bool { return s.setRule == rule })
		pod := c.Shapes[slices.Index(owners, true)].Pod
		term := *lastTerm(pod.Constraints)
		x := &Exclusivity{Partition: ByKey(c.Table, term.TopologyKey), Key: term.TopologyKey, Kinds: kindsOf(c.Units, rule), Repelled: c.selectedShapes(term)}
		x.started = newCounter(x.Partition)
		c.each(owners, func(shape int, _ *Shape) { x.Repelled[shape] = false })
		repel(c, owned[snapshot.PodTerm]{term, owners, pod, len(pod.Constraints.AntiAffinity) - 1}, x.Repelled)
		c.Exclusivities = append(c.Exclusivities, x)
	}
}

// kindsOf gathers the sets of a rule that would be twins if they had one parent.
func kindsOf(units []*Unit, rule int) [][]*Unit {
	return runsOf(slices.DeleteFunc(slices.Clone(units), func(u *Unit) bool { return ruleOf(u.Set) != rule }))
}
