package lp_test

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/lp"
)

// A solution is optimal if it is feasible, no column is worth more than it costs, and the duals add up to its cost.
func TestCoveringsAreOptimalByDuality(t *testing.T) {
	const within = 1e-3
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		draw := func(n, top int) (values []float64) {
			for range n {
				values = append(values, float64(1+rng.IntN(top)))
			}
			return values
		}
		needs, limits := draw(1+rng.IntN(6), 9), draw(rng.IntN(3), 4)
		penalties := draw(len(needs), 30)
		program := lp.NewCovering(needs, penalties, limits)
		var costs []float64
		var columns [][]lp.Entry
		for range 12 {
			var entries []lp.Entry
			for row := range len(needs) + len(limits) {
				if rng.IntN(2) == 0 {
					entries = append(entries, lp.Entry{Row: row, Amount: float64(1 + rng.IntN(3))})
				}
			}
			costs, columns = append(costs, float64(rng.IntN(8))), append(columns, entries)
			program.AddColumn(costs[len(costs)-1], entries)
			require.True(t, program.Solve(budget.New(context.Background(), 1e6)), "seed %d", seed)

			var cost, bound float64
			sums := make([]float64, len(needs)+len(limits))
			for j, amount := range program.Amounts() {
				var worth float64
				for _, e := range columns[j] {
					sums[e.Row], worth = sums[e.Row]+amount*e.Amount, worth+e.Amount*program.Dual(e.Row)
				}
				require.LessOrEqual(t, worth, costs[j]+within, "seed %d", seed)
				cost += amount * costs[j]
			}
			for row, need := range needs {
				require.InDelta(t, penalties[row]/2, program.Dual(row), penalties[row]/2+within, "seed %d", seed)
				cost, bound = cost+penalties[row]*max(need-sums[row], 0), bound+need*program.Dual(row)
			}
			for i, limit := range limits {
				require.LessOrEqual(t, sums[len(needs)+i], limit+within, "seed %d", seed)
				require.LessOrEqual(t, program.Dual(len(needs)+i), within, "seed %d", seed)
				bound += limit * program.Dual(len(needs)+i)
			}
			require.InDelta(t, cost, bound, within, "seed %d", seed)
			require.InDelta(t, cost, program.Cost(), within, "seed %d", seed)
		}
	}
}
