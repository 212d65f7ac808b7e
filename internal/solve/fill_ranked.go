package solve

import (
	"math"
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

func (a option) Before(b option) bool {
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

// A bucket has the options that pods on other nodes affect alike, so that such pods never
// change their order.
type bucket struct {
	heap[option]
	// parked options were refused by a rule that may relent.
	parked []option
}

// best returns the best option that the shape's couplings allow, with all its
// points, and leaves it first.
func (b *bucket) best(shape *problem.Shape) (option, bool) {
	for len(b.items) > 0 {
		top := b.items[0]
		switch ok, alike := shape.Allows(top.slot); {
		case ok:
			top.points += shape.SharedPoints(top.slot)
			return top, true
		case alike:
			return option{}, false
		}
		b.parked = append(b.parked, top)
		b.remove(0)
	}
	return option{}, false
}

// A rankedFill is the options for one shape. It starts with the touched nodes, and reads the
// others in order of score only for as long as one of them might be the best.
type rankedFill struct {
	*filler
	shape   int
	classes classifier
	buckets []*bucket // by class

	unread nodeOrder // nil once all are read
	// last is the option that was read last. With the most points that a node can have, it
	// comes before all that are unread.
	last option
}

// fillRanked places up to most pods of a lot one at a time. If it reads n nodes, in b
// buckets, it takes O(n log n + most × (b + log n)).
func (f *filler) fillRanked(lot *problem.Lot, d *domain, most int, testsTies bool) {
	r := rankedFill{filler: f, shape: lot.Shape, last: option{guidance: math.MaxInt64, score: math.MaxInt64}}
	r.classes.partitions = f.Shapes[lot.Shape].Reads()
	d = f.largestPartsOf(d, lot.Shape, most)
	for _, slot := range f.touchedIn(d) {
		if f.meter.Tick(16) && f.Capacity(lot.Shape, slot, 1) > 0 {
			r.add(r.option(f.scored(lot.Shape, slot)))
		}
	}
	r.unread = f.untouched(lot.Shape, d, most)

	for progressed := false; most > 0 && f.meter.Tick(8*len(r.buckets)+32); {
		from := r.bestBucket()
		if from == nil && !progressed {
			return
		}
		if from == nil {
			r.unpark()
			progressed = false
			continue
		}
		slot := from.items[0].slot
		if testsTies && !f.Admits(lot.Shape, slot) {
			from.remove(0)
			continue
		}
		f.Put(problem.Step{Lot: lot, Slot: slot, Count: 1})
		most, progressed = most-1, true
		if most == 0 || f.Capacity(lot.Shape, slot, 1) == 0 {
			from.remove(0)
		} else {
			from.replace(0, r.option(f.scored(lot.Shape, slot)))
		}
	}
}

// bestBucket returns the bucket whose first option is the best of all nodes, or nil if no
// node is allowed.
func (r *rankedFill) bestBucket() (from *bucket) {
	shape := &r.Shapes[r.shape]
	var best option
	consider := func(b *bucket) {
		if o, ok := b.best(shape); ok && (from == nil || o.Before(best)) {
			from, best = b, o
		}
	}
	for _, b := range r.buckets {
		consider(b)
	}
	mostPoints := shape.MostPoints()
	for r.unread != nil && r.meter.Tick(32) {
		r.last.points = mostPoints
		if from != nil && !r.last.Before(best) {
			break
		}
		next, ok := r.unread()
		if !ok {
			r.unread = nil
			break
		}
		r.last = r.option(next)
		consider(r.add(r.last))
	}
	return from
}

func (r *rankedFill) option(e entry) option {
	slot := ledger.Slot(e.item)
	o := option{slot: slot, name: ledger.Ordinal(e.tie), points: r.Shapes[r.shape].OwnPoints(slot)}
	if r.guide != nil {
		o.guidance = e.score
	} else {
		o.score = e.score
	}
	return o
}

func (r *rankedFill) add(o option) *bucket {
	class := r.classes.of(o.slot)
	if class == len(r.buckets) {
		r.buckets = append(r.buckets, new(bucket))
	}
	r.buckets[class].push(o)
	return r.buckets[class]
}

func (r *rankedFill) unpark() {
	for _, b := range r.buckets {
		for _, o := range b.parked {
			b.push(o)
		}
		r.meter.Tick(8 * len(b.parked))
		b.parked = b.parked[:0]
	}
}

// largestPartsOf keeps a pod that will found an affinity, and so draw the others
// after it, away from the parts of d that are too small for them.
func (f *filler) largestPartsOf(d *domain, shape, most int) *domain {
	for _, a := range f.Affinities {
		if most == 1 || !a.Owners[shape] || !a.Providers[shape] || !a.Empty() {
			continue
		}
		var largest int
		var kept []ledger.Slot
		for _, class := range classify(d.Nodes(), a.Partitions) {
			n := f.Count(shape, class, most)
			if n > largest {
				largest, kept = n, kept[:0]
			}
			if n == largest {
				kept = append(kept, class...)
			}
		}
		if len(kept) < len(d.Nodes()) {
			slices.SortFunc(kept, f.Table.ByName)
			d = d.Only(kept)
		}
	}
	return d
}
