// Package kube turns Kubernetes objects into muster's model, and muster's
// decisions into bindings and PodGroup conditions. It never contacts a cluster.
//
// Gather objects in an [Input], from manifests or as typed values, and load
// them. The [Cluster] has a snapshot and the pending groups in queue order.
// Schedule each group, apply its plan, and ask [Group.Outcomes] what to tell the
// API server. The result does not depend on the order of the objects.
//
// To follow a cluster as it changes, use a [Tracker], or package mirror, which
// feeds one from client-go's informers.
//
// # Groups
//
// A group is a PodGroup of Kubernetes 1.36 or 1.37, a CompositePodGroup with
// those below it, a PodGroup of scheduler-plugins or Volcano, a plain pod group
// of Kueue, or a pod on its own. Kueue's topology annotations apply to any of
// them. A Job, Deployment, ReplicaSet or StatefulSet that has no pods in the
// input gets those that its controller would create; [ExpandJob] does the same
// for one Job. Pods get the defaults of the API server and of the PriorityClass,
// RuntimeClass and LimitRange admission plugins.
//
// # Devices and preemption
//
// The objects of resource.k8s.io become the snapshot's slices, classes and claims,
// with [CELSelector] for their selectors, and [Cluster.Allocations] turns the
// devices of a plan back into what a claim's status holds. Priorities, preemption
// policies, disruption modes and PodDisruptionBudgets say who may be evicted.
//
// # Errors
//
// No constraint is dropped in silence. A fault has one of three effects:
//
//   - An object that cannot be used, for a negative quantity or a misspelt
//     scheduling field say, fails the whole input. The error wraps a
//     [snapshot.Error] and names the file, the object and the field.
//   - A constraint that muster does not implement, such as an in-line iSCSI disk,
//     fails the scheduling of its own group and no other.
//   - A pod that names a missing object is gated, so its group may have to wait.
//
// In the repository, docs/kubernetes.md lists every supported field, and
// docs/limits.md the sizes that are refused.
package kube
