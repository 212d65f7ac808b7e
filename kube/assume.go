package kube

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/snapshot"
)

// A Reservation is what the status of a ResourceClaim must say before the pods of
// a plan are bound.
type Reservation struct {
	// Claim and UID are those of the claim, in the namespace of the group.
	Claim string
	UID   types.UID
	// Allocation is nil if the claim has its devices already.
	Allocation *resourcev1.AllocationResult
	// Pods are to be added to reservedFor.
	Pods []resourcev1.ResourceClaimConsumerReference
}

// assumptions are the writes that a scheduler is about to make. Each is laid over
// its object until the API server shows it, so that no event can undo it.
type assumptions struct {
	placed   map[ref]placement
	evicted  map[string]map[ref]types.UID // by namespace
	reserved map[ref]*Reservation
	// reservedBy has, for each pod, the claims whose reservations list it.
	reservedBy relation[ref, ref]
}

func newAssumptions() assumptions {
	return assumptions{map[ref]placement{}, map[string]map[ref]types.UID{}, map[ref]*Reservation{}, relation[ref, ref]{}}
}

type placement struct {
	uid       types.UID
	node      string
	nominated bool // and not bound
	// devices are those of a nomination, which the API has no field for.
	devices []snapshot.AllocatedDevice
	seen    bool // the pod's status has the nomination
}

// Assume checks a plan against snap, which must be in sync, and from the next
// [Tracker.Sync] takes it for carried out: its pods are bound and their claims
// reserved or, if it has to wait, its victims are terminating and its pods
// nominated. That lasts until the objects say the same, or until [Tracker.Forget].
//
// It returns what is to be written to claims before binding. The error is a
// [snapshot.ErrConflict] if the plan no longer holds, or a [snapshot.ErrUnsupported]
// if it serves an extended resource from devices, for which no claim exists.
func (t *Tracker) Assume(snap *snapshot.Snapshot, plan snapshot.Plan) ([]Reservation, error) {
	after := snap.Fork()
	if err := after.Apply(plan); err != nil || len(plan.Bindings) == 0 {
		return nil, err
	}
	namespace := plan.Group.Namespace
	placed := make(map[ref]placement, len(plan.Bindings))
	waits := false
	for _, b := range plan.Bindings {
		r := ref{"Pod", namespace, b.Pod}
		if p := t.pods[r]; p == nil || p.member == nil || !p.member.isPending() || p.member.UID != b.PodUID {
			return nil, &snapshot.Error{Code: snapshot.ErrConflict, Object: fmt.Sprintf("pod %q", r.namespacedName()), Detail: "is no longer pending"}
		}
		pod, _ := after.Pod(namespace, b.Pod)
		waits = pod.Node == ""
		seen := waits && t.observedPod(r).Status.NominatedNodeName == b.Node
		placed[r] = placement{types.UID(b.PodUID), b.Node, waits, pod.NominatedDevices, seen}
	}
	reservations, err := t.reservations(snap, plan, placed)
	if err != nil {
		return nil, err
	}
	for r, p := range placed {
		t.placed[r] = p
		t.due.add(stagePod, r)
	}
	if waits {
		t.assumeEvicted(plan.Victims)
		return nil, nil
	}
	for _, reservation := range reservations {
		t.assumeReserved(ref{"ResourceClaim", namespace, reservation.Claim}, reservation)
	}
	return reservations, nil
}

// reservations returns one for each claim that the placed pods use, in order of name.
func (t *Tracker) reservations(snap *snapshot.Snapshot, plan snapshot.Plan, placed map[ref]placement) (all []Reservation, err error) {
	namespace, byClaim := plan.Group.Namespace, map[string]*Reservation{}
	for queue := []*snapshot.PodGroup{plan.Group}; len(queue) > 0; queue = append(queue[1:], queue[0].Subgroups...) {
		for pod := range queue[0].Members() {
			p, isPlaced := placed[ref{"Pod", namespace, pod.Name}]
			consumer := resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: pod.Name, UID: p.uid}
			for _, entry := range pod.Claims {
				claim := snap.ClaimOf(namespace, queue[0], pod.Name, entry).Claim
				if !isPlaced || claim == nil {
					continue
				}
				if byClaim[claim.Name] == nil {
					byClaim[claim.Name] = &Reservation{Claim: claim.Name, UID: types.UID(claim.UID)}
				}
				// A pod may name one claim in several entries.
				byClaim[claim.Name].Pods = slices.Compact(append(byClaim[claim.Name].Pods, consumer))
			}
		}
	}
	allocations, err := (&Cluster{catalog: t.catalog}).Allocations(plan)
	if err != nil {
		return nil, err
	}
	for i, allocation := range allocations {
		if byClaim[allocation.Claim] == nil {
			return nil, &snapshot.Error{
				Code: snapshot.ErrUnsupported, Object: fmt.Sprintf("pod %q", namespace+"/"+plan.Claims[i].Pod),
				Detail: "needs a ResourceClaim to be made for its extended resources",
			}
		}
		byClaim[allocation.Claim].Allocation = &allocations[i].Result
	}
	for _, name := range slices.Sorted(maps.Keys(byClaim)) {
		all = append(all, *byClaim[name])
	}
	return all, nil
}

