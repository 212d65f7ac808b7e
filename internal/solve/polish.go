package solve

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/problem"
)

// A cost says how far a placement is from the preferences of its units. Its terms
// are compared in order. For each depth of the tree they are the extra domains at
// each level, widest first, and then how far the largest share is more than one
// above the smallest. A domain is extra if it is not a unit's first and has none
// of its bound members. Units of one depth are added up.
type cost []int

func (c cost) ideal() bool { return len(c) == 0 || slices.Max(c) == 0 }

// preferring calls visit for each unit that has a preference, with the index of
// its first term. It returns the number of terms.
func (s *Search) preferring(visit func(u *unit, term int)) (terms int) {
	var width int
	for _, u := range s.Units {
		width = max(width, len(u.Preferred))
	}
	for _, u := range s.Units {
		if len(u.Preferred) == 0 {
			continue
		}
		term := 0
		for above := u.Parent; above != nil; above = above.Parent {
			term += width + 1
		}
		visit(u, term)
		terms = max(terms, term+width+1)
	}
	return terms
}

func (s *Search) zeroCost() cost { return make(cost, s.preferring(func(*unit, int) {})) }

// boundShares returns the bound members of u in each domain of a level.
func (s *Search) boundShares(u *unit, level problem.Partition) map[problem.Part]int {
	shares := map[problem.Part]int{}
	for _, slot := range u.Bound {
		if s.Table.Present(slot) {
			shares[level.Of(slot)]++
		}
	}
	return shares
}

func (s *Search) measure() cost {
	c := s.zeroCost()
	s.preferring(func(u *unit, term int) {
		var shares map[problem.Part]int
		for i := range u.Preferred {
			level := s.level(u.Preferred[:i+1])
			shares = map[problem.Part]int{}
			for slot, n := range s.members(u) {
				if s.Table.Present(slot) {
					shares[level.Of(slot)] += n
				}
			}
			c[term+i] += max(len(shares)-max(len(s.boundShares(u, level)), 1), 0)
		}
		if counts := slices.Collect(maps.Values(shares)); u.Balanced && len(counts) > 0 {
			c[term+len(u.Preferred)] += max(slices.Max(counts)-slices.Min(counts)-1, 0)
		}
	})
	return c
}

// polish searches for a placement of as many pods at a lower cost.
func (d *decision) polish() {
	if d.in == nil || len(d.Root.Nominated) > 0 || d.greedyIsClosest() {
		return
	}
	for _, c := range d.candidates {
		if c.room >= d.pods && !d.cost.ideal() && d.meter.Left() > 0 {
			d.polishIn(c)
		}
	}
}

// greedyIsClosest reports whether the best placement is known to have the least
// cost. Taking the largest domains first is exact for one shape at one level.
func (d *decision) greedyIsClosest() bool {
	u := d.Root
	if d.cost.ideal() {
		return true
	}
	if len(u.Lots) != 1 || d.Shapes[u.Lots[0].Shape].Coupled() || u.Balanced || !slices.Equal(u.Levels[:len(u.Preferred)], u.Preferred) {
		return false
	}
	if slices.ContainsFunc(u.Preferred, func(key string) bool { return !d.Table.OnAll(d.Table.Column(key)) }) {
		return false // a node without the label counts as a domain, and is tried last
	}
	wider := d.cost[:len(u.Preferred)-1]
	return len(wider) == 0 || len(u.Bound) == 0 && wider.ideal()
}

// polishIn lowers one term after another, and gives up at one that must rise.
func (d *decision) polishIn(c *candidate) {
	d.clear()
	var levels []problem.Partition
	d.preferring(func(u *unit, _ int) {
		for i := range u.Preferred {
			levels = append(levels, d.level(u.Preferred[:i+1]))
		}
	})
	m := d.newModel(c.domain, levels)
	defer d.note(budget.Search, c.domain, d.pods)
	m.AtLeast(m.pods, int64(d.pods))
	for i, term := range m.terms() {
		if len(term) == 0 {
			continue
		}
		// Where c is the best, only a lower value is news.
		known, most := d.in == c, int64(d.cost[i])
		if known {
			most--
		}
		found, _ := m.maximize(term.Times(-1), -most)
		switch {
		case found != nil:
			m.realize(found)
			d.offer(c)
			d.clear()
			m.AtMost(term, term.At(found.point))
		case known:
			m.AtMost(term, most+1)
		default:
			return
		}
	}
}

// terms returns an expression for each term of the cost. It can be as low as the
// placement's term, and no lower.
func (m *model) terms() []ilp.Expr {
	terms := make([]ilp.Expr, len(m.s.zeroCost()))
	m.s.preferring(func(u *unit, term int) {
		var shares []modelShare
		for i := range u.Preferred {
			shares = m.shares(u, m.s.level(u.Preferred[:i+1]))
			var opened ilp.Expr
			for _, sh := range shares {
				opened = append(opened, sh.opened...)
			}
			if !slices.ContainsFunc(u.Bound, m.s.Table.Present) {
				opened = m.beyondOne(opened)
			}
			terms[term+i] = append(terms[term+i], opened...)
		}
		if u.Balanced {
			terms[term+len(u.Preferred)] = append(terms[term+len(u.Preferred)], m.beyondOne(m.gap(u, shares))...)
		}
	})
	return terms
}

// beyondOne returns an expression that is at least zero and at least e-1.
func (m *model) beyondOne(e ilp.Expr) ilp.Expr {
	v := m.Amount(m.Top(e))
	m.AtMost(e.Plus(-1, v), 1)
	return ilp.Sum(v)
}

// A modelShare is the members of a unit in one domain.
type modelShare struct {
	bound int64
	pods  ilp.Expr
	// opened is 1 if there are pods. It is empty if there are bound members.
	opened ilp.Expr
}

func (m *model) shares(u *unit, level problem.Partition) (shares []modelShare) {
	bound := m.s.boundShares(u, level)
	for _, r := range m.regions(level) {
		sh := modelShare{bound: int64(bound[r.part])}
		sh.pods = total(slices.DeleteFunc(r.cells, func(c cell) bool { return !u.Contains(c.lot.Unit) }))
		if delete(bound, r.part); sh.bound == 0 {
			sh.opened = m.any(sh.pods)
		}
		if sh.bound > 0 || len(sh.pods) > 0 {
			shares = append(shares, sh)
		}
	}
	for _, n := range slices.Sorted(maps.Values(bound)) { // the domains that have no room
		shares = append(shares, modelShare{bound: int64(n)})
	}
	return shares
}

func (m *model) gap(u *unit, shares []modelShare) ilp.Expr {
	top := int64(u.Size + len(u.Bound))
	largest, smallest := m.Amount(top), m.Amount(top)
	m.AtMost(ilp.Sum(smallest).Plus(-1, largest), 0)
	for _, sh := range shares {
		m.AtMost(slices.Clone(sh.pods).Plus(-1, largest), -sh.bound)
		short := sh.pods.Times(-1).Plus(1, smallest)
		if sh.bound > 0 {
			m.AtMost(short, sh.bound)
		} else { // a domain that is not used has no share
			m.AtMost(append(short, sh.opened.Times(top)...), top)
		}
	}
	return ilp.Sum(largest).Plus(-1, smallest)
}
