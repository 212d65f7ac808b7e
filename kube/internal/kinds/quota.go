package kinds

import (
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

// ChargeTo makes l read the objects of quota into a set, and charge its groups to their queues.
func (l *Loader) ChargeTo(set *queues.Set) {
	l.Groups.Quota = &group.Quota{Set: set, Above: l.queueAbove, LabelsOf: func(namespace string) map[string]string { return l.namespaces[namespace] }}
}

// inQuota is the step of a kind that is read only for a loader that charges its groups.
func inQuota[T any](add func(*queues.Set, *object.Findings, *T)) func(*Loader, *object.Findings, *T) {
	return func(l *Loader, f *object.Findings, value *T) { add(l.Groups.Quota.Set, f, value) }
}

// mostOwners bounds the workloads above a pod, since references may form a cycle.
const mostOwners = 8

// queueAbove returns the queue that an object names, or the workloads above it in the input. One
// that has none of those, and is yet to be created and placed, gets Kueue's default.
func (l *Loader) queueAbove(o *object.Object) (ref queues.Ref) {
	if l.owners == nil {
		return ref
	}
	for above, steps := o, 0; above != nil && steps < mostOwners; above, steps = l.owners.parentOf(above), steps+1 {
		ref = ref.Or(queues.Named(above.Value.GetLabels(), above.Value.GetAnnotations()))
	}
	if ref.System == "" && !o.IsStored() && !isBoundPod(o) && o.GVK.Kind != "DaemonSet" && l.Groups.Quota.HasDefault(o.Value.GetNamespace()) {
		return queues.DefaultRef()
	}
	return ref
}

// queue returns the one that the workload names. Without quota, it is only what its labels say.
func (x *expander) queue() queues.Ref {
	ref := queues.Named(x.labels, x.annotations)
	if x.loader.Groups.Quota == nil || ref.System != "" {
		return ref
	}
	return x.loader.queueAbove(x.Source)
}

// addQueues gives the snapshot the forest, once the pods are known.
func (l *Loader) addQueues() {
	if l.Groups.Quota == nil {
		return
	}
	nodes := l.nodes
	if l.Growing {
		nodes = []snapshot.Node{l.boundlessNode()}
	}
	forest := l.Groups.Quota.Forest(nodes, l.demand)
	for _, entry := range forest.Flavors {
		l.addEntry(nil, entry)
	}
	for _, entry := range forest.Queues {
		l.addEntry(nil, entry)
	}
	l.Warn(forest.Warnings...)
}
