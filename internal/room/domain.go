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
	// revisited is set once every tier that is worth it has been explored.
	revisited bool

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
	// A domain that is not tightened has only its quick bound. Any other has the need that
	// is costliest there, and the victims of its estimate.
	tightened bool
	need      need
	victims   []*Unit
	shares    bool // whether that charged some units by shares

	// The best draft so far, if there is one.
	pieces   []*piece
	cost     Cost
	strategy strategy
	prices   prices // those that gave the best bound
}

// open returns those of some domains that their quick bounds do not rule out.
func (t *tierSearch) open(all []*ledger.Domain) (domains []*domain) {
	least := t.best.condition.startTier(t.tier)
	for i := 0; least.possible() && i < len(all); i++ {
		d := all[i]
		if bound := slices.MaxFunc([]Cost{least, t.quickBound(d, len(all) > 1)}, compareCosts); bound.possible() {
			domains = append(domains, &domain{Domain: d, bound: bound})
		}
	}
	return domains
}

// explore bounds the domains, and looks for good solutions in them.
func (t *tierSearch) explore(domains []*domain) {
	// The best of the first domains mostly rules out the rest by their quick bounds.
	first, rest := t.tightenLeast(domains)
	t.meter.Within(t.meter.Left()/2, func() {
		t.tryHeuristics(byBound(first))
		rest = slices.DeleteFunc(rest, func(d *domain) bool { return !t.promising(d) })
		for _, d := range rest {
			t.tighten(d)
		}
		t.tryHeuristics(byBound(rest))
	})
	t.note(budget.Tier, slog.Bool("possible", leastBound(domains).possible()))
}

// refine improves the drafts of the domains that may have a cheaper solution, and then searches them.
func (t *tierSearch) refine(domains []*domain) {
	drafted := slices.DeleteFunc(slices.Clone(domains), func(d *domain) bool { return d.pieces == nil })
	slices.SortStableFunc(drafted, func(a, b *domain) int { return compareCosts(a.cost, b.cost) })
	t.meter.Within(t.meter.Left()/2, func() {
		for _, d := range drafted {
			if t.mayBeCheaper(d) {
				t.meter.Within(t.meter.Left()/2, func() { t.price(d) })
			}
			if t.mayBeCheaper(d) && t.meter.Left() > 0 {
				t.improve(d)
			}
		}
	})
	t.searchExactly(byBound(domains))
}

func leastBound(domains []*domain) *Cost {
	least := impossible()
	for _, d := range domains {
		if d.bound.less(&least) {
			least = d.bound
		}
	}
	return &least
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

// tighten raises the bound of a domain to the estimate for each need alone.
func (t *tierSearch) tighten(d *domain) {
	d.tightened = true
	for _, n := range t.group.needs {
		if t.group.isShape(n.size) && !t.scan.hasRoom(d.Nodes(), n.size, n.pods) {
			d.bound = impossible()
			return
		}
	}
	var heaviest Cost
	for _, n := range t.group.needs {
		e, ok := t.estimates.estimate(d.Nodes(), n, t.boundLayout(n))
		if !ok || e.weight.less(&heaviest) {
			continue
		}
		if !e.weight.possible() {
			d.bound = e.weight
			return
		}
		heaviest, d.need, d.shares = e.weight, n, len(t.estimates.shared) > 0
		d.victims, _ = e.victims()
		t.raiseBound(d, e.weight)
	}
}

func (t *tierSearch) raiseBound(d *domain, weight Cost) {
	if bound := weight.unscaled(t.terms.MinSecondary); d.bound.less(&bound) {
		d.bound = bound
	}
}

// boundLayout returns a layout that every solution keeps to. It has a spread only if nothing but the
// pods of the need can change its counts.
func (t *tierSearch) boundLayout(n need) *layout {
	g := t.group
	l := g.layoutOf(n)
	if !g.isShape(n.size) || n.step > 0 {
		return l
	}
	for _, s := range g.spreadsOf(n.size) {
		alone := slices.Index(s.Counted, true) == n.size && !slices.Contains(s.Counted[n.size+1:], true)
		if alone && (s.Empty() || !slices.ContainsFunc(t.nodes.reaching(), g.counts)) {
			l.addSpread(s, n, nil)
		}
	}
	return l
}

// promising reports whether a domain might have a better solution than the best.
func (t *tierSearch) promising(d *domain) bool {
	return !t.whatIf.stopped() && t.best.mayLoseTo(d.bound.inTier(t.floor))
}

// mayBeCheaper is promising, without the terms that break ties.
func (t *tierSearch) mayBeCheaper(d *domain) bool {
	return !t.whatIf.stopped() && t.best.mayBeCheaper(d.bound.inTier(t.floor))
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
