package room

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/solve"
)

const (
	// The steps that are left are divided by these for one question to the solver, and for the
	// prices of one domain.
	solverShare  = 16
	pricingShare = 16
)

// tryHeuristics looks for good solutions in the domains, and rules out those where even
// the whole tier is not enough.
func (t *tierSearch) tryHeuristics(domains []*domain) {
	var rest []*domain
	for _, d := range domains {
		if t.promising(d) && !t.construct(d) {
			rest = append(rest, d)
		}
	}
	rest = slices.DeleteFunc(rest, func(d *domain) bool { return !t.promising(d) })
	if len(rest) > 0 {
		t.placeGreedily(rest)
	}
	for _, d := range domains {
		if d.pieces != nil && d.bound[Violations] == 0 { // or else a higher tier mostly wins
			t.meter.Within(t.meter.Left()/pricingShare, func() { t.priceIn(Violations, d) })
		}
	}
}

// construct builds drafts by each strategy that can differ, and reports whether any was whole and
// not refused by the solver.
func (t *tierSearch) construct(d *domain) bool {
	g := t.group
	if g.Root.HasSets {
		return false
	}
	strategies := []strategy{{}}
	if len(g.Lots) > 1 && len(g.Shapes) > 1 {
		strategies = append(strategies, strategy{easierFirst: true})
		if g.Root.Least < g.Root.Size {
			strategies = append(strategies, strategy{chooseLargest: true})
		}
	}
	for _, how := range strategies {
		if d.pieces != nil && !t.mayBeCheaper(d) {
			break
		}
		t.attempt(d, how, nil)
		if !g.isShape(d.need.size) && t.mayBeCheaper(d) { // the victims for a pool may do for its shapes
			t.attempt(d, how, d.victims)
		}
	}
	if d.pieces != nil && d.shares && t.mayBeCheaper(d) {
		how := d.strategy
		how.inFull = true
		t.attempt(d, how, t.scaleSlopes(d))
	}
	if d.pieces == nil && !g.local {
		t.attempt(d, strategy{cautious: true}, nil)
	}
	return d.pieces != nil
}

// attempt builds a draft in which some units are taken to be gone already, and offers it. It tries again
// if that shows that counting devices was not enough.
func (t *tierSearch) attempt(d *domain, how strategy, granted []*Unit) {
	for again := true; again && t.promising(d); {
		b := t.builder(how)
		for _, u := range granted {
			u.use(1)
		}
		t.nodes.markVariable(granted)
		built := b.build(t.group.Root, d.Domain)
		for _, u := range granted {
			u.use(-1)
		}
		if built && len(t.group.Lots) > 1 {
			b.settle()
		}
		again = built && t.offer(d, b)
		b.restore(nil)
		if again {
			t.tighten(d)
		}
	}
}

func (t *tierSearch) builder(how strategy) *builder {
	return &builder{&draft{group: t.group, terms: t.terms, nodes: t.nodes}, t.estimates, t.meter, how}
}

// offer makes a whole draft the domain's, and considers it, unless there is a better one or the solver
// refuses it. It reports whether the refusal has changed what covers know of devices.
func (t *tierSearch) offer(d *domain, b *builder) (learnt bool) {
	if t.whatIf.stopped() {
		return false
	}
	cost := b.cost()
	if !cost.possible() || d.pieces != nil && !cost.less(&d.cost) {
		return false
	}
	s := solution{victims: b.victims(), domain: d.Domain, steps: b.steps()}
	s.placement = t.group.placementOfSteps(s.steps)
	if t.best.mayLoseTo(cost) {
		if !t.group.simple {
			s.victims = t.withObstructing(s.victims, s.placement)
			var holds bool
			holds, learnt = t.confirm(&s)
			if !holds {
				return learnt
			}
		}
		t.best.consider(s)
	}
	d.pieces, d.cost, d.strategy = b.save(), cost, b.strategy
	return false
}

// confirm gives a solution its plan, if the solver takes its steps or finds others for the same victims.
func (t *tierSearch) confirm(s *solution) (holds, learnt bool) {
	w := t.whatIf
	t.meter.Within(t.meter.Left()/solverShare, func() {
		w.on(w.without(s.victims), w.engine.Open, func(search *solve.Search) {
			var overfull []ledger.Slot
			holds, overfull = search.Adopt(s.steps)
			learnt = t.covers.devices.askAbout(overfull)
			if holds {
				s.plan, holds = search.Plan()
				holds = holds && t.meter.Tick(releaseSteps*len(s.plan.Claims))
			} else if !learnt {
				var answer budget.Answer
				s.plan, answer = placeQuorum(search, s.domain)
				holds, s.placement = answer == budget.Yes, nil
			}
		})
	})
	return holds, learnt
}

// withObstructing returns some victims, and the other units of the tier that obstruct a placement.
func (t *tierSearch) withObstructing(victims []*Unit, placed placement) []*Unit {
	o := newObstruction(t.group, t.whatIf.base, placed, nil)
	for _, u := range t.nodes.reaching() {
		if o.obstructs(u) && !slices.Contains(victims, u) {
			victims = append(slices.Clip(victims), u)
		}
	}
	return victims
}
