// Package queues turns the queues of Kueue, Volcano and KAI, and ResourceQuotas, into one forest of
// the model, and says what each pod is charged to.
//
// A [Set] gathers the objects. Its [Set.Forest] depends on the nodes and, for Volcano's proportion
// plugin, on what the pods request, so it comes last.
package queues

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A System is a scheduler that has queues. Its value begins their names in the model, where a
// ClusterQueue has its own name. No object's name has a slash.
type System string

// The systems.
const (
	Kueue   System = "kueue/"
	Volcano System = "volcano/"
	KAI     System = "kai/"
)

// The labels and annotations by which a pod or a workload names its queue.
const (
	KueueQueue         = "kueue.x-k8s.io/queue-name"
	kueueLocalQueue    = "kueue.x-k8s.io/local-queue-name"
	kueueClusterQueue  = "kueue.x-k8s.io/cluster-queue-name"
	kueuePriorityClass = "kueue.x-k8s.io/priority-class"
	volcanoQueue       = "scheduling.volcano.sh/queue-name"
	kaiQueue           = "kai.scheduler/queue"
)

// defaultQueue is the one that Kueue and Volcano give to what names none.
const defaultQueue = "default"

// A Ref is a queue as a pod or a group names it. The zero value is none.
type Ref struct {
	System System
	// Name is that of a LocalQueue, in Kueue. ClusterQueue, if set, has admitted the pod already.
	Name, ClusterQueue string
	// PriorityClass names a WorkloadPriorityClass.
	PriorityClass string
}

// Named returns the queue that some labels and annotations name.
func Named(labels, annotations map[string]string) Ref {
	switch local := cmp.Or(labels[KueueQueue], labels[kueueLocalQueue]); {
	case local != "" || labels[kueueClusterQueue] != "":
		return Ref{Kueue, local, labels[kueueClusterQueue], labels[kueuePriorityClass]}
	case annotations[volcanoQueue] != "":
		return Ref{System: Volcano, Name: annotations[volcanoQueue]}
	case labels[kaiQueue] != "":
		return Ref{System: KAI, Name: labels[kaiQueue]}
	}
	return Ref{}
}

// Or returns r if it names a queue, and otherwise other. Kueue admits a workload before another
// scheduler sees it, so its queue comes first. Of two of Kueue's, each fills in what the other lacks.
func (r Ref) Or(other Ref) Ref {
	switch {
	case r.System == Kueue && other.System == Kueue:
		return Ref{Kueue, cmp.Or(r.Name, other.Name), cmp.Or(r.ClusterQueue, other.ClusterQueue), cmp.Or(r.PriorityClass, other.PriorityClass)}
	case other.System == Kueue || r.Name == "" && r.System != Kueue && other.System != "":
		return other
	}
	return r
}

// A Set has the objects of an input that bear on quota.
type Set struct {
	kueue   kueueSet
	volcano map[string]*allotment
	kai     map[string]*allotment
	caps    map[string][]*resourceQuota // by namespace

	// byDeserved is set once a Volcano queue shows that the capacity plugin is in use.
	byDeserved bool
}

// NewSet returns an empty one.
func NewSet() *Set {
	return &Set{kueue: newKueueSet(), volcano: map[string]*allotment{}, kai: map[string]*allotment{}, caps: map[string][]*resourceQuota{}}
}

// An Account is where a group is charged.
type Account struct {
	// Queue is the name in the model, or empty for none.
	Queue    string
	Priority *int32
	// Gate, if not empty, says why its pending pods wait whatever the queue's use.
	Gate string
	// Whole is set if the group is admitted and evicted as one.
	Whole bool
}

// Resolve returns the account of a group of a namespace, whose labels it may ask for. A reference
// with a System and no name is to that system's default queue.
func (s *Set) Resolve(ref Ref, namespace string, labelsOf func(namespace string) map[string]string) Account {
	switch {
	case ref.System == Kueue:
		return s.kueue.resolve(ref, namespace, labelsOf)
	case ref.System == Volcano && cmp.Or(ref.Name, defaultQueue) == defaultQueue && len(s.volcano) == 0:
		return Account{} // Volcano makes that one itself, without limits
	case ref.System == Volcano:
		return Account{Queue: string(Volcano) + cmp.Or(ref.Name, defaultQueue)}
	case ref.System == KAI && ref.Name != "":
		return Account{Queue: string(KAI) + ref.Name}
	}
	return Account{}
}

