package queue

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/hold"
	"github.com/muster/muster/snapshot"
)

// A heldRoom is where the head is to start. It stays for as long as it is valid and no
// other room is found to come free sooner, so that later entries never delay the head.
type heldRoom struct {
	head  *entry
	since time.Time // when the head began to hold this or any other room
	// plan is valid once the awaited pods have ended, and those that were let in since.
	plan    snapshot.Plan
	awaited map[snapshot.Eviction]bool
	pods    []*snapshot.Pod // those of the plan, nominated
	nodes   map[string]bool
	// counted are pods that end within the wait, but that an affinity or a spread of the plan
	// may rest on. They are taken to stay until they do go, and the plan is then checked.
	counted map[snapshot.Eviction]bool

	wait
	// measured is the time for which wait was worked out. It stands until nextEnd, the
	// first end of a pod in the way, unless that is zero.
	measured, nextEnd time.Time
	// These say what has happened since: the plan must be checked, it is not valid, or
	// other room may be better.
	touched, broken, improvable bool

	held *snapshot.Snapshot // the cluster with pods; nil until it is needed
}

// A holdState is what is kept of an entry whose hold has reached MaxHold.
type holdState struct {
	restsUntil time.Time
	outlasted  map[name]bool // the pods that were still in its way
}

func (s *holdState) resting(now time.Time) bool {
	return s.outlasted != nil && now.Before(s.restsUntil)
}

// isFor reports whether h, which may be nil, is an entry's.
func (h *heldRoom) isFor(e *entry) bool { return h != nil && h.head == e }

func (h *heldRoom) expired(now time.Time, limit time.Duration) bool {
	return limit > 0 && now.Sub(h.since) >= limit
}

// holdFor makes a refused entry the head, if room can be held for it.
func (q *Queue) holdFor(ctx context.Context, snap *snapshot.Snapshot, now time.Time, e *entry) (budget.Answer, error) {
	if q.hold.isFor(e) && q.hold.expired(now, q.MaxHold) {
		e.holdState = holdState{now.Add(q.MaxHold), map[name]bool{}}
		for pod := range q.hold.awaited {
			e.outlasted[name{pod.Namespace, pod.Pod}] = true
		}
		q.hold = nil
	}
	if e.resting(now) {
		return budget.Unknown, nil
	}
	var old *heldRoom
	if q.hold.isFor(e) {
		old = q.hold
		old.check(snap, now)
		if !old.broken && !old.improvable {
			return budget.Yes, nil
		}
	}
	h, answer := findRoom(ctx, snap, now, e, e.outlasted)
	if h == nil && len(e.outlasted) > 0 {
		h, answer = findRoom(ctx, snap, now, e, nil)
	}
	switch {
	case ctx.Err() != nil:
		return budget.Unknown, ctx.Err()
	case old != nil && !old.broken && (h == nil || h.compare(old.wait) >= 0):
		old.improvable = false
		return budget.Yes, nil
	case old != nil && h != nil:
		h.since = old.since
	}
	if h != nil || old != nil {
		q.hold = h
	}
	return answer, nil
}

// findRoom returns the room in which an entry can start soonest without waiting for any of
// the avoided pods. That is nil unless the answer is Yes.
func findRoom(ctx context.Context, snap *snapshot.Snapshot, now time.Time, e *entry, avoided map[name]bool) (*heldRoom, budget.Answer) {
	// The hooks that say where a group may go stay, so that room is held only where it could be used.
	options := e.scheduler.Settings().Gang
	options.Budget, options.NodeScorer, options.DomainScorer, options.Trace = hold.Budget, nil, nil, nil
	// An error is the context's, or the group's own, which its turn reports.
	found, answer, _ := hold.Find(ctx, gang.New(options), snap, cmp.Or(e.confined, e.prepared), func(pod *snapshot.Pod) (time.Time, bool) {
		return endOf(pod, now), !pod.Permanent && !avoided[name{pod.Namespace, pod.Name}]
	})
	if answer != budget.Yes {
		return nil, answer
	}
	h := &heldRoom{head: e, since: now, plan: found.Plan, pods: nominees(found.Plan), awaited: map[snapshot.Eviction]bool{}, nodes: map[string]bool{}}
	for _, pod := range found.Awaited {
		h.awaited[pod] = true
	}
	for _, b := range h.plan.Bindings {
		h.nodes[b.Node] = true
	}
	h.counted = map[snapshot.Eviction]bool{}
	for _, pod := range h.measure(snap, now) {
		if !h.awaited[evictionOf(pod)] && e.needs.counts(pod, snap) {
			h.counted[evictionOf(pod)] = true
		}
	}
	return h, answer
}

