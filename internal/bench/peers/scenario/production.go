package scenario

import (
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/snapshot"
)

// production returns the replicas of a Deployment, and then jobs, on the cluster of
// [bench.Production].
func production() []Scenario {
	replica := []Role{{"web", 1, resourceList(snapshot.Resources{snapshot.CPU: 250, snapshot.Memory: 256 << 20})}}
	workers := func(count, gpus int) []Role {
		return []Role{{"worker", count, object.Resources(16*gpus, 160*gpus, gpus)}}
	}
	all := []Scenario{
		{Name: "plain", Roles: replica, Lone: true},
		{Name: "anti", Roles: replica, Lone: true, rule: onePerHost},
		{Name: "spread", Roles: replica, Lone: true, rule: spreadOverZones},
		{Name: "soft", Roles: replica, Lone: true, rule: preferOnePerHost},
		{Name: "job", Roles: workers(16, 4)},
		{Name: "job-rack", Roles: workers(8, 4), Topology: object.Rack},
		{Name: "job-refuse", Roles: workers(18, 8), Topology: object.Rack, Refused: true},
	}
	for i := range all {
		s := &all[i]
		s.Nodes, s.build, s.GPUNodes = 5000, productionCluster, map[string]string{bench.Pool: bench.GPUPool}
		s.tolerations = []corev1.Toleration{{Key: object.GPU, Operator: corev1.TolerationOpExists}}
		if s.Lone {
			s.tolerations = append(s.tolerations, corev1.Toleration{Key: bench.Dedicated, Operator: corev1.TolerationOpExists})
		}
	}
	return all
}

// productionCluster leaves out the groups of running pods, which matter only to
// preemption.
func productionCluster(size int, random *rand.Rand) (c object.Cluster) {
	nodes, pods, budgets := bench.Production{Nodes: size, Seed: random.Uint64()}.Objects()
	for _, n := range nodes {
		node := object.Node(n.Name, resourceList(n.Allocatable), n.Labels)
		node.Spec.Unschedulable = n.Unschedulable
		for _, t := range n.Taints {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
		}
		c.Nodes = append(c.Nodes, node)
	}
	for _, pod := range pods {
		c.Pods = append(c.Pods, runningPod(pod))
	}
	for _, b := range budgets {
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: object.Named(b.Name)}
		budget.Namespace, budget.Spec.Selector, budget.Status.DisruptionsAllowed = b.Namespace, selectApp(b.Name), int32(b.Allowed)
		c.Others = append(c.Others, budget)
	}
	return c
}

// runningPod relies on each rule of a production cluster being one of the three below.
func runningPod(p snapshot.Pod) *corev1.Pod {
	pod := object.Pod(p.Name, resourceList(p.Requests))
	pod.Namespace, pod.Labels, pod.Spec.NodeName, pod.Spec.Priority = p.Namespace, p.Labels, p.Node, new(p.Priority)
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &metav1.Time{Time: p.Started}
	if p.Permanent {
		name := p.Labels[appLabel]
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: name, UID: object.UID(name), Controller: new(true)}}
	}
	rules := p.Constraints
	if rules == nil {
		return pod
	}
	for _, port := range rules.HostPorts {
		container, number := &pod.Spec.Containers[0], int32(port.Port)
		container.Ports = append(container.Ports, corev1.ContainerPort{ContainerPort: number, HostPort: number, Protocol: corev1.ProtocolTCP})
	}
	if rules.AntiAffinity != nil {
		onePerHost(pod)
	}
	if rules.PreferredPods != nil {
		preferOnePerHost(pod)
	}
	if rules.Spread != nil {
		spreadOverZones(pod)
	}
	return pod
}

func resourceList(resources snapshot.Resources) corev1.ResourceList {
	list := make(corev1.ResourceList, len(resources))
	for name, amount := range resources {
		if name == snapshot.CPU {
			list[corev1.ResourceCPU] = *resource.NewMilliQuantity(amount, resource.DecimalSI)
		} else {
			list[corev1.ResourceName(name)] = *resource.NewQuantity(amount, resource.BinarySI)
		}
	}
	return list
}

// appLabel is equal among the replicas that a rule is about.
const appLabel = "app"

func selectApp(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: name}}
}

func replicasOnHost(pod *corev1.Pod) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{LabelSelector: selectApp(pod.Labels[appLabel]), TopologyKey: object.Host}
}

func onePerHost(pod *corev1.Pod) {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{replicasOnHost(pod)},
	}}
}

func preferOnePerHost(pod *corev1.Pod) {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: replicasOnHost(pod)}},
	}}
}

func spreadOverZones(pod *corev1.Pod) {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: bench.Zone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selectApp(pod.Labels[appLabel]),
	}}
}
