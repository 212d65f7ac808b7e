package queues

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A VolcanoQueue has the fields of Volcano's Queue that are read.
type VolcanoQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Parent     string              `json:"parent"`
		Weight     int32               `json:"weight"`
		Capability corev1.ResourceList `json:"capability"`
		Deserved   corev1.ResourceList `json:"deserved"`
		Guarantee  struct {
			Resource corev1.ResourceList `json:"resource"`
		} `json:"guarantee"`
		Reclaimable *bool `json:"reclaimable"`

		Priority        int32           `json:"priority"`
		Affinity        json.RawMessage `json:"affinity"`
		DequeueStrategy string          `json:"dequeueStrategy"`
	} `json:"spec"`
	Status struct {
		State string `json:"state"`
	} `json:"status"`
}

const volcanoRoot = string(Volcano) + "root"

// AddVolcanoQueue adds one.
func (s *Set) AddVolcanoQueue(f *object.Findings, q *VolcanoQueue) {
	spec := &q.Spec
	a := newVolcanoQueue(q.Name)
	a.source, a.Weight = f.Source, new(float64(cmp.Or(spec.Weight, 1)))
	a.Protected, a.Suspended = !ptr.Deref(spec.Reclaimable, true) && a.Name != volcanoRoot, cmp.Or(q.Status.State, "Open") != "Open"
	a.deserved, a.limit = amounts(f, "spec.deserved", spec.Deserved), amounts(f, "spec.capability", spec.Capability)
	a.guaranteed = amounts(f, "spec.guarantee.resource", spec.Guarantee.Resource)
	if spec.Parent != "" {
		a.Parent = string(Volcano) + spec.Parent
	}
	f.Require(spec.Weight >= 0, "spec.weight", "is negative")
	notExpressed(f, spec.Priority != 0, "spec.priority", "queues take turns by what they borrow")
	notExpressed(f, spec.Affinity != nil, "spec.affinity", "its pods may use any group of nodes")
	notExpressed(f, spec.DequeueStrategy == "fifo", "spec.dequeueStrategy", "a group may pass one that cannot start")
	// Volcano's webhook gives every queue the parent root, whatever the plugin.
	s.byDeserved = s.byDeserved || a.Name != volcanoRoot && len(spec.Deserved) > 0 || spec.Parent != "" && (a.Parent != volcanoRoot || !f.Source.IsStored())
	s.volcano[a.Name] = a
}

func newVolcanoQueue(name string) *allotment {
	return &allotment{Queue: snapshot.Queue{Name: string(Volcano) + name, Weight: new(1.0), Evicts: snapshot.EvictionPolicy{Borrowers: snapshot.EvictAny}}}
}

func (s *Set) addVolcano(f *Forest, cluster snapshot.Resources, demand Demand) {
	if len(s.volcano) == 0 {
		return
	}
	given := maps.Clone(s.volcano)
	if made := newVolcanoQueue(defaultQueue); given[made.Name] == nil {
		given[made.Name] = made
	}
	root := f.plant(given, volcanoRoot)
	listed, owed := snapshot.Resources{}, snapshot.Resources{}
	root.each(func(a *allotment) {
		addTo(listed, a.limit)
		if a != root {
			addTo(owed, a.deserved)
			addTo(owed, a.guaranteed)
		}
		if !s.byDeserved {
			addTo(listed, demand[a.Name])
		}
	})
	addTo(listed, owed)
	if !slices.ContainsFunc(root.children, func(a *allotment) bool { _, ok := a.limit[snapshot.Pods]; return ok }) && owed[snapshot.Pods] == 0 {
		delete(listed, snapshot.Pods)
	}
	resources := slices.Sorted(maps.Keys(listed))
	for _, resource := range resources {
		switch total := capacityOf(cluster, resource); {
		case !s.byDeserved:
			dealByWeight(root.children, resource, total, demand)
		case owed[resource] == 0:
			root.deserveAll(resource, total)
		}
	}
	f.addTree(root, resources, cluster)
}

// deserveAll serves a resource that is only capped. Were it deserved by none, every queue would
// borrow it, and none could ever reclaim.
func (a *allotment) deserveAll(resource string, most int64) {
	if limit, limited := a.limit[resource]; limited {
		most = min(most, limit)
	}
	a.deserved[resource] = most
	for _, child := range a.children {
		child.deserveAll(resource, most)
	}
}

// dealByWeight is the proportion plugin. It deals out a total by weight, up to what each queue
// requests and may have, and no less than its guarantee. What a queue gets is its limit too.
func dealByWeight(queues []*allotment, resource string, total int64, demand Demand) {
	var guarantees int64
	for _, q := range queues {
		guarantees = min(guarantees+q.guaranteed[resource], snapshot.Unlimited)
	}
	portion := func(q *allotment, level float64) int64 {
		most := min(demand[q.Name][resource], total-guarantees+q.guaranteed[resource])
		if limit, limited := q.limit[resource]; limited {
			most = min(most, limit)
		}
		return max(min(int64(min(level**q.Weight, snapshot.Unlimited)), most), q.guaranteed[resource])
	}
	// The highest level at which the portions fit, by bisection.
	low, high := 0.0, float64(total)+1
	for range 100 {
		level, left := (low+high)/2, total
		for _, q := range queues {
			left = max(left-portion(q, level), -1)
		}
		if left >= 0 {
			low = level
		} else {
			high = level
		}
	}
	for _, q := range queues {
		amount := portion(q, low)
		q.deserved[resource], q.limit[resource] = amount, amount
	}
}
