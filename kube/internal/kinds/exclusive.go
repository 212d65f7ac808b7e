package kinds

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// keepWithPeers holds a pod to the domain of those that have its value of a label.
func keepWithPeers(pod *corev1.Pod, label, topologyKey string) {
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	affinity := cmp.Or(pod.Spec.Affinity.PodAffinity, &corev1.PodAffinity{})
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = append(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.PodAffinityTerm{
		TopologyKey:   topologyKey,
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{label: pod.Labels[label]}},
	})
	pod.Spec.Affinity.PodAffinity = affinity
}

// keepFromOthers keeps a pod out of the domains of those in its namespace that have another
// value of a label. It returns the term, for the caller to adjust.
func keepFromOthers(pod *corev1.Pod, label, topologyKey string) *corev1.PodAffinityTerm {
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	pod.Spec.Affinity.PodAntiAffinity = cmp.Or(pod.Spec.Affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
	terms := &pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, corev1.PodAffinityTerm{TopologyKey: topologyKey, LabelSelector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: label, Operator: metav1.LabelSelectorOpExists},
			{Key: label, Operator: metav1.LabelSelectorOpNotIn, Values: []string{pod.Labels[label]}},
		},
	}})
	return &(*terms)[len(*terms)-1]
}
