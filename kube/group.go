package kube

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/write"
	"github.com/muster/muster/snapshot"
)

// A Group is one decision to make: a PodGroup of any API, a tree of them, the
// pods of a Job, or a pod on its own.
type Group struct {
	// Namespace and Name are those of the object at the root.
	Namespace, Name string
	// PodGroup is what to schedule. If it names something that is missing, its
	// pods are gated. Its name may have a prefix, such as "job/", that keeps it
	// apart from a group of another API.
	PodGroup *snapshot.PodGroup
	// Err is set if the group cannot be judged, and must not be scheduled.
	Err error

	// SchedulerName is that of its pods, or empty if it has none yet.
	SchedulerName string
	// Created is when its object, or else its first pod, was created.
	Created time.Time
	// RunTime is the longest activeDeadlineSeconds of its pending pods, or zero if
	// one of them has none.
	RunTime time.Duration
	// Partial is set if some of its pods run but too few, as when a scheduler was
	// stopped while it bound them. They hold room to no purpose until the rest follow.
	Partial bool
	// Stored is set if it comes from a cluster: its objects, and those that its pending pods are
	// or come from, all have a UID. Otherwise some of it is about to be applied.
	Stored bool

	leaves []group.Leaf
}

// An Outcome is what a decision means for one PodGroup, Job or lone pod.
type Outcome struct {
	Namespace, Name string
	// Err is set if the group could not be judged. Verdict is then meaningless.
	Err     error
	Verdict muster.Verdict
	Message string
	// Optional is set for a leaf that is not scheduled, and whose composite runs without it.
	Optional bool
	// Pending names the pods that were to be placed.
	Pending []string
	// Bindings are to be posted to the binding subresource of each pod, in order,
	// once the pods of WaitFor are gone.
	Bindings []corev1.Binding
	// Claims are the entries of the plan that belong to this group and its pods.
	// [Cluster.Allocations] gives them in the form of the API.
	Claims []snapshot.ClaimBinding
	// Volumes are the entries of the plan for the volume claims of its pods. Each must be
	// written, and its claim bound, before any pod is.
	Volumes []snapshot.VolumeBinding
	// Victims are the pods to evict. WaitFor has them and the terminating pods whose
	// room is needed. Each leaf of a composite that has bindings repeats both.
	Victims, WaitFor []snapshot.Eviction
	// Condition is for the status of a PodGroup of scheduling.k8s.io, with the
	// type that its API version uses. It is nil for other groups, for a group that
	// is waiting, and where it would take back a condition that is true. Set it
	// with meta.SetStatusCondition, which adds the time.
	Condition *metav1.Condition
}

// newGroup returns nil for nil.
func newGroup(p *group.Pending) *Group {
	if p == nil {
		return nil
	}
	return &Group{
		Namespace: p.Namespace, Name: p.Name, PodGroup: p.PodGroup, Err: p.Err,
		SchedulerName: p.SchedulerName, Created: p.Created, RunTime: p.RunTime, Partial: p.Partial, Stored: p.Stored, leaves: p.Leaves,
	}
}

// Outcomes takes what scheduling g.PodGroup returned, and gives an Outcome for
// the group or, for a composite, for each leaf that had pods to place.
func (g *Group) Outcomes(result muster.Result, err error) []Outcome {
	outcomes := make([]Outcome, len(g.leaves))
	for i, o := range write.Outcomes(g.Namespace, g.Name, g.leaves, result, cmp.Or(g.Err, err)) {
		outcomes[i] = Outcome(o)
	}
	return outcomes
}
