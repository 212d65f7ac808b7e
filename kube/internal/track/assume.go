package track

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/write"
	"github.com/muster/muster/snapshot"
)

// assumptions are the writes that a scheduler is about to make. Each is laid over
// its object until the API server shows it, so that no event can undo it.
type assumptions struct {
	*store
	*taskGraph

	placed   map[object.Ref]placement
	evicted  map[string]map[object.Ref]types.UID // by namespace
	reserved map[object.Ref]*write.Reservation
	// reservedBy has, for each pod, the claims whose reservations list it.
	reservedBy relation[object.Ref, object.Ref]
	chosen     map[object.Ref]*volumeChoice
}

func newAssumptions(s *store, a *taskGraph) assumptions {
	return assumptions{
		store: s, taskGraph: a, placed: map[object.Ref]placement{}, evicted: map[string]map[object.Ref]types.UID{},
		reserved: map[object.Ref]*write.Reservation{}, reservedBy: relation[object.Ref, object.Ref]{}, chosen: map[object.Ref]*volumeChoice{},
	}
}

type placement struct {
	uid       types.UID
	node      string
	nominated bool // and not bound
	// devices and volumes are those of a nomination, which the API has no field for.
	devices []snapshot.AllocatedDevice
	volumes []string
	seen    bool // the pod's status has the nomination
}

// Assume checks a plan against snap, and lays it over the objects from the next Sync on.
func (t *Tracker) Assume(snap *snapshot.Snapshot, plan snapshot.Plan) ([]write.Reservation, error) {
	after := snap.Fork()
	if err := after.Apply(plan); err != nil || len(plan.Bindings) == 0 {
		return nil, err
	}
	namespace, all := plan.Group.Namespace, plan.Bindings
	isStandIn := func(b snapshot.Binding) bool { return t.standIns[object.PodRef(namespace, b.Pod)] != nil }
	first, _ := after.Pod(namespace, all[0].Pod)
	waits := first.Node == ""
	plan.Bindings = slices.DeleteFunc(slices.Clone(all), isStandIn)
	placed := make(map[object.Ref]placement, len(plan.Bindings))
	for _, b := range plan.Bindings {
		r := object.PodRef(namespace, b.Pod)
		if p := t.pods[r]; p == nil || p.member == nil || !p.member.IsPending() || p.member.UID != b.PodUID {
			return nil, &snapshot.Error{Code: snapshot.ErrConflict, Object: fmt.Sprintf("pod %q", r.NamespacedName()), Detail: "is no longer pending"}
		}
		pod, _ := after.Pod(namespace, b.Pod)
		seen := waits && t.observedPod(r).Status.NominatedNodeName == b.Node
		placed[r] = placement{types.UID(b.PodUID), b.Node, waits, pod.NominatedDevices, nominatedVolumes(pod), seen}
	}
	reservations, err := write.Reservations(t.catalog, snap, plan)
	if err != nil {
		return nil, err
	}
	for r, p := range placed {
		t.placed[r] = p
		t.due.add(stagePod, r)
	}
	for _, b := range all {
		if isStandIn(b) {
			t.hold(object.PodRef(namespace, b.Pod), after)
		}
	}
	if waits {
		t.assumeEvicted(plan.Victims)
		return nil, nil
	}
	for _, reservation := range reservations {
		t.assumeReserved(object.Ref{Kind: "ResourceClaim", Namespace: namespace, Name: reservation.Claim}, reservation)
	}
	t.assumeVolumes(after, plan)
	return reservations, nil
}

func (a *assumptions) assumeEvicted(victims []snapshot.Eviction) {
	for _, victim := range victims {
		r := object.PodRef(victim.Namespace, victim.Pod)
		pod := a.observedPod(r)
		if pod == nil || pod.DeletionTimestamp != nil || string(pod.UID) != victim.UID {
			continue
		}
		if a.evicted[r.Namespace] == nil {
			a.evicted[r.Namespace] = map[object.Ref]types.UID{}
		}
		a.evicted[r.Namespace][r] = pod.UID
		a.due.add(stagePod, r)
		a.touch(object.Ref{Kind: kindEvictions, Namespace: r.Namespace})
	}
}

