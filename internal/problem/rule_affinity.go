package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// RuleAffinity keeps a pod in the domains that have one which its terms select.
const RuleAffinity Rule = "pod affinity"

// An Affinity is a list of required affinity terms. A pod of Owners needs, in
// each of the partitions, a pod that all the terms select and that was there
// before it. Providers are the shapes that the terms select.
type Affinity struct {
	Partitions        []Partition
	Keys              []string // of the partitions
	Owners, Providers ShapeSet

	present []*counter // by partition: the selected pods, bound and placed
}

// Met reports whether the domain of a node in partition i has a selected pod.
func (a *Affinity) Met(i int, slot ledger.Slot) bool { return a.present[i].at(slot) > 0 }

// Empty reports whether no selected pod is in any domain yet. An owner that
// is also a provider may then go anywhere.
func (a *Affinity) Empty() bool {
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
	return a.Reaches(slot) || a.Providers[shape] && a.Empty()
}

func hasAffinity(c *snapshot.Constraints) bool { return len(c.Affinity) > 0 }

func affinitySelectors(all []snapshot.Selector, c *snapshot.Constraints) []snapshot.Selector {
	return appendSelectors(all, c.Affinity)
}

func appendSelectors(all []snapshot.Selector, terms []snapshot.PodTerm) []snapshot.Selector {
	for i := range terms {
		all = append(all, terms[i].Selector)
	}
	return all
}

func affinityCounts(p pair) bool {
	terms := p.pending.Constraints.Affinity
	return len(terms) > 0 && allSelect(p.snap, terms, p.pending.Namespace, p.other)
}

func compileAffinity(c *compiler) {
	lists := distinct(c, func(s *Shape) [][]snapshot.PodTerm {
		if terms := s.Pod.Constraints.Affinity; len(terms) > 0 {
			return [][]snapshot.PodTerm{terms}
		}
		return nil
	})
	for _, o := range lists {
		a := &Affinity{Owners: o.owners, Providers: c.selectedShapes(o.rule...)}
		for i, term := range o.rule {
			domains := ByKey(c.Table, term.TopologyKey)
			a.Partitions, a.Keys = append(a.Partitions, domains), append(a.Keys, term.TopologyKey)
			a.present = append(a.present, c.counting(c.selected(domains, o.pod, ledger.Affinity, i), a.Providers))
			c.requireOf(o.owners, Reason{RuleAffinity, term.TopologyKey}, domains.has)
		}
		if c.couple(Reason{RuleAffinity, o.rule[0].TopologyKey}, o.owners, a.Providers, a.Partitions, a.allows) {
			c.Affinities = append(c.Affinities, a)
		}
	}
}
