package differential

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/bench/peers/object"
)

const (
	zone       = corev1.LabelTopologyZone
	generation = "example.com/generation"
	hugePages  = "hugepages-2Mi"
)

var past = metav1.NewTime(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))

// addNodes makes a few unlike nodes, with pods in every state.
func (c *trial) addNodes() {
	for _, name := range []string{metav1.NamespaceDefault, "other"} {
		namespace := &corev1.Namespace{ObjectMeta: object.Named(name)}
		namespace.Labels = map[string]string{"team": pick(c, "red", "blue")}
		c.add(namespace)
	}
	for i := range c.between(2, 6) {
		c.cluster.Nodes = append(c.cluster.Nodes, c.ruledNode(fmt.Sprint("n", i)))
	}
	for i := range c.between(0, 7) {
		c.cluster.Pods = append(c.cluster.Pods, c.occupant(fmt.Sprint("pod-", i)))
	}
}

func (c *trial) nodeLabels() map[string]string {
	labels := map[string]string{}
	for _, key := range []string{zone, object.Rack, generation} {
		if c.chance(88) {
			labels[key] = c.labelValue(key)
		}
	}
	return labels
}

func (c *trial) labelValue(key string) string {
	switch key {
	case zone:
		return pick(c, "a", "a", "b", "c")
	case object.Rack:
		return pick(c, "r1", "r2")
	default:
		return pick(c, "1", "2", "3", "02", "new")
	}
}

func (c *trial) ruledNode(name string) *corev1.Node {
	capacity := object.Resources(c.between(2, 10), c.between(2, 10), c.between(0, 4))
	capacity[corev1.ResourcePods] = object.Count(pick(c, 1, 2, 3, 110, 110, 110))
	for _, name := range []corev1.ResourceName{corev1.ResourceEphemeralStorage, hugePages} {
		if c.chance(80) {
			capacity[name] = c.amount(name, 4)
		}
	}
	node := object.Node(name, capacity, c.nodeLabels())
	if c.chance(2) {
		delete(node.Status.Allocatable, corev1.ResourcePods)
	}
	if c.chance(5) {
		node.Status.Conditions[0].Status = corev1.ConditionFalse
	}
	if c.chance(60) {
		node.Status.DeclaredFeatures = []string{"RestartAllContainersOnContainerExits"}
	}
	node.Spec.Unschedulable = c.chance(6)
	for _, key := range []string{"dedicated", "level"} {
		if c.chance(12) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: pick(c, "", "1", "2", "x"), Effect: c.effect()})
		}
	}
	return node
}

func (c *trial) effect() corev1.TaintEffect {
	return pick(c, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule)
}

func (c *trial) occupant(name string) *corev1.Pod {
	pod := c.ruledRole()(name)
	pod.Spec.Priority = new(pick[int32](c, 0, 10, 20))
	if len(pod.Spec.Volumes) == 0 {
		pod.Namespace = pick(c, pod.Namespace, pod.Namespace, "other")
	}
	if c.chance(15) {
		pod.Status.NominatedNodeName = c.node()
		return pod
	}
	pod.Spec.NodeName = c.node()
	pod.Status.Phase = corev1.PodRunning
	if c.chance(20) {
		pod.Status.Phase = pick(c, corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed)
	}
	if c.chance(12) {
		pod.DeletionTimestamp = &past
	}
	if c.chance(25) {
		c.resize(pod)
	}
	return pod
}

// resize gives a pod a status that differs from its spec.
func (c *trial) resize(pod *corev1.Pod) {
	requests := func() corev1.ResourceList {
		return object.Resources(c.between(0, 3), c.between(0, 3), 0)
	}
	statuses := func(containers []corev1.Container) (all []corev1.ContainerStatus) {
		for _, container := range containers {
			all = append(all, corev1.ContainerStatus{
				Name: container.Name, AllocatedResources: requests(), Resources: &corev1.ResourceRequirements{Requests: requests()},
			})
		}
		return all
	}
	pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses = statuses(pod.Spec.Containers), statuses(pod.Spec.InitContainers)
	if pod.Spec.Resources != nil {
		pod.Status.AllocatedResources, pod.Status.Resources = requests(), &corev1.ResourceRequirements{Requests: requests()}
	}
	if reason := pick(c, "", corev1.PodReasonInfeasible, corev1.PodReasonDeferred); reason != "" {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: reason}}
	}
}

// amount returns up to most units of a resource. Round amounts make exact fits
// common, and the fractions test rounding.
func (c *trial) amount(name corev1.ResourceName, most int) resource.Quantity {
	switch n := c.between(0, most); name {
	case corev1.ResourceCPU:
		return resource.MustParse(fmt.Sprint(n, pick(c, "", "", "", ".5", ".0004", ".9996")))
	case object.GPU:
		return object.Count(n)
	default:
		return resource.MustParse(fmt.Sprint(n, "Gi"))
	}
}
