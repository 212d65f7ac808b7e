// Package muster decides where a group of pods runs, which devices it gets and what
// must be evicted for it, as one decision. It follows the semantics of Kubernetes'
// Workload and PodGroup APIs, and imports nothing of Kubernetes.
//
// A snapshot and a group go in, and a plan comes out. The caller does all I/O:
//
//	snap, err := snapshot.New(nodes, runningPods)
//	scheduler := muster.New(muster.Options{})
//	result, err := scheduler.Schedule(ctx, snap, group)
//	fmt.Println(result.Verdict, result.Explanation)
//	err = snap.Apply(result.Plan)
//
// # Guarantees
//
//   - A plan is valid: each pod, in the order of the bindings, passes every rule.
//   - [Unschedulable] is proved. A search that runs out of budget is [Undecided].
//   - The most pods and the cheapest victims are claimed only when they are proved.
//   - A refusal changes nothing and evicts nobody, and a stale plan is rejected whole.
//   - The same cluster and group give the same plan, whatever the order of the input.
//   - A refusal says which pods, which rule, how far short and in which domain.
//   - A constraint that muster does not implement is an error, and never ignored.
//
// # Packages
//
// Package snapshot has the model and the state of a cluster. Package gang places a
// group on free room, dra allocates devices and preempt chooses victims; each can
// be used alone. Package topology lists domains, gang/score ranks nodes, and quota
// describes queues, fair share and reclaim. Package capacity says which nodes to add,
// and move which pods to move. The module github.com/muster/muster/kube reads
// Kubernetes objects, and kube/plugin runs muster inside kube-scheduler.
//
// Binding and evicting are the caller's.
package muster
