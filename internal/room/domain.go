package room

import (
	"log/slog"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
)

// A tierSearch is a branch and bound over the domains, with the units of one tier.
type tierSearch struct {
	tier tier
	// floor is the lowest tier for which this one stands in: those between have not
	// been explored, and are taken to be as good.
	floor int

	terms  *Terms
	group  *group
	whatIf *whatIf
	meter  *budget.Meter
	best   *incumbent

	scan      *scanner
	nodes     *nodeTable
	covers    *coverSearch
	estimates *estimator
}

// A domain is one in which the group may start, with a bound on what that costs.
type domain struct {
	*ledger.Domain
	bound Cost
	// A domain that is not tightened has only its quick bound. The estimate is for the
	// shape that is costliest, and may have no assignments.
	tightened bool
	estimate  estimate
}

// run looks for solutions in the domains, and returns a bound on their cost.
func (t *tierSearch) run(all []*ledger.Domain) Cost {
	var domains []*domain
	floor := t.best.condition.startTier(t.tier)
	for _, d := range all {
		bound := floor
		if bound.possible() {
			bound = slices.MaxFunc([]Cost{floor, t.quickBound(d, len(all) > 1)}, compareCosts)
		}
		if bound.possible() {
			open := t.nodes.domainArena.New()
			open.Domain, open.bound = d, bound
			domains = append(domains, open)
		}
	}
	// The best of the first domains mostly rules out the rest by their quick bounds.
	first, rest := t.tightenLeast(domains)
	steps := t.meter.Left()
	if t.tier.index < len(t.terms.Ceilings) || t.floor < t.tier.index { // other tiers may follow
		steps /= 2
	}
	t.meter.Within(steps, func() {
		t.tryHeuristics(byBound(first))
		rest = slices.DeleteFunc(rest, func(d *domain) bool { return !t.promising(d) })
		for _, d := range rest {
			t.tighten(d)
		}
		t.tryHeuristics(byBound(rest))
		t.searchExactly(byBound(domains))
	})
	least := impossible()
	for _, d := range domains {
		if d.bound.less(&least) {
			least = d.bound
		}
	}
	t.note(budget.Tier, slog.Bool("possible", least.possible()))
	return least
}

// byBound sorts domains, and leaves equals in their order.
func byBound(domains []*domain) []*domain {
	slices.SortStableFunc(domains, func(a, b *domain) int { return compareCosts(a.bound, b.bound) })
	return domains
}

// quickBound goes by the scarcest request of each shape alone, and reads no pod. It
// counts victims only if there are other domains, as only a comparison needs them.
func (t *tierSearch) quickBound(d *ledger.Domain, compared bool) Cost {
	var victims int
	for _, demand := range t.group.Root.Demand {
		pods := t.group.needed(demand)
		if !t.scan.hasScarcest(d.Nodes(), demand.Shape, pods) {
			return impossible()
		}
		if pods > 0 && t.tier.index > 0 && compared {
			victims = max(victims, t.scan.fewestVictims(d.Nodes(), demand.Shape, pods))
		}
	}
	return Cost{Pods: int64(victims)}.upTo(Pods, t.terms.MinSecondary)
}

// tightenLeast tightens every domain that could turn out to have the least bound. It
// returns those and the others, each in their order.
func (t *tierSearch) tightenLeast(domains []*domain) (first, rest []*domain) {
	least := impossible()
	for _, d := range byBound(slices.Clone(domains)) {
		if least.less(&d.bound) {
			break
		}
		t.tighten(d)
		if d.bound.less(&least) {
			least = d.bound
		}
	}
	for _, d := range domains {
		if d.tightened {
			first = append(first, d)
		} else {
			rest = append(rest, d)
		}
	}
	return first, rest
}

// tighten raises the bound of a domain to the estimate for each shape alone.
func (t *tierSearch) tighten(d *domain) {
	d.tightened = true
	for _, demand := range t.group.Root.Demand {
		pods := t.group.needed(demand)
		if pods <= 0 {
			continue
		}
		if !t.scan.hasRoom(d.Nodes(), demand.Shape, pods) {
			d.bound = impossible()
			return
		}
		e, ok := t.estimates.estimate(d.Nodes(), demand.Shape, pods)
		if !ok || e.weight.less(&d.estimate.weight) {
			continue
		}
		d.estimate = e
		if !e.weight.possible() {
			d.bound = e.weight
			return
		}
		if bound := e.weight.unscaled(t.terms.MinSecondary); !t.covers.inexact && d.bound.less(&bound) {
			d.bound = bound
		}
	}
}

// promising reports whether a domain might have a better solution than the best.
func (t *tierSearch) promising(d *domain) bool {
	return !t.whatIf.stopped() && t.best.mayLoseTo(d.bound.inTier(t.floor))
}

// mayBeCheaper is promising, without the terms that break ties.
func (t *tierSearch) mayBeCheaper(d *domain) bool {
	bound := d.bound.inTier(t.floor)
	return t.promising(d) && (!t.best.found() || bound.cheaper(&t.best.cost))
}

// note reports some work on the tier, with the best solution so far.
func (t *tierSearch) note(e budget.Event, detail slog.Attr) {
	t.meter.Note(e, func() []slog.Attr {
		attrs := []slog.Attr{slog.String("group", t.group.Root.Group), detail}
		if t.tier.index > 0 {
			attrs = append(attrs, slog.Int64(t.terms.RankName, t.tier.ceiling))
		}
		if t.best.found() {
			attrs = append(attrs, slog.Int64("victims", t.best.cost[Pods]))
		}
		return attrs
	})
}
