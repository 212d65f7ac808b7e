package ilp_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
)

func accept([]int64) ilp.Ruling { return ilp.Ruling{Answer: budget.Yes} }

func TestAnUnsureJudgeCostsTheProof(t *testing.T) {
	m := ilp.New(newMeter(1e6))
	x := m.Amount(5)
	point, proved := m.Maximize(ilp.Sum(x), 0, func(point []int64) ilp.Ruling {
		if point[x] == 5 {
			return ilp.Ruling{Answer: budget.Unknown, Blame: []ilp.Var{x}}
		}
		return accept(point)
	})
	assert.Equal(t, []int64{4}, point)
	assert.False(t, proved)
}

func TestOversizedConstraintsHoldToTheUnit(t *testing.T) {
	for limit, want := range map[int64]int64{1<<62 + 1: 2, 1 << 62: 1} {
		m := ilp.New(newMeter(1e6))
		x, y := m.Amount(1), m.Amount(1)
		m.AtMost(ilp.Expr{{x, 1 << 61}, {y, 1<<61 + 1}}, limit)
		point, proved := m.Maximize(ilp.Sum(x, y), 0, accept)
		require.True(t, proved)
		assert.Equal(t, want, point[x]+point[y])
	}
}

func TestTop(t *testing.T) {
	m := ilp.New(newMeter(0))
	x, y := m.Amount(3), m.Amount(4)
	assert.EqualValues(t, 6, m.Top(ilp.Expr{{x, 2}, {y, -1}}))
	assert.Equal(t, int64(math.MaxInt64), m.Top(ilp.Expr{{x, 1 << 62}, {y, 1 << 62}}))
}

// pigeonholes gives each pigeon at most one hole and each hole at most one
// pigeon, and returns the number of pigeons that have a hole.
func pigeonholes(m *ilp.Model, pigeons, holes int) (housed ilp.Expr) {
	byHole := make([]ilp.Expr, holes)
	for range pigeons {
		var choices []ilp.Var
		for h := range byHole {
			choices = append(choices, m.Decision(1))
			byHole[h] = byHole[h].Plus(1, choices[h])
		}
		m.AtMost(ilp.Sum(choices...), 1)
		housed = housed.Plus(1, choices...)
	}
	for _, e := range byHole {
		m.AtMost(e, 1)
	}
	return housed
}

func TestTheRelaxationRefutesOnePigeonTooMany(t *testing.T) {
	m := ilp.New(newMeter(2e7))
	housed := pigeonholes(m, 31, 30) // 30! ways to fail without a bound
	point, proved := m.Maximize(housed, 0, accept)
	require.True(t, proved)
	assert.EqualValues(t, 30, housed.At(point))
}

func TestAModelTooLargeToRelaxIsStillSolved(t *testing.T) {
	const length = 2000
	m := ilp.New(newMeter(1e7))
	chain := []ilp.Var{m.Amount(9)}
	m.AtMost(ilp.Sum(chain[0]), 7)
	for i := range length {
		chain = append(chain, m.Amount(9))
		m.AtMost(ilp.Sum(chain[i+1]).Plus(-1, chain[i]), 0)
	}
	point, proved := m.Maximize(ilp.Sum(chain[length]), 0, accept)
	require.True(t, proved)
	assert.EqualValues(t, 7, point[chain[length]])
}

func TestKnapsacksAgreeWithDynamicProgramming(t *testing.T) {
	const items, capacity = 30, 1000
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		m := ilp.New(newMeter(1e7))
		var weights, values ilp.Expr
		var best [capacity + 1]int64
		for range items {
			x, weight, value := m.Amount(1), 1+rng.Int64N(150), 1+rng.Int64N(150)
			weights, values = weights.Plus(weight, x), values.Plus(value, x)
			for room := int64(capacity); room >= weight; room-- {
				best[room] = max(best[room], best[room-weight]+value)
			}
		}
		m.AtMost(weights, capacity)
		point, proved := m.Maximize(values, 0, accept)
		require.True(t, proved, "seed %d", seed)
		require.Equal(t, best[capacity], values.At(point), "seed %d", seed)
	}
}

// BenchmarkSteps reports what one step of the meter costs.
func BenchmarkSteps(b *testing.B) {
	for name, build := range map[string]func(*ilp.Model) ilp.Expr{
		"pivots":      func(m *ilp.Model) ilp.Expr { return pigeonholes(m, 61, 60) },
		"propagation": func(m *ilp.Model) ilp.Expr { return pigeonholes(m, 121, 120) },
		"branches":    marketSplit,
	} {
		b.Run(name, func(b *testing.B) {
			var steps int64
			for range b.N {
				meter := newMeter(2e7)
				m := ilp.New(meter)
				m.Maximize(build(m), 0, accept)
				steps += meter.Used()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(steps), "ns/step")
		})
	}
}

// marketSplit asks for items that halve four random sums at once, which no
// linear bound helps with.
func marketSplit(m *ilp.Model) ilp.Expr {
	rng := rand.New(rand.NewPCG(1, 0))
	sums := make([]ilp.Expr, 4)
	for range 30 {
		x := m.Amount(1)
		for i := range sums {
			sums[i] = sums[i].Plus(rng.Int64N(100), x)
		}
	}
	for _, e := range sums {
		m.AtMost(e, m.Top(e)/2)
		m.AtLeast(e, m.Top(e)/2)
	}
	return nil
}
