package kinds

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// The API versions of PodGroup and Workload in Kubernetes 1.36 and 1.37.
const (
	APIVersion136 = "scheduling.k8s.io/v1alpha2"
	APIVersion137 = "scheduling.k8s.io/v1beta1"
)

// nativeGroup is a PodGroup of scheduling.k8s.io, of either release, or a CompositePodGroup.
// It and the types below have the JSON of those that package kube exports.
type nativeGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		schedulingRules `json:",inline"`

		PodGroupTemplateRef struct {
			Workload struct {
				WorkloadName         string `json:"workloadName"`
				PodGroupTemplateName string `json:"podGroupTemplateName"`
			} `json:"workload"`
		} `json:"podGroupTemplateRef"`
		WorkloadRef struct {
			WorkloadName string `json:"workloadName"`
			TemplateName string `json:"templateName"`
		} `json:"workloadRef"`
		Parent string `json:"parentCompositePodGroupName"`
	} `json:"spec"`
	Status struct {
		Conditions            []metav1.Condition              `json:"conditions"`
		ResourceClaimStatuses []corev1.PodResourceClaimStatus `json:"resourceClaimStatuses"`
	} `json:"status"`
}

// workloadTemplates is a Workload of scheduling.k8s.io. It has no effect, and is read
// only so that a misspelt field is reported.
type workloadTemplates struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ControllerRef     corev1.TypedLocalObjectReference `json:"controllerRef"`
		PodGroupTemplates []struct {
			Name            string `json:"name"`
			schedulingRules `json:",inline"`
		} `json:"podGroupTemplates"`
	} `json:"spec"`
}

// schedulingRules are what a group shares with its template, or with the Job that makes it.
type schedulingRules struct {
	SchedulingPolicy struct {
		Basic *struct{}   `json:"basic"`
		Gang  *gangPolicy `json:"gang"`
	} `json:"schedulingPolicy"`
	SchedulingConstraints struct {
		Topology []struct {
			Key string `json:"key"`
		} `json:"topology"`
	} `json:"schedulingConstraints"`
	ResourceClaims    []convert.ClaimEntry    `json:"resourceClaims"`
	DisruptionMode    json.RawMessage         `json:"disruptionMode,omitempty"`
	PriorityClassName string                  `json:"priorityClassName"`
	Priority          *int32                  `json:"priority"`
	PreemptionPolicy  corev1.PreemptionPolicy `json:"preemptionPolicy"`
}

type gangPolicy struct {
	MinCount      int32 `json:"minCount"`
	MinGroupCount int32 `json:"minGroupCount"`
}

func declareNative(l *Loader, f *object.Findings, d *group.Declaration, g *nativeGroup) {
	checkScheduling(f, "spec", d.Key.API, &g.Spec.schedulingRules)
	g.Spec.apply(l, d, g.Status.ResourceClaimStatuses)
	if d.Key.API == group.Native {
		name := conditionType(f.Source.GVK.GroupVersion().String())
		d.Condition = group.ConditionState{Type: name, Generation: g.Generation, IsTrue: meta.IsStatusConditionTrue(g.Status.Conditions, name)}
	}
	if parent, nested := ParentOf(f.Source); nested {
		l.Groups.Nest(d, parent)
	}
}

func conditionType(apiVersion string) string {
	if apiVersion == APIVersion136 {
		return snapshot.PodGroupScheduled
	}
	return "PodGroupInitiallyScheduled"
}

// ParentOf returns the group that o, which may be nil, says it lies below.
func ParentOf(o *object.Object) (parent group.Key, nested bool) {
	if o == nil {
		return parent, false
	}
	g, native := o.Value.(*nativeGroup)
	if !native || g.Spec.Parent == "" {
		return parent, false
	}
	return group.Key{API: group.Composite, Namespace: g.Namespace, Name: g.Spec.Parent}, true
}

func (s *schedulingRules) apply(l *Loader, d *group.Declaration, claims []corev1.PodResourceClaimStatus) {
	if gang := s.SchedulingPolicy.Gang; gang != nil {
		d.MinCount = int(max(gang.MinCount, gang.MinGroupCount))
	}
	if topology := s.SchedulingConstraints.Topology; len(topology) > 0 {
		d.Required = topology[0].Key
	}
	d.EvictedWhole, _ = parseDisruptionMode(s.DisruptionMode)
	l.Groups.ApplyPriority(d, s.Priority, s.PriorityClassName, s.PreemptionPolicy)
	d.Claims = make(map[convert.ClaimEntry]convert.ClaimUse, len(s.ResourceClaims))
	for _, entry := range s.ResourceClaims {
		d.Claims[entry] = l.Catalog.Resolve(d.Key.Namespace, entry, claims)
	}
}

func checkScheduling(f *object.Findings, field string, of group.API, s *schedulingRules) {
	policy, topology := s.SchedulingPolicy, s.SchedulingConstraints.Topology
	convert.CheckClaims(f, field+".resourceClaims", s.ResourceClaims)
	if len(f.Source.Unknown) > 0 {
		return // it may be valid in a later release, and fails its own group
	}
	f.Require((policy.Basic == nil) != (policy.Gang == nil), field+".schedulingPolicy", "must have exactly one of basic and gang")
	if gang := policy.Gang; gang != nil && of == group.Composite {
		f.Require(gang.MinCount == 0, field+".schedulingPolicy.gang.minCount", "is called minGroupCount in a CompositePodGroup")
		f.Require(gang.MinGroupCount >= 1, field+".schedulingPolicy.gang.minGroupCount", "must be at least 1")
	} else if gang != nil {
		f.Require(gang.MinGroupCount == 0, field+".schedulingPolicy.gang.minGroupCount", "is only for a CompositePodGroup")
		f.Require(gang.MinCount >= 1, field+".schedulingPolicy.gang.minCount", "must be at least 1")
	}
	f.Require(of != group.Composite || len(s.ResourceClaims) == 0, field+".resourceClaims", "is not for a CompositePodGroup")
	f.Require(len(topology) <= 1, field+".schedulingConstraints.topology", "may have one entry at most")
	f.Require(len(topology) == 0 || topology[0].Key != "", field+".schedulingConstraints.topology[0].key", "is missing")
	f.Require(ptr.Deref(s.Priority, 0) <= 2*convert.MaxUserPriority+1000, field+".priority", "is above that of every class")
	convert.CheckPreemptionPolicy(f, field+".preemptionPolicy", s.PreemptionPolicy)
	_, valid := parseDisruptionMode(s.DisruptionMode)
	f.Require(valid, field+".disruptionMode", "must be Pod, PodGroup, {single: {}} or {all: {}}")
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