// HasDefault reports whether a namespace has the LocalQueue that Kueue gives to a new workload which names none.
func (s *Set) HasDefault(namespace string) bool {
	return s.kueue.local[object.Ref{Namespace: namespace, Name: defaultQueue}] != nil
}

// DefaultRef names that queue.
func DefaultRef() Ref { return Ref{System: Kueue, Name: defaultQueue} }

// A Demand is what pods request, by the model's name of a queue or a cap.
type Demand map[string]snapshot.Resources

// Add adds a pod to one of them.
func (d Demand) Add(name string, pod *snapshot.Pod) {
	d.AddAmounts(name, pod.Requests, pod.Draws, snapshot.Resources{snapshot.Pods: 1})
}

// AddAmounts adds some amounts to one of them.
func (d Demand) AddAmounts(name string, amounts ...snapshot.Resources) {
	if d[name] == nil {
		d[name] = snapshot.Resources{}
	}
	for _, more := range amounts {
		addTo(d[name], more)
	}
}

// addTo stops at the largest quota.
func addTo(sum, more snapshot.Resources) {
	for resource, amount := range more {
		sum[resource] = min(sum[resource]+min(amount, snapshot.Unlimited), snapshot.Unlimited)
	}
}

// ReadsDemand reports whether the forest depends on what the pods of its queues request.
func (s *Set) ReadsDemand() bool { return len(s.volcano) > 0 && !s.byDeserved }

// A Forest is a Set in the terms of the model.
type Forest struct {
	Flavors  []snapshot.Flavor
	Queues   []snapshot.Queue
	Warnings []error
}

// Forest returns the queues of a cluster with some nodes. The demand is that of all the pods of each
// queue and, for a cap, of the pending ones that it has let through already.
func (s *Set) Forest(nodes []snapshot.Node, demand Demand) Forest {
	cluster := snapshot.Resources{}
	for i := range nodes {
		addTo(cluster, nodes[i].Allocatable)
	}
	var f Forest
	s.kueue.addTo(&f)
	s.addVolcano(&f, cluster, demand)
	s.addKAI(&f, cluster)
	for _, namespace := range slices.Sorted(maps.Keys(s.caps)) {
		for _, q := range s.caps[namespace] {
			f.Queues = append(f.Queues, q.queue(demand[q.name]))
		}
	}
	return f
}

// breakCycles holds each queue that is its own ancestor, and cuts it from its parent. The sources are by name.
func (f *Forest) breakCycles(queues []snapshot.Queue, source func(name string) *object.Object) {
	parents := map[string]string{}
	for i := range queues {
		parents[queues[i].Name] = queues[i].Parent
	}
	for i := range queues {
		if q := &queues[i]; inCycle(q.Name, parents) {
			q.Parent, q.Suspended, q.Protected = "", true, true
			f.warn(source(q.Name), "spec", "is its own ancestor, so no queue below it admits anything")
		}
	}
}

func inCycle(name string, parents map[string]string) bool {
	for above, steps := parents[name], 0; above != "" && steps <= len(parents); above, steps = parents[above], steps+1 {
		if above == name {
			return true
		}
	}
	return false
}

func (f *Forest) warn(source *object.Object, field, detail string) {
	f.Warnings = append(f.Warnings, source.Errorf(snapshot.ErrUnsupported, field, "%s", detail))
}

// notExpressed warns of a setting, if it is there, that the model has no terms for.
func notExpressed(f *object.Findings, set bool, field, consequence string) {
	if set {
		f.Warnf(field, "is not followed in full: %s", consequence)
	}
}

// amounts never returns nil.
func amounts(f *object.Findings, field string, list corev1.ResourceList) snapshot.Resources {
	converted := snapshot.Resources{}
	addTo(converted, convert.Amounts(f, field, list))
	return converted
}

// oneOf returns what a field's value stands for. The empty value must be among them.
func oneOf[T any](f *object.Findings, field, value string, meanings map[string]T) T {
	meaning, known := meanings[value]
	if !known {
		f.Failf(field, "is %q, and must be one of %q", value, slices.Sorted(maps.Keys(meanings))[1:])
	}
	return meaning
}
