// Package scenario builds the cycles on which muster and its peers are timed.
package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/internal/bench/peers/object"
)

// A Scenario is a cluster and a gang that is submitted to it again and again.
type Scenario struct {
	Name string
	// Nodes is the size of the cluster, unless another is asked for.
	Nodes int
	Roles []Role
	// Topology is the label of which the gang needs one domain, if any.
	Topology string
	// Claim, if not nil, is what each pod asks for in a claim of its own.
	Claim *resourcev1.DeviceClaim
	// Preempts is set if the cluster is full and the gang outranks all of it.
	Preempts bool
	// Refused is set if the gang does not fit.
	Refused bool
	// Lone is set if the gang is one pod in no group: a replica of a Deployment, which
	// keeps running.
	Lone bool
	// GPUNodes are labels that the nodes with GPUs have, if there are other nodes.
	GPUNodes map[string]string

	build       func(nodes int, random *rand.Rand) object.Cluster
	tolerations []corev1.Toleration
	rule        func(*corev1.Pod) // if not nil, gives a pod its rule about other pods
}

// A Role is some pods that differ only in their names.
type Role struct {
	Name     string
	Count    int
	Requests corev1.ResourceList
}

// All returns the scenarios of production-like clusters, then those of clean ones, and
// last those with devices.
func All() []Scenario { return slices.Concat(production(), gangs(), devices()) }

// Cluster returns the objects, which are the same on every call.
func (s Scenario) Cluster() object.Cluster { return s.build(s.Nodes, rand.New(rand.NewPCG(1, 0))) }

// Catalog returns the device classes and the claim template that the gang names.
func (s Scenario) Catalog() []object.Object {
	if s.Claim == nil {
		return nil
	}
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: object.Namespaced(claimTemplate)}
	template.Spec.Spec.Devices = *s.Claim
	return []object.Object{object.Class(object.GPUs), object.Class(object.NICs), template}
}

const claimTemplate = "worker"

// Gang returns the gang of one round. Those of other rounds have other names.
func (s Scenario) Gang(round int) object.Gang {
	name := fmt.Sprint("train-", round)
	var pods []*corev1.Pod
	for _, role := range s.Roles {
		for i := range role.Count {
			pods = append(pods, s.Pod(fmt.Sprintf("%s-%s-%04d", name, role.Name, i), role))
		}
	}
	if s.Lone {
		return object.Gang{Pods: pods}
	}
	var priority int32
	if s.Preempts {
		priority = 100
	}
	return object.NewGang(name, s.Topology, priority, pods)
}

// Pod returns a pending pod of a role.
func (s Scenario) Pod(name string, role Role) *corev1.Pod {
	pod := object.Pod(name, role.Requests)
	pod.Labels, pod.Spec.Tolerations = map[string]string{appLabel: role.Name}, s.tolerations
	if s.Claim != nil {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "devices", ResourceClaimTemplateName: new(claimTemplate)}}
	}
	if s.rule != nil {
		s.rule(pod)
	}
	// The pods that a scheduler receives are decoded one by one, and share no memory.
	return pod.DeepCopy()
}

func nodeName(i int) string { return fmt.Sprintf("n%06d", i) }