func (a *assumptions) assumeReserved(r object.Ref, reservation write.Reservation) {
	reservation.Allocation, reservation.Pods = reservation.Allocation.DeepCopy(), slices.Clone(reservation.Pods)
	for _, consumer := range reservation.Pods {
		a.reservedBy.add(object.PodRef(r.Namespace, consumer.Name), r)
	}
	if earlier := a.reserved[r]; earlier != nil {
		reservation.Pods = append(earlier.Pods, reservation.Pods...)
		if reservation.Allocation == nil {
			reservation.Allocation = earlier.Allocation
		}
	}
	a.reserved[r] = &reservation
	a.due.add(stageClaim, r)
}

// unreserve takes some pods off what is assumed of a claim.
func (a *assumptions) unreserve(claim object.Ref, ended func(resourcev1.ResourceClaimConsumerReference) bool) {
	reservation := a.reserved[claim]
	for _, consumer := range reservation.Pods {
		a.reservedBy.remove(object.PodRef(claim.Namespace, consumer.Name), claim)
	}
	reservation.Pods = slices.DeleteFunc(reservation.Pods, ended)
	for _, consumer := range reservation.Pods {
		a.reservedBy.add(object.PodRef(claim.Namespace, consumer.Name), claim)
	}
}

func (a *assumptions) forget(r object.Ref) {
	delete(a.placed, r)
	a.endEviction(r)
	a.forgetVolumes(r)
	for _, claim := range slices.Collect(maps.Keys(a.reservedBy[r])) {
		a.unreserve(claim, func(c resourcev1.ResourceClaimConsumerReference) bool { return c.Name == r.Name })
	}
	a.due.add(stagePod, r)
	a.touch(r)
}

func (a *assumptions) endEviction(r object.Ref) {
	delete(a.evicted[r.Namespace], r)
	if len(a.evicted[r.Namespace]) == 0 {
		delete(a.evicted, r.Namespace)
	}
}

// confirm ends the assumptions about a pod that its latest event has settled.
func (a *assumptions) confirm(r object.Ref) {
	pod := a.observedPod(r)
	if uid, assumed := a.evicted[r.Namespace][r]; assumed && (pod == nil || pod.UID != uid || pod.DeletionTimestamp != nil) {
		a.endEviction(r)
	}
	switch p, assumed := a.placed[r]; {
	case !assumed:
	case pod == nil || pod.UID != p.uid || pod.Spec.NodeName != "":
		delete(a.placed, r)
	case p.nominated && pod.Status.NominatedNodeName == p.node:
		p.seen = true
		a.placed[r] = p
	case p.seen: // the nomination has been withdrawn
		delete(a.placed, r)
	}
}

// assumedPod returns a copy of the pod with what is assumed of it.
func (a *assumptions) assumedPod(r object.Ref) *corev1.Pod {
	pod := a.observedPod(r).DeepCopy()
	if p, assumed := a.placed[r]; assumed && p.nominated {
		pod.Status.NominatedNodeName = p.node
	} else if assumed {
		pod.Spec.NodeName = p.node
	}
	if _, assumed := a.evicted[r.Namespace][r]; assumed {
		pod.DeletionTimestamp = &metav1.Time{}
	}
	return pod
}

// assumedClaim returns the claim with what is assumed of it, or nil if it is gone.
//
// A reservation outlasts the assumption of its pod, whose binding may be seen
// first. It ends with the pod, since a relist can skip the claim's whole use.
func (a *assumptions) assumedClaim(r object.Ref, seen *object.Reads) *object.Object {
	o, reservation := a.object(r), a.reserved[r]
	if reservation == nil {
		return o
	}
	var claim *resourcev1.ResourceClaim
	if o != nil && reservation.UID == o.Value.GetUID() {
		claim, _ = o.Value.(*resourcev1.ResourceClaim)
	}
	a.unreserve(r, func(c resourcev1.ResourceClaimConsumerReference) bool {
		pod := a.observedPod(object.PodRef(r.Namespace, c.Name))
		return claim == nil || pod == nil || pod.UID != c.UID || convert.IsFinished(pod) || slices.Contains(claim.Status.ReservedFor, c)
	})
	if len(reservation.Pods) == 0 {
		delete(a.reserved, r)
		return o
	}
	for _, consumer := range reservation.Pods {
		seen.Note(object.PodRef(r.Namespace, consumer.Name))
	}
	claim = claim.DeepCopy()
	if claim.Status.Allocation == nil {
		claim.Status.Allocation = reservation.Allocation
	}
	claim.Status.ReservedFor = append(claim.Status.ReservedFor, reservation.Pods...)
	assumed := *o
	assumed.Value = claim
	return &assumed
}
