// Package scenario builds the decisions on which muster and its peers are timed.
package scenario

import (
	"fmt"
	"math/rand/v2"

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

	build func(nodes int, random *rand.Rand) object.Cluster
}

// A Role is some pods that differ only in their names.
type Role struct {
	Name     string
	Count    int
	Requests corev1.ResourceList
}

// All returns the gangs that ask for resources, and then those that claim devices.
func All() []Scenario { return append(gangs(), devices()...) }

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
			pod := object.Pod(fmt.Sprintf("%s-%s-%04d", name, role.Name, i), role.Requests)
			if s.Claim != nil {
				pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "devices", ResourceClaimTemplateName: new(claimTemplate)}}
			}
			pods = append(pods, pod)
		}
	}
	var priority int32
	if s.Preempts {
		priority = 100
	}
	return object.NewGang(name, s.Topology, priority, pods)
}

func nodeName(i int) string { return fmt.Sprintf("n%06d", i) }
