package allocate

import (
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/snapshot"
)

// A program is a scene as an integer program. It counts how many instances of each
// part take each value and each option, and how many devices those take from each
// lot. Instances are told apart only in some bundles, and devices only where lots do.
//
// Every row asks for at least enough. Serving more than is needed is never
// necessary, and what is left over is ignored.
type program struct {
	*scene
	model  *ilp.Model
	meter  *budget.Meter
	lots   []*lot
	lotsOf [][]*lot // by lane
	cells  []*cell
	groups []*cellGroup
	point  []int64
}

// A plan is the ways in which the instances of a part can be served.
type plan []*way

// A way is a value of a match, an option of a single or an instance of a bundle,
// or all of them.
type way struct {
	uses   ilp.Var
	inner  []plan    // of a match
	takes  [][]*take // otherwise: by position, the options that are possible
	apart  *column   // of a bundle whose instances are counted together
	served int64     // while the point is read
}

// A take is the devices for all uses of one option.
type take struct {
	uses    ilp.Var
	option  int
	lane    *lane
	lots    []*lot
	amounts []ilp.Var // by lot
	units   []int     // the devices, once the point is read
}

// solve looks for the most rounds from least to most. If it finds any it leaves
// their picks in the scene, which must have none. Otherwise it returns -1.
func (s *scene) solve(least, most int, meter *budget.Meter) (rounds int, proved bool) {
	g := &program{scene: s, model: ilp.New(meter), meter: meter}
	g.findLots()
	n := g.model.Decision(int64(most))
	plans := make([]plan, len(s.demands))
	for i, d := range s.demands {
		plans[i] = g.plan(d.part, d.view, s.everything, int64(d.fixed+most*d.each))
		g.model.AtLeast(plans[i].total().Plus(-int64(d.each), n), int64(d.fixed))
	}
	g.supply()
	if meter.Spent() {
		return -1, false // the program may be incomplete
	}
	g.point, proved = g.model.Maximize(ilp.Sum(n), int64(least), func([]int64) ilp.Ruling { return ilp.Ruling{Answer: budget.Yes} })
	if g.point == nil {
		return -1, proved
	}
	rounds = int(g.point[n])
	g.deliver()
	for i := range s.demands {
		d := &s.demands[i]
		for range d.fixed + rounds*d.each {
			g.read(d.part, plans[i], 0)
			s.instances = append(s.instances, instance{d, len(s.picks)})
		}
	}
	return rounds, proved || rounds == most
}

func (p plan) total() (sum ilp.Expr) {
	for _, w := range p {
		sum = sum.Plus(1, w.uses)
	}
	return sum
}

// plan adds the variables for up to top instances of a part.
func (g *program) plan(p *part, v *view, within set, top int64) (ways plan) {
	switch {
	case len(p.inner) > 0:
		return g.planMatch(p, v, within, top)
	case p.single():
		for option, k := range p.requests[0] {
			if t := g.planTake(v.lanes[k.id], option, within, top); t != nil {
				ways = append(ways, &way{uses: t.uses, takes: [][]*take{{t}}})
			}
		}
		return ways
	}
	top = min(top, int64(g.mostOf(p, v, within)))
	if c := g.onlyDistinct(p); c != nil {
		w := g.planBundle(p, v, within, top)
		w.apart = c
		return plan{w}
	}
	for i := range top {
		if g.meter.Spent() {
			break
		}
		if ways = append(ways, g.planBundle(p, v, within, 1)); i > 0 {
			// The instances are interchangeable, so those in use may as well come first.
			g.model.AtLeast(ilp.Sum(ways[i-1].uses).Plus(-1, ways[i].uses), 0)
		}
	}
	return ways
}

func (g *program) planMatch(p *part, v *view, within set, top int64) (ways plan) {
	for _, holders := range g.columns[p.match].holders {
		if !g.meter.Spend(8 * len(p.requests) * len(within)) {
			break
		}
		agreeing := g.borrow(within, holders)
		if most := min(top, int64(g.mostAgreeing(p, v, agreeing))); most > 0 {
			w := &way{uses: g.model.Decision(most)}
			for _, inner := range p.inner {
				times := int64(inner.times)
				w.inner = append(w.inner, g.plan(inner.part, v, agreeing, times*most))
				g.model.AtLeast(w.inner[len(w.inner)-1].total().Plus(-times, w.uses), 0)
			}
			ways = append(ways, w)
		}
		g.giveBack(agreeing)
	}
	return ways
}

