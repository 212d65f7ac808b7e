package queue

import (
	"iter"
	"slices"

	"github.com/muster/muster/snapshot"
)

// tree yields a group and all below it.
func tree(g *snapshot.PodGroup) iter.Seq[*snapshot.PodGroup] {
	return func(yield func(*snapshot.PodGroup) bool) {
		for pending := []*snapshot.PodGroup{g}; len(pending) > 0 && yield(pending[0]); {
			pending = append(pending[1:], pending[0].Subgroups...)
		}
	}
}

// listed yields the pods that a tree lists.
func listed(root *snapshot.PodGroup) iter.Seq[snapshot.Pod] {
	return func(yield func(snapshot.Pod) bool) {
		for g := range tree(root) {
			for pod := range g.Members() {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

// templates yields the pods and templates of a tree, each with the number that it stands for.
func templates(root *snapshot.PodGroup) iter.Seq2[*snapshot.Pod, int] {
	return func(yield func(*snapshot.Pod, int) bool) {
		for g := range tree(root) {
			for i := range g.Pods {
				if !yield(&g.Pods[i], 1) {
					return
				}
			}
			for i := range g.Replicas {
				if r := &g.Replicas[i]; r.Count > 0 && !yield(&r.Template, r.Count) {
					return
				}
			}
		}
	}
}

// isMember reports whether a bound pod counts towards a quorum of a tree.
func isMember(pod *snapshot.Pod, root *snapshot.PodGroup) bool {
	for g := range tree(root) {
		if pod.Group != "" && pod.Group == g.Name && pod.Namespace == root.Namespace {
			return true
		}
	}
	return false
}

// A memberIndex finds the entries that a pod of the cluster may belong to. It has each
// under the names of its groups and of its pods.
type memberIndex map[name][]*entry

func memberNames(root *snapshot.PodGroup) (names []name) {
	for g := range tree(root) {
		if g.Name != "" {
			names = append(names, name{root.Namespace, g.Name})
		}
	}
	for pod := range listed(root) {
		names = append(names, name{root.Namespace, pod.Name})
	}
	return names
}

func (m *memberIndex) add(e *entry) {
	if *m == nil {
		*m = memberIndex{}
	}
	for _, n := range memberNames(e.Group) {
		(*m)[n] = append((*m)[n], e)
	}
}

func (m *memberIndex) remove(e *entry) {
	for _, n := range memberNames(e.Group) {
		(*m)[n] = slices.DeleteFunc((*m)[n], func(other *entry) bool { return other == e })
		if len((*m)[n]) == 0 {
			delete(*m, n)
		}
	}
}

// of returns the entries that a change to a pod concerns, some perhaps twice.
func (m *memberIndex) of(p podChange) (entries []*entry) {
	for _, pod := range [...]*snapshot.Pod{p.before, p.after} {
		if pod != nil && !p.onlyTimes {
			entries = slices.Concat(entries, (*m)[name{pod.Namespace, pod.Name}], (*m)[name{pod.Namespace, pod.Group}])
		}
	}
	return entries
}

// A presence is how much of a group a snapshot has. It is zero for most that wait.
type presence struct {
	bound     int64 // members
	known     bool  // some listed pod is in the snapshot, and is not merely pending
	nominated bool  // some listed pod
}

func presenceOf(root *snapshot.PodGroup, snap *snapshot.Snapshot) (p presence) {
	for g := range tree(root) {
		for range snap.Members(root.Namespace, g.Name) {
			p.bound++
		}
	}
	for pod := range listed(root) {
		if known, ok := snap.Pod(root.Namespace, pod.Name); ok && (takesRoom(known) || known.Terminating) {
			p.known, p.nominated = true, p.nominated || isNominated(known)
		}
	}
	return p
}

// allBound reports whether a plan leaves no member of its group pending.
func allBound(snap *snapshot.Snapshot, plan snapshot.Plan) bool {
	left := -len(plan.Bindings)
	for pod := range listed(plan.Group) {
		known, ok := snap.Pod(plan.Group.Namespace, pod.Name)
		if pod.Node == "" && !pod.Terminating && (!ok || known.Node == "" && !known.Terminating) {
			left++
		}
	}
	return left <= 0
}
