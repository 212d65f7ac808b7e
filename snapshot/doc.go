// Package snapshot holds the state of a cluster so that scheduling decisions can
// be made against it, checked and applied, while it keeps changing.
//
// It guarantees that:
//
//   - A [Snapshot] depends on what it holds and not on how it got there. Updating
//     one event by event gives the same answers as building it afresh.
//   - [Snapshot.Fork] takes constant time, and forks never see each other's writes.
//   - [Snapshot.Verify] accepts a [Plan] only if each pod, in the order given,
//     passes every rule, and each group that gains a pod has its quorum and its
//     topology. It has its own test of each rule, and runs no search.
//   - [Snapshot.Apply] is all or nothing.
//   - Sums of quantities never wrap, and bad input is an [*Error] that names the
//     object and the field.
//
// # The model
//
// A [Node] offers [Resources]. A [Pod] requests them, and has [Constraints]: node
// selectors and affinity, tolerations, host ports, volumes, affinity and
// anti-affinity to other pods, and topology spread. They mean what they mean to
// kube-scheduler. A domain is the nodes that share the value of a label, and a
// [Limit] caps a quantity over one.
//
// A [PodGroup] is a tree of pods that is placed as one decision, with a quorum
// and a [Topology] at each level. A [Workload] stamps out groups from templates.
//
// A [Slice] publishes devices, and a [ClaimSpec] asks for some. A device is in use
// while the [Allocation] of a [Claim] lists it, whether or not a pod runs.
//
// A [Mount] is a pod's use of a volume claim. One that has no volume yet takes a free
// [Volume] or has one provisioned, and each counts against the attach limit of its node.
//
// A [Queue] has quota on the nodes of each [Flavor], and lends what it leaves idle to the others
// of its tree. A pod's [Charge] says which it uses.
//
// Rules are tested only for a pod that is being placed. Overcommitted nodes,
// running pods that break their own rules and pods on missing nodes are all legal
// state.
//
// # Differences from the Kubernetes API
//
// The types are plain structs, and their zero values are permissive. An empty
// [Selector] or [NodeTerm] matches everything; where Kubernetes means "nothing",
// use a [Requirement] of [In] with no values. Requests are totals, with defaults,
// init containers and overhead already applied. Package kube does this
// translation.
package snapshot
