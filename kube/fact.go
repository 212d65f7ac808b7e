package kube

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/snapshot"
)

// A fact is a value that a snapshot holds under a name: a Node, Pod, Slice,
// DeviceClass, Claim or DisruptionBudget of the model, a namespace or a limit.
type fact any

type namespace struct {
	name   string
	labels map[string]string
}

// newNamespace adds the label that an API server gives every namespace.
func newNamespace(name string, labels map[string]string) namespace {
	all := map[string]string{}
	maps.Copy(all, labels)
	all[corev1.LabelMetadataName] = name
	return namespace{name, all}
}

type limit struct {
	name string
	snapshot.Limit
}

// record adds a fact to snap, or replaces the one of its kind and name.
func record(snap *snapshot.Snapshot, f fact) error {
	switch f := f.(type) {
	case snapshot.Node:
		return snap.SetNode(f)
	case snapshot.Pod:
		return snap.SetPod(f)
	case snapshot.Slice:
		return snap.SetSlice(f)
	case snapshot.DeviceClass:
		return snap.SetDeviceClass(f)
	case snapshot.Claim:
		return snap.SetClaim(f)
	case snapshot.DisruptionBudget:
		return snap.SetDisruptionBudget(f)
	case limit:
		return snap.SetLimit(f.name, f.Limit)
	case namespace:
		snap.SetNamespace(f.name, f.labels)
		return nil
	}
	panic(fmt.Sprintf("kube: %T is not a fact", f))
}

// erase takes a fact out of snap.
func erase(snap *snapshot.Snapshot, f fact) {
	switch f := f.(type) {
	case snapshot.Node:
		snap.RemoveNode(f.Name)
	case snapshot.Pod:
		snap.RemovePod(f.Namespace, f.Name)
	case snapshot.Slice:
		snap.RemoveSlice(f.Name)
	case snapshot.DeviceClass:
		snap.RemoveDeviceClass(f.Name)
	case snapshot.Claim:
		snap.RemoveClaim(f.Namespace, f.Name)
	case snapshot.DisruptionBudget:
		snap.RemoveDisruptionBudget(f.Namespace, f.Name)
	case limit:
		snap.RemoveLimit(f.name)
	case namespace:
		snap.SetNamespace(f.name, nil)
	}
}
