package convert

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// Node returns a node in the model.
func Node(f *object.Findings, node *corev1.Node) snapshot.Node {
	field, allocatable := "status.allocatable", node.Status.Allocatable
	if allocatable == nil { // the API server's default
		field, allocatable = "status.capacity", node.Status.Capacity
	}
	converted := snapshot.Node{
		Name:          node.Name,
		UID:           string(node.UID),
		Labels:        maps.Clone(node.Labels),
		Allocatable:   Amounts(f, field, allocatable),
		Unschedulable: node.Spec.Unschedulable,
		Features:      slices.Clone(node.Status.DeclaredFeatures),
	}
	if _, listed := allocatable[corev1.ResourcePods]; !listed {
		f.Warnf("status.allocatable", `lists no "pods", so the node takes none`)
	}
	converted.Taints = Taints(f, "spec.taints", node.Spec.Taints)
	return converted
}
