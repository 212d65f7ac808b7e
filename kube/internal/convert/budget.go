package convert

import (
	"maps"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// DisruptionBudget is a PodDisruptionBudget that can tell a missing status from
// one that allows nothing.
type DisruptionBudget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   policyv1.PodDisruptionBudgetSpec    `json:"spec"`
	Status *policyv1.PodDisruptionBudgetStatus `json:"status"`
}

// Budget reads the status and not minAvailable, as kube-scheduler does.
func Budget(f *object.Findings, pdb *DisruptionBudget) snapshot.DisruptionBudget {
	budget := snapshot.DisruptionBudget{Namespace: pdb.Namespace, Name: pdb.Name}
	budget.Selector = LabelSelector(f, "spec.selector", pdb.Spec.Selector)
	if pdb.Spec.Selector == nil {
		f.Warnf("spec.selector", "is missing, so the budget covers no pod")
	} else if len(budget.Selector) == 0 {
		f.Warnf("spec.selector", "is empty, so the budget covers no pod against preemption, and every pod against a move")
	}
	if pdb.Status == nil {
		f.Warnf("status.disruptionsAllowed", "is missing, so the budget allows no eviction")
	} else {
		f.Require(pdb.Status.DisruptionsAllowed >= 0, "status.disruptionsAllowed", "is negative")
		budget.Allowed, budget.Disrupted = int(pdb.Status.DisruptionsAllowed), slices.Sorted(maps.Keys(pdb.Status.DisruptedPods))
	}
	return budget
}