// planTake returns nil if the lane cannot be used.
func (g *program) planTake(l *lane, option int, within set, top int64) *take {
	if top = min(top, int64(g.mostIn(l, within))); top == 0 {
		return nil
	}
	t := &take{uses: g.model.Decision(top), option: option, lane: l}
	for _, from := range g.lotsOf[l.index] {
		if !within.Has(from.sample) {
			continue
		}
		most := top * int64(l.size)
		if from.private {
			most = top
		}
		if !l.admin {
			most = min(most, from.places)
		}
		amount := g.model.Amount(most)
		t.lots, t.amounts = append(t.lots, from), append(t.amounts, amount)
		if !l.admin {
			from.takers = from.takers.Plus(1, amount)
		}
		if from.private && l.size > 1 {
			g.model.AtMost(ilp.Sum(amount).Plus(-1, t.uses), 0) // no use has one device twice
		}
	}
	g.model.AtLeast(ilp.Sum(t.amounts...).Plus(-int64(l.size), t.uses), 0)
	return t
}

// planBundle adds one way, for up to top instances. That is 1 unless onlyDistinct
// allows more.
func (g *program) planBundle(p *part, v *view, within set, top int64) *way {
	w := &way{uses: g.model.Decision(top), takes: make([][]*take, len(p.requests))}
	var devices ilp.Expr
	for position, options := range p.requests {
		var chosen ilp.Expr
		for option, k := range options {
			open := g.borrow(within, within)
			for _, r := range p.rules {
				if r.covers.has(position, option) {
					open.Keep(g.columns[r.attribute].has)
				}
			}
			if t := g.planTake(v.lanes[k.id], option, open, top); t != nil {
				w.takes[position] = append(w.takes[position], t)
				chosen, devices = chosen.Plus(1, t.uses), devices.Plus(int64(t.lane.size), t.uses)
			}
			g.giveBack(open)
		}
		g.model.AtLeast(chosen.Plus(-1, w.uses), 0)
	}
	for i := range p.rules {
		if r := &p.rules[i]; r.distinct {
			g.distinguish(w, r)
		} else {
			g.agree(w, r, p, v)
		}
	}
	if p.tied {
		g.model.AtMost(devices, snapshot.MaxClaimDevices)
		g.takeOnce(w)
	}
	return w
}

// covered calls visit for each amount of a bundle's instance that a rule covers.
func (w *way) covered(r *rule, visit func(position int, from *lot, amount ilp.Var)) {
	for position, takes := range w.takes {
		for _, t := range takes {
			if r == nil || r.covers.has(position, t.option) {
				for i, from := range t.lots {
					visit(position, from, t.amounts[i])
				}
			}
		}
	}
}

// distinguish lets the uses of a way take each value once each.
func (g *program) distinguish(w *way, r *rule) {
	c := &g.columns[r.attribute]
	holders := make([]ilp.Expr, len(c.holders))
	w.covered(r, func(_ int, from *lot, amount ilp.Var) {
		for _, value := range c.of[from.sample] {
			holders[value] = holders[value].Plus(1, amount)
		}
	})
	for _, taken := range holders {
		if taken != nil {
			g.model.AtMost(taken.Plus(-1, w.uses), 0)
		}
	}
}

// agree has an instance choose one value, which all that it takes must have.
func (g *program) agree(w *way, r *rule, p *part, v *view) {
	c := &g.columns[r.attribute]
	chosen := make([]ilp.Var, len(c.holders))
	for value := range chosen {
		chosen[value] = g.model.Decision(1)
	}
	g.model.AtMost(ilp.Sum(chosen...).Plus(-1, w.uses), 0)
	taken := make([][]ilp.Expr, len(w.takes)) // by position and value
	for position := range taken {
		taken[position] = make([]ilp.Expr, len(chosen))
	}
	w.covered(r, func(position int, from *lot, amount ilp.Var) {
		allowed := ilp.Sum(amount)
		for _, value := range c.of[from.sample] {
			allowed = allowed.Plus(-g.model.Top(ilp.Sum(amount)), chosen[value])
			taken[position][value] = taken[position][value].Plus(1, amount)
		}
		g.model.AtMost(allowed, 0)
	})
	// A request that is covered whichever option it takes has all its devices under
	// the chosen value. That follows from the above, but not in fractions.
	for position, options := range p.requests {
		if r.covers[position] == every(options) {
			g.model.AtLeast(ilp.Sum(chosen...).Plus(-1, w.uses), 0)
			for value, sum := range taken[position] {
				g.model.AtLeast(sum.Plus(-int64(v.fewest(options)), chosen[value]), 0)
			}
		}
	}
}

// takeOnce keeps an instance from having a device twice through admin access. Any
// device that admin access could take is a lot of its own.
func (g *program) takeOnce(w *way) {
	taken := make([]ilp.Expr, len(g.lots))
	w.covered(nil, func(_ int, from *lot, amount ilp.Var) {
		if from.private && !g.devices[from.sample].shareable {
			taken[from.index] = taken[from.index].Plus(1, amount)
		}
	})
	for _, sum := range taken {
		if len(sum) > 1 {
			g.model.AtMost(sum, 1)
		}
	}
}
