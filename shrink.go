package muster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// ShrinkGroup chooses the running members of an elastic group to stop, so that at most so many remain.
// It never writes snap. Members that are terminating count as gone.
//
// The group and each subgroup that stays keep their quorums, and a segment goes whole, which may
// leave fewer than were asked for. Subgroups that the quorum can do without go first. Within a group
// the highest ranks do, so that those left have no gap. Among pods without ranks it empties whole
// nodes first, and then takes the youngest.
//
// The error is a [snapshot.ErrInvalid] if the group is not valid, or cannot run with so few.
func ShrinkGroup(snap *snapshot.Snapshot, group *snapshot.PodGroup, pods int) ([]snapshot.Eviction, error) {
	if err := group.Validate(); err != nil {
		return nil, err
	}
	s := shrinker{cmp.Or(snap, new(snapshot.Snapshot)), group.Namespace}
	order := s.order(group, group.MinCount)
	left := order.size()
	var stopped []snapshot.Eviction
	for _, step := range order.steps {
		if left <= pods {
			break
		}
		left -= len(step)
		for _, pod := range step {
			stopped = append(stopped, snapshot.Eviction{Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, Node: pod.Node})
		}
	}
	if left > pods {
		return nil, &snapshot.Error{Code: snapshot.ErrInvalid, Object: fmt.Sprintf("group %q", group.Name), Detail: fmt.Sprintf("cannot shrink to %d pods: its quorum needs %d", pods, left)}
	}
	return stopped, nil
}

type shrinker struct {
	snap      *snapshot.Snapshot
	namespace string
}

// A shrinkOrder has the running pods of a group: those that can go, step by step, and the rest.
type shrinkOrder struct {
	steps [][]*snapshot.Pod
	kept  []*snapshot.Pod
	runs  bool // it has its quorum
}

func (o shrinkOrder) size() int {
	n := len(o.kept)
	for _, step := range o.steps {
		n += len(step)
	}
	return n
}

// order keeps the fewest pods with which a group has so many members, or subgroups that run.
func (s shrinker) order(g *snapshot.PodGroup, quorum int) (o shrinkOrder) {
	if len(g.Subgroups) == 0 {
		return s.orderMembers(g, quorum)
	}
	children := make([]shrinkOrder, len(g.Subgroups))
	var counted []int
	for i, sub := range g.Subgroups {
		children[i] = s.order(sub, max(sub.MinCount, 1))
		if children[i].runs && !sub.Optional {
			counted = append(counted, i)
		}
	}
	slices.SortStableFunc(counted, func(a, b int) int { return len(children[a].kept) - len(children[b].kept) })
	o.runs, counted = len(counted) >= quorum, counted[:min(quorum, len(counted))]
	var trims [][]*snapshot.Pod
	for i, child := range slices.Backward(children) {
		if slices.Contains(counted, i) {
			trims, o.kept = append(trims, child.steps...), append(o.kept, child.kept...)
		} else {
			o.steps = append(append(o.steps, child.steps...), child.kept)
		}
	}
	o.steps = append(o.steps, trims...)
	return o
}

func (s shrinker) orderMembers(g *snapshot.PodGroup, quorum int) (o shrinkOrder) {
	members := slices.DeleteFunc(slices.Collect(s.snap.Members(s.namespace, g.Name)), func(pod *snapshot.Pod) bool { return pod.Terminating })
	s.sortByNeed(members)
	o.runs = len(members) >= quorum
	for len(members) > 0 {
		rest := len(members) - 1
		for rest > 0 && sameSegment(g, members[rest-1], members[rest]) {
			rest--
		}
		if rest < quorum {
			break
		}
		o.steps, members = append(o.steps, members[rest:]), members[:rest]
	}
	o.kept = members
	return o
}

func sameSegment(g *snapshot.PodGroup, a, b *snapshot.Pod) bool {
	segments := g.Topology.Segments
	return len(segments) > 0 && a.Rank != nil && b.Rank != nil && *a.Rank/segments[0].Size == *b.Rank/segments[0].Size
}

// sortByNeed puts last the members that are to go first.
func (s shrinker) sortByNeed(members []*snapshot.Pod) {
	store := ledger.Read(s.snap)
	own, others := map[string]int{}, map[string]int{} // pods, by node
	for _, pod := range members {
		if slot, ok := store.Slot(pod.Node); ok && own[pod.Node] == 0 {
			for _, bound := range store.BoundPods(slot) {
				if other := bound.Pod; !other.Permanent && !other.Terminating && (other.Group != pod.Group || other.Namespace != pod.Namespace) {
					others[pod.Node] = 1
				}
			}
		}
		own[pod.Node]++
	}
	rank := func(pod *snapshot.Pod) int {
		if pod.Rank == nil {
			return -1
		}
		return *pod.Rank
	}
	slices.SortStableFunc(members, func(a, b *snapshot.Pod) int {
		byNode := cmp.Or(others[b.Node]-others[a.Node], own[b.Node]-own[a.Node])
		if own[a.Node] > 1 { // the pods of one node go one after another
			byNode = cmp.Or(byNode, cmp.Compare(a.Node, b.Node))
		}
		return cmp.Or(cmp.Compare(rank(a), rank(b)), byNode, a.Started.Compare(b.Started))
	})
}
