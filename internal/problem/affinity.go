package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// An Affinity is a list of required affinity terms. A pod of Owners needs, in
// each of the partitions, a pod that all the terms select and that was there
// before it. Providers are the shapes that the terms select.
type Affinity struct {
	Partitions        []Partition
	Owners, Providers ShapeSet

	present []*counter // by partition: the selected pods, bound and placed
}

// Met reports whether the domain of a node in partition i has a selected pod.
func (a *Affinity) Met(i int, slot ledger.Slot) bool { return a.present[i].at(slot) > 0 }

// Unfounded reports whether no selected pod is in any domain yet. An owner that
// is also a provider may then go anywhere, and so founds the first.
func (a *Affinity) Unfounded() bool {
	return !slices.ContainsFunc(a.present, func(c *counter) bool { return c.total > 0 })
}

// Suppose shows a, and no other rule, n more providers on a node. A negative n
// takes that back.
func (a *Affinity) Suppose(slot ledger.Slot, n int) {
	for _, c := range a.present {
		c.add(slot, int64(n))
	}
}

// Reaches reports whether the affinity is Met on a node in every partition.
func (a *Affinity) Reaches(slot ledger.Slot) bool {
	return !slices.ContainsFunc(a.present, func(c *counter) bool { return c.at(slot) == 0 })
}

func (a *Affinity) allows(shape int, slot ledger.Slot) bool {
	return a.Reaches(slot) || a.Providers[shape] && a.Unfounded()
}

func (p *Problem) compileAffinities() {
	lists := distinct(p, func(s *Shape) [][]snapshot.PodTerm {
		if terms := s.Pod.Constraints.Affinity; len(terms) > 0 {
			return [][]snapshot.PodTerm{terms}
		}
		return nil
	})
	for _, o := range lists {
		selects := p.selecting(p.Source.Namespace, o.rule...)
		a := &Affinity{Owners: o.owners, Providers: p.shapesMatching(selects)}
		for i, term := range o.rule {
			domains := ByKey(p.Table, term.TopologyKey)
			a.Partitions = append(a.Partitions, domains)
			a.present = append(a.present, p.counting(p.selected(domains, o.pod, ledger.Affinity, i), a.Providers))
			p.requireKey(Reason{RuleAffinity, term.TopologyKey}, o.owners, domains)
		}
		if p.couple(Reason{RuleAffinity, o.rule[0].TopologyKey}, o.owners, a.Providers, a.Partitions, a.allows) {
			p.Affinities = append(p.Affinities, a)
		}
	}
}

func (p *Problem) requireKey(reason Reason, shapes ShapeSet, domains Partition) {
	p.each(shapes, func(_ int, s *Shape) {
		s.require(reason, domains.has)
	})
}

// couple gives the owners a rule that watches the given shapes, and reports
// whether there are any. If not, the rule is only a test.
func (p *Problem) couple(reason Reason, owners, watched ShapeSet, partitions []Partition, allows func(int, ledger.Slot) bool) bool {
	p.each(owners, func(shape int, s *Shape) {
		passes := func(slot ledger.Slot) bool { return allows(shape, slot) }
		if watched.empty() {
			s.require(reason, passes)
		} else {
			s.couplings = append(s.couplings, coupling{reason, partitions, passes})
		}
	})
	return !watched.empty()
}
