package allocate

import (
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/snapshot"
)

// A program is a question as an integer program. It counts how many instances of each
// part take each value and each option, and how many devices those take from each
// class. Instances are told apart only in some bundles, and devices only where classes do.
//
// Every row asks for at least enough. Serving more than is needed is never
// necessary, and what is left over is ignored.
type program struct {
	*bounder
	model     *ilp.Model
	meter     *budget.Meter
	classes   []*unitClass
	classesOf [][]*unitClass // by local request
	bins      []*bin
	groups    []*binGroup
	point     []int64
}

// variants are the ways in which the instances of a part can be served.
type variants []*variant

// A variant is a value of a match, an option of a single or an instance of a bundle,
// or all of them.
type variant struct {
	uses    ilp.Var
	inner   []variants      // of a match
	options [][]*optionVars // otherwise: by position, the options that are possible
	apart   *column         // of a bundle whose instances are counted together
	served  int64           // while the point is read
}

// optionVars are the devices for all uses of one option.
type optionVars struct {
	uses    ilp.Var
	option  int
	request *localRequest
	classes []*unitClass
	amounts []ilp.Var // by class
	units   []int     // the devices, once the point is read
}

// solveProgram looks for the most rounds from least to most. If it finds any it leaves
// their picks in the question, which must have none. Otherwise it returns -1.
func solveProgram(b *bounder, least, most int, meter *budget.Meter) (rounds int, proved bool) {
	s := b.question
	g := &program{bounder: b, model: ilp.New(meter), meter: meter}
	g.findClasses()
	n := g.model.Decision(int64(most))
	byDemand := make([]variants, len(s.demands))
	for i, d := range s.demands {
		byDemand[i] = g.addPart(d.part, d.view, s.everything, int64(d.fixed+most*d.each))
		g.model.AtLeast(byDemand[i].total().Plus(-int64(d.each), n), int64(d.fixed))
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
			g.read(d.part, byDemand[i], 0)
			s.instances = append(s.instances, instance{d, len(s.picks)})
		}
	}
	return rounds, proved || rounds == most
}

func (p variants) total() (sum ilp.Expr) {
	for _, w := range p {
		sum = sum.Plus(1, w.uses)
	}
	return sum
}

// addPart adds the variables for up to top instances of a part.
func (g *program) addPart(p *part, v *view, within set, top int64) (all variants) {
	switch {
	case len(p.inner) > 0:
		return g.addMatch(p, v, within, top)
	case p.single():
		for option, k := range p.requests[0] {
			if t := g.addOption(v.locals[k.id], option, within, top); t != nil {
				all = append(all, &variant{uses: t.uses, options: [][]*optionVars{{t}}})
			}
		}
		return all
	}
	top = min(top, int64(g.mostOf(p, v, within)))
	if c := g.onlyDistinct(p); c != nil {
		w := g.addBundle(p, v, within, top)
		w.apart = c
		return variants{w}
	}
	for i := range top {
		if g.meter.Spent() {
			break
		}
		all = append(all, g.addBundle(p, v, within, 1))
		if i > 0 {
			// The instances are interchangeable, so those in use may as well come first.
			g.model.AtLeast(ilp.Sum(all[i-1].uses).Plus(-1, all[i].uses), 0)
		}
	}
	return all
}

func (g *program) addMatch(p *part, v *view, within set, top int64) (all variants) {
	for _, holders := range g.columns[p.match].holders {
		if !g.meter.Spend(8 * len(p.requests) * len(within)) {
			break
		}
		agreeing := g.borrow(within, holders)
		if most := min(top, int64(g.mostAgreeing(p, v, agreeing))); most > 0 {
			w := &variant{uses: g.model.Decision(most)}
			for _, inner := range p.inner {
				times := int64(inner.times)
				w.inner = append(w.inner, g.addPart(inner.part, v, agreeing, times*most))
				g.model.AtLeast(w.inner[len(w.inner)-1].total().Plus(-times, w.uses), 0)
			}
			all = append(all, w)
		}
		g.giveBack(agreeing)
	}
	return all
}

