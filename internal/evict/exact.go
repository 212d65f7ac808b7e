package evict

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

const (
	// mostHosts is the most nodes of an integer program. In a larger area it is
	// given the most hopeful ones, and proves nothing.
	mostHosts = 160
	// Shares of the budget for searches that can prove nothing.
	hopefulShare = 40
	tieShare     = 100
)

// close searches the areas whose bounds are below the best choice.
func (s *selector) close(areas []*area) {
	open := slices.DeleteFunc(slices.Clone(areas), func(a *area) bool { return !s.mayBeatOnMain(a) })
	// A first search mostly lowers the best price enough to end the others early,
	// so each may use half of what is left.
	for i, a := range open {
		if s.mayBeatOnMain(a) && s.meter.Left() > 0 {
			s.meter.Within(s.meter.Left()/int64(min(len(open)-i, 2)), func() { s.search(a) })
		}
	}
}

func (s *selector) search(a *area) {
	nodes := slices.DeleteFunc(slices.Clone(a.domain.Nodes()), func(slot ledger.Slot) bool { return s.host(slot) == nil })
	if len(nodes) <= mostHosts {
		s.searchAmong(a, nodes, true)
	} else if nodes = s.hopeful(a, nodes); nodes != nil {
		s.meter.Within(s.meter.Left()/hopefulShare, func() { s.searchAmong(a, nodes, false) })
	}
}

// hopeful returns the nodes of the best choice's victims and of the area's quote,
// and then those where a first pod is lightest. It returns nil if the first are
// too many already.
func (s *selector) hopeful(a *area, nodes []ledger.Slot) []ledger.Slot {
	used := map[ledger.Slot]bool{}
	for _, b := range a.quote.bookings {
		used[b.slot] = true
	}
	if s.best != nil && s.best.domain == a.domain {
		for slot := range s.best.loads {
			used[slot] = true
		}
	}
	if len(used) > mostHosts {
		return nil
	}
	weights := make(map[ledger.Slot]Price, len(nodes))
	for _, slot := range nodes {
		least := impossible()
		for shape := 0; shape < len(s.Shapes) && !used[slot]; shape++ {
			if c := s.curve(s.hosts[slot], shape); c.free > 0 {
				least = Price{}
			} else if len(c.covers) > 0 && c.covers[0].weight.less(&least) {
				least = c.covers[0].weight
			}
		}
		if weights[slot] = least; used[slot] {
			weights[slot] = Price{Violations: -1}
		}
	}
	slices.SortStableFunc(nodes, func(x, y ledger.Slot) int { return comparePrices(weights[x], weights[y]) })
	return nodes[:mostHosts]
}

// A master is an integer program of which every choice in an area is a point, or
// one as cheap. It has the group's outline, what each host offers for which
// victims, and the budgets. The rules that reach across nodes it learns from the
// solver, which judges each set of victims.
type master struct {
	*ilp.Model
	s    *selector
	area *area

	units []*Unit
	// gone is 1 for a unit that is evicted. It is empty if no offer needs the unit.
	gone map[*Unit]ilp.Expr

	judged   map[string]budget.Answer
	doubtful bool
}

// searchAmong improves the best choice with the given nodes of an area. If they
// are all of its hosts, what it proves raises the area's bound.
func (s *selector) searchAmong(a *area, nodes []ledger.Slot, complete bool) {
	m := &master{s: s, area: a, units: s.unitsFor(nodes), gone: map[*Unit]ilp.Expr{}, judged: map[string]budget.Answer{}, doubtful: !complete}
	if len(m.units) > 16*mostHosts || !s.meter.Spend(releaseSteps*len(m.units)) {
		return
	}
	s.on(s.without(m.units), s.request.Engine.OpenUnordered, func(search *solve.Search) {
		outline := search.Outline(a.domain.In(search.Table), nodes)
		if outline == nil {
			if complete && !s.meter.Spent() && search.Devices.Sure() {
				a.bound = impossible()
			}
			return
		}
		m.Model = outline.Model
		for _, u := range m.units {
			if u.entangled() {
				m.gone[u] = ilp.Sum(m.Decision(1))
			}
		}
		for _, node := range outline.Nodes {
			m.addHost(s.host(node.Slot), node)
		}
		m.minimize()
		s.note(budget.Search, slog.Int("nodes", len(nodes)))
	})
}