// nominees returns pods that hold the room, devices and volumes of a plan against any priority.
// Their names are no real pod's, so they displace no nomination.
func nominees(plan snapshot.Plan) (pods []*snapshot.Pod) {
	nodes := make(map[string]string, len(plan.Bindings))
	for _, b := range plan.Bindings {
		nodes[b.Pod] = b.Node
	}
	for pod := range listed(plan.Group) {
		if node, ok := nodes[pod.Name]; ok {
			pod.Namespace, pod.Name, pod.Priority = plan.Group.Namespace, "held/"+pod.Name, math.MaxInt32
			pod.NominatedNode, pod.NominatedDevices, pod.Claims, pod.Charge = node, nil, nil, nil
			pods = append(pods, &pod)
		}
	}
	for _, claim := range plan.Claims { // a device is held from all nodes, whichever pod has it
		pods[0].NominatedDevices = slices.Concat(pods[0].NominatedDevices, claim.Allocation.Devices)
	}
	if len(plan.Volumes) > 0 { // and so is a volume
		holding := *constraintsOf(pods[0])
		holding.NominatedVolumes = nil
		for _, b := range plan.Volumes {
			if b.Volume != "" {
				holding.NominatedVolumes = append(holding.NominatedVolumes, b.Volume)
			}
		}
		pods[0].Constraints = &holding
	}
	return pods
}

// allowsFor reports whether a plan takes only room that is nominated for its pods and that the
// head must leave them. The hold lies beside that room, so it must not turn away a group that
// has already evicted for it.
func (h *heldRoom) allowsFor(snap *snapshot.Snapshot, plan snapshot.Plan) bool {
	takesVolume := func(b snapshot.VolumeBinding) bool {
		return b.Volume != "" && slices.ContainsFunc(h.plan.Volumes, func(held snapshot.VolumeBinding) bool { return held.Volume == b.Volume })
	}
	return len(plan.Claims) == 0 && !slices.ContainsFunc(plan.Volumes, takesVolume) && !slices.ContainsFunc(plan.Bindings, func(b snapshot.Binding) bool {
		pod, _ := snap.Pod(plan.Group.Namespace, b.Pod)
		return !isNominated(pod) || pod.NominatedNode != b.Node || !pod.HoldsRoomAgainst(h.head.Group)
	})
}

// on returns snap with the room held.
func (h *heldRoom) on(snap *snapshot.Snapshot) *snapshot.Snapshot {
	if h.held == nil {
		h.held = snap.Fork()
		for _, pod := range h.pods {
			_ = h.held.SetPod(*pod) // its group is valid
		}
	}
	return h.held
}

// A wait is how far a head is from starting.
type wait struct {
	// until is when the last pod in its way ends, or zero if that is not known or there is none.
	until   time.Time
	running int // those pods, less the ones that are being deleted
}

func (w wait) unknown() bool { return w.running > 0 && w.until.IsZero() }

func (w wait) compare(other wait) int {
	switch {
	case w.unknown() == other.unknown():
		return cmp.Or(w.until.Compare(other.until), w.running-other.running)
	case w.unknown():
		return 1
	default:
		return -1
	}
}

// endOf returns when a pod ends, or zero if that is not known. One that has outlived its Ends
// is given as long again. So a hold waits for a pod that is a little late, and leaves one
// that is stuck.
func endOf(pod *snapshot.Pod, now time.Time) time.Time {
	switch {
	case pod.Permanent || pod.Ends.IsZero():
		return time.Time{}
	case pod.Ends.Before(now):
		return now.Add(now.Sub(pod.Ends))
	default:
		return pod.Ends
	}
}
