package kube

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A PodGroup is a PodGroup of scheduling.k8s.io, of Kubernetes 1.36 or 1.37, or
// a CompositePodGroup; its TypeMeta says which. No release of k8s.io/api has all
// of them, so this type has the fields of each and encodes to the same JSON.
type PodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   PodGroupSpec   `json:"spec"`
	Status PodGroupStatus `json:"status,omitzero"`
}

// A PodGroupSpec is a group's rules and its place in a Workload.
type PodGroupSpec struct {
	Scheduling `json:",inline"`

	PodGroupTemplateRef         TemplateRef `json:"podGroupTemplateRef,omitzero"`          // 1.36
	WorkloadRef                 WorkloadRef `json:"workloadRef,omitzero"`                  // 1.37
	ParentCompositePodGroupName string      `json:"parentCompositePodGroupName,omitempty"` // 1.37
}

// A PodGroupStatus is what has been observed of a group.
type PodGroupStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ResourceClaimStatuses name the claims that were made from templates.
	ResourceClaimStatuses []corev1.PodResourceClaimStatus `json:"resourceClaimStatuses,omitempty"`
}

// Scheduling holds the rules that a group shares with its template.
type Scheduling struct {
	SchedulingPolicy      SchedulingPolicy        `json:"schedulingPolicy"`
	SchedulingConstraints SchedulingConstraints   `json:"schedulingConstraints,omitzero"`
	ResourceClaims        []PodGroupResourceClaim `json:"resourceClaims,omitempty"`
	// DisruptionMode is a string in 1.36 and an object in 1.37.
	DisruptionMode    json.RawMessage `json:"disruptionMode,omitempty"`
	PriorityClassName string          `json:"priorityClassName,omitempty"`
	Priority          *int32          `json:"priority,omitempty"`
	PreemptionPolicy  string          `json:"preemptionPolicy,omitempty"`
}

// A SchedulingPolicy has exactly one of its fields set.
type SchedulingPolicy struct {
	Basic *struct{}   `json:"basic,omitempty"`
	Gang  *GangPolicy `json:"gang,omitempty"`
}

// A GangPolicy is the quorum of a group: of pods or, in a composite, of children.
type GangPolicy struct {
	MinCount      int32 `json:"minCount,omitempty"`
	MinGroupCount int32 `json:"minGroupCount,omitempty"`
}

// SchedulingConstraints confine a group to one domain of at most one node label.
type SchedulingConstraints struct {
	Topology []TopologyKey `json:"topology,omitempty"`
}

// A TopologyKey names a node label.
type TopologyKey struct {
	Key string `json:"key"`
}

// A PodGroupResourceClaim names a ResourceClaim, or its template, that a group's pods share.
type PodGroupResourceClaim struct {
	Name                      string `json:"name"`
	ResourceClaimName         string `json:"resourceClaimName,omitempty"`
	ResourceClaimTemplateName string `json:"resourceClaimTemplateName,omitempty"`
}

// A TemplateRef names the template of a group in Kubernetes 1.36.
type TemplateRef struct {
	Workload struct {
		WorkloadName         string `json:"workloadName"`
		PodGroupTemplateName string `json:"podGroupTemplateName"`
	} `json:"workload"`
}

// A WorkloadRef names the template of a group in Kubernetes 1.37.
type WorkloadRef struct {
	WorkloadName string `json:"workloadName"`
	TemplateName string `json:"templateName"`
}

// A Workload holds the templates that a controller copies into PodGroups.
// Scheduling reads the copies and never the Workload.
type Workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec WorkloadSpec `json:"spec"`
}

// A WorkloadSpec lists templates and names the controller that uses them.
type WorkloadSpec struct {
	ControllerRef     ControllerRef      `json:"controllerRef,omitzero"`
	PodGroupTemplates []PodGroupTemplate `json:"podGroupTemplates,omitempty"`
}

// A ControllerRef names an object in the namespace of a Workload.
type ControllerRef struct {
	APIGroup string `json:"apiGroup,omitempty"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// A PodGroupTemplate is a named set of rules.
type PodGroupTemplate struct {
	Name       string `json:"name"`
	Scheduling `json:",inline"`
}
