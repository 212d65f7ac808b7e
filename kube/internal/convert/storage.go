package convert

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A SelectedNode is the node for which the volume of a claim is being provisioned.
type SelectedNode struct{ Namespace, Claim, Node string }

// AttachLimits are those of the drivers of one node.
type AttachLimits struct {
	Node   string
	Limits map[string]int
}

// A csiDriver is what a CSIDriver says of scheduling. The zero value is that of one which is missing.
type csiDriver struct{ reportsCapacity, mustBeInstalled bool }

// AddStorageClass takes the newest of several defaults, and then the first by name, as admission does.
func (c *Catalog) AddStorageClass(_ *object.Findings, class *storagev1.StorageClass) {
	c.storageClasses[class.Name] = class
	isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
		class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
	if isDefault && (c.defaultStorage == nil || c.defaultStorage.CreationTimestamp.Before(&class.CreationTimestamp)) {
		c.defaultStorage = class
	}
}

// classOf returns the class of a claim, which may be nil, and why the claim does not wait for its
// first consumer, if it does not. The default is for a claim that admission has yet to see.
func (c *Catalog) classOf(claim *corev1.PersistentVolumeClaim) (class *storagev1.StorageClass, immediate string) {
	c.Reads.Note(object.Ref{Kind: "StorageClass"})
	name := volume.GetPersistentVolumeClaimClass(claim)
	class = c.storageClasses[name]
	if claim.UID == "" && !volume.PersistentVolumeClaimHasClass(claim) {
		class = c.defaultStorage
	}
	switch {
	case class == nil && name == "":
		return nil, "it has no StorageClass, and no default applies"
	case class == nil:
		return nil, fmt.Sprintf("the StorageClass %q is missing", name)
	case ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer:
		return class, fmt.Sprintf("the StorageClass %q binds it at once, wherever that may be", class.Name)
	default:
		return class, ""
	}
}

// AddCSIDriver files a driver for the pods that use its volumes.
func (c *Catalog) AddCSIDriver(_ *object.Findings, driver *storagev1.CSIDriver) {
	c.drivers[driver.Name] = csiDriver{ptr.Deref(driver.Spec.StorageCapacity, false), ptr.Deref(driver.Spec.PreventPodSchedulingIfMissing, false)}
}

func (c *Catalog) driver(name string) csiDriver {
	c.Reads.Note(object.Ref{Kind: "CSIDriver", Name: name})
	return c.drivers[name]
}

// AddVolumeClaim files a claim for the pods that mount it. It returns its selected node, or nil.
func (c *Catalog) AddVolumeClaim(_ *object.Findings, claim *corev1.PersistentVolumeClaim) Entry {
	c.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	if isBound(claim) {
		c.boundVolumes[claim.Spec.VolumeName]++
	}
	if node := claim.Annotations[volume.AnnSelectedNode]; node != "" && !isBound(claim) {
		return SelectedNode{claim.Namespace, claim.Name, node}
	}
	return nil
}

func (c *Catalog) removeVolumeClaim(name types.NamespacedName) {
	if claim := c.claims[name]; claim != nil && isBound(claim) {
		c.boundVolumes[claim.Spec.VolumeName]--
		if c.boundVolumes[claim.Spec.VolumeName] == 0 {
			delete(c.boundVolumes, claim.Spec.VolumeName)
		}
	}
	delete(c.claims, name)
}

// Claim returns a PersistentVolumeClaim, or nil.
func (c *Catalog) Claim(namespace, name string) *corev1.PersistentVolumeClaim {
	c.Reads.Note(object.Ref{Kind: "PersistentVolumeClaim", Namespace: namespace, Name: name})
	return c.claims[types.NamespacedName{Namespace: namespace, Name: name}]
}

