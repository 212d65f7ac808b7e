package differential

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	resourcedefaults "k8s.io/kubernetes/pkg/apis/resource/v1"

	"github.com/muster/muster/internal/bench/peers/object"
)

// stored returns the trial as the API server would give it to kube-scheduler.
// muster has to work out the defaults for itself.
func (c *trial) stored(t *testing.T) (object.Cluster, object.Gang) {
	t.Helper()
	cluster := object.Cluster{Nodes: c.cluster.Nodes, Pods: storedPods(t, c.cluster.Pods)}
	for _, o := range c.cluster.Others {
		if claim, ok := o.DeepCopyObject().(*resourcev1.ResourceClaim); ok {
			resourcedefaults.SetObjectDefaults_ResourceClaim(claim)
			o = claim
		}
		cluster.Others = append(cluster.Others, o)
	}
	return cluster, object.Gang{Group: c.gang.Group, Pods: storedPods(t, c.gang.Pods)}
}

func storedPods(t *testing.T, pods []*corev1.Pod) (stored []*corev1.Pod) {
	t.Helper()
	for _, written := range pods {
		pod, internal := written.DeepCopy(), &core.Pod{}
		coredefaults.SetObjectDefaults_Pod(pod)
		require.NoError(t, coredefaults.Convert_v1_Pod_To_core_Pod(pod, internal, nil))
		podutil.DefaultPodLevelResources(internal)
		require.NoError(t, coredefaults.Convert_core_Pod_To_v1_Pod(internal, pod, nil))
		if a := pod.Spec.Affinity; a != nil {
			mergeLabelKeys(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, pod.Labels)
			mergeLabelKeys(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, pod.Labels)
		}
		stored = append(stored, pod)
	}
	return stored
}

func mergeLabelKeys(terms []corev1.PodAffinityTerm, labels map[string]string) {
	for _, term := range terms {
		merge := func(keys []string, operator metav1.LabelSelectorOperator) {
			for _, key := range keys {
				if value, ok := labels[key]; ok {
					requirement := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}}
					term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions, requirement)
				}
			}
		}
		merge(term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		merge(term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
}
