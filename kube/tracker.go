package kube

import (
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/track"
	"github.com/muster/muster/snapshot"
)

// A Tracker keeps a snapshot and the pending groups current as the objects of an
// API server come and go, in any order. The zero value follows an empty cluster. It is
// not safe for concurrent use.
//
// What it makes of some objects is what [Load] does, with these differences. It
// expands no workload and no claim template, since controllers do. It passes over
// HyperNodes, and what only admission reads. And an object that cannot be used
// fails its own group at most.
//
// A change costs the conversion of the object and of those that refer to it, and
// for a pod, if anything of note has changed, time in proportion to its group.
type Tracker struct {
	// Quota, which must be set before the first call, is as [Input.Quota]. A pod is then in the
	// queue that it or its group names. ResourceQuotas are passed over, as the server enforces them.
	Quota bool
	// Workloads, which must be set before the first call, completes a gang from its Job, StatefulSet,
	// JobSet, LeaderWorkerSet, RayCluster or job of Kubeflow. Those must then be given too, and
	// ResourceClaimTemplates. Without it, a gang that names no group is the pods that exist.
	//
	// A gang waits for the pods that its controller is about to make. For each that comes only once
	// others are bound it has a stand-in, which a plan places like any member. The binding of a stand-in
	// has no PodUID and is in no [Outcome], and [Tracker.Assume] holds its room until the pod comes.
	Workloads bool

	state *track.Tracker
}

func (t *Tracker) tracker() *track.Tracker {
	if t.state == nil {
		t.state = track.New()
		if t.Quota {
			t.state.FollowQuota()
		}
		if t.Workloads {
			t.state.FollowWorkloads()
		}
	}
	return t.state
}

// Set adds a copy of an object, which is as for [Input.Add], or replaces the one of
// its kind and name. One that cannot be decoded is an error, and counts as deleted.
func (t *Tracker) Set(value metav1.Object) error {
	if object.IsNil(value) {
		return object.ErrNil("objects[0]")
	}
	return t.tracker().Set(value)
}

// Delete removes the object that has the kind, namespace and name of value.
func (t *Tracker) Delete(value metav1.Object) {
	if !object.IsNil(value) {
		t.tracker().Delete(value)
	}
}

// Changes are the pending groups that are new or have changed, and nil for each that
// is pending no more. The name in a key is that of the group's PodGroup, or
// "pod/<name>" for a pod on its own.
type Changes map[types.NamespacedName]*Group

// Sync writes all changes since the last call to snap, which must have those
// before them. It writes nothing that is as it was.
//
// It returns what became of the pending groups. The error lists the objects that
// could not be used; all else has been written even so.
func (t *Tracker) Sync(snap *snapshot.Snapshot) (Changes, error) {
	if snap == nil {
		return nil, object.ErrNil("snapshot")
	}
	changed, err := t.tracker().Sync(snap)
	changes := make(Changes, len(changed))
	for name, pending := range changed {
		changes[name] = newGroup(pending)
	}
	return changes, err
}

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

// Assume checks a plan against snap, which must be in sync, and from the next
// [Tracker.Sync] takes it for carried out: its pods are bound and their claims
// reserved or, if it has to wait, its victims are terminating and its pods
// nominated. That lasts until the objects say the same, or until [Tracker.Forget].
//
// It returns what is to be written to claims of devices before binding, as the plan's
// Volumes must be too. The error is a [snapshot.ErrConflict] if the plan no longer
// holds, or a [snapshot.ErrUnsupported] if it serves an extended resource from devices,
// for which no claim exists.
func (t *Tracker) Assume(snap *snapshot.Snapshot, plan snapshot.Plan) (reservations []Reservation, err error) {
	assumed, err := t.tracker().Assume(snap, plan)
	for _, r := range assumed {
		reservations = append(reservations, Reservation(r))
	}
	return reservations, err
}

// Forget takes back all that was assumed of some pods, because they could not be
// bound, nominated or evicted.
func (t *Tracker) Forget(namespace string, pods ...string) {
	for _, name := range pods {
		t.tracker().Forget(object.PodRef(namespace, name))
	}
}
