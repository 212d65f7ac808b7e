package lp

import (
	"math"

	"github.com/muster/muster/internal/budget"
)

// A Covering minimises the cost of columns, taken in any non-negative amounts, that meet
// some needs within some limits. It is the master program of column generation, and is solved
// by the revised primal simplex method (Chvátal, chapter 7): a pivot takes O(rows² + entries),
// where that of a [Program] would take O(rows × columns).
//
// Its rows are the needs and then the limits. A need may also go unmet, at a penalty, so that
// there is always a solution.
type Covering struct {
	columns []column // the slack of each row, the surplus of each need, and then those added
	added   int      // the index of the first that was added

	basic   []int       // by row
	inverse [][]float64 // of the basis, by column
	values  []float64   // of basic
	duals   []float64

	direction []float64 // scratch for pivot
}

type column struct {
	cost    float64
	entries []Entry
}

// An Entry is what one unit of a column adds to a row.
type Entry struct {
	Row    int
	Amount float64
}

// NewCovering returns a program without columns. Each need has a penalty.
func NewCovering(needs, penalties, limits []float64) *Covering {
	rows := len(needs) + len(limits)
	c := &Covering{duals: make([]float64, rows), direction: make([]float64, rows), added: rows + len(needs)}
	c.values = append(append(c.values, needs...), limits...)
	copy(c.duals, penalties)
	cells := make([]float64, rows*rows)
	for i := range rows {
		c.columns = append(c.columns, column{c.duals[i], []Entry{{i, 1}}})
		c.basic, c.inverse = append(c.basic, i), append(c.inverse, cells[i*rows:(i+1)*rows])
		c.inverse[i][i] = 1
		// Slight and uneven changes keep the simplex from stalling on ties. They only loosen.
		nudge := float64(feasibleWithin * float64(1+i*i%13+i%7))
		if i < len(needs) {
			nudge = -nudge
		}
		c.values[i] = max(c.values[i]+nudge, 0)
	}
	for i := range needs {
		c.columns = append(c.columns, column{0, []Entry{{i, -1}}})
	}
	return c
}

// AddColumn adds a column, and keeps its entries.
func (c *Covering) AddColumn(cost float64, entries []Entry) {
	c.columns = append(c.columns, column{cost, entries})
}

// Solve goes on from the last solution, and reports whether it reached an optimum. The solution
// is feasible either way.
func (c *Covering) Solve(meter *budget.Meter) bool {
	for range 50 * (len(c.basic) + 1) {
		j, saving, entries := c.entering()
		if j < 0 {
			return true
		}
		steps, ok := c.pivot(j, saving)
		if !meter.Spend(steps+entries/3) || !ok {
			break
		}
	}
	return false
}

// entering returns the column that saves most for each unit, or -1, and the entries that it read.
func (c *Covering) entering() (best int, saving float64, entries int) {
	best, saving = -1, 1e-9
	for j, col := range c.columns {
		worth := -col.cost
		for _, e := range col.entries {
			worth += float64(e.Amount * c.duals[e.Row])
		}
		if worth > saving {
			best, saving = j, worth
		}
		entries += 1 + len(col.entries)
	}
	return best, saving, entries
}

// pivot brings column j into the basis. It fails only through rounding errors, as no cost is negative.
func (c *Covering) pivot(j int, saving float64) (steps int, ok bool) {
	direction := c.direction
	clear(direction)
	for _, e := range c.columns[j].entries {
		addScaled(direction, c.inverse[e.Row], e.Amount)
	}
	leaving, amount := -1, math.Inf(1)
	for i, d := range direction {
		if d < smallestPivot {
			continue
		}
		if ratio := max(c.values[i], 0) / d; ratio < amount-negligible || ratio < amount+negligible && d > direction[leaving] {
			leaving, amount = i, ratio
		}
	}
	if leaving < 0 {
		return len(direction), false
	}
	addScaled(c.values, direction, -amount)
	c.values[leaving], c.basic[leaving] = amount, j
	updated := len(c.columns[j].entries) + 8
	for row, col := range c.inverse {
		if factor := col[leaving] / direction[leaving]; math.Abs(factor) > negligible {
			addScaled(col, direction, -factor)
			col[leaving] = factor
			c.duals[row] -= float64(saving * factor)
			updated++
		}
	}
	return updated * (1 + len(direction)/12), true
}

// Cost returns that of the solution, penalties included.
func (c *Covering) Cost() (cost float64) {
	for i, j := range c.basic {
		cost += float64(c.columns[j].cost * c.values[i])
	}
	return cost
}

// Amounts returns how much the solution takes of each column that was added.
func (c *Covering) Amounts() []float64 {
	amounts := make([]float64, len(c.columns)-c.added)
	for i, j := range c.basic {
		if j >= c.added {
			amounts[j-c.added] = max(c.values[i], 0)
		}
	}
	return amounts
}

// Dual returns what one more in a row would cost. At an optimum it is not negative for a
// need, and not positive for a limit.
func (c *Covering) Dual(row int) float64 { return c.duals[row] }
