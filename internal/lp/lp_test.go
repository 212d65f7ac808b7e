package lp_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/lp"
)

const tolerance = 1e-6

// A mirror is a program with a plain copy of what it was told. Duality lets the
// copy confirm any answer: an optimum by prices that bound every solution at the
// same value, and a refusal by a sum of rows that cannot hold.
type mirror struct {
	*lp.Program
	objective, lo, hi, limits []float64
	rows                      [][]float64
}

func randomVector(rng *rand.Rand, n int) []float64 {
	vector := make([]float64, n)
	for i := range vector {
		vector[i] = float64(rng.IntN(7) - 3) // few values, so that ties and zeros are common
	}
	return vector
}

func newMirror(rng *rand.Rand) *mirror {
	n := 1 + rng.IntN(8)
	m := &mirror{objective: randomVector(rng, n), lo: make([]float64, n), hi: make([]float64, n)}
	m.Program = lp.New(m.objective)
	m.LongSteps = rng.IntN(2) == 0
	return m
}

func (m *mirror) change(rng *rand.Rand) {
	limit := float64(rng.IntN(16) - 3)
	switch choice := rng.IntN(4); {
	case choice == 0:
		row := randomVector(rng, len(m.lo))
		m.rows, m.limits = append(m.rows, row), append(m.limits, limit)
		m.AddRow(row, limit)
	case choice == 1 && m.Rows() > 0:
		i := rng.IntN(m.Rows())
		m.limits[i] = limit
		m.SetLimit(i, limit)
	default:
		v := rng.IntN(len(m.lo))
		m.lo[v] = float64(rng.IntN(4) - 2)
		m.hi[v] = m.lo[v] + float64(rng.IntN(6))
		m.SetRange(v, m.lo[v], m.hi[v])
	}
}

// bound returns the most that objective·x + Σ prices[i] × (slack of row i) can be.
func (m *mirror) bound(objective, prices []float64) float64 {
	bound := dot(prices, m.limits)
	for v, slope := range objective {
		for i, price := range prices {
			slope -= price * m.rows[i][v]
		}
		bound += math.Max(slope*m.lo[v], slope*m.hi[v])
	}
	return bound
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func (m *mirror) requireOptimal(t *testing.T) {
	t.Helper()
	x := make([]float64, len(m.lo))
	for v := range x {
		x[v] = m.Value(v)
		require.True(t, m.lo[v]-tolerance <= x[v] && x[v] <= m.hi[v]+tolerance, "variable %d is out of range", v)
	}
	for i, row := range m.rows {
		require.LessOrEqual(t, dot(row, x), m.limits[i]+tolerance)
	}
	require.False(t, slices.ContainsFunc(m.Duals(), math.Signbit))
	require.InDelta(t, dot(m.objective, x), m.bound(m.objective, m.Duals()), tolerance)
}

func (m *mirror) requireRefuted(t *testing.T) {
	t.Helper()
	require.False(t, slices.ContainsFunc(m.Certificate(), math.Signbit))
	require.Less(t, m.bound(make([]float64, len(m.lo)), m.Certificate()), -1e-9)
}

func TestEveryAnswerHasItsProofAsTheProgramChanges(t *testing.T) {
	answers := map[budget.Answer]int{}
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		m := newMirror(rng)
		for range 40 {
			m.change(rng)
			answer := m.Solve(budget.New(context.Background(), 1e6))
			answers[answer]++
			switch answer {
			case budget.Yes:
				m.requireOptimal(t)
			case budget.No:
				m.requireRefuted(t)
			case budget.Unknown:
				t.Fatalf("seed %d: gave up", seed)
			}
		}
	}
	assert.Greater(t, min(answers[budget.Yes], answers[budget.No]), 2000, "both answers must be common")
}

func TestSolveResumesAfterASpentMeter(t *testing.T) {
	p := lp.New([]float64{3, 5})
	p.SetRange(0, 0, 4)
	p.SetRange(1, 0, 6)
	p.AddRow([]float64{3, 2}, 18)

	require.Equal(t, budget.Unknown, p.Solve(budget.New(context.Background(), 0)))
	require.Equal(t, budget.Yes, p.Solve(budget.New(context.Background(), 100)))
	assert.InDeltaSlice(t, []float64{2, 6}, []float64{p.Value(0), p.Value(1)}, tolerance)
	assert.InDeltaSlice(t, []float64{1}, p.Duals(), tolerance)
}
