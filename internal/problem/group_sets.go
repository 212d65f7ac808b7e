package problem

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// An ExclusiveSet is the pending pods with one value of a label, where their own rules give
// them a domain to themselves, as those of a JobSet's Jobs do:
//
//	affinity       job In [a]
//	anti-affinity  job Exists, job NotIn [a]
//
// Read as they stand, these make a shape of each set and an exclusion of each pair. But if
// the set has all the pods with its value, the affinity says only that they share a domain,
// and the anti-affinity treats every pod outside the set as it would without its NotIn. So
// the set becomes a unit with a required domain, and its pods lose what names it. Sets that
// are otherwise alike are then twins of one shape.
type ExclusiveSet struct {
	Label, Value string
	// Key is the node label of the domain that it has to itself.
	Key string

	keys []string // of all its affinity terms, with Key last
	// rule numbers the anti-affinity term, from 1. Sets with equal terms repel each other.
	rule int
}

// ruleOf returns the rule of a set, or zero for nil.
func ruleOf(set *ExclusiveSet) int {
	if set == nil {
		return 0
	}
	return set.rule
}

// A setFinder finds the exclusive sets among some pending members.
type setFinder struct {
	*Group
	in      setting
	pending []member
	// segments has the number of members, bound or pending, in each of the widest segments.
	segments map[segmentID]int
	whole    map[*snapshot.PodGroup]bool // the leaves that start only with all their pods
}

type segmentID struct {
	leaf   *snapshot.PodGroup
	number int
}

// A foundSet is a set with its members, and the constraints that each is left with.
type foundSet struct {
	*ExclusiveSet
	members  []*member
	stripped []*snapshot.Constraints
}

// findSets puts the pending members that are in an exclusive set in it. Any other keeps its
// rules, which the searches honour as they stand.
func (g *Group) findSets(pending []member, in setting) {
	if len(pending) < 2 || in.filtered { // a filter may read the rules that would be taken away
		return
	}
	labels := setLabels(pending)
	if len(labels) == 0 {
		return
	}
	f := setFinder{Group: g, in: in, pending: pending}
	f.surveyLeaves()
	for _, label := range labels {
		for _, rivals := range f.setsBy(label) {
			if len(rivals) > 1 { // one set alone is one shape already
				g.addSets(rivals)
			}
		}
	}
}

// setLabels returns, in order, the label keys that may name sets.
func setLabels(pending []member) (labels []string) {
	var last *snapshot.Constraints
	for _, m := range pending {
		c := m.pod.Constraints
		if c == last || len(c.Affinity) == 0 {
			continue
		}
		last = c
		for _, term := range c.AntiAffinity {
			for _, r := range term.Selector {
				if r.Operator == snapshot.NotIn && !slices.Contains(labels, r.Key) {
					labels = append(labels, r.Key)
				}
			}
		}
	}
	slices.Sort(labels)
	return labels
}

// surveyLeaves finds where a set can be a unit. A unit is placed whole, which loses no
// solution only if its leaf needs every pod.
func (f *setFinder) surveyLeaves() {
	f.whole, f.segments = map[*snapshot.PodGroup]bool{}, map[segmentID]int{}
	members, hasGates := map[*snapshot.PodGroup]int{}, map[*snapshot.PodGroup]bool{}
	count := func(leaf *snapshot.PodGroup, pod *snapshot.Pod) {
		members[leaf]++
		f.segments[segmentOf(leaf, pod)]++
	}
	for _, m := range f.pending {
		count(m.leaf, m.pod)
		hasGates[m.leaf] = hasGates[m.leaf] || len(m.pod.Constraints.Gates) > 0
	}
	for _, leaf := range f.leaves {
		for _, r := range f.in.bound[leaf.Name] {
			count(leaf, r.Pod)
		}
		f.whole[leaf] = !hasGates[leaf] && max(leaf.MinCount, 1) >= members[leaf]
	}
}

// segmentOf returns the widest segment of a member, or the zero value if it is in none.
func segmentOf(leaf *snapshot.PodGroup, pod *snapshot.Pod) segmentID {
	if len(leaf.Topology.Segments) == 0 || pod.Rank == nil {
		return segmentID{}
	}
	return segmentID{leaf, *pod.Rank / leaf.Topology.Segments[0].Size}
}

// setsBy returns the sets that a label names, gathered by their anti-affinity term.
func (f *setFinder) setsBy(label string) (byTerm [][]foundSet) {
	byValue := map[string][]*member{}
	for i := range f.pending {
		if value, ok := f.pending[i].pod.Labels[label]; ok {
			byValue[value] = append(byValue[value], &f.pending[i])
		}
	}
	var terms fingerprint.Numbering[snapshot.PodTerm]
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		set := foundSet{ExclusiveSet: &ExclusiveSet{Label: label, Value: value}, members: byValue[value]}
		if !f.fitsTree(set.members) || !set.strip() || f.in.snap != nil && set.hasOthers(ledger.Read(f.in.snap), f.in.nominees) {
			continue
		}
		i := terms.Of(lastTerm(set.stripped[0]))
		if i == len(byTerm) {
			byTerm = append(byTerm, nil)
		}
		byTerm[i] = append(byTerm[i], set)
	}
	return byTerm
}

