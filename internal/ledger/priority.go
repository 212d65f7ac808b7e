package ledger

import (
	"iter"
	"math"

	"github.com/muster/muster/internal/cow"
)

func (w Writer[N, P]) countPriority(priority int32, pods int) {
	key := cow.Key{Major: uint64(int64(priority) - math.MinInt32)}
	if at, count := w.priorities.Ceil(key); count != nil && at == key {
		pods += *count
	}
	if pods == 0 {
		w.priorities.Delete(w.owner, key)
	} else {
		w.priorities.Put(w.owner, key, pods)
	}
}

// Priorities yields those of the bound pods, each once, in rising order.
func (s *Store[N, P]) Priorities() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for key := range within(&s.priorities, span{0, math.MaxUint64}) {
			if !yield(int32(int64(key.Major) + math.MinInt32)) {
				return
			}
		}
	}
}
