package kinds

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// pinPodsOfFragileJobs keeps in place the pods whose Jobs would not make them again.
func (l *Loader) pinPodsOfFragileJobs() {
	for _, o := range l.owners.workloads {
		if j, ok := o.Value.(*job); ok && j.failsOnEviction() {
			for _, child := range l.owners.childrenOf(o) {
				if isBoundPod(child) {
					l.Running.Keep(child.Value.GetNamespace(), child.Value.GetName(), "its Job would fail, as it has no retry left")
				}
			}
		}
	}
}

// failsOnEviction reports whether the loss of one more pod ends the Job, or that pod's index.
func (j *job) failsOnEviction() bool {
	for _, rule := range ptr.Deref(j.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		if slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool { return c.Type == corev1.DisruptionTarget }) {
			if rule.Action != batchv1.PodFailurePolicyActionCount {
				return rule.Action != batchv1.PodFailurePolicyActionIgnore
			}
			break
		}
	}
	if perIndex := j.Spec.BackoffLimitPerIndex; perIndex != nil {
		return *perIndex == 0
	}
	const defaultBackoffLimit = 6
	return j.Status.Failed >= ptr.Deref(j.Spec.BackoffLimit, defaultBackoffLimit)
}

// keepNodesOfVolumes keeps each node without which a volume that has a claim would be out of reach, whether or not a pod
// uses it now. It knows such a node by a label that the volume requires and no other node has.
func (l *Loader) keepNodesOfVolumes() {
	holders := map[string]map[string][]string{} // the nodes that have a label, by its key and value
	for volume := range l.Catalog.Volumes() {
		affinity := ptr.Deref(volume.Spec.NodeAffinity, corev1.VolumeNodeAffinity{}).Required
		if volume.Spec.ClaimRef == nil || affinity == nil || len(affinity.NodeSelectorTerms) != 1 {
			continue
		}
		for _, r := range affinity.NodeSelectorTerms[0].MatchExpressions {
			if r.Operator != corev1.NodeSelectorOpIn || len(r.Values) != 1 {
				continue
			}
			if holders[r.Key] == nil {
				holders[r.Key] = l.nodesByValueOf(r.Key)
			}
			if nodes := holders[r.Key][r.Values[0]]; len(nodes) == 1 {
				l.KeptNodes = append(l.KeptNodes, nodes[0])
			}
		}
	}
	l.KeptNodes = slices.Compact(slices.Sorted(slices.Values(l.KeptNodes)))
}

func (l *Loader) nodesByValueOf(label string) map[string][]string {
	nodes := map[string][]string{}
	for i := range l.nodes {
		if value, has := l.nodes[i].Labels[label]; has {
			nodes[value] = append(nodes[value], l.nodes[i].Name)
		}
	}
	return nodes
}
