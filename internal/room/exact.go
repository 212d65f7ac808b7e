package room

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/solve"
)

const (
	// mostNodes is the most nodes of an integer program. In a larger domain it is given
	// the most promising ones, and proves nothing.
	mostNodes = 160
	// tieShare is what the budget is divided by for breaking ties, which proves nothing.
	tieShare = 100
)

// searchExactly searches the domains whose bounds are below the best solution.
func (t *tierSearch) searchExactly(domains []*domain) {
	open := slices.DeleteFunc(slices.Clone(domains), func(d *domain) bool { return !t.mayBeCheaper(d) })
	// A first search mostly lowers the best cost enough to end the others early,
	// so each may use half of what is left.
	for i, d := range open {
		if t.mayBeCheaper(d) && t.meter.Left() > 0 {
			t.meter.Within(t.meter.Left()/int64(min(len(open)-i, 2)), func() { t.searchDomain(d) })
		}
	}
}

func (t *tierSearch) searchDomain(d *domain) {
	slots := slices.DeleteFunc(slices.Clone(d.Nodes()), func(slot ledger.Slot) bool { return t.nodes.at(slot) == nil })
	if len(slots) <= mostNodes {
		t.searchNodes(d, slots, true)
		return
	}
	// The program learns an affinity or a spread one set of victims at a time, which a draft knows already.
	if t.group.Ordered() && d.pieces != nil {
		return
	}
	if some := t.mostPromising(d, slots); some != nil {
		t.searchNodes(d, some, false)
	}
}

// mostPromising returns the nodes of the best solution and of the domain's draft, and
// then those where a first pod of the costliest need is lightest. It returns nil if the first are too many already.
func (t *tierSearch) mostPromising(d *domain, slots []ledger.Slot) []ledger.Slot {
	used := map[ledger.Slot]bool{}
	for _, p := range d.pieces {
		for _, a := range p.assignments {
			used[a.slot] = true
		}
	}
	if t.best.domain == d.Domain {
		for slot := range t.best.placement {
			used[slot] = true
		}
	}
	if len(used) > mostNodes {
		return nil
	}
	weights := make(map[ledger.Slot]Cost, len(slots))
	for _, slot := range slots {
		if used[slot] {
			weights[slot] = Cost{Violations: -1}
			continue
		}
		least := impossible()
		for _, shape := range t.group.shapesOf(d.need.size) {
			t.estimates.curves.reweigh(t.nodes.at(slot), t.group.Root.Size, nil)
			if first := t.estimates.curves.site(t.nodes.at(slot), shape, nil).at(1); first.less(&least) {
				least = first
			}
		}
		weights[slot] = least
	}
	slices.SortStableFunc(slots, func(a, b ledger.Slot) int { return compareCosts(weights[a], weights[b]) })
	return slices.DeleteFunc(slots[:mostNodes], func(slot ledger.Slot) bool { return weights[slot] == impossible() })
}

// searchNodes improves the best solution with the given nodes of a domain. If they are
// all that could take a pod, what it proves raises the domain's bound.
func (t *tierSearch) searchNodes(d *domain, slots []ledger.Slot, complete bool) {
	units, all := t.best.condition.withHelpers(t.nodes.unitsFor(slots))
	units, complete = withWholeGangs(units, t.tier), complete && all
	if len(units) > 16*mostNodes || !t.meter.Spend(stepsToRelease(units...)) {
		return
	}
	t.whatIf.on(t.whatIf.without(units), t.whatIf.engine.OpenUnordered, func(search *solve.Search) {
		outline := search.Outline(d.In(search.Table), slots)
		if outline == nil {
			if complete && !t.meter.Spent() && search.Devices.Sure() {
				d.bound = impossible()
			}
			return
		}
		p := &program{
			Model: outline.Model, tier: t.tier.index, domain: d, terms: t.terms, group: t.group, whatIf: t.whatIf, best: t.best,
			units: units, gone: map[*Unit]ilp.Expr{}, judged: map[string]budget.Answer{}, doubtful: !complete,
		}
		for _, u := range units {
			if u.coupled() {
				p.gone[u] = ilp.Sum(p.Decision(1))
			}
		}
		p.addGangs()
		p.addNeeds()
		lister := optionLister{group: t.group, devices: t.covers.devices, meter: t.meter}
		for _, vars := range outline.Nodes {
			if t.meter.Spent() {
				return
			}
			n := t.nodes.at(vars.Slot)
			options, ok := lister.list(n, vars.Most)
			if ok {
				p.addOptions(n, vars, options)
			} else {
				p.addResources(n, vars)
			}
		}
		p.minimize()
		t.note(budget.Search, slog.Int("nodes", len(slots)))
	})
}

// A program is an integer program of which every solution in a domain is a point, or one
// as cheap. It has the group's outline, what each node holds for which victims, and the
// totals. The rules that reach across nodes it learns from the solver, which judges each
// set of victims.
type program struct {
	*ilp.Model
	tier   int
	domain *domain

	terms  *Terms
	group  *group
	whatIf *whatIf
	best   *incumbent

	units []*Unit
	// gone is 1 for a unit that is a victim. It is empty if no option needs the unit.
	gone map[*Unit]ilp.Expr

	judged   map[string]budget.Answer
	doubtful bool // set once nothing more can be proved
}

