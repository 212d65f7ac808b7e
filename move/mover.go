package move

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A mover is a running pod, and the one that its controller would make in its place.
type mover struct {
	*snapshot.Pod
	// pending is charged to no queue, since a move changes nobody's usage and so needs no quota.
	pending snapshot.Pod
}

// newMover must be given a snapshot in which the pod still has its claims.
func newMover(snap *snapshot.Snapshot, pod *snapshot.Pod) *mover {
	m := &mover{Pod: pod, pending: *pod}
	p := &m.pending
	p.UID, p.Node, p.Charge, p.Started, p.Ends = "", "", nil, time.Time{}, time.Time{}
	p.NominatedNode, p.NominatedDevices = "", nil
	// Kubernetes serves an extended resource by a claim that the pod does not list.
	for claim := range snap.ClaimsReservedFor(pod.Namespace, pod.Name) {
		listed := slices.ContainsFunc(pod.Claims, func(ref snapshot.ClaimRef) bool { return ref.Claim == claim.Name })
		if madeByApply := strings.Contains(claim.Name, "/"); !listed && !madeByApply && !claim.Kept {
			p.Claims = append(slices.Clip(p.Claims), snapshot.ClaimRef{Name: claim.Name, Claim: claim.Name})
		}
	}
	if pod.Charge != nil {
		for _, name := range slices.Compact(slices.Sorted(maps.Values(pod.Charge.Flavors))) {
			if flavor, ok := snap.Flavor(name); ok && len(flavor.NodeLabels)+len(flavor.Tolerations) > 0 {
				p.Constraints = withFlavor(constraintsOf(p), flavor)
			}
		}
	}
	return m
}

func withFlavor(own *snapshot.Constraints, flavor *snapshot.Flavor) *snapshot.Constraints {
	c := *own
	c.NodeSelector, c.Tolerations = map[string]string{}, slices.Concat(own.Tolerations, flavor.Tolerations)
	maps.Copy(c.NodeSelector, own.NodeSelector)
	maps.Copy(c.NodeSelector, flavor.NodeLabels)
	return &c
}

// restore gives a pod that has just been bound what it had from its real group and queue.
func (m *mover) restore(snap *snapshot.Snapshot, node string) error {
	if m.Group == "" && m.EvictedWith == "" && m.GroupMinCount == 0 && m.Charge == nil {
		return nil
	}
	pod := m.pending
	pod.Node, pod.Charge, pod.Constraints = node, m.Charge, m.Constraints
	return snap.SetPod(pod)
}

func constraintsOf(pod *snapshot.Pod) *snapshot.Constraints {
	if pod.Constraints == nil {
		return &snapshot.Constraints{}
	}
	return pod.Constraints
}

// unitMembers returns the running pods that are evicted with a pod, in order of name. There are none if it goes alone.
func unitMembers(snap *snapshot.Snapshot, pod *snapshot.Pod) (pods []*snapshot.Pod) {
	if pod.EvictedWith == "" {
		return nil
	}
	for _, member := range ledger.Read(snap).Tagged(ledger.Tag{Kind: ledger.EvictionUnit, Namespace: pod.Namespace, Text: pod.EvictedWith}) {
		pods = append(pods, member.Pod)
	}
	return pods
}

// extrasOf returns how many members of a unit may go without the rest, by the strictest of them.
func extrasOf(members []*snapshot.Pod) int {
	kept := 0
	for _, pod := range members {
		kept = max(kept, cmp.Or(max(pod.EvictedBelow, 0), len(members)))
	}
	return max(len(members)-kept, 0)
}

// A podName names a pod, or anything else that has a namespace.
type podName struct{ namespace, name string }

func nameOf(pod *snapshot.Pod) podName { return podName{pod.Namespace, pod.Name} }

func (n podName) String() string {
	if n.namespace == "" {
		return n.name
	}
	return n.namespace + "/" + n.name
}

func fullName(pod *snapshot.Pod) string { return nameOf(pod).String() }

func byName(a, b *snapshot.Pod) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}