// addOption returns nil if the local request cannot be used.
func (g *program) addOption(l *localRequest, option int, within set, top int64) *optionVars {
	top = min(top, int64(g.mostIn(l, within)))
	if top == 0 {
		return nil
	}
	t := &optionVars{uses: g.model.Decision(top), option: option, request: l}
	for _, from := range g.classesOf[l.index] {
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
		t.classes, t.amounts = append(t.classes, from), append(t.amounts, amount)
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

// addBundle adds one variant, for up to top instances. That is 1 unless onlyDistinct
// allows more.
func (g *program) addBundle(p *part, v *view, within set, top int64) *variant {
	w := &variant{uses: g.model.Decision(top), options: make([][]*optionVars, len(p.requests))}
	var devices ilp.Expr
	for position, options := range p.requests {
		var chosen ilp.Expr
		for option, k := range options {
			open := g.borrow(within, within)
			for _, r := range p.constraints {
				if r.covers.has(position, option) {
					open.Keep(g.columns[r.attribute].has)
				}
			}
			if t := g.addOption(v.locals[k.id], option, open, top); t != nil {
				w.options[position] = append(w.options[position], t)
				chosen, devices = chosen.Plus(1, t.uses), devices.Plus(int64(t.request.size), t.uses)
			}
			g.giveBack(open)
		}
		g.model.AtLeast(chosen.Plus(-1, w.uses), 0)
	}
	for i := range p.constraints {
		if r := &p.constraints[i]; r.distinct {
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

// covered calls visit for each amount of a bundle's instance that a constraint covers.
func (w *variant) covered(r *constraint, visit func(position int, from *unitClass, amount ilp.Var)) {
	for position, options := range w.options {
		for _, t := range options {
			if r == nil || r.covers.has(position, t.option) {
				for i, from := range t.classes {
					visit(position, from, t.amounts[i])
				}
			}
		}
	}
}

// distinguish lets the uses of a variant take each value once each.
func (g *program) distinguish(w *variant, r *constraint) {
	c := &g.columns[r.attribute]
	holders := make([]ilp.Expr, len(c.holders))
	w.covered(r, func(_ int, from *unitClass, amount ilp.Var) {
		for _, value := range c.of[from.sample] {
			holders[value] = holders[value].Plus(1, amount)
		}
	})
	for _, used := range holders {
		if used != nil {
			g.model.AtMost(used.Plus(-1, w.uses), 0)
		}
	}
}

// agree has an instance choose one value, which all that it takes must have.
func (g *program) agree(w *variant, r *constraint, p *part, v *view) {
	c := &g.columns[r.attribute]
	chosen := make([]ilp.Var, len(c.holders))
	for value := range chosen {
		chosen[value] = g.model.Decision(1)
	}
	g.model.AtMost(ilp.Sum(chosen...).Plus(-1, w.uses), 0)
	used := make([][]ilp.Expr, len(w.options)) // by position and value
	for position := range used {
		used[position] = make([]ilp.Expr, len(chosen))
	}
	w.covered(r, func(position int, from *unitClass, amount ilp.Var) {
		allowed := ilp.Sum(amount)
		for _, value := range c.of[from.sample] {
			allowed = allowed.Plus(-g.model.Top(ilp.Sum(amount)), chosen[value])
			used[position][value] = used[position][value].Plus(1, amount)
		}
		g.model.AtMost(allowed, 0)
	})
	// A request that is covered whichever option it takes has all its devices under
	// the chosen value. That follows from the above, but not in fractions.
	for position, options := range p.requests {
		if r.covers[position] == every(options) {
			g.model.AtLeast(ilp.Sum(chosen...).Plus(-1, w.uses), 0)
			for value, sum := range used[position] {
				g.model.AtLeast(sum.Plus(-int64(v.fewest(options)), chosen[value]), 0)
			}
		}
	}
}

// takeOnce keeps an instance from having a device twice through admin access. Any
// device that admin access could take is a class of its own.
func (g *program) takeOnce(w *variant) {
	used := make([]ilp.Expr, len(g.classes))
	w.covered(nil, func(_ int, from *unitClass, amount ilp.Var) {
		if from.private && !g.devices[from.sample].shareable {
			used[from.index] = used[from.index].Plus(1, amount)
		}
	})
	for _, sum := range used {
		if len(sum) > 1 {
			g.model.AtMost(sum, 1)
		}
	}
}
