package move

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// A request is evicted pods that are placed as one decision: a lone pod, or members of one tree of groups.
type request []*mover

// requestsOf gathers some pods into requests, the largest first.
func (s *search) requestsOf(movers []*mover) []request {
	type sized struct {
		request
		size int64
	}
	var all []sized
	indexOf := map[*snapshot.PodGroup]int{}
	for _, m := range movers {
		tree := s.treeOf(m.Pod)
		i, known := indexOf[tree]
		if !known || tree == nil {
			i, indexOf[tree], all = len(all), len(all), append(all, sized{})
		}
		all[i].request, all[i].size = append(all[i].request, m), all[i].size+s.size(m.Pod)
	}
	slices.SortFunc(all, func(a, b sized) int {
		return cmp.Or(cmp.Compare(b.size, a.size), byName(a.request[0].Pod, b.request[0].Pod))
	})
	requests := make([]request, len(all))
	for i := range all {
		requests[i] = all[i].request
	}
	return requests
}

// size is the largest share that a running pod takes of any resource of its node, in thousandths.
func (s *search) size(pod *snapshot.Pod) (size int64) {
	if node, ok := s.snap.Node(pod.Node); ok {
		for resource, amount := range pod.Requests {
			if all := node.Allocatable[resource]; all > 0 {
				size = max(size, int64(1000*float64(min(amount, all))/float64(all)))
			}
		}
	}
	return size
}

// ordered reports whether other pods can open a node to one of r.
func (r request) ordered() bool {
	return slices.ContainsFunc(r, func(m *mover) bool { return problem.Ordered(constraintsOf(m.Pod)) })
}

// prepare returns a request as a group that needs all its pods on a snapshot, or nil if it is not valid.
func (s *search) prepare(snap *snapshot.Snapshot, r request) *solve.Prepared {
	prepared, _ := solve.Prepare(s.groupOf(snap, r))
	return prepared
}

// groupOf returns the tree of a request, with its pods and the lowest of their priorities. With a snapshot its
// quorums ask for all the pods beside the members that are bound there, and without one it has none.
func (s *search) groupOf(snap *snapshot.Snapshot, r request) *snapshot.PodGroup {
	byLeaf, priority := map[string][]snapshot.Pod{}, r[0].Priority
	for _, m := range r {
		byLeaf[m.Group], priority = append(byLeaf[m.Group], m.pending), min(priority, m.Priority)
	}
	root := &snapshot.PodGroup{Pods: byLeaf[""]}
	if tree := s.treeOf(r[0].Pod); tree != nil {
		root = withPods(snap, tree.Namespace, tree, byLeaf)
	}
	root.Namespace, root.Priority = r[0].Namespace, priority
	return root
}

func withPods(snap *snapshot.Snapshot, namespace string, g *snapshot.PodGroup, byLeaf map[string][]snapshot.Pod) *snapshot.PodGroup {
	own := &snapshot.PodGroup{Name: g.Name, Topology: g.Topology, Claims: g.Claims, Pods: byLeaf[g.Name]}
	if snap != nil && len(own.Pods) > 0 {
		own.MinCount = len(own.Pods) + len(slices.Collect(snap.Members(namespace, g.Name)))
	}
	for _, sub := range g.Subgroups {
		child := withPods(snap, namespace, sub, byLeaf)
		own.Subgroups, own.MinCount = append(own.Subgroups, child), own.MinCount+min(child.MinCount, 1)
	}
	for _, child := range own.Subgroups {
		child.Optional = own.MinCount > 0 && child.MinCount == 0
	}
	return own
}