// fitsTree reports whether some members can be a child of their leaf: they have one, which
// needs them all, and they cut through no segment and no other set.
func (f *setFinder) fitsTree(members []*member) bool {
	leaf, own := members[0].leaf, map[segmentID]int{}
	for _, m := range members {
		if m.leaf != leaf || m.set != nil {
			return false
		}
		own[segmentOf(leaf, m.pod)]++
	}
	for segment, pods := range own {
		if segment.leaf != nil && pods < f.segments[segment] {
			return false
		}
	}
	return f.whole[leaf]
}

// strip completes s, and reports whether all its members have the same rules of a set, which
// select them all.
func (s *foundSet) strip() bool {
	type setRules struct {
		affinity []snapshot.PodTerm
		repels   *snapshot.PodTerm
	}
	var rules fingerprint.Numbering[setRules]
	var own, stripped *snapshot.Constraints
	for _, m := range s.members {
		if m.pod.Constraints != own {
			own, stripped = m.pod.Constraints, s.without(m.pod.Constraints)
			if stripped == nil || rules.Of(&setRules{own.Affinity, lastTerm(stripped)}) > 0 {
				return false
			}
		}
		misses := func(t snapshot.PodTerm) bool { return !surelySelects(&t, m.pod) }
		if slices.ContainsFunc(own.Affinity, misses) || misses(*lastTerm(stripped)) {
			return false
		}
		s.stripped = append(s.stripped, stripped)
	}
	s.Key = lastTerm(stripped).TopologyKey
	for _, term := range own.Affinity {
		if term.TopologyKey != s.Key && !slices.Contains(s.keys, term.TopologyKey) {
			s.keys = append(s.keys, term.TopologyKey)
		}
	}
	s.keys = append(s.keys, s.Key)
	return true
}

// without returns some constraints without what names the set, or nil if they lack its
// rules. The term that repels other sets comes last.
func (s *ExclusiveSet) without(c *snapshot.Constraints) *snapshot.Constraints {
	names := func(operator snapshot.Operator) func(snapshot.Requirement) bool {
		return func(r snapshot.Requirement) bool {
			return r.Key == s.Label && r.Operator == operator && len(r.Values) == 1 && r.Values[0] == s.Value
		}
	}
	for i, term := range c.AntiAffinity {
		gathers := func(t snapshot.PodTerm) bool {
			return t.TopologyKey == term.TopologyKey && slices.ContainsFunc(t.Selector, names(snapshot.In))
		}
		if slices.ContainsFunc(term.Selector, names(snapshot.NotIn)) && slices.ContainsFunc(c.Affinity, gathers) {
			term.Selector = slices.DeleteFunc(slices.Clone(term.Selector), names(snapshot.NotIn))
			stripped := *c
			stripped.Affinity, stripped.AntiAffinity = nil, append(slices.Delete(slices.Clone(c.AntiAffinity), i, i+1), term)
			return &stripped
		}
	}
	return nil
}

func lastTerm(c *snapshot.Constraints) *snapshot.PodTerm {
	return &c.AntiAffinity[len(c.AntiAffinity)-1]
}

// surelySelects reports whether a term selects a pod of its own namespace, whatever the
// labels of that namespace are.
func surelySelects(t *snapshot.PodTerm, pod *snapshot.Pod) bool {
	inScope := t.AllNamespaces || slices.Contains(t.Namespaces, pod.Namespace) || len(t.Namespaces)+len(t.NamespaceSelector) == 0
	return inScope && t.Selector.Matches(pod.Labels)
}

// hasOthers reports whether a running or nominated pod has the label of s. An eviction cannot
// make that true, so a set stays one on every fork that a search for room makes.
func (s *ExclusiveSet) hasOthers(store *store, nominees []resident) bool {
	labelled := func(r resident) bool {
		value, ok := r.Pod.Labels[s.Label]
		return ok && value == s.Value
	}
	for r := range store.Find(ledger.Query{Labels: []ledger.LabelIn{{Key: s.Label, Values: []string{s.Value}}}}) {
		if labelled(r) {
			return true
		}
	}
	return slices.ContainsFunc(nominees, labelled)
}

// addSets takes in the sets of one rule.
func (g *Group) addSets(rivals []foundSet) {
	g.setRules++
	for _, set := range rivals {
		set.rule, g.sets = g.setRules, append(g.sets, set.ExclusiveSet)
		pods := make([]snapshot.Pod, len(set.members))
		for i, m := range set.members {
			pods[i] = *m.pod
			pods[i].Constraints = set.stripped[i]
			m.pod, m.set = &pods[i], set.ExclusiveSet
		}
	}
}

// divideIntoSets is populate for a leaf that has exclusive sets. Each is a child, and so are
// the other pods together.
func (u *Unit) divideIntoSets(t snapshot.Topology, pending []shaped, bound []resident) (children []*Unit) {
	var sets []*ExclusiveSet // by their first rank
	bySet := map[*ExclusiveSet][]shaped{}
	for _, p := range pending {
		if bySet[p.set] == nil {
			sets = append(sets, p.set)
		}
		bySet[p.set] = append(bySet[p.set], p)
	}
	for _, r := range bound {
		u.Bound = append(u.Bound, r.Slot)
	}
	for _, set := range sets {
		child, own := newUnit(u.Group, t, ""), bound
		child.Set, child.Quorum, child.Weight = set, len(bySet[set]), len(bySet[set])
		if set != nil {
			child.Required, child.HasSets, own = set.keys, true, nil
		}
		child.adopt(child.populate(t, t.Segments, bySet[set], own))
		children = append(children, child)
	}
	return children
}
