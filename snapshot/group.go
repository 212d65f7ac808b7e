package snapshot

import (
	"iter"
	"slices"
	"strconv"
	"time"
)

// A PodGroup is a set of pods that is placed as one decision. It is a tree: a
// group has either members (Pods and Replicas) or Subgroups.
//
// Members that are already bound are found in the Snapshot by their Group
// field. They count towards MinCount and pin the group's domain. Listing them
// here as well changes nothing.
type PodGroup struct {
	// Namespace is that of every subgroup and member; theirs may be left empty.
	Namespace string
	// Name is unique in the namespace, subgroups included. A group without a
	// name has no bound members, which is how to schedule a pod on its own.
	Name string

	// MinCount is the gang policy: nothing is placed unless this many members,
	// or this many direct subgroups, then run. Zero is the basic policy, under
	// which whatever fits is placed.
	MinCount int
	// Optional marks a subgroup that does not count towards its parent's MinCount, so
	// it can never stand in for another. It is placed if there is room.
	Optional bool
	Topology Topology
	// Claims are allocated once, for all the members that name them. Only a group
	// without subgroups has any.
	Claims []ClaimRef
	// MinResources, which is read from the root, is a floor on what all nodes together have
	// free, with what the bound members request. Below it no pod is placed. It reserves nothing,
	// and nobody is evicted to meet it. It admits the group to a decision, so
	// [Snapshot.Verify] does not test it.
	MinResources Resources

	// Priority, NeverPreempts and Profile are read from the root and hold for the whole
	// tree. Profile is for package profile.
	Priority      int32
	NeverPreempts bool
	Profile       string
	// Queue, which is read from the root like the next two, names the [Queue] that the group is
	// charged to, if any. Only package muster and package quota decide by it.
	Queue string
	// QueuePriority, if not nil, stands for Priority within and between queues. Submitted
	// is for [EvictLowerOrNewer].
	QueuePriority *int32
	Submitted     time.Time
	// EvictedWhole makes one unit of eviction of all members, in any subgroup.
	EvictedWhole bool
	// EvictedBelow, beside EvictedWhole, lets members go one by one while at least so many
	// remain. With zero they always go together.
	EvictedBelow int

	Pods      []Pod
	Replicas  []Replicas
	Subgroups []*PodGroup

	// Conditions are the group's status. Scheduling does not read them.
	Conditions []Condition
}

// Replicas stands for Count copies of a pod. Copy i is named
// "<Template.Name>-<i>", and its rank is i plus the template's rank, if any.
type Replicas struct {
	Template Pod
	Count    int
}

// A Topology says how close together a group's pods must, or should, be. The
// zero value allows them anywhere.
type Topology struct {
	// Levels are the node labels of the network's hierarchy, widest first, such
	// as zone, block, rack. A domain of a level is named by the values of all
	// levels down to it, so rack r1 of two blocks is two racks. A subgroup
	// without levels has those of its parent.
	Levels []string

	// Required is a node label, in Levels or not. All pods of the group run in
	// one of its domains, and none on a node that lacks it.
	Required string

	// Preferred is a node label, in Levels or not. The group takes one of its
	// domains if it can, else one of the narrowest level that holds it, and
	// spans as few domains as possible. It never costs the group a pod.
	Preferred string
	// Balanced gives even shares to the domains of Preferred that are used.
	Balanced bool

	// Segments cut the members, by rank, into runs that each stay in a domain.
	// They are listed widest first, and each size divides the one before.
	Segments []Segment

	// Spared are node labels, widest first, whose whole domains are kept for gangs. It is read
	// from the root, if that has one pod to place. Among the nodes that score alike, the pod
	// takes one in the domain with the least free room, at the narrowest level first.
	Spared []string
}

// Path returns the node labels whose values together name a domain of key: the
// levels down to it if it is one, and otherwise key alone. An empty key has none.
func (t Topology) Path(key string) []string {
	if i := slices.Index(t.Levels, key); i >= 0 {
		return t.Levels[: i+1 : i+1]
	}
	if key == "" {
		return nil
	}
	return []string{key}
}

// A Segment keeps ranks 0 to Size-1 in one domain of Key, the next Size ranks
// in one domain, and so on. Segments may share a domain. The pending pods of a
// segment are placed together or not at all. Every member needs a Rank.
type Segment struct {
	Key  string
	Size int
}

// Members yields the pods listed in g itself, not in its subgroups: Pods, and
// then each of the Replicas.
func (g *PodGroup) Members() iter.Seq[Pod] {
	return func(yield func(Pod) bool) {
		for _, pod := range g.Pods {
			if !yield(pod) {
				return
			}
		}
		for _, r := range g.Replicas {
			for i := range r.Count {
				if !yield(r.pod(i)) {
					return
				}
			}
		}
	}
}

// size returns the number of Members.
func (g *PodGroup) size() int {
	n := len(g.Pods)
	for _, r := range g.Replicas {
		n += r.Count
	}
	return n
}

func (r *Replicas) pod(i int) Pod {
	pod, rank := r.Template, i
	if pod.Rank != nil {
		rank += *pod.Rank
	}
	pod.Name, pod.UID, pod.Rank = pod.Name+"-"+strconv.Itoa(i), "", &rank
	return pod
}

// A Condition is one fact in the status of a group.
type Condition struct {
	Type            string
	Status          bool
	Reason, Message string
}

// PodGroupScheduled is the type of the condition that says whether a group has
// been placed.
const PodGroupScheduled = "PodGroupScheduled"

// SetCondition adds c to the conditions of g, or replaces the one of its type.
// As in Kubernetes, PodGroupScheduled never goes back from true to false.
func (g *PodGroup) SetCondition(c Condition) {
	for i, old := range g.Conditions {
		if old.Type != c.Type {
			continue
		}
		if c.Type != PodGroupScheduled || c.Status || !old.Status {
			g.Conditions[i] = c
		}
		return
	}
	g.Conditions = append(g.Conditions, c)
}