// AddVolume files a volume for the claim that is bound to it, once all claims are filed. It
// returns the volume if a claim without one could still get it, and otherwise nil.
func (c *Catalog) AddVolume(f *object.Findings, v *corev1.PersistentVolume) Entry {
	c.volumes[v.Name] = v
	ref := ptr.Deref(v.Spec.ClaimRef, corev1.ObjectReference{})
	available := v.Status.Phase == corev1.VolumeAvailable || v.Status.Phase == "" && v.UID == ""
	if v.DeletionTimestamp != nil || c.boundVolumes[v.Name] > 0 || ref.Name == "" && (!available || v.Spec.ClaimRef != nil) {
		return nil
	}
	converted := snapshot.Volume{
		Name: v.Name, Labels: v.Labels, Class: volume.GetPersistentVolumeClass(v),
		Size: Amounts(f, "spec.capacity", v.Spec.Capacity)[string(corev1.ResourceStorage)],
		Mode: volumeMode(v.Spec.VolumeMode), AttributesClass: ptr.Deref(v.Spec.VolumeAttributesClassName, ""),
		AccessModes: accessModes(v.Spec.AccessModes), Nodes: reachOf(f, "", v),
	}
	if ref.Name != "" {
		converted.ReservedFor = snapshot.VolumeClaimID{Namespace: cmp.Or(ref.Namespace, corev1.NamespaceDefault), Name: ref.Name, UID: string(ref.UID)}
	}
	return converted
}

// volume returns a PersistentVolume, or nil.
func (c *Catalog) volume(name string) *corev1.PersistentVolume {
	if name == "" {
		return nil
	}
	c.Reads.Note(object.Ref{Kind: "PersistentVolume", Name: name})
	return c.volumes[name]
}

// Volumes yields the PersistentVolumes, in no order.
func (c *Catalog) Volumes() iter.Seq[*corev1.PersistentVolume] { return maps.Values(c.volumes) }

// volumeMode is empty for the default.
func volumeMode(mode *corev1.PersistentVolumeMode) string {
	if mode == nil || *mode == corev1.PersistentVolumeFilesystem {
		return ""
	}
	return string(*mode)
}

func accessModes(modes []corev1.PersistentVolumeAccessMode) (names []string) {
	for _, mode := range modes {
		names = append(names, string(mode))
	}
	slices.Sort(names)
	return names
}

// CSINode returns the attach limits of a node.
func (*Catalog) CSINode(f *object.Findings, node *storagev1.CSINode) Entry {
	limits := make(map[string]int, len(node.Spec.Drivers))
	for i, driver := range node.Spec.Drivers {
		limits[driver.Name] = snapshot.NoAttachLimit
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			f.Require(*driver.Allocatable.Count >= 0, object.Item("spec.drivers", i)+".allocatable.count", "is negative")
			limits[driver.Name] = int(*driver.Allocatable.Count)
		}
	}
	return AttachLimits{node.Name, limits}
}

// StorageCapacity returns nil for a report that offers nothing.
func (*Catalog) StorageCapacity(f *object.Findings, report *storagev1.CSIStorageCapacity) Entry {
	size, field := report.MaximumVolumeSize, "maximumVolumeSize"
	if size == nil {
		size, field = report.Capacity, "capacity"
	}
	if size == nil || report.NodeTopology == nil {
		return nil
	}
	return snapshot.StorageCapacity{
		Name: report.Namespace + "/" + report.Name, Class: report.StorageClassName,
		Nodes: LabelSelector(f, "nodeTopology", report.NodeTopology),
		Size:  Amounts(f, field, corev1.ResourceList{corev1.ResourceStorage: *size})[string(corev1.ResourceStorage)],
	}
}

// Attachment returns nil for one that kube-scheduler does not count, as it has no CSI volume.
func (c *Catalog) Attachment(_ *object.Findings, a *storagev1.VolumeAttachment) Entry {
	v := c.volume(ptr.Deref(a.Spec.Source.PersistentVolumeName, ""))
	if v == nil || v.Spec.CSI == nil || v.Spec.CSI.VolumeHandle == "" || a.Spec.Attacher == "" || a.Spec.NodeName == "" {
		return nil
	}
	return snapshot.Attachment{Name: a.Name, Node: a.Spec.NodeName, VolumeID: snapshot.VolumeID{Driver: a.Spec.Attacher, Handle: v.Spec.CSI.VolumeHandle}}
}
