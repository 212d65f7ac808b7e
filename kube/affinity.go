package kube

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/snapshot"
)

const (
	requiredField  = ".requiredDuringSchedulingIgnoredDuringExecution"
	preferredField = ".preferredDuringSchedulingIgnoredDuringExecution"
)

func (c *podConverter) convertAffinity() {
	affinity := c.pod.Spec.Affinity
	if affinity == nil {
		return
	}
	if a := affinity.NodeAffinity; a != nil {
		c.convertNodeAffinity("spec.affinity.nodeAffinity", a)
	}
	if a := affinity.PodAffinity; a != nil {
		const field = "spec.affinity.podAffinity"
		c.constraints.Affinity = c.podTerms(field, a.RequiredDuringSchedulingIgnoredDuringExecution)
		c.convertPodPreferences(field, +1, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		const field = "spec.affinity.podAntiAffinity"
		c.constraints.AntiAffinity = c.podTerms(field, a.RequiredDuringSchedulingIgnoredDuringExecution)
		c.convertPodPreferences(field, -1, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

func (c *podConverter) convertNodeAffinity(field string, affinity *corev1.NodeAffinity) {
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		c.constraints.NodeAffinity = c.nodeTerms(field+requiredField, required.NodeSelectorTerms)
	}
	for i, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		at := item(field+preferredField, i)
		c.constraints.PreferredNodes = append(c.constraints.PreferredNodes, snapshot.NodePreference{
			Weight: c.weight(at, preferred.Weight),
			Term:   c.nodeTerm(at+".preference", preferred.Preference),
		})
	}
}

func (c *podConverter) convertPodPreferences(field string, sign int32, terms []corev1.WeightedPodAffinityTerm) {
	for i := range terms {
		at := item(field+preferredField, i)
		c.constraints.PreferredPods = append(c.constraints.PreferredPods, snapshot.PodPreference{
			Weight: sign * c.weight(at, terms[i].Weight),
			Term:   c.podTerm(at+".podAffinityTerm", &terms[i].PodAffinityTerm),
		})
	}
}

func (f *findings) weight(parent string, weight int32) int32 {
	f.require(weight >= 1 && weight <= 100, parent+".weight", "must be from 1 to 100")
	return weight
}

func (c *podConverter) podTerms(field string, terms []corev1.PodAffinityTerm) []snapshot.PodTerm {
	var converted []snapshot.PodTerm
	for i := range terms {
		converted = append(converted, c.podTerm(item(field+requiredField, i), &terms[i]))
	}
	return converted
}

func (c *podConverter) podTerm(field string, term *corev1.PodAffinityTerm) snapshot.PodTerm {
	c.require(term.TopologyKey != "", field+".topologyKey", "is missing")
	selector := c.labelSelector(field+".labelSelector", term.LabelSelector)
	if term.LabelSelector != nil {
		selector = c.withOwnLabels(selector, snapshot.In, term.MatchLabelKeys)
		selector = c.withOwnLabels(selector, snapshot.NotIn, term.MismatchLabelKeys)
	}
	converted := snapshot.PodTerm{Selector: selector, TopologyKey: term.TopologyKey, Namespaces: term.Namespaces}
	if term.NamespaceSelector != nil {
		converted.NamespaceSelector = c.labelSelector(field+".namespaceSelector", term.NamespaceSelector)
		converted.AllNamespaces = len(converted.NamespaceSelector) == 0
	}
	return converted
}

func (c *podConverter) convertSpread() {
	for i, s := range c.pod.Spec.TopologySpreadConstraints {
		field := item("spec.topologySpreadConstraints", i)
		c.require(s.TopologyKey != "", field+".topologyKey", "is missing")
		c.require(s.MaxSkew >= 1, field+".maxSkew", "must be at least 1")
		c.require(ptr.Deref(s.MinDomains, 1) >= 1, field+".minDomains", "must be at least 1")
		c.require(s.WhenUnsatisfiable == corev1.DoNotSchedule || s.WhenUnsatisfiable == corev1.ScheduleAnyway,
			field+".whenUnsatisfiable", "must be DoNotSchedule or ScheduleAnyway")

		selector := c.labelSelector(field+".labelSelector", s.LabelSelector)
		if s.LabelSelector != nil {
			selector = c.withOwnLabels(selector, snapshot.In, s.MatchLabelKeys)
		}
		if len(selector) == 0 { // here alone, {} counts no pods
			selector = matchNothing()
		}
		c.constraints.Spread = append(c.constraints.Spread, snapshot.Spread{
			Selector:           selector,
			TopologyKey:        s.TopologyKey,
			MaxSkew:            int(s.MaxSkew),
			MinDomains:         int(ptr.Deref(s.MinDomains, 0)),
			IgnoreNodeAffinity: !c.honors(field+".nodeAffinityPolicy", ptr.Deref(s.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor)),
			HonorTaints:        c.honors(field+".nodeTaintsPolicy", ptr.Deref(s.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore)),
			Soft:               s.WhenUnsatisfiable == corev1.ScheduleAnyway,
		})
	}
}

func (f *findings) honors(field string, policy corev1.NodeInclusionPolicy) bool {
	f.require(policy == corev1.NodeInclusionPolicyHonor || policy == corev1.NodeInclusionPolicyIgnore, field, "must be Honor or Ignore")
	return policy == corev1.NodeInclusionPolicyHonor
}
