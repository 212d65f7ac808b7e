package ilp_test

import (
	"context"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
)

// A rule is the constraint terms ≤ limit.
type rule struct {
	terms ilp.Expr
	limit int64
}

func valueOf(e ilp.Expr, point []int64) *big.Int {
	sum := new(big.Int)
	for _, t := range e {
		sum.Add(sum, new(big.Int).Mul(big.NewInt(t.Factor), big.NewInt(point[t.Var])))
	}
	return sum
}

func (r rule) brokenBy(point []int64) bool {
	return valueOf(r.terms, point).Cmp(big.NewInt(r.limit)) > 0
}

// A ban refuses the points that have, or with andAbove reach, certain values.
type ban struct {
	vars     []ilp.Var
	values   []int64 // by variable
	andAbove bool
}

func (b ban) brokenBy(point []int64) bool {
	return !slices.ContainsFunc(b.vars, func(v ilp.Var) bool {
		return point[v] < b.values[v] || point[v] > b.values[v] && !b.andAbove
	})
}

// A program is small enough to be solved by trying every point.
type program struct {
	tops      []int64
	objective ilp.Expr
	floor     int64
	rules     []rule
	hidden    []rule // known only to the judge, which adds each when it is broken
	bans      []ban  // known only to the judge, which blames their variables
}

func (p *program) allows(point []int64) bool {
	return !slices.ContainsFunc(slices.Concat(p.rules, p.hidden), func(r rule) bool { return r.brokenBy(point) }) &&
		!slices.ContainsFunc(p.bans, func(b ban) bool { return b.brokenBy(point) }) &&
		valueOf(p.objective, point).Int64() >= p.floor
}

// optimum tries every way to complete a point.
func (p *program) optimum(point []int64) (best int64, found bool) {
	if len(point) == len(p.tops) {
		return valueOf(p.objective, point).Int64(), p.allows(point)
	}
	for value := range p.tops[len(point)] + 1 {
		if v, ok := p.optimum(append(point, value)); ok && (!found || v > best) {
			best, found = v, true
		}
	}
	return best, found
}

func (p *program) model(meter *budget.Meter) *ilp.Model {
	m := ilp.New(meter)
	for v, top := range p.tops {
		if v%3 == 2 {
			m.Decision(top)
		} else {
			m.Amount(top)
		}
	}
	for i, r := range p.rules {
		if i%2 == 0 {
			m.AtMost(r.terms, r.limit)
		} else {
			m.AtLeast(r.terms.Times(-1), -r.limit)
		}
	}
	return m
}

func (p *program) judge(m *ilp.Model) ilp.Judge {
	return func(point []int64) ilp.Ruling {
		for _, r := range p.hidden {
			if r.brokenBy(point) {
				m.AtMost(r.terms, r.limit)
				return ilp.Ruling{Answer: budget.No}
			}
		}
		for _, b := range p.bans {
			if b.brokenBy(point) {
				return ilp.Ruling{Answer: budget.No, Blame: b.vars, AndAbove: b.andAbove}
			}
		}
		return ilp.Ruling{Answer: budget.Yes}
	}
}

// requireSound checks that a point is allowed, and that a proof is true.
func (p *program) requireSound(t *testing.T, point []int64, proved bool) {
	t.Helper()
	if point != nil {
		require.True(t, p.allows(point), "%v in %+v", point, p)
		for v, value := range point {
			require.True(t, 0 <= value && value <= p.tops[v], "%v in %+v", point, p)
		}
	}
	if !proved {
		return
	}
	best, found := p.optimum(nil)
	require.Equal(t, found, point != nil, "%+v", p)
	if found {
		require.Equal(t, best, p.objective.At(point), "%+v", p)
	}
}

type generator struct {
	*rand.Rand
	tops []int64
}

func (g generator) small() int64 { return g.Int64N(13) - 6 }

// huge factors differ only in the bits that rounding drops.
func (g generator) huge() int64 { return (g.Int64N(7)-3)<<61 + g.small() }

func (g generator) expr(factor func() int64) (e ilp.Expr) {
	for range g.IntN(6) {
		e = e.Plus(factor(), ilp.Var(g.IntN(len(g.tops))))
	}
	return e
}

func (g generator) point() (point []int64) {
	for _, top := range g.tops {
		point = append(point, g.Int64N(top+1))
	}
	return point
}

// rules pass close to points of the box, so that few are idle or impossible.
func (g generator) rules(factor func() int64) (rules []rule) {
	for range g.IntN(4) {
		r := rule{g.expr(factor), math.MaxInt64}
		if limit := valueOf(r.terms, g.point()); limit.BitLen() < 63 {
			r.limit = limit.Int64() + g.Int64N(4) - 1
		}
		rules = append(rules, r)
	}
	return rules
}

func (g generator) bans() (bans []ban) {
	for range g.IntN(6) {
		b := ban{values: g.point(), andAbove: g.IntN(3) == 0}
		for range 1 + g.IntN(3) {
			b.vars = append(b.vars, ilp.Var(g.IntN(len(g.tops))))
		}
		bans = append(bans, b)
	}
	return bans
}

// randomProgram mixes, by the bits of the seed, huge factors and both kinds of judge.
func randomProgram(seed uint64) *program {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for range 1 + g.IntN(5) {
		g.tops = append(g.tops, g.Int64N(5))
	}
	factor := g.small
	if seed&1 != 0 {
		factor = g.huge
	}
	p := &program{tops: g.tops, objective: g.expr(g.small), floor: math.MinInt64, rules: g.rules(factor)}
	if seed&2 != 0 {
		p.hidden = g.rules(factor)
	}
	if seed&4 != 0 {
		p.bans = g.bans()
	}
	if seed&8 != 0 {
		p.floor = g.small()
	}
	return p
}

func newMeter(steps int64) *budget.Meter { return budget.New(context.Background(), steps) }

// agreesWithBruteForce asks one model twice, since it must be left as it was found.
func agreesWithBruteForce(t *testing.T, seed uint64) {
	t.Helper()
	p := randomProgram(seed)
	m := p.model(newMeter(1e7))
	for range 2 {
		point, proved := m.Maximize(p.objective, p.floor, p.judge(m))
		require.True(t, proved, "seed %d", seed)
		p.requireSound(t, point, proved)
		p.objective = p.objective.Times(-1)
	}
}

func TestMaximizeAgreesWithBruteForce(t *testing.T) {
	for seed := range uint64(3000) {
		agreesWithBruteForce(t, seed)
	}
}

func FuzzMaximize(f *testing.F) {
	f.Add(uint64(1<<32 - 1))
	f.Fuzz(agreesWithBruteForce)
}

func TestASpentMeterNeverGivesAFalseProof(t *testing.T) {
	var cutShort int
	for seed := range uint64(400) {
		p := randomProgram(seed)
		for steps, proved := int64(0), false; !proved; steps += 1 + steps/16 {
			m := p.model(newMeter(steps))
			var point []int64
			point, proved = m.Maximize(p.objective, p.floor, p.judge(m))
			p.requireSound(t, point, proved)
			if point != nil && !proved {
				cutShort++
			}
		}
	}
	assert.Positive(t, cutShort, "a search that is cut short keeps its best point")
}
