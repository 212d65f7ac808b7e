package kube

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/snapshot"
)

// Node converts one node. The result shares no memory with it.
func Node(node *corev1.Node) (snapshot.Node, error) {
	if node == nil {
		return snapshot.Node{}, errNil("Node")
	}
	f := findings{source: &object{value: node, gvk: kindOf(node)}}
	f.require(node.Name != "", "metadata.name", "is missing")
	converted := f.node(node)
	return converted, f.err
}

func (f *findings) node(node *corev1.Node) snapshot.Node {
	field, allocatable := "status.allocatable", node.Status.Allocatable
	if allocatable == nil { // the API server's default
		field, allocatable = "status.capacity", node.Status.Capacity
	}
	converted := snapshot.Node{
		Name:          node.Name,
		UID:           string(node.UID),
		Labels:        maps.Clone(node.Labels),
		Allocatable:   f.amounts(field, allocatable),
		Unschedulable: node.Spec.Unschedulable,
		Features:      slices.Clone(node.Status.DeclaredFeatures),
	}
	if _, listed := allocatable[corev1.ResourcePods]; !listed {
		f.warnf("status.allocatable", `lists no "pods", so the node takes none`)
	}
	for i, taint := range node.Spec.Taints {
		effect := f.effect(item("spec.taints", i), taint.Effect)
		converted.Taints = append(converted.Taints, snapshot.Taint{Key: taint.Key, Value: taint.Value, Effect: effect})
	}
	return converted
}

func (f *findings) effect(parent string, effect corev1.TaintEffect) snapshot.Effect {
	converted := snapshot.Effect(effect)
	if converted != snapshot.NoSchedule && converted != snapshot.NoExecute && converted != snapshot.PreferNoSchedule {
		f.failf(parent+".effect", "%q is not NoSchedule, NoExecute or PreferNoSchedule", effect)
	}
	return converted
}
