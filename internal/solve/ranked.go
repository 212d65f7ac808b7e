package solve

import (
	"container/heap"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// An option is a node with room for a pod. A guide ranks it first, then the pod's
// own preferences, then the policy, then its name.
type option struct {
	slot                    ledger.Slot
	name                    ledger.Ordinal
	guidance, points, score int64
}

func (a option) beats(b option) bool {
	switch {
	case a.guidance != b.guidance:
		return a.guidance > b.guidance
	case a.points != b.points:
		return a.points > b.points
	case a.score != b.score:
		return a.score > b.score
	default:
		return a.name < b.name
	}
}

// A bucket is a heap of the options that pods on other nodes affect alike, so
// that such pods never change their order.
type bucket struct {
	options []option
	// parked options were refused by a rule that may relent.
	parked []option
}

func (b *bucket) Len() int           { return len(b.options) }
func (b *bucket) Less(i, j int) bool { return b.options[i].beats(b.options[j]) }
func (b *bucket) Swap(i, j int)      { b.options[i], b.options[j] = b.options[j], b.options[i] }
func (b *bucket) Push(any)           { panic("solve: options are added before heap.Init") }

func (b *bucket) Pop() any {
	b.options = b.options[:len(b.options)-1]
	return nil
}

// best returns the best option that the shape's couplings allow, with all its
// points, and leaves it on top.
func (b *bucket) best(shape *problem.Shape) (option, bool) {
	for len(b.options) > 0 {
		top := b.options[0]
		switch ok, alike := shape.Allows(top.slot); {
		case ok:
			top.points += shape.SharedPoints(top.slot)
			return top, true
		case alike:
			return option{}, false
		}
		b.parked = append(b.parked, top)
		heap.Pop(b)
	}
	return option{}, false
}

// fillRanked places up to most pods of a lot one at a time. For n nodes in b
// buckets it takes O(n + most × (b + log n)).
func (s *Search) fillRanked(lot *problem.Lot, nodes []ledger.Slot, most int) {
	shape := &s.Shapes[lot.Shape]
	buckets := s.buckets(lot.Shape, s.foundations(lot.Shape, nodes, most), most)
	for progressed := false; most > 0 && s.meter.Tick(8*len(buckets)+32); {
		var from *bucket
		var best option
		for _, b := range buckets {
			if o, ok := b.best(shape); ok && (from == nil || o.beats(best)) {
				from, best = b, o
			}
		}
		if from == nil {
			if !progressed {
				return
			}
			for _, b := range buckets {
				b.options, b.parked = append(b.options, b.parked...), b.parked[:0]
				heap.Init(b)
				s.meter.Tick(8 * b.Len())
			}
			progressed = false
			continue
		}
		if s.manner.careful && !s.Ties.Admits(lot.Shape, best.slot) {
			heap.Pop(from)
			continue
		}
		s.Put(problem.Step{Lot: lot, Slot: best.slot, Count: 1})
		most, progressed = most-1, true
		if most == 0 || s.Capacity(lot.Shape, best.slot, 1) == 0 {
			heap.Pop(from)
		} else {
			from.options[0] = s.option(lot.Shape, best.slot)
			heap.Fix(from, 0)
		}
	}
}

// buckets returns the options for the next most pods of a shape.
func (s *Search) buckets(shape int, nodes []ledger.Slot, most int) (buckets []*bucket) {
	known := s.ratingsOf(shape)
	if known == nil {
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(slot ledger.Slot) bool { return !s.meter.Tick(16) || s.Capacity(shape, slot, 1) == 0 })
	}
	// If nothing can turn the best option down, one pod needs no other.
	onlyBest := most == 1 && !s.Shapes[shape].Coupled() && !s.manner.careful
	for _, class := range classify(nodes, s.Shapes[shape].Reads()) {
		b := new(bucket)
		if !onlyBest {
			b.options = make([]option, 0, len(class))
		}
		for _, slot := range class {
			if !s.meter.Tick(32) {
				break
			}
			switch o, fits := s.rate(known, shape, slot); {
			case !fits:
			case !onlyBest || len(b.options) == 0:
				b.options = append(b.options, o)
			case o.beats(b.options[0]):
				b.options[0] = o
			}
		}
		if heap.Init(b); b.Len() > 0 {
			buckets = append(buckets, b)
		}
	}
	return buckets
}

func (s *Search) unscored(shape int, slot ledger.Slot) option {
	return option{slot: slot, name: s.Table.Ordinal(slot), points: s.Shapes[shape].OwnPoints(slot)}
}

func (s *Search) option(shape int, slot ledger.Slot) option {
	o := s.unscored(shape, slot)
	switch {
	case s.guide != nil:
		o.guidance = s.guide.Node(shape, slot, s.Pattern(slot))
	case s.policy.ScoreNode != nil:
		before, after := s.Viewer().Views(shape, slot)
		o.score = s.policy.ScoreNode(s.Shapes[shape].Pod, before, after)
	case s.policy.Roomiest:
		o.score = int64(s.room(slot))
	default:
		o.score = -int64(s.room(slot))
	}
	return o
}

// foundations keeps a pod that will found an affinity, and so draw the others
// after it, away from the domains that are too small for them.
func (s *Search) foundations(shape int, nodes []ledger.Slot, most int) []ledger.Slot {
	for _, a := range s.Affinities {
		if !a.Owners[shape] || !a.Providers[shape] || !a.Empty() {
			continue
		}
		var largest int
		var kept []ledger.Slot
		for _, class := range classify(nodes, a.Partitions) {
			n := s.Count(shape, class, most)
			if n > largest {
				largest, kept = n, kept[:0]
			}
			if n == largest {
				kept = append(kept, class...)
			}
		}
		nodes = kept
	}
	return nodes
}
