package evict

import (
	"log/slog"
	"math"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
)

// A tierState is for one tier: the units up to some priority. The first has none, and each of the
// others has all of those before it.
type tierState struct {
	tier int
	// floor is the lowest tier for which this one stands in: those between have not
	// been explored, and are taken to be as good.
	floor int

	// rough is set if a cover may not be the lightest, so that quotes bound nothing.
	rough bool
	// meddling is the units that meddle, from any node. It is nil until needed.
	meddling []*Unit
}

func (s *selector) findTiers() {
	s.ceilings = []int32{math.MinInt32}
	// Extra pods evict nobody. Under the basic policy each pod is its own quorum.
	if s.Source.NeverPreempts || s.Root.Quorum == 0 && s.Source.MinCount > 0 {
		return
	}
	for priority := range ledger.Read(s.base).Priorities() {
		if priority < s.Source.Priority {
			s.ceilings = append(s.ceilings, priority)
		}
	}
	if len(s.ceilings) > 1 {
		s.lowest = s.ceilings[1]
	}
	if s.options.Cost != nil && len(s.ceilings) > 2 {
		s.ceilings = slices.Delete(s.ceilings, 1, len(s.ceilings)-1)
	}
}

func (s *selector) inTier(priority int32) bool { return s.tier > 0 && priority <= s.ceilings[s.tier] }

func (s *selector) tierOf(priority int32) int {
	i, _ := slices.BinarySearch(s.ceilings[1:], priority)
	return i + 1
}

// inOrder is the number of tiers that are tried from the bottom up, before the
// rest are bisected. Low tiers are small, and mostly one of them will do.
const inOrder = 4

// climb explores tiers until none that is left could beat the best choice, and
// returns a bound on the price of any choice.
func (s *selector) climb() Price {
	if !slices.ContainsFunc(s.domains, s.mightHold) {
		return impossible()
	}
	bounds := make([]*Price, len(s.ceilings)) // nil until explored
	for explored := 0; ; explored++ {
		least, open := s.survey(bounds)
		if len(open) == 0 || s.err != nil || s.meter.Err() != nil {
			return least
		}
		next, top := open[0], len(bounds)-1
		if explored >= inOrder {
			if next = open[len(open)/2]; open[len(open)-1] == top {
				next = top
			}
		}
		floor := next
		for floor > 0 && bounds[floor-1] == nil {
			floor--
		}
		bound := s.explore(next, floor)
		bounds[next] = &bound
	}
}

// survey returns the least bound of all tiers, and the unexplored ones that might
// beat the best choice. A tier is bounded by any above it, which has all its choices.
func (s *selector) survey(bounds []*Price) (least Price, open []int) {
	least = impossible()
	var bound Price
	for tier, own := range slices.Backward(bounds) {
		if own != nil && bound.less(own) {
			bound = *own
		}
		within := s.atTier(bound, tier)
		if within.less(&least) {
			least = within
		}
		if own == nil && s.mayBeat(within) {
			open = append(open, tier)
		}
	}
	slices.Reverse(open)
	return least, open
}

func (s *selector) atTier(bound Price, tier int) Price {
	if bound.possible() {
		bound[Tier] = int64(tier)
	}
	return bound
}

// mayBeat reports whether a choice within a bound could be better than the best.
func (s *selector) mayBeat(bound Price) bool {
	return bound.possible() && (bound[Violations] == 0 || !s.options.HardBudgets) && (s.best == nil || bound.less(&s.best.price))
}

// mightHold is a quick test of whether d takes the quorum with every pod of lower
// priority gone. It reads only the pods that stay.
func (s *selector) mightHold(d *ledger.Domain) bool {
	pods, room := make([]int, len(s.Shapes)), make([]int64, len(s.Resources))
	var all int
	for _, slot := range d.Nodes() {
		staying := zeroed(s.scratch.room, len(room))
		for _, t := range ledger.Read(s.base).Tenants(slot) {
			if t.Priority >= s.Source.Priority {
				s.scratch.frees = s.appendRequests(s.scratch.frees[:0], t.Pod)
				addTo(staying, s.scratch.frees)
			}
		}
		s.scratch.room = staying
		for r, resource := range s.Resources {
			room[r] = resource.Allocatable(slot) - staying[r]
		}
		for shape := range pods {
			if n := min(s.holds(room, shape), s.Shapes[shape].Count-pods[shape]); n > 0 && s.Suits(shape, slot) {
				pods[shape], all = pods[shape]+n, all+n
			}
		}
		if all >= max(s.Root.Least, 1) {
			return true
		}
	}
	return false
}

// note reports some work on the present tier, with the best choice so far.
func (s *selector) note(e budget.Event, detail slog.Attr) {
	s.meter.Note(e, func() []slog.Attr {
		attrs := []slog.Attr{slog.String("group", s.Root.Group), detail}
		if s.tier > 0 {
			attrs = append(attrs, slog.Int("priority", int(s.ceilings[s.tier])))
		}
		if s.best != nil {
			attrs = append(attrs, slog.Int64("victims", s.best.price[Pods]))
		}
		return attrs
	})
}
