package queues

import (
	"maps"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A KAIQueue has the fields of KAI's Queue that are read.
type KAIQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ParentQueue string `json:"parentQueue"`
		Resources   struct {
			CPU    kaiResource `json:"cpu"`
			Memory kaiResource `json:"memory"`
			GPU    kaiResource `json:"gpu"`
		} `json:"resources"`

		Priority          *int32 `json:"priority"`
		PreemptMinRuntime string `json:"preemptMinRuntime"`
		ReclaimMinRuntime string `json:"reclaimMinRuntime"`
	} `json:"spec"`
}

// In a kaiResource -1 is unlimited, and what is left out is 0.
type kaiResource struct {
	Quota           float64 `json:"quota"`
	Limit           float64 `json:"limit"`
	OverQuotaWeight float64 `json:"overQuotaWeight"`
}

const (
	// kaiRoot has the whole cluster. KAI has no object for it, and none can have this name.
	kaiRoot = "kai/*"
	// KAIProtected is the priority from which KAI evicts no workload, nor lets it borrow.
	KAIProtected = 100
)

// AddKAIQueue adds one.
func (s *Set) AddKAIQueue(f *object.Findings, q *KAIQueue) {
	spec := &q.Spec
	a := &allotment{source: f.Source, deserved: snapshot.Resources{}, limit: snapshot.Resources{}}
	a.Name, a.Weight, a.Evicts.Borrowers = string(KAI)+q.Name, &spec.Resources.GPU.OverQuotaWeight, snapshot.EvictAny
	if spec.ParentQueue != "" {
		a.Parent = string(KAI) + spec.ParentQueue
	}
	for _, r := range []struct {
		kaiResource
		field, name string
		unit        float64
	}{
		{spec.Resources.CPU, "cpu", snapshot.CPU, 1}, {spec.Resources.Memory, "memory", snapshot.Memory, 1e6}, {spec.Resources.GPU, "gpu", convert.GPU, 1},
	} {
		field := "spec.resources." + r.field
		amount := func(name string, value float64) int64 {
			f.Require(value >= 0 || value == -1, field+name, "must be -1 or not negative")
			notExpressed(f, r.name == convert.GPU && value != math.Floor(value), field+name, "a fraction of a GPU is rounded down")
			if value < 0 {
				return snapshot.Unlimited
			}
			return int64(min(value*r.unit, snapshot.Unlimited))
		}
		a.deserved[r.name] = amount(".quota", r.Quota)
		if limit := amount(".limit", r.Limit); limit < snapshot.Unlimited {
			a.limit[r.name] = limit
		}
		f.Require(r.OverQuotaWeight >= 0, field+".overQuotaWeight", "is negative")
		notExpressed(f, r.Quota >= 0 && r.Limit != r.Quota && r.OverQuotaWeight != *a.Weight, field+".overQuotaWeight", "that of the GPUs holds for every resource")
	}
	notExpressed(f, spec.Priority != nil && *spec.Priority != 100, "spec.priority", "queues take turns by their shares")
	notExpressed(f, spec.PreemptMinRuntime+spec.ReclaimMinRuntime != "", "spec.reclaimMinRuntime", "a workload may be evicted however briefly it has run")
	s.kai[a.Name] = a
}

func (s *Set) addKAI(f *Forest, cluster snapshot.Resources) {
	if len(s.kai) == 0 {
		return
	}
	root := f.plant(s.kai, kaiRoot)
	root.FairShare = snapshot.FairShareEither
	listed := map[string]bool{}
	root.each(func(a *allotment) {
		for resource, amount := range a.deserved {
			a.deserved[resource], listed[resource] = min(amount, capacityOf(cluster, resource)), true
		}
	})
	f.addTree(root, slices.Sorted(maps.Keys(listed)), cluster)
}
