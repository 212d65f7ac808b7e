// Package object builds the Kubernetes objects that muster and its peers are both given.
package object

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// The labels and the accelerator of the nodes.
const (
	Host  = corev1.LabelHostname
	Rack  = "topology.kubernetes.io/rack"
	Block = "topology.kubernetes.io/block"
	GPU   = "nvidia.com/gpu"
)

// An Object is any type of k8s.io/api.
type Object interface {
	metav1.Object
	runtime.Object
}

// A Cluster is what exists before a decision.
type Cluster struct {
	Nodes []*corev1.Node
	// Pods are bound or nominated.
	Pods []*corev1.Pod
	// Others are devices, claims, volumes, budgets and namespaces.
	Others []Object
}

// Objects lists all of c.
func (c Cluster) Objects() []metav1.Object {
	return slices.Concat(Generic(c.Nodes), Generic(c.Pods), Generic(c.Others))
}

// A Gang is a PodGroup and its pending members, or one pod and no group.
type Gang struct {
	Group *schedulingv1beta1.PodGroup
	Pods  []*corev1.Pod
}

// NewGang makes pods the members of a new group that needs them all, in one
// domain of the label topology unless that is empty.
func NewGang(name, topology string, priority int32, pods []*corev1.Pod) Gang {
	group := &schedulingv1beta1.PodGroup{
		TypeMeta:   metav1.TypeMeta{APIVersion: schedulingv1beta1.SchemeGroupVersion.String(), Kind: "PodGroup"},
		ObjectMeta: Namespaced(name),
	}
	group.Spec.Priority = &priority
	group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: int32(len(pods))}
	if topology != "" {
		group.Spec.SchedulingConstraints = &schedulingv1beta1.PodGroupSchedulingConstraints{
			Topology: []schedulingv1beta1.TopologyConstraint{{Key: topology}},
		}
	}
	for _, pod := range pods {
		pod.Spec.Priority = &priority
		pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &name}
	}
	return Gang{group, pods}
}

// Objects lists all of g.
func (g Gang) Objects() []metav1.Object {
	if g.Group == nil {
		return Generic(g.Pods)
	}
	return append(Generic(g.Pods), g.Group)
}

// Generic forgets the type of some objects.
func Generic[T metav1.Object](objects []T) []metav1.Object {
	generic := make([]metav1.Object, len(objects))
	for i, o := range objects {
		generic[i] = o
	}
	return generic
}

// Only returns the objects of one type.
func Only[T Object](objects []Object) (only []T) {
	for _, o := range objects {
		if typed, ok := o.(T); ok {
			only = append(only, typed)
		}
	}
	return only
}

// UID returns a UUID that follows from name.
func UID(name string) types.UID {
	return types.UID(uuid.NewSHA1(uuid.NameSpaceOID, []byte(name)).String())
}

// Named returns the metadata of a stored object that has no namespace.
func Named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, UID: UID(name), ResourceVersion: "1"}
}

// Namespaced returns the metadata of a stored object in the default namespace.
func Namespaced(name string) metav1.ObjectMeta {
	meta := Named(name)
	meta.Namespace = metav1.NamespaceDefault
	return meta
}

// Resources returns whole CPUs, GiB of memory and GPUs.
func Resources(cpus, gibibytes, gpus int) corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:    Count(cpus),
		corev1.ResourceMemory: resource.MustParse(fmt.Sprint(gibibytes, "Gi")),
	}
	if gpus > 0 {
		list[GPU] = Count(gpus)
	}
	return list
}

// Count returns n as a quantity.
func Count(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

// Node returns a ready node with room for 110 pods.
func Node(name string, capacity corev1.ResourceList, labels map[string]string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: Named(name)}
	node.Labels = map[string]string{Host: name}
	maps.Copy(node.Labels, labels)
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: Count(110)}
	maps.Copy(node.Status.Allocatable, capacity)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return node
}

// Pod returns a pending pod with one container.
func Pod(name string, requests corev1.ResourceList) *corev1.Pod {
	resources := corev1.ResourceRequirements{Requests: requests}
	if gpus, ok := requests[GPU]; ok {
		resources.Limits = corev1.ResourceList{GPU: gpus}
	}
	return &corev1.Pod{
		ObjectMeta: Namespaced(name),
		Spec: corev1.PodSpec{
			SchedulerName: corev1.DefaultSchedulerName,
			Containers:    []corev1.Container{{Name: "main", Image: "example.com/app", Resources: resources}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
}

// Running returns a copy of pod that runs on a node, and belongs to no group.
func Running(pod *corev1.Pod, node string) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.NodeName, pod.Spec.SchedulingGroup = node, nil
	pod.Status.Phase, pod.Status.NominatedNodeName = corev1.PodRunning, ""
	return pod
}
