package kube

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/snapshot"
)

// disruptionBudget is a PodDisruptionBudget that can tell a missing status from
// one that allows nothing.
type disruptionBudget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   policyv1.PodDisruptionBudgetSpec    `json:"spec"`
	Status *policyv1.PodDisruptionBudgetStatus `json:"status"`
}

// addBudget reads the status and not minAvailable, as kube-scheduler does.
func (l *loader) addBudget(f *findings) {
	if pdb, ok := f.source.value.(*disruptionBudget); ok {
		l.later(f.source, f.budget(pdb))
	}
}

func (f *findings) budget(pdb *disruptionBudget) snapshot.DisruptionBudget {
	budget := snapshot.DisruptionBudget{Namespace: pdb.Namespace, Name: pdb.Name}
	if pdb.Spec.Selector != nil {
		budget.Selector = f.labelSelector("spec.selector", pdb.Spec.Selector)
	}
	if len(budget.Selector) == 0 {
		f.warnf("spec.selector", "is empty, and to a scheduler such a budget covers no pod")
	}
	if pdb.Status == nil {
		f.warnf("status.disruptionsAllowed", "is missing, so the budget allows no eviction")
	} else {
		f.require(pdb.Status.DisruptionsAllowed >= 0, "status.disruptionsAllowed", "is negative")
		budget.Allowed, budget.Disrupted = int(pdb.Status.DisruptionsAllowed), slices.Sorted(maps.Keys(pdb.Status.DisruptedPods))
	}
	return budget
}

// parseDisruptionMode reads the string of 1.36 or the union of 1.37, and reports
// whether the group is evicted whole.
func parseDisruptionMode(mode json.RawMessage) (whole, valid bool) {
	switch string(mode) {
	case "", "null", `"Pod"`:
		return false, true
	case `"PodGroup"`:
		return true, true
	}
	var union struct{ Single, All *struct{} }
	err := json.Unmarshal(mode, &union)
	return union.All != nil, err == nil && (union.Single == nil) != (union.All == nil)
}

func (f *findings) checkPreemptionPolicy(field string, policy corev1.PreemptionPolicy) {
	f.require(policy == "" || policy == corev1.PreemptNever || policy == corev1.PreemptLowerPriority, field, "must be Never or PreemptLowerPriority")
}

// forbidsPreemption reports whether any group or pending pod of a tree says
// Never. Kubernetes 1.36 asks the pods, and 1.37 needs all of them to agree.
func (d *declaration) forbidsPreemption() bool {
	return d.neverPreempts ||
		slices.ContainsFunc(d.members, func(m *member) bool { return m.neverPreempts && m.isPending() }) ||
		slices.ContainsFunc(d.children, (*declaration).forbidsPreemption)
}

// unit returns the name of the highest group at or above d that is evicted
// whole, or "".
func (d *declaration) unit() (name string) {
	for up := d; up != nil; up = up.parent {
		if up.evictedWhole {
			name = up.key.modelName()
		}
	}
	return name
}

// enrol gives a pod what it has from its group: d, or a part of it.
func (d *declaration) enrol(pod *snapshot.Pod, part string, minCount int) {
	pod.Group = part
	if d.treePriority != nil {
		pod.Priority = *d.treePriority
	}
	if pod.Node != "" && part != "" {
		pod.EvictedWith, pod.GroupMinCount = d.unit(), minCount
	}
}
