package convert

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

func (c *podConverter) convertSpread() {
	for i, s := range c.pod.Spec.TopologySpreadConstraints {
		field := object.Item("spec.topologySpreadConstraints", i)
		c.Require(s.TopologyKey != "", field+".topologyKey", "is missing")
		c.Require(s.MaxSkew >= 1, field+".maxSkew", "must be at least 1")
		c.Require(ptr.Deref(s.MinDomains, 1) >= 1, field+".minDomains", "must be at least 1")
		c.Require(s.WhenUnsatisfiable == corev1.DoNotSchedule || s.WhenUnsatisfiable == corev1.ScheduleAnyway,
			field+".whenUnsatisfiable", "must be DoNotSchedule or ScheduleAnyway")

		selector := LabelSelector(c.Findings, field+".labelSelector", s.LabelSelector)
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
			IgnoreNodeAffinity: !honors(c.Findings, field+".nodeAffinityPolicy", ptr.Deref(s.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor)),
			HonorTaints:        honors(c.Findings, field+".nodeTaintsPolicy", ptr.Deref(s.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore)),
			Soft:               s.WhenUnsatisfiable == corev1.ScheduleAnyway,
		})
	}
}

func honors(f *object.Findings, field string, policy corev1.NodeInclusionPolicy) bool {
	f.Require(policy == corev1.NodeInclusionPolicyHonor || policy == corev1.NodeInclusionPolicyIgnore, field, "must be Honor or Ignore")
	return policy == corev1.NodeInclusionPolicyHonor
}
