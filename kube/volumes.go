package kube

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/snapshot"
)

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

func (c *catalog) claim(namespace, name string) *corev1.PersistentVolumeClaim {
	c.reads.note(ref{"PersistentVolumeClaim", namespace, name})
	return c.claims[types.NamespacedName{Namespace: namespace, Name: name}]
}

func (c *podConverter) useEphemeralClaim(name string) {
	switch claim := c.catalog.claim(c.pod.Namespace, name); {
	case claim == nil && c.expected:
		c.unsupported(volumeProvisioning)
	case claim != nil && !metav1.IsControlledBy(claim, c.pod):
		c.gate(fmt.Sprintf("PersistentVolumeClaim %q, which the pod does not own", name))
	default:
		c.useClaim(name)
	}
}

func (c *podConverter) useClaim(name string) {
	claim := c.catalog.claim(c.pod.Namespace, name)
	if claim == nil {
		c.gate(missing("PersistentVolumeClaim", name))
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
func (c *catalog) bindsLate(claim *corev1.PersistentVolumeClaim) bool {
	c.reads.note(ref{kind: "StorageClass"})
	class := c.defaultStorage
	if name := claim.Spec.StorageClassName; name != nil {
		class = c.storageClasses[*name]
	}
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

func (c *podConverter) useVolume(name string) {
	c.catalog.reads.note(ref{kind: "PersistentVolume", name: name}, ref{kind: "CSINode"})
	volume := c.catalog.volumes[name]
	if volume == nil {
		c.gate(missing("PersistentVolume", name))
		return
	}
	if csi := volume.Spec.CSI; csi != nil && c.catalog.limitedDrivers[csi.Driver] {
		c.unsupported(volumeAttachLimits)
	}
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		terms := c.nodeTerms(fmt.Sprintf("PersistentVolume %q: spec.nodeAffinity.required", name), affinity.Required.NodeSelectorTerms)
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
