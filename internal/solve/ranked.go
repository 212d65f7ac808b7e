package solve

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// An option is a node with room for a pod. A guide ranks it first, then the pod's
// own preferences, then the policy, then its name.
type option struct {
	slot                    ledger.Slot
	name                    string
	guidance, points, score int64
}

func (a option) beats(b option) bool {
	if order := cmp.Or(cmp.Compare(a.guidance, b.guidance), cmp.Compare(a.points, b.points), cmp.Compare(a.score, b.score)); order != 0 {
		return order > 0
	}
	return a.name < b.name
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
	buckets := s.buckets(lot.Shape, s.foundations(lot.Shape, nodes, most))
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
		if s.manner.careful && !s.Devices.Admits(lot.Shape, best.slot) {
			heap.Pop(from)
			continue
		}
		s.Put(problem.Step{Lot: lot, Slot: best.slot, Count: 1})
		most, progressed = most-1, true
		if s.Capacity(lot.Shape, best.slot, 1) == 0 {
			heap.Pop(from)
		} else {
			from.options[0] = s.option(lot.Shape, best.slot)
			heap.Fix(from, 0)
		}
	}
}

func (s *Search) buckets(shape int, nodes []ledger.Slot) []*bucket {
	fitting := slices.DeleteFunc(slices.Clone(nodes), func(slot ledger.Slot) bool { return s.Capacity(shape, slot, 1) == 0 })
	var buckets []*bucket
	for _, class := range classify(fitting, s.Shapes[shape].Reads()) {
		b := &bucket{options: make([]option, 0, len(class))}
		for _, slot := range class {
			if s.meter.Tick(32) {
				b.options = append(b.options, s.option(shape, slot))
			}
		}
		heap.Init(b)
		buckets = append(buckets, b)
	}
	return buckets
}

func (s *Search) option(shape int, slot ledger.Slot) option {
	o := option{slot: slot, name: s.Table.Name(slot), points: s.Shapes[shape].OwnPoints(slot)}
	switch {
	case s.guide != nil:
		o.guidance = s.guide.Node(shape, slot, s.Pattern(slot))
	case s.policy.ScoreNode != nil:
		before := s.Taken(slot)
		after := ledger.Taken{Resources: s.Resources, Amounts: append(s.scratch.amounts[:0], s.Shapes[shape].Requests...)}
		for r, amount := range before.Amounts {
			after.Amounts[r] += amount
		}
		s.scratch.amounts = after.Amounts
		o.score = s.policy.ScoreNode(s.Shapes[shape].Pod, s.view(slot, before), s.view(slot, after))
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
		if !a.Owners[shape] || !a.Providers[shape] || !a.Unfounded() {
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
