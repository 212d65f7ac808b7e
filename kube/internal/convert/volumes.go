package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// inlineDisks is a constraint that is recognised and not implemented: two pods of a node may not
// share a disk that their specs name.
const inlineDisks = "inlineDisks"

func (c *podConverter) convertVolumes() {
	for i := range c.pod.Spec.Volumes {
		v := &c.pod.Spec.Volumes[i]
		switch {
		case v.PersistentVolumeClaim != nil:
			c.useNamedClaim(v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			c.useEphemeralClaim(v)
		case v.GCEPersistentDisk != nil, v.AWSElasticBlockStore != nil, v.RBD != nil, v.ISCSI != nil:
			c.unsupported(inlineDisks)
		}
		c.mount(snapshot.Mount{}, inlineVolumeID(&v.VolumeSource))
	}
}

func (c *podConverter) useNamedClaim(name string) {
	if claim := c.catalog.Claim(c.pod.Namespace, name); claim != nil {
		c.useClaim(claim, false)
	} else {
		c.gate(Missing("PersistentVolumeClaim", name))
	}
}

// useEphemeralClaim plans from the template while there is no claim, except in a live cluster,
// where a controller is about to make one that can be written to.
func (c *podConverter) useEphemeralClaim(v *corev1.Volume) {
	template := ptr.Deref(v.Ephemeral.VolumeClaimTemplate, corev1.PersistentVolumeClaimTemplate{})
	name := c.pod.Name + "-" + v.Name
	if c.Expected {
		name = cmp.Or(template.Name, name) // that of a StatefulSet's claim
	}
	switch claim := c.catalog.Claim(c.pod.Namespace, name); {
	case claim == nil && c.catalog.Inventory.Live && !c.Expected:
		c.gate(fmt.Sprintf("the PersistentVolumeClaim %q, which is yet to be made", name))
	case claim == nil && c.pod.Spec.NodeName == "":
		c.useClaim(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: template.Annotations}, Spec: template.Spec}, true)
	case claim != nil && !metav1.IsControlledBy(claim, c.pod):
		c.gate(fmt.Sprintf("PersistentVolumeClaim %q, which the pod does not own", name))
	default:
		c.useNamedClaim(name)
	}
}

// useClaim mounts a claim even if the pod must wait for it, since a pod that runs takes its place
// on the node all the same.
func (c *podConverter) useClaim(claim *corev1.PersistentVolumeClaim, expected bool) {
	name := claim.Name
	if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) && !slices.Contains(c.constraints.ExclusiveVolumes, name) {
		c.constraints.ExclusiveVolumes = append(c.constraints.ExclusiveVolumes, name)
	}
	m, bound := snapshot.Mount{Claim: name}, c.catalog.volume(claim.Spec.VolumeName)
	var class *storagev1.StorageClass
	var immediate string
	var id snapshot.VolumeID
	if bound != nil {
		id = volumeID(&bound.Spec.PersistentVolumeSource)
	} else {
		class, immediate = c.catalog.classOf(claim)
		id.Driver = driverOf(class)
	}
	switch {
	case claim.DeletionTimestamp != nil:
		c.gate(fmt.Sprintf("terminating PersistentVolumeClaim %q", name))
	case claim.Status.Phase == corev1.ClaimLost:
		c.gate(fmt.Sprintf("lost PersistentVolumeClaim %q", name))
	case isBound(claim) && bound == nil:
		c.gate(Missing("PersistentVolume", claim.Spec.VolumeName))
	case isBound(claim):
		if terms := reachOf(c.Findings, fmt.Sprintf("PersistentVolume %q: ", bound.Name), bound); terms != nil {
			c.constraints.VolumeAffinity = append(c.constraints.VolumeAffinity, terms)
		}
		c.constraints.VolumeAffinity = append(c.constraints.VolumeAffinity, zoneTerms(bound.Labels)...)
	case claim.Spec.VolumeName != "" || immediate != "" && !expected:
		c.gate(fmt.Sprintf("unbound PersistentVolumeClaim %q", name))
	case immediate != "":
		m.Request = &snapshot.VolumeRequest{Gate: immediate}
	default:
		m.ClaimUID, m.Request = string(claim.UID), c.volumeRequest(claim, class)
	}
	c.mount(m, id)
}

// mount adds a mount of a volume, unless no rule would read it.
func (c *podConverter) mount(m snapshot.Mount, id snapshot.VolumeID) {
	if id.Driver != "" {
		m.Driver, m.Handle, m.NeedsDriver = id.Driver, id.Handle, c.catalog.driver(id.Driver).mustBeInstalled
	}
	if m.Driver != "" || m.Request != nil {
		c.constraints.Mounts = append(c.constraints.Mounts, m)
	}
}

// isBound takes a claim that no API server has stored as it would be once settled.
func isBound(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName != "" && (claim.UID == "" || metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted))
}

func (c *podConverter) volumeRequest(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *snapshot.VolumeRequest {
	spec, field := &claim.Spec, fmt.Sprintf("PersistentVolumeClaim %q: spec.", claim.Name)
	size, sized := Amounts(c.Findings, field+"resources.requests", spec.Resources.Requests)[string(corev1.ResourceStorage)]
	r := &snapshot.VolumeRequest{
		Class: class.Name, Size: size, Mode: volumeMode(spec.VolumeMode), AttributesClass: ptr.Deref(spec.VolumeAttributesClassName, ""),
		AccessModes: accessModes(spec.AccessModes),
	}
	if spec.Selector != nil {
		r.Selector = LabelSelector(c.Findings, field+"selector", spec.Selector)
	}
	if driverOf(class) != "" {
		r.Provisionable, r.Topology = true, allowedTopologies(class)
		r.NeedsCapacity = sized && c.catalog.driver(class.Provisioner).reportsCapacity
	}
	return r
}

func allowedTopologies(class *storagev1.StorageClass) (terms snapshot.NodeTerms) {
	for _, allowed := range class.AllowedTopologies {
		var term snapshot.NodeTerm
		for _, e := range allowed.MatchLabelExpressions {
			term.Labels = append(term.Labels, snapshot.Requirement{Key: e.Key, Operator: snapshot.In, Values: e.Values})
		}
		if len(term.Labels) == 0 {
			term.Labels = matchNothing()
		}
		terms = append(terms, term)
	}
	return terms
}

// reachOf returns the node affinity of a volume, or nil. Prefix goes before its field in a warning.
func reachOf(f *object.Findings, prefix string, v *corev1.PersistentVolume) snapshot.NodeTerms {
	affinity := v.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return nil
	}
	terms := nodeTerms(f, prefix+"spec.nodeAffinity.required", affinity.Required.NodeSelectorTerms)
	for i := range terms {
		terms[i].Name = nil // kube-scheduler tests the labels alone
	}
	return terms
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
