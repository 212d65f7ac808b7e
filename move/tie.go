package move

import (
	"maps"
	"slices"

	"github.com/muster/muster/snapshot"
)

// A tie is running pods that must all be in one domain once any of them is placed: a group with a required topology, or a segment.
type tie struct {
	members []*snapshot.Pod
	path    []string
}

// tiesOf returns those of a tree of groups, the smallest first.
func tiesOf(snap *snapshot.Snapshot, tree *snapshot.PodGroup) (ties []*tie) {
	// visit returns the members of a group. Levels are those of its parent.
	var visit func(g *snapshot.PodGroup, levels []string) []*snapshot.Pod
	visit = func(g *snapshot.PodGroup, levels []string) (members []*snapshot.Pod) {
		t := g.Topology
		if len(t.Levels) == 0 {
			t.Levels = levels
		}
		if len(g.Subgroups) == 0 {
			members = slices.Collect(snap.Members(tree.Namespace, g.Name))
		}
		for _, sub := range g.Subgroups {
			members = append(members, visit(sub, t.Levels)...)
		}
		if t.Required != "" {
			ties = append(ties, &tie{members, t.Path(t.Required)})
		}
		for _, segment := range t.Segments {
			for _, pods := range segmentsOf(members, segment.Size) {
				ties = append(ties, &tie{pods, t.Path(segment.Key)})
			}
		}
		return members
	}
	visit(tree, nil)
	slices.SortStableFunc(ties, func(a, b *tie) int { return len(a.members) - len(b.members) })
	return ties
}

func segmentsOf(members []*snapshot.Pod, size int) (segments [][]*snapshot.Pod) {
	byNumber := map[int][]*snapshot.Pod{}
	for _, pod := range members {
		if pod.Rank != nil && size > 0 {
			byNumber[*pod.Rank/size] = append(byNumber[*pod.Rank/size], pod)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		segments = append(segments, byNumber[number])
	}
	return segments
}

// untie places a request in another domain, by moving the members that tie it to its own.
func (d *draft) untie(r request, depth int) bool {
	tree := d.treeOf(r[0].Pod)
	if tree == nil {
		return false
	}
	var tied []*snapshot.Pod
	for _, t := range tiesOf(d.snap, tree) {
		if d.meter.Spent() {
			break
		}
		if !slices.ContainsFunc(r, func(m *mover) bool { return slices.Contains(t.members, m.Pod) }) {
			continue
		}
		before := len(tied)
		for _, pod := range t.members {
			if _, bound := d.now.Pod(pod.Namespace, pod.Name); bound && !pod.Terminating && !slices.Contains(tied, pod) {
				tied = append(tied, pod)
			}
		}
		if len(tied) > before && d.try(func() bool { return d.settleWith(r, tied, depth) }) {
			return true
		}
	}
	return false
}

// settleWith settles a request together with some pods, which it evicts or, if they have moved, takes from their new nodes.
func (d *draft) settleWith(r request, pods []*snapshot.Pod, depth int) bool {
	leaving := d.withUnits(pods)
	if d.obstacle(leaving) != nil {
		return false
	}
	movers := slices.Concat(r, d.evict(leaving))
	for _, pod := range pods {
		if p := d.placementOf[nameOf(pod)]; p != nil {
			movers = append(movers, d.withdraw(p)...)
		}
	}
	return d.settle(movers, depth) == nil
}
