package snapshot

import (
	"cmp"
	"fmt"
	"slices"
)

// A groupState is the state of one group of the tree after the replay.
type groupState struct {
	members   []*Pod // bound, before or by the plan, in the group or below it
	gained    bool   // the plan binds one of them
	hasQuorum bool
}

// group checks the quorum and topology of each group of a tree that gains a
// pod. Levels are those of the parent.
func (c *checker) group(g *PodGroup, namespace string, levels []string) (groupState, error) {
	topology := g.Topology
	if len(topology.Levels) == 0 {
		topology.Levels = levels
	}
	st := groupState{members: slices.Collect(c.snap.Members(namespace, g.Name))}
	if len(g.Subgroups) > 0 {
		st.members = nil // pods belong to leaves
	}
	var left []*Pod // the pending members that the plan leaves out
	st.members = slices.Grow(st.members, len(c.listed[g]))
	for _, pod := range c.listed[g] {
		switch {
		case pod.Terminating:
		case pod.Node == "":
			left = append(left, pod)
		default:
			st.members, st.gained = append(st.members, pod), true
		}
	}
	running := len(st.members)
	for _, sub := range g.Subgroups {
		child, err := c.group(sub, namespace, topology.Levels)
		if err != nil {
			return st, err
		}
		st.members, st.gained = append(st.members, child.members...), st.gained || child.gained
		if child.hasQuorum && !sub.Optional {
			running++
		}
	}
	st.hasQuorum = running >= max(g.MinCount, 1)

	var f flaw
	switch {
	case !st.gained:
	case !st.hasQuorum:
		f = flawf("MinCount", "is %d and only %d would run", g.MinCount, running)
	case !c.together(st.members, topology.Path(topology.Required)):
		f = flawf("Topology.Required", "the members would not be in one %q", topology.Required)
	default:
		f = each("Topology.Segments", topology.Segments, func(s Segment) flaw {
			return c.segments(s, topology.Path(s.Key), st.members, left)
		})
	}
	if f != (flaw{}) {
		return st, &Error{Code: ErrConflict, Object: objectName("group", namespace, g.Name), Field: f.field, Detail: f.detail}
	}
	return st, nil
}

// together reports whether the pods' nodes have the keys and agree on them.
func (c *checker) together(pods []*Pod, keys []string) bool {
	if len(keys) == 0 {
		return true
	}
	var home, last *Node
	for _, pod := range pods {
		if last != nil && last.Name == pod.Node {
			continue
		}
		node := c.target(pod.Node)
		if node == nil {
			return false
		}
		home, last = cmp.Or(home, node.Node), node.Node
		for _, key := range keys {
			if value, ok := node.Labels[key]; !ok || value != home.Labels[key] {
				return false
			}
		}
	}
	return true
}

// segments checks that each segment that gains a pod is whole and in one domain.
func (c *checker) segments(s Segment, keys []string, members, left []*Pod) flaw {
	segments := map[int][]*Pod{}
	var gained []int
	for _, pod := range slices.Concat(members, left) {
		if pod.Rank == nil {
			return flawf("", "the member %q has no rank", pod.Name)
		}
		number := *pod.Rank / s.Size
		segments[number] = append(segments[number], pod)
		if pod.Node != "" && c.pending[pod.Name] == pod {
			gained = append(gained, number)
		}
	}
	slices.Sort(gained)
	for _, number := range slices.Compact(gained) {
		if !c.together(segments[number], keys) {
			return flaw{"", fmt.Sprintf("the segment from rank %d would not be whole and in one %q", number*s.Size, s.Key)}
		}
	}
	return flaw{}
}
