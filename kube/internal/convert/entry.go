package convert

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/snapshot"
)

// An Entry is a value that a snapshot holds under a name: a Node, Pod, Slice,
// DeviceClass, Claim, DisruptionBudget, Volume, StorageCapacity, Attachment, Queue or Flavor
// of the model, a namespace, a limit, a selected node or the attach limits of a node.
type Entry any

// A Namespace is the labels of one, which selectors of namespaces read.
type Namespace struct {
	name   string
	Labels map[string]string
}

// NewNamespace adds the label that an API server gives every namespace.
func NewNamespace(name string, labels map[string]string) Namespace {
	all := map[string]string{}
	maps.Copy(all, labels)
	all[corev1.LabelMetadataName] = name
	return Namespace{name, all}
}

// A Limit is a limit of the model, with the name that a snapshot holds it under.
type Limit struct {
	Name string
	snapshot.Limit
}

// Record adds an entry to snap, or replaces the one of its kind and name.
func Record(snap *snapshot.Snapshot, f Entry) error {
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
	case snapshot.Volume:
		return snap.SetVolume(f)
	case snapshot.StorageCapacity:
		return snap.SetStorageCapacity(f)
	case snapshot.Attachment:
		return snap.SetAttachment(f)
	case snapshot.Queue:
		return snap.SetQueue(f)
	case snapshot.Flavor:
		return snap.SetFlavor(f)
	case AttachLimits:
		return snap.SetAttachLimits(f.Node, f.Limits)
	case SelectedNode:
		snap.SetSelectedNode(f.Namespace, f.Claim, f.Node)
		return nil
	case Limit:
		return snap.SetLimit(f.Name, f.Limit)
	case Namespace:
		snap.SetNamespace(f.name, f.Labels)
		return nil
	}
	panic(fmt.Sprintf("kube: %T is not an entry", f))
}

// Erase takes an entry out of snap.
func Erase(snap *snapshot.Snapshot, f Entry) {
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
	case snapshot.Volume:
		snap.RemoveVolume(f.Name)
	case snapshot.StorageCapacity:
		snap.RemoveStorageCapacity(f.Name)
	case snapshot.Attachment:
		snap.RemoveAttachment(f.Name)
	case snapshot.Queue:
		snap.RemoveQueue(f.Name)
	case snapshot.Flavor:
		snap.RemoveFlavor(f.Name)
	case AttachLimits:
		_ = snap.SetAttachLimits(f.Node, nil) // it took the name before
	case SelectedNode:
		snap.SetSelectedNode(f.Namespace, f.Claim, "")
	case Limit:
		snap.RemoveLimit(f.Name)
	case Namespace:
		snap.SetNamespace(f.name, nil)
	}
}
