package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/snapshot"
)

// A Change is what happens between two cycles, in the order of its fields.
type Change struct {
	Finished []*corev1.Pod
	// Plan is muster's in the last cycle, and Bound has its pods on their nodes.
	Plan  snapshot.Plan
	Bound []*corev1.Pod
	// Started are other pods that begin to run. They claim no devices.
	Started []*corev1.Pod
}

// A Churn keeps a scenario's cluster changing, and yet about as full as it began.
// Each gang runs until the next one is placed, and its victims then start again. The
// replicas of a Deployment stay.
type Churn struct {
	scenario Scenario
	random   *rand.Rand
	// Each pod is in at most one of these.
	others, gang, evicted []*corev1.Pod
	replaced              int
}

// Churn returns the changes of a cluster that s has built.
func (s Scenario) Churn(cluster object.Cluster) *Churn {
	return &Churn{scenario: s, random: rand.New(rand.NewPCG(1, 1)), others: slices.Clone(cluster.Pods)}
}

// Next binds a gang by its plan, and finishes the gang before it and one other pod for
// each thousand nodes. A cluster that is to stay full gets new pods for those.
func (c *Churn) Next(gang object.Gang, plan snapshot.Plan) Change {
	victims := c.evict(plan.Victims)
	change := Change{Finished: slices.Concat(c.gang, victims), Plan: plan, Bound: bind(gang, plan), Started: c.evicted}
	for range min(max(1, c.scenario.Nodes/1000), len(c.others)) {
		pod := c.take(c.random.IntN(len(c.others)))
		change.Finished = append(change.Finished, pod)
		if c.scenario.Preempts {
			c.replaced++
			gpus := pod.Spec.Containers[0].Resources.Requests[object.GPU]
			change.Started = append(change.Started, gpuPod(fmt.Sprint("new-", c.replaced), pod.Spec.NodeName, int(gpus.Value()), c.random))
		}
	}
	c.others, c.evicted = append(c.others, change.Started...), victims
	if !c.scenario.Lone {
		c.gang = change.Bound
	}
	return change
}

func (c *Churn) evict(victims []snapshot.Eviction) (pods []*corev1.Pod) {
	for _, victim := range victims {
		i := slices.IndexFunc(c.others, func(pod *corev1.Pod) bool { return pod.Name == victim.Pod })
		pods = append(pods, c.take(i))
	}
	return pods
}

// take fills the gap with the last pod. Moving all the rest would push the sides' own
// memory out of the CPU's caches.
func (c *Churn) take(i int) *corev1.Pod {
	pod, last := c.others[i], len(c.others)-1
	c.others[i] = c.others[last]
	c.others = c.others[:last]
	return pod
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
