package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/snapshot"
)

// A Change is what happens between two decisions, in the order of its fields.
type Change struct {
	Finished []*corev1.Pod
	// Plan is the last decision, and Bound has its pods on their nodes.
	Plan  snapshot.Plan
	Bound []*corev1.Pod
	// Started are other pods that begin to run. They claim no devices.
	Started []*corev1.Pod
}

// A Churn keeps a scenario's cluster changing, and yet about as full as it began.
// Each gang runs until the next one is placed, and its victims then start again.
type Churn struct {
	refill bool
	random *rand.Rand
	// Each pod is in at most one of these.
	tenants, gang, evicted []*corev1.Pod
	replaced               int
}

// Churn returns the changes of a cluster that s has built.
func (s Scenario) Churn(cluster object.Cluster) *Churn {
	return &Churn{refill: s.Preempts, random: rand.New(rand.NewPCG(1, 1)), tenants: slices.Clone(cluster.Pods)}
}

// Next applies the plan for a gang, and finishes the gang before it and one in a
// thousand of the other pods. A cluster that is to stay full gets new pods for those.
func (c *Churn) Next(gang object.Gang, plan snapshot.Plan) Change {
	victims := c.evict(plan.Victims)
	change := Change{Finished: slices.Concat(c.gang, victims), Plan: plan, Bound: bind(gang, plan), Started: c.evicted}
	for range min(1+len(c.tenants)/1000, len(c.tenants)) {
		i := c.random.IntN(len(c.tenants))
		pod := c.tenants[i]
		c.tenants = slices.Delete(c.tenants, i, i+1)
		change.Finished = append(change.Finished, pod)
		if c.refill {
			c.replaced++
			gpus := pod.Spec.Containers[0].Resources.Requests[object.GPU]
			change.Started = append(change.Started, tenant(fmt.Sprint("new-", c.replaced), pod.Spec.NodeName, int(gpus.Value()), c.random))
		}
	}
	c.tenants, c.gang, c.evicted = append(c.tenants, change.Started...), change.Bound, victims
	return change
}

func (c *Churn) evict(victims []snapshot.Eviction) (pods []*corev1.Pod) {
	for _, victim := range victims {
		i := slices.IndexFunc(c.tenants, func(pod *corev1.Pod) bool { return pod.Name == victim.Pod })
		pods = append(pods, c.tenants[i])
		c.tenants = slices.Delete(c.tenants, i, i+1)
	}
	return pods
}

func bind(gang object.Gang, plan snapshot.Plan) (bound []*corev1.Pod) {
	nodes := make(map[string]string, len(plan.Bindings))
	for _, binding := range plan.Bindings {
		nodes[binding.Pod] = binding.Node
	}
	for _, pod := range gang.Pods {
		if node, ok := nodes[pod.Name]; ok {
			bound = append(bound, object.Running(pod, node))
		}
	}
	return bound
}
