package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/internal/headroom"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// This file tells when a hold has gone stale. Checking its plan takes time in proportion to
// the plan, and seeking other room to the cluster, so each waits for a change that calls for it.

// update notes what some changes may have done to h.
func (h *heldRoom) update(snap *snapshot.Snapshot, c *changes, members memberIndex) {
	if c.none() {
		return
	}
	h.held = nil
	devices := h.head.needs.devices(snap)
	if c.wide() || c.objects && h.head.needs.readsObjects(snap) {
		h.touched = true
		h.improvable = h.improvable || c.wide() || len(c.pods) == 0 // else claims came and went with pods
		hooks := h.head.scheduler.Settings().Gang                   // which Verify does not ask
		h.broken = h.broken || c.wide() && (hooks.Filter != nil || hooks.Domains != nil)
	}
	early := map[string][]*snapshot.Pod{} // by node, the pods that no longer outlast the wait
	for _, p := range c.pods {
		if slices.Contains(members.of(p), h.head) {
			h.touched, h.improvable = true, true
		}
		h.touched = h.touched || h.concerns(p.before, snap) || h.concerns(p.after, snap)
		if was := p.before; h.outlasts(was) && !h.outlasts(p.after) && !h.awaited[evictionOf(was)] {
			h.improvable = h.improvable || h.related(was, snap) || devices && usesDevices(was, snap)
			early[nodeOf(was)] = append(early[nodeOf(was)], was)
		}
	}
	for node, pods := range early {
		h.improvable = h.improvable || h.gains(snap, node, pods)
	}
}

func nodeOf(pod *snapshot.Pod) string { return cmp.Or(pod.Node, pod.NominatedNode) }

func evictionOf(pod *snapshot.Pod) snapshot.Eviction {
	return snapshot.Eviction{Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, Node: pod.Node}
}

// concerns reports whether a pod, which may be nil, can matter to the plan of h.
func (h *heldRoom) concerns(pod *snapshot.Pod, snap *snapshot.Snapshot) bool {
	return takesRoom(pod) && (h.nodes[nodeOf(pod)] || h.awaited[evictionOf(pod)] || h.related(pod, snap))
}

// related reports whether a pod may matter to the head from any node.
func (h *heldRoom) related(pod *snapshot.Pod, snap *snapshot.Snapshot) bool {
	return h.head.needs.related(pod, snap) || len(pod.NominatedDevices) > 0 ||
		slices.ContainsFunc(h.pods, func(own *snapshot.Pod) bool { return repels(pod, own, snap) })
}

// outlasts reports whether a pod, which may be nil, keeps its room for as long as the head
// must wait. Only the early end of such a pod can make other room better.
func (h *heldRoom) outlasts(pod *snapshot.Pod) bool {
	if h.running == 0 || !takesRoom(pod) || pod.Terminating {
		return false
	}
	end := endOf(pod, h.measured)
	return pod.Node == "" || end.IsZero() || !h.unknown() && !end.Before(h.until)
}

// gains reports whether, for the early end of some pods, a node takes more of the head's
// before the wait is over.
func (h *heldRoom) gains(snap *snapshot.Snapshot, name string, early []*snapshot.Pod) bool {
	store := ledger.Read(snap)
	slot, ok := store.Slot(name)
	if !ok {
		return false
	}
	node, demand := headroom.NewNode(store.Node(slot)), h.head.needs.smallest.WithoutServed(snap)
	for _, bound := range store.BoundPods(slot) {
		if h.outlasts(bound.Pod) {
			node.Add(bound.Pod)
		}
	}
	after := min(node.Takes(demand, headroom.Fullest()), h.head.needs.size)
	for _, pod := range early {
		node.Add(pod)
	}
	return after > node.Takes(demand, headroom.Fullest())
}

func (h *heldRoom) outlived(now time.Time) bool { return !h.nextEnd.IsZero() && now.After(h.nextEnd) }

// check works out whether h is broken, and whether its wait has grown.
func (h *heldRoom) check(snap *snapshot.Snapshot, now time.Time) {
	if !h.touched && !h.outlived(now) {
		return
	}
	was, then := h.wait, snap.Fork()
	for _, pod := range h.measure(snap, now) {
		then.Release(pod.Namespace, pod.Name)
	}
	h.touched, h.broken, h.improvable = false, h.broken || then.Verify(h.plan) != nil, h.improvable || h.compare(was) > 0
}

// measure sets the wait of h, and returns the pods that end within it and may be in the way.
func (h *heldRoom) measure(snap *snapshot.Snapshot, now time.Time) (ending []*snapshot.Pod) {
	h.wait, h.measured, h.nextEnd = wait{}, now, time.Time{}
	known := true
	for awaited := range h.awaited {
		pod, ok := snap.Pod(awaited.Namespace, awaited.Pod)
		if !ok || evictionOf(pod) != awaited || pod.Permanent && !pod.Terminating {
			delete(h.awaited, awaited)
			continue
		}
		ending = append(ending, pod)
		if end := endOf(pod, now); !pod.Terminating {
			h.running, known = h.running+1, known && !end.IsZero()
			if end.After(h.until) {
				h.until = end
			}
		}
	}
	if !known {
		h.until = time.Time{}
	}
	store := ledger.Read(snap)
	for node := range h.nodes {
		if slot, ok := store.Slot(node); ok && !h.until.IsZero() {
			for _, bound := range store.BoundPods(slot) {
				end, id := endOf(bound.Pod, now), evictionOf(bound.Pod)
				if !end.IsZero() && !end.After(h.until) && !h.awaited[id] && !h.counted[id] && !isMember(bound.Pod, h.plan.Group) {
					ending = append(ending, bound.Pod)
				}
			}
		}
	}
	for _, pod := range ending {
		if end := endOf(pod, now); !end.IsZero() && (h.nextEnd.IsZero() || end.Before(h.nextEnd)) {
			h.nextEnd = end
		}
	}
	return ending
}
