// Package move plans which running pods to move, and where, so that a group starts ([MakeRoom]), some
// nodes are empty ([Drain]) or the cluster costs less ([Shrink]). It moves as few pods as it can, and every
// pod that it moves is placed again.
//
// A move is an eviction after which the pod's controller makes the same pod again. The pod keeps all its
// rules, its group's topology, its volumes, its claims and its quota's flavor. Pods that are evicted
// together move together, even those that return to their node. Disruption budgets are hard and, as for
// the Eviction API, one with an empty selector covers its whole namespace.
//
// These pods stay where they are:
//
//   - One that is NeverEvicted. If it is Permanent too it is the node's own, as a DaemonSet's pod is, and
//     does not keep its node from being empty.
//   - One that is terminating. It keeps its room, but not its node from being empty.
//   - One that [Options.Pinner] pins, or whose group is not among [Options.Running].
//   - One with an unsupported constraint that the caller does not enforce.
//
// The answer is one [Plan], which [Plan.Verify] checks and [Plan.Apply] applies whole. It comes with a proved
// bound on its cost. A refusal is proved too, and names the pod or the budget in the way.
//
// The search first places pods greedily, and has the search for room that preemption uses make way for those
// that do not fit. In a cluster of a few dozen nodes an integer program then finds the best plan, or proves that
// there is none. Its worst case is exponential, and the budget ends it.
package move
