package convert

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/object"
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
		c.constraints.NodeAffinity = nodeTerms(c.Findings, field+requiredField, required.NodeSelectorTerms)
	}
	for i, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		at := object.Item(field+preferredField, i)
		c.constraints.PreferredNodes = append(c.constraints.PreferredNodes, snapshot.NodePreference{
			Weight: checkWeight(c.Findings, at, preferred.Weight),
			Term:   nodeTerm(c.Findings, at+".preference", preferred.Preference),
		})
	}
}

func (c *podConverter) convertPodPreferences(field string, sign int32, terms []corev1.WeightedPodAffinityTerm) {
	for i := range terms {
		at := object.Item(field+preferredField, i)
		c.constraints.PreferredPods = append(c.constraints.PreferredPods, snapshot.PodPreference{
			Weight: sign * checkWeight(c.Findings, at, terms[i].Weight),
			Term:   c.podTerm(at+".podAffinityTerm", &terms[i].PodAffinityTerm),
		})
	}
}

func checkWeight(f *object.Findings, parent string, weight int32) int32 {
	f.Require(weight >= 1 && weight <= 100, parent+".weight", "must be from 1 to 100")
	return weight
}

func (c *podConverter) podTerms(field string, terms []corev1.PodAffinityTerm) []snapshot.PodTerm {
	var converted []snapshot.PodTerm
	for i := range terms {
		converted = append(converted, c.podTerm(object.Item(field+requiredField, i), &terms[i]))
	}
	return converted
}

func (c *podConverter) podTerm(field string, term *corev1.PodAffinityTerm) snapshot.PodTerm {
	c.Require(term.TopologyKey != "", field+".topologyKey", "is missing")
	selector := LabelSelector(c.Findings, field+".labelSelector", term.LabelSelector)
	if term.LabelSelector != nil {
		selector = c.withOwnLabels(selector, snapshot.In, term.MatchLabelKeys)
		selector = c.withOwnLabels(selector, snapshot.NotIn, term.MismatchLabelKeys)
	}
	converted := snapshot.PodTerm{Selector: selector, TopologyKey: term.TopologyKey, Namespaces: term.Namespaces}
	if term.NamespaceSelector != nil {
		converted.NamespaceSelector = LabelSelector(c.Findings, field+".namespaceSelector", term.NamespaceSelector)
		converted.AllNamespaces = len(converted.NamespaceSelector) == 0
	}
	return converted
}
