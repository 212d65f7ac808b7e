package ledger

import (
	"iter"

	"github.com/muster/muster/internal/forest"
)

// Forest returns the queues and their use, which must not be written.
func (s *Store[N, P]) Forest() *forest.Forest { return &s.forest }

// SetQueue adds or replaces a queue or, given nil, removes it.
func (w Writer[N, P]) SetQueue(name string, config *forest.Config) {
	w.QueuesChanged()
	w.forest.Set(w.owner, name, config)
}

// QueuesChanged notes a change to a queue, or to a flavor, which the store's holder keeps.
func (w Writer[N, P]) QueuesChanged() { w.history.add(QueuesChanged, NoSlot) }

// Consumption yields each resource of which a pod with some requests and draws takes any, and
// the amount. A resource may come twice.
func Consumption(requests, draws map[string]int64) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for _, amounts := range [...]map[string]int64{requests, draws} {
			for resource, amount := range amounts {
				if amount > 0 && !yield(resource, amount) {
					return
				}
			}
		}
		yield(podSlots, 1)
	}
}

func (w Writer[N, P]) chargeQueues(record *PodRecord, sign int) {
	if record.Queue == "" && len(record.Caps) == 0 {
		return
	}
	for resource, amount := range Consumption(record.Requests, record.Draws) {
		if record.Queue != "" {
			w.forest.Charge(w.owner, record.Queue, forest.Pair{Flavor: record.Flavors[resource], Resource: resource}, int64(sign)*amount)
		}
		for _, name := range record.Caps {
			w.forest.Charge(w.owner, name, forest.Pair{Resource: resource}, int64(sign)*amount)
		}
	}
}
