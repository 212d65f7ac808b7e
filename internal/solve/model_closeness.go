package solve

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/problem"
)

// terms returns an expression for each term of the cost. It can be as low as the
// placement's term, and no lower.
func (m *model) terms() []ilp.Expr {
	terms := make([]ilp.Expr, len(m.s.closeness.zeroCost()))
	m.s.closeness.preferring(func(u *unit, term int) {
		var shares []modelShare
		for i := range u.Preferred {
			shares = m.shares(u, m.s.closeness.level(u.Preferred[:i+1]))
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
	bound := m.s.closeness.boundShares(u, level)
	for _, r := range m.regions(level) {
		sh := modelShare{bound: int64(bound[r.part])}
		sh.pods = total(slices.DeleteFunc(r.cells, func(c cell) bool { return !u.Contains(c.lot.Unit) }))
		delete(bound, r.part)
		if sh.bound == 0 {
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