// minimize lowers one term of the cost after another, each with the earlier ones
// held where they got to.
func (p *program) minimize() {
	var reached Cost
	for _, term := range []int{Violations, Custom, Pods, Secondary} {
		cost := p.cost(term)
		most, capped := p.most(term, cost)
		point, proved := p.Maximize(cost.Times(-1), -most, p.judge)
		p.doubtful = p.doubtful || !proved
		switch {
		case point != nil:
			reached[term] = cost.At(point)
		case capped:
			reached[term] = most + 1
		case term == Violations:
			p.raiseBound(impossible())
			return
		default: // no solution here has as few violations as the best, which is in a higher tier
			p.raiseBound(Cost{Violations: reached[Violations] + 1})
			return
		}
		p.raiseBound(reached.upTo(term, p.terms.MinSecondary))
		if !p.best.found() || p.best.tier() < p.tier {
			return // only fewer violations could have been worth this tier
		}
		p.AtMost(cost, reached[term])
	}
	p.whatIf.meter.Within(p.whatIf.meter.Left()/tieShare, p.breakTies)
}

// most returns the highest value of a term that would be an improvement, and
// whether that rules out any.
func (p *program) most(term int, cost ilp.Expr) (most int64, capped bool) {
	switch {
	case !p.best.found() && p.terms.Totals && p.terms.MaxViolations < AnyViolations:
		return p.terms.MaxViolations, true
	case !p.best.found() || term > Violations && p.best.tier() > p.tier:
		return p.Top(cost), false
	default:
		return p.best.cost[term] - 1, true
	}
}

func (p *program) raiseBound(bound Cost) {
	if !p.doubtful && p.domain.bound.less(&bound) {
		p.domain.bound = bound
	}
}

func (p *program) breakTies() {
	for term := FirstTie; term < costTerms && p.whatIf.meter.Left() > 0; term++ {
		cost := p.cost(term)
		if len(cost) > 0 {
			p.Maximize(cost.Times(-1), 1-p.best.cost[term], p.judge)
			p.AtMost(cost, p.best.cost[term])
		}
	}
}

// cost returns an expression for one term of the cost.
func (p *program) cost(term int) (e ilp.Expr) {
	charged := map[*Total]ilp.Expr{}
	var totals []*Total
	for _, u := range p.units {
		if u.Cost[term] != 0 {
			e = append(e, p.gone[u].Times(u.Cost[term])...)
		}
		for i := 0; term == Violations && i < len(u.charges); i++ {
			c := u.charges[i]
			if charged[c.total] == nil {
				totals = append(totals, c.total)
			}
			charged[c.total] = append(charged[c.total], p.gone[u].Times(int64(c.amount))...)
		}
	}
	for _, total := range totals {
		excess := p.Amount(max(p.Top(charged[total])-int64(total.Allowed), 0))
		p.AtMost(charged[total].Plus(-1, excess), int64(total.Allowed))
		e = e.Plus(1, excess)
	}
	return e
}

// judge asks the solver whether the victims of a point are enough, and cuts it off if not.
func (p *program) judge(point []int64) ilp.Ruling {
	victims := slices.DeleteFunc(slices.Clone(p.units), func(u *Unit) bool { return p.gone[u].At(point) == 0 })
	if !p.meetsCondition(victims) {
		return ilp.Ruling{Answer: budget.No}
	}
	answer := p.try(victims, true)
	if answer == budget.Yes {
		return ilp.Ruling{Answer: budget.Yes}
	}
	p.doubtful = p.doubtful || answer == budget.Unknown
	// If no amount of room would help, the fault is with the units that interact.
	roomy := slices.DeleteFunc(slices.Clone(p.units), func(u *Unit) bool { return u.reaches && p.gone[u].At(point) == 0 })
	if len(roomy) > len(victims) && p.try(roomy, false) == budget.No {
		victims = roomy
	}
	// Fewer victims fail too, unless one that a rule counts stays.
	var change ilp.Expr
	least := int64(1)
	for _, u := range p.units {
		if !slices.Contains(victims, u) {
			change = append(change, p.gone[u]...)
		} else if p.group.counts(u) {
			change, least = append(change, p.gone[u].Times(-1)...), least-1
		}
	}
	p.AtLeast(change, least)
	return ilp.Ruling{Answer: budget.No}
}

// try says whether some victims are enough, and if asked to, considers them.
func (p *program) try(victims []*Unit, consider bool) budget.Answer {
	meter, key := p.whatIf.meter, fmt.Sprint(consider)
	for _, u := range victims {
		key += fmt.Sprintf(" %p", u)
	}
	if answer, known := p.judged[key]; known {
		return answer
	}
	if !meter.Spend(4000 + stepsToRelease(victims...)) {
		return budget.Unknown
	}
	plan, answer := p.whatIf.placeWithout(victims, p.domain.Domain, meter.Left()/4)
	if answer == budget.Yes && consider {
		p.best.consider(solution{victims: victims, domain: p.domain.Domain, plan: plan})
	}
	p.judged[key] = answer
	return answer
}