func (t *Tracker) assumeEvicted(victims []snapshot.Eviction) {
	for _, victim := range victims {
		r := ref{"Pod", victim.Namespace, victim.Pod}
		pod := t.observedPod(r)
		if pod == nil || pod.DeletionTimestamp != nil || string(pod.UID) != victim.UID {
			continue
		}
		if t.evicted[r.namespace] == nil {
			t.evicted[r.namespace] = map[ref]types.UID{}
		}
		t.evicted[r.namespace][r] = pod.UID
		t.due.add(stagePod, r)
		t.touch(ref{kind: kindEvictions, namespace: r.namespace})
	}
}

func (t *Tracker) assumeReserved(r ref, reservation Reservation) {
	reservation.Allocation, reservation.Pods = reservation.Allocation.DeepCopy(), slices.Clone(reservation.Pods)
	for _, consumer := range reservation.Pods {
		t.reservedBy.add(ref{"Pod", r.namespace, consumer.Name}, r)
	}
	if earlier := t.reserved[r]; earlier != nil {
		reservation.Pods = append(earlier.Pods, reservation.Pods...)
		if reservation.Allocation == nil {
			reservation.Allocation = earlier.Allocation
		}
	}
	t.reserved[r] = &reservation
	t.due.add(stageClaim, r)
}

// unreserve takes some pods off what is assumed of a claim.
func (t *Tracker) unreserve(claim ref, ended func(resourcev1.ResourceClaimConsumerReference) bool) {
	reservation := t.reserved[claim]
	for _, consumer := range reservation.Pods {
		t.reservedBy.remove(ref{"Pod", claim.namespace, consumer.Name}, claim)
	}
	reservation.Pods = slices.DeleteFunc(reservation.Pods, ended)
	for _, consumer := range reservation.Pods {
		t.reservedBy.add(ref{"Pod", claim.namespace, consumer.Name}, claim)
	}
}

// Forget takes back all that was assumed of some pods, because they could not be
// bound, nominated or evicted.
func (t *Tracker) Forget(namespace string, pods ...string) {
	t.init()
	for _, name := range pods {
		t.forget(ref{"Pod", namespace, name})
	}
}

func (t *Tracker) forget(r ref) {
	delete(t.placed, r)
	t.endEviction(r)
	for _, claim := range slices.Collect(maps.Keys(t.reservedBy[r])) {
		t.unreserve(claim, func(c resourcev1.ResourceClaimConsumerReference) bool { return c.Name == r.name })
	}
	t.due.add(stagePod, r)
	t.touch(r)
}

func (t *Tracker) endEviction(r ref) {
	if delete(t.evicted[r.namespace], r); len(t.evicted[r.namespace]) == 0 {
		delete(t.evicted, r.namespace)
	}
}

// confirm ends the assumptions about a pod that its latest event has settled.
func (t *Tracker) confirm(r ref) {
	pod := t.observedPod(r)
	if uid, assumed := t.evicted[r.namespace][r]; assumed && (pod == nil || pod.UID != uid || pod.DeletionTimestamp != nil) {
		t.endEviction(r)
	}
	switch p, assumed := t.placed[r]; {
	case !assumed:
	case pod == nil || pod.UID != p.uid || pod.Spec.NodeName != "":
		delete(t.placed, r)
	case p.nominated && pod.Status.NominatedNodeName == p.node:
		p.seen = true
		t.placed[r] = p
	case p.seen: // the nomination has been withdrawn
		delete(t.placed, r)
	}
}

// assumedPod returns a copy of the pod with what is assumed of it.
func (v *revision) assumedPod() *corev1.Pod {
	pod := v.observedPod(v.of).DeepCopy()
	if p, assumed := v.placed[v.of]; assumed && p.nominated {
		pod.Status.NominatedNodeName = p.node
	} else if assumed {
		pod.Spec.NodeName = p.node
	}
	if _, assumed := v.evicted[v.of.namespace][v.of]; assumed {
		pod.DeletionTimestamp = &metav1.Time{}
	}
	return pod
}

// assumedClaim returns the claim with what is assumed of it, or nil if it is gone.
//
// A reservation outlasts the assumption of its pod, whose binding may be seen
// first. It ends with the pod, since a relist can skip the claim's whole use.
func (v *revision) assumedClaim() *object {
	o, reservation := v.object(v.of), v.reserved[v.of]
	if reservation == nil {
		return o
	}
	var claim *resourcev1.ResourceClaim
	if o != nil && reservation.UID == o.value.GetUID() {
		claim, _ = o.value.(*resourcev1.ResourceClaim)
	}
	v.unreserve(v.of, func(c resourcev1.ResourceClaimConsumerReference) bool {
		pod := v.observedPod(ref{"Pod", v.of.namespace, c.Name})
		return claim == nil || pod == nil || pod.UID != c.UID || isFinished(pod) || slices.Contains(claim.Status.ReservedFor, c)
	})
	if len(reservation.Pods) == 0 {
		delete(v.reserved, v.of)
		return o
	}
	for _, consumer := range reservation.Pods {
		v.reads.note(ref{"Pod", v.of.namespace, consumer.Name})
	}
	claim = claim.DeepCopy()
	if claim.Status.Allocation == nil {
		claim.Status.Allocation = reservation.Allocation
	}
	claim.Status.ReservedFor = append(claim.Status.ReservedFor, reservation.Pods...)
	assumed := *o
	assumed.value = claim
	return &assumed
}
