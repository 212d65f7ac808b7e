// Package write puts a decision in the terms of an API server: bindings, conditions, and
// the allocations and reservations of claims.
package write

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/snapshot"
)

// An Outcome is a kube.Outcome, which says what the fields mean.
type Outcome struct {
	Namespace, Name  string
	Err              error
	Verdict          muster.Verdict
	Message          string
	Optional         bool
	Pending          []string
	Bindings         []corev1.Binding
	Claims           []snapshot.ClaimBinding
	Volumes          []snapshot.VolumeBinding
	Victims, WaitFor []snapshot.Eviction
	Condition        *metav1.Condition
}

// Outcomes returns what a decision, or the error in its place, means for each leaf of a tree.
func Outcomes(namespace, root string, leaves []group.Leaf, result muster.Result, err error) []Outcome {
	outcomes := make([]Outcome, len(leaves))
	leafOf, leafNamed := map[string]int{}, map[string]int{}
	for i, l := range leaves {
		outcomes[i] = Outcome{Namespace: namespace, Name: l.Name, Pending: l.Pending, Err: err}
		leafNamed[l.ClaimOwner] = i
		for _, pod := range l.Pending {
			leafOf[pod] = i
		}
	}
	for _, binding := range bindings(namespace, result.Plan) {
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
	addVolumes(outcomes, result.Plan)
	for i, l := range leaves {
		o := &outcomes[i]
		switch {
		case o.Err != nil:
			o.Message = o.Err.Error()
		case result.Verdict == muster.Scheduled && len(o.Bindings) == 0 && (l.Nested || len(l.Pending) > 0): // or it has only stand-ins
			o.Verdict, o.Message = leftOut(&l, root, result.Optimal)
		default:
			o.Verdict, o.Message = result.Verdict, result.Explanation.String()
			o.Victims, o.WaitFor = result.Plan.Victims, result.Plan.WaitFor
			if l.Nested {
				o.Message = fmt.Sprintf("as part of %q: %s", root, o.Message)
			}
		}
		o.Optional = o.Err == nil && o.Verdict != muster.Scheduled && l.Nested && (result.Verdict == muster.Scheduled || l.RootRuns)
		o.Condition = condition(&l, o)
	}
	return outcomes
}

// leftOut judges a leaf whose composite was scheduled without it.
func leftOut(l *group.Leaf, root string, optimal bool) (muster.Verdict, string) {
	switch {
	case !l.Ready:
		return muster.Waiting, fmt.Sprintf("too few of its pods exist and are free of gates; %q runs without it", root)
	case optimal:
		return muster.Unschedulable, fmt.Sprintf("no room beside the other groups of %q, which runs without it", root)
	default:
		return muster.Undecided, fmt.Sprintf("no room was found beside the other groups of %q, which runs without it", root)
	}
}

func condition(l *group.Leaf, o *Outcome) *metav1.Condition {
	c := &metav1.Condition{Type: l.Condition.Type, Status: metav1.ConditionFalse, Message: o.Message, ObservedGeneration: l.Condition.Generation}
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
	if l.Condition.Type == "" || l.Condition.IsTrue && c.Status == metav1.ConditionFalse {
		return nil
	}
	return c
}

func bindings(namespace string, plan snapshot.Plan) []corev1.Binding {
	converted := make([]corev1.Binding, len(plan.Bindings))
	for i, b := range plan.Bindings {
		converted[i] = corev1.Binding{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Binding"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: b.Pod, UID: types.UID(b.PodUID)},
			Target:     corev1.ObjectReference{Kind: "Node", Name: b.Node, UID: types.UID(b.NodeUID)},
		}
	}
	return converted
}