// minimize lowers one term of the price after another, each with the earlier ones
// held where they got to.
func (m *master) minimize() {
	s := m.s
	var reached Price
	for _, term := range []int{Violations, Custom, Pods, Priorities} {
		cost := m.cost(term)
		most, capped := m.most(term, cost)
		point, proved := m.Maximize(cost.Times(-1), -most, m.judge)
		m.doubtful = m.doubtful || !proved
		switch {
		case point != nil:
			reached[term] = cost.At(point)
		case capped:
			reached[term] = most + 1
		case term == Violations:
			m.raiseBound(impossible())
			return
		default: // no choice here has as few violations as the best, which is in a higher tier
			m.raiseBound(Price{Violations: reached[Violations] + 1})
			return
		}
		m.raiseBound(reached.upTo(term, s.lowest))
		if s.best == nil || int(s.best.price[Tier]) < s.tier {
			return // only fewer violations could have been worth this tier
		}
		m.AtMost(cost, reached[term])
	}
	s.meter.Within(s.meter.Left()/tieShare, m.breakTies)
}

// most returns the highest value of a term that would be an improvement, and
// whether that rules out any.
func (m *master) most(term int, cost ilp.Expr) (most int64, capped bool) {
	switch best := m.s.best; {
	case best == nil && m.s.options.HardBudgets:
		return 0, true
	case best == nil || term > Violations && int(best.price[Tier]) > m.s.tier:
		return m.Top(cost), false
	default:
		return best.price[term] - 1, true
	}
}

func (m *master) raiseBound(bound Price) {
	if !m.doubtful && m.area.bound.less(&bound) {
		m.area.bound = bound
	}
}

func (m *master) breakTies() {
	for term := mainTerms; term < terms && m.s.meter.Left() > 0; term++ {
		cost := m.cost(term)
		if len(cost) > 0 {
			m.Maximize(cost.Times(-1), 1-m.s.best.price[term], m.judge)
			m.AtMost(cost, m.s.best.price[term])
		}
	}
}

// cost returns an expression for one term of the price.
func (m *master) cost(term int) (e ilp.Expr) {
	drawn := map[*snapshot.DisruptionBudget]ilp.Expr{}
	var budgets []*snapshot.DisruptionBudget
	for _, u := range m.units {
		if u.price[term] != 0 {
			e = append(e, m.gone[u].Times(u.price[term])...)
		}
		for i := 0; term == Violations && i < len(u.draws); i++ {
			d := u.draws[i]
			if drawn[d.budget] == nil {
				budgets = append(budgets, d.budget)
			}
			drawn[d.budget] = append(drawn[d.budget], m.gone[u].Times(int64(d.pods))...)
		}
	}
	for _, b := range budgets {
		excess := m.Amount(max(m.Top(drawn[b])-int64(b.Allowed), 0))
		m.AtMost(drawn[b].Plus(-1, excess), int64(b.Allowed))
		e = e.Plus(1, excess)
	}
	return e
}

// judge asks the solver whether the victims of a point are enough.
func (m *master) judge(point []int64) ilp.Ruling {
	victims := slices.DeleteFunc(slices.Clone(m.units), func(u *Unit) bool { return m.gone[u].At(point) == 0 })
	answer := m.try(victims, true)
	if answer == budget.Yes {
		return ilp.Ruling{Answer: budget.Yes}
	}
	m.doubtful = m.doubtful || answer == budget.Unknown
	// If no amount of room would help, the fault is with the units that meddle.
	roomy := slices.DeleteFunc(slices.Clone(m.units), func(u *Unit) bool { return u.meddles && m.gone[u].At(point) == 0 })
	if len(roomy) > len(victims) && m.try(roomy, false) == budget.No {
		victims = roomy
	}
	// Fewer victims fail too, unless one that a rule counts is spared.
	var change ilp.Expr
	least := int64(1)
	for _, u := range m.units {
		if !slices.Contains(victims, u) {
			change = append(change, m.gone[u]...)
		} else if m.s.sustains(u) {
			change, least = append(change, m.gone[u].Times(-1)...), least-1
		}
	}
	m.AtLeast(change, least)
	return ilp.Ruling{Answer: budget.No}
}

func (m *master) try(victims []*Unit, offer bool) budget.Answer {
	s := m.s
	key := fmt.Sprint(offer)
	for _, u := range victims {
		key += fmt.Sprintf(" %p", u)
	}
	answer, known := m.judged[key]
	if known || !s.meter.Spend(4000+releaseSteps*len(victims)) {
		return answer
	}
	var witness snapshot.Plan
	s.meter.Within(s.meter.Left()/4, func() { witness, answer = s.start(s.without(victims), m.area.domain) })
	if answer == budget.Yes && offer {
		s.offer(choice{units: victims, domain: m.area.domain, witness: witness}, s.loadsOf(witness))
	}
	m.judged[key] = answer
	return answer
}
