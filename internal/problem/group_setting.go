package problem

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A setting is what a snapshot can change about the preparation of a group. The
// zero value changes nothing, and is right for most decisions.
type setting struct {
	bound   map[string][]resident // members, by the name of their group
	settled map[string]bool       // listed pods that are no longer pending
	// nominated has the node of each listed pod that the snapshot nominates anew.
	nominated map[string]string
	// Other pods' selectors and the caller's filter may tell members apart.
	selectors []podTest
	labels    []string
	filtered  bool // there is a filter
	nominees  []resident
	contested map[string]bool // private volumes that other pods use
	// snap, if not nil, has the claims that members name, and their classes.
	snap     *snapshot.Snapshot
	enforced []string // by the caller
}

// in returns g as it applies to a snapshot: g itself unless the snapshot has
// some of its members or of its sets, or reads labels, volumes or claims that its shapes ignore.
func (g *Group) in(snap *snapshot.Snapshot, nominees []resident, options *Options) (*Group, error) {
	if g.frozen {
		return g, nil
	}
	s := ledger.Read(snap)
	in := setting{
		snap: snap, nominees: nominees, labels: options.FilterLabels, filtered: options.Filter != nil, enforced: options.Enforced,
		selectors: g.foreignSelectors(s, nominees), contested: contestedVolumes(g, s, nominees),
	}
	for _, leaf := range g.leaves {
		if members := s.Tagged(ledger.Tag{Kind: ledger.Member, Namespace: g.Source.Namespace, Text: leaf.Name}); len(members) > 0 {
			if in.bound == nil {
				in.bound = map[string][]resident{}
			}
			in.bound[leaf.Name] = members
		}
	}
	if err := g.reconcile(s, &in); err != nil {
		return nil, err
	}
	if len(in.bound)+len(in.settled)+len(in.nominated)+len(in.selectors)+len(in.contested) == 0 && !g.hasMounts && !g.readsClaims(snap) &&
		!slices.ContainsFunc(in.labels, func(key string) bool { return g.varying[key] }) &&
		!slices.ContainsFunc(g.sets, func(set *ExclusiveSet) bool { return in.filtered || set.hasOthers(s, nominees) }) {
		return g, nil
	}
	return g.build(in)
}

// reconcile finds the listed pods that the snapshot has as bound, terminating or
// nominated. The two sorted lists leapfrog, so it takes a few lookups and not one
// for each pod.
func (g *Group) reconcile(s *store, in *setting) error {
	for rest := g.byKey; len(rest) > 0; {
		key, ok := s.NextKey(rest[0].key)
		if !ok {
			break
		}
		i, _ := slices.BinarySearchFunc(rest, key, func(k keyed, key ledger.Key) int { return cmp.Compare(k.key, key) })
		for rest = rest[i:]; len(rest) > 0 && rest[0].key == key; rest = rest[1:] {
			if known, ok := s.Pod(g.Source.Namespace, rest[0].pod.Name); ok {
				if err := g.reconcilePod(rest[0].pod, known.Pod, in); err != nil {
					return err
				}
			}
		}
	}
	if g.saysBound {
		for _, m := range g.listed {
			if m.pod.Node != "" && !in.settled[m.pod.Name] {
				return g.podError(m.pod.Name, "Node", "is set, but the snapshot does not have the pod as bound")
			}
		}
	}
	return nil
}

func (g *Group) reconcilePod(pod, known *snapshot.Pod, in *setting) error {
	if in.settled == nil {
		in.settled, in.nominated = map[string]bool{}, map[string]string{}
	}
	switch {
	case pod.UID != "" && known.UID != "" && pod.UID != known.UID:
		return g.podError(pod.Name, "UID", "differs from that of the snapshot's pod of this name")
	case known.Node != "" && known.Group != pod.Group:
		return g.podError(pod.Name, "Name", "is that of a bound pod outside the group")
	case known.Node != "" || known.Terminating:
		in.settled[pod.Name] = true
	case known.NominatedNode != "" && known.NominatedNode != pod.NominatedNode:
		in.nominated[pod.Name] = known.NominatedNode
	}
	return nil
}

// foreignSelectors returns the selectors of other pods that might match only
// part of a shape.
func (g *Group) foreignSelectors(s *store, nominees []resident) (selectors []podTest) {
	if len(g.varying) == 0 {
		return nil
	}
	if s.HasTermsOn(g.Source.Namespace) {
		selected := map[*ledger.HeldTerm[snapshot.Node, snapshot.Pod]]int{}
		var last *snapshot.Pod
		var terms []*ledger.HeldTerm[snapshot.Node, snapshot.Pod]
		var tested int
		for _, m := range g.listed {
			if last != nil && s.SelectedAlike(last, m.pod, terms) {
				continue
			}
			last, terms, tested = m.pod, s.TermsSelecting(m.pod), tested+1
			for _, t := range terms {
				selected[t]++
			}
		}
		for t, pods := range selected { // shapes do not depend on the order of the selectors
			if pods < tested {
				selectors = append(selectors, func(pod *snapshot.Pod) bool { return t.Selects(s, pod, nil) })
			}
		}
	}
	for _, n := range nominees {
		for _, selector := range selectorsAgainst(constraintsOf(n.Pod)) {
			if slices.ContainsFunc(selector, func(r snapshot.Requirement) bool { return g.varying[r.Key] }) {
				selectors = append(selectors, matching(selector))
			}
		}
	}
	return selectors
}

// nominees returns the pods of other groups that hold room against g, each with
// the slot that it is nominated to.
func (g *Group) nominees(s *store) (nominees []resident) {
	for _, n := range s.Tagged(ledger.Tag{Kind: ledger.Nominated, Text: ledger.Yes}) {
		_, listed := slices.BinarySearchFunc(g.listed, n.Pod.Name, func(m member, name string) int { return strings.Compare(m.pod.Name, name) })
		own := listed && n.Pod.Namespace == g.Source.Namespace
		if slot, ok := s.Slot(n.Pod.NominatedNode); ok && !own && n.Pod.HoldsRoomAgainst(g.Source) {
			n.Slot = slot
			nominees = append(nominees, n)
		}
	}
	return nominees
}
