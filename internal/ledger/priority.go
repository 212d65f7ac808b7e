package ledger

import (
	"iter"
	"math"
)

// A tier is the number of bound pods that have one priority.
type tier struct {
	priority int32
	pods     int
}

func (a tier) Less(b tier) bool { return a.priority < b.priority }

func (s *Store[N, P]) countTier(priority int32, pods int) {
	t, _ := s.tiers.Get(tier{priority: priority})
	if t = (tier{priority, t.pods + pods}); t.pods == 0 {
		s.tiers.Delete(s.owner, t)
	} else {
		s.tiers.Put(s.owner, t)
	}
}

// Priorities yields those of the bound pods, each once, in rising order.
func (s *Store[N, P]) Priorities() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for t := range s.tiers.From(tier{priority: math.MinInt32}) {
			if !yield(t.priority) {
				return
			}
		}
	}
}
