package convert

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// The constraints of volumes that are recognised and not implemented. A caller that
// enforces one gives its name in gang.Options.Enforced.
const (
	volumeProvisioning = "volumeProvisioning"
	volumeAttachLimits = "volumeAttachLimits"
	inlineDisks        = "inlineDisks"
)

// AddVolumeClaim files a claim for the pods that mount it.
func (c *Catalog) AddVolumeClaim(_ *object.Findings, claim *corev1.PersistentVolumeClaim) {
	c.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
}

// AddVolume files a volume for the claim that is bound to it.
func (c *Catalog) AddVolume(_ *object.Findings, volume *corev1.PersistentVolume) {
	c.volumes[volume.Name] = volume
}

// AddCSINode notes the drivers that have a limit on a node.
func (c *Catalog) AddCSINode(_ *object.Findings, node *storagev1.CSINode) {
	for _, driver := range node.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			c.limitedDrivers[driver.Name] = true
		}
	}
}

// AddStorageClass takes the newest of several defaults, as admission does.
func (c *Catalog) AddStorageClass(_ *object.Findings, class *storagev1.StorageClass) {
	c.storageClasses[class.Name] = class
	isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	if isDefault && (c.defaultStorage == nil || c.defaultStorage.CreationTimestamp.Before(&class.CreationTimestamp)) {
		c.defaultStorage = class
	}
}

func (c *podConverter) convertVolumes() {
	for i := range c.pod.Spec.Volumes {
		switch v := &c.pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			c.useClaim(v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			c.useEphemeralClaim(c.pod.Name + "-" + v.Name)
		case v.GCEPersistentDisk != nil, v.AWSElasticBlockStore != nil, v.RBD != nil, v.ISCSI != nil:
			c.unsupported(inlineDisks) // two pods of a node may not share one
		}
	}
}

// Claim returns a PersistentVolumeClaim, or nil.
func (c *Catalog) Claim(namespace, name string) *corev1.PersistentVolumeClaim {
	c.Reads.Note(object.Ref{Kind: "PersistentVolumeClaim", Namespace: namespace, Name: name})
	return c.claims[types.NamespacedName{Namespace: namespace, Name: name}]
}

func (c *podConverter) useEphemeralClaim(name string) {
	switch claim := c.catalog.Claim(c.pod.Namespace, name); {
	case claim == nil && c.Expected:
		c.unsupported(volumeProvisioning)
	case claim != nil && !metav1.IsControlledBy(claim, c.pod):
		c.gate(fmt.Sprintf("PersistentVolumeClaim %q, which the pod does not own", name))
	default:
		c.useClaim(name)
	}
}

func (c *podConverter) useClaim(name string) {
	claim := c.catalog.Claim(c.pod.Namespace, name)
	if claim == nil {
		c.gate(Missing("PersistentVolumeClaim", name))
		return
	}
	if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) && !slices.Contains(c.constraints.ExclusiveVolumes, name) {
		c.constraints.ExclusiveVolumes = append(c.constraints.ExclusiveVolumes, name)
	}
	switch {
	case claim.DeletionTimestamp != nil:
		c.gate(fmt.Sprintf("terminating PersistentVolumeClaim %q", name))
	case claim.Status.Phase == corev1.ClaimLost:
		c.gate(fmt.Sprintf("lost PersistentVolumeClaim %q", name))
	case claim.Spec.VolumeName != "":
		c.useVolume(claim.Spec.VolumeName)
	case c.catalog.bindsLate(claim):
		c.unsupported(volumeProvisioning)
	default:
		c.gate(fmt.Sprintf("unbound PersistentVolumeClaim %q", name))
	}
}

// bindsLate reports whether the claim gets a volume only once its pod has a node.
func (c *Catalog) bindsLate(claim *corev1.PersistentVolumeClaim) bool {
	c.Reads.Note(object.Ref{Kind: "StorageClass"})
	class := c.defaultStorage
	if name := claim.Spec.StorageClassName; name != nil {
		class = c.storageClasses[*name]
	}
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

func (c *podConverter) useVolume(name string) {
	c.catalog.Reads.Note(object.Ref{Kind: "PersistentVolume", Name: name}, object.Ref{Kind: "CSINode"})
	volume := c.catalog.volumes[name]
	if volume == nil {
		c.gate(Missing("PersistentVolume", name))
		return
	}
	if csi := volume.Spec.CSI; csi != nil && c.catalog.limitedDrivers[csi.Driver] {
		c.unsupported(volumeAttachLimits)
	}
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		terms := nodeTerms(c.Findings, fmt.Sprintf("PersistentVolume %q: spec.nodeAffinity.required", name), affinity.Required.NodeSelectorTerms)
		for i := range terms {
			terms[i].Name = nil // kube-scheduler tests the labels alone
		}
		c.constraints.VolumeAffinity = append(c.constraints.VolumeAffinity, terms)
	}
	c.constraints.VolumeAffinity = append(c.constraints.VolumeAffinity, zoneTerms(volume.Labels)...)
}

// zoneLabels maps each label that ties a volume to a place to its successor.
var zoneLabels = [...]struct{ key, current string }{
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
}

// zoneTerms returns what a volume's zone and region labels ask of a node. A node
// with no such label at all is taken to be in a cluster of one zone.
func zoneTerms(labels map[string]string) []snapshot.NodeTerms {
	var unzoned snapshot.Selector
	for _, label := range zoneLabels {
		unzoned = append(unzoned, snapshot.Requirement{Key: label.key, Operator: snapshot.DoesNotExist})
	}
	var all []snapshot.NodeTerms
	for _, label := range zoneLabels {
		if labels[label.key] == "" {
			continue
		}
		places := strings.Split(labels[label.key], "__")
		all = append(all, snapshot.NodeTerms{
			{Labels: snapshot.Selector{{Key: label.key, Operator: snapshot.In, Values: places}}},
			{Labels: snapshot.Selector{{Key: label.key, Operator: snapshot.DoesNotExist}, {Key: label.current, Operator: snapshot.In, Values: places}}},
			{Labels: unzoned},
		})
	}
	return all
}
