package kube

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster"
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

	leaves []leaf
}

// A leaf is a declared group that has pods to place.
type leaf struct {
	name     string
	claimant string // the group of the model that has its claims
	pending  []string
	nested   bool // it has a parent, which the decision is about
	ready    bool // enough of its members exist and are not gated

	conditionType string // empty if there is no condition to write
	generation    int64
	wasScheduled  bool
}

func newLeaf(d *declaration) leaf {
	l := leaf{name: d.key.name, claimant: d.claimant, nested: d.parent != nil, conditionType: d.conditionType(), wasScheduled: d.wasScheduled()}
	if d.source != nil {
		l.generation = d.source.value.GetGeneration()
	}
	gated := 0
	for _, m := range d.members {
		if m.isPending() {
			l.pending = append(l.pending, m.Name)
			if m.Constraints != nil && len(m.Constraints.Gates) > 0 {
				gated++
			}
		}
	}
	l.ready = gated < len(l.pending) && len(d.members)-gated >= d.minCount
	return l
}

// An Outcome is what a decision means for one PodGroup, Job or lone pod.
type Outcome struct {
	Namespace, Name string
	// Err is set if the group could not be judged. Verdict is then meaningless.
	Err     error
	Verdict muster.Verdict
	Message string
	// Pending names the pods that were to be placed.
	Pending []string
	// Bindings are to be posted to the binding subresource of each pod, in order,
	// once the pods of WaitFor are gone.
	Bindings []corev1.Binding
	// Claims are the entries of the plan that belong to this group and its pods.
	// [Cluster.Allocations] gives them in the form of the API.
	Claims []snapshot.ClaimBinding
	// Victims are the pods to evict. WaitFor has them and the terminating pods whose
	// room is needed. Each leaf of a composite that has bindings repeats both.
	Victims, WaitFor []snapshot.Eviction
	// Condition is for the status of a PodGroup of scheduling.k8s.io, with the
	// type that its API version uses. It is nil for other groups, for a group that
	// is waiting, and where it would take back a condition that is true. Set it
	// with meta.SetStatusCondition, which adds the time.
	Condition *metav1.Condition
}

// Outcomes takes what scheduling g.PodGroup returned, and gives an Outcome for
// the group or, for a composite, for each leaf that had pods to place.
func (g *Group) Outcomes(result muster.Result, err error) []Outcome {
	outcomes := make([]Outcome, len(g.leaves))
	leafOf, leafNamed := map[string]int{}, map[string]int{}
	for i, l := range g.leaves {
		outcomes[i] = Outcome{Namespace: g.Namespace, Name: l.name, Pending: l.pending, Err: cmp.Or(g.Err, err)}
		leafNamed[l.claimant] = i
		for _, pod := range l.pending {
			leafOf[pod] = i
		}
	}
	for _, binding := range g.bindings(result.Plan) {
		if i, ours := leafOf[binding.Name]; ours && outcomes[i].Err == nil {
			outcomes[i].Bindings = append(outcomes[i].Bindings, binding)
		}
	}
	for _, claim := range result.Plan.Claims {
		i, ours := leafOf[claim.Pod]
		if claim.Group != "" {
			i, ours = leafNamed[claim.Group]
		}
		if ours && outcomes[i].Err == nil {
			outcomes[i].Claims = append(outcomes[i].Claims, claim)
		}
	}
	for i, l := range g.leaves {
		o := &outcomes[i]
		switch {
		case o.Err != nil:
			o.Message = o.Err.Error()
		case result.Verdict == muster.Scheduled && len(o.Bindings) == 0:
			o.Verdict, o.Message = l.leftOut(g.Name, result.Optimal)
		default:
			o.Verdict, o.Message = result.Verdict, result.Explanation.String()
			o.Victims, o.WaitFor = result.Plan.Victims, result.Plan.WaitFor
			if l.nested {
				o.Message = fmt.Sprintf("as part of %q: %s", g.Name, o.Message)
			}
		}
		o.Condition = l.condition(o)
	}
	return outcomes
}

// leftOut judges a leaf whose composite was scheduled without it.
func (l *leaf) leftOut(root string, optimal bool) (muster.Verdict, string) {
	switch {
	case !l.ready:
		return muster.Waiting, fmt.Sprintf("too few of its pods exist and are free of gates; %q runs without it", root)
	case optimal:
		return muster.Unschedulable, fmt.Sprintf("no room beside the other groups of %q, which runs without it", root)
	default:
		return muster.Undecided, fmt.Sprintf("no room was found beside the other groups of %q, which runs without it", root)
	}
}

func (l *leaf) condition(o *Outcome) *metav1.Condition {
	c := &metav1.Condition{Type: l.conditionType, Status: metav1.ConditionFalse, Message: o.Message, ObservedGeneration: l.generation}
	switch {
	case o.Err != nil:
		c.Reason = "SchedulerError"
	case o.Verdict == muster.Waiting:
		return nil
	case o.Verdict == muster.Scheduled && len(o.WaitFor) == 0:
		c.Status, c.Reason = metav1.ConditionTrue, "Scheduled"
	default:
		c.Reason = "Unschedulable" // Kubernetes has no other for Undecided, or for awaiting victims
	}
	if l.conditionType == "" || l.wasScheduled && c.Status == metav1.ConditionFalse {
		return nil
	}
	return c
}

func (g *Group) bindings(plan snapshot.Plan) []corev1.Binding {
	converted := make([]corev1.Binding, len(plan.Bindings))
	for i, b := range plan.Bindings {
		converted[i] = corev1.Binding{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Binding"},
			ObjectMeta: metav1.ObjectMeta{Namespace: g.Namespace, Name: b.Pod, UID: types.UID(b.PodUID)},
			Target:     corev1.ObjectReference{Kind: "Node", Name: b.Node, UID: types.UID(b.NodeUID)},
		}
	}
	return converted
}
