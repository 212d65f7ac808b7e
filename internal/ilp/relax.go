package ilp

import (
	"math"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/lp"
)

// largestTableau is the number of cells past which a dense linear program costs
// more than it saves. Larger models are searched by propagation alone.
const largestTableau = 1 << 21

// A relaxation is the linear program of a model. It catches up with the model's
// rows and ranges at each solve.
type relaxation struct {
	model     *Model
	objective Expr
	program   *lp.Program // nil until needed, and again when rounding errors have built up
	scales    []float64   // what each row was divided by
}

// solve answers No only with a proof in integers. After Yes, r.program has the
// optimum.
func (r *relaxation) solve() budget.Answer {
	m := r.model
	if len(m.rows)*len(m.vars) > largestTableau {
		return budget.Unknown
	}
	r.catchUp()
	answer := r.program.Solve(m.meter)
	if answer == budget.Yes || answer == budget.No && r.refutes(r.program.Certificate()) {
		return answer
	}
	r.program = nil
	return budget.Unknown
}

func (r *relaxation) catchUp() {
	m := r.model
	if r.program == nil {
		// A slight and uneven cost on everything keeps the simplex from stalling
		// on ties, and leans towards the variables that were made first.
		costs := make([]float64, len(m.vars))
		for v := range costs {
			costs[v] = -1e-6 * (1 + (float64(v)+float64(v*v%7)/8)/float64(len(costs)))
		}
		for _, t := range r.objective {
			costs[t.Var] += float64(t.Factor)
		}
		r.program, r.scales = lp.New(costs), r.scales[:0]
	}
	for _, row := range m.rows[r.program.Rows():] {
		scale, dense := 1.0, make([]float64, len(m.vars))
		for _, t := range row.terms {
			scale = max(scale, math.Abs(float64(t.Factor)))
		}
		for _, t := range row.terms {
			dense[t.Var] = float64(t.Factor) / scale
		}
		r.program.AddRow(dense, 0)
		r.scales = append(r.scales, scale)
		m.meter.Spend(len(dense))
	}
	for i := range m.rows {
		r.program.SetLimit(i, float64(m.rows[i].limit)/r.scales[i])
	}
	for v := range m.vars {
		r.program.SetRange(v, float64(m.vars[v].lo), float64(m.vars[v].hi))
	}
	m.meter.Spend(len(m.rows) + len(m.vars))
}

// refutes reports whether the rows, added up with about the given multiples,
// cannot hold within the current ranges. Any non-negative multiples give a valid
// inequality, so rounding them can lose the proof but not fake one.
func (r *relaxation) refutes(multiples []float64) bool {
	m := r.model
	var magnitude float64
	for i := range multiples {
		multiples[i] /= r.scales[i]
		if multiples[i] > 0 {
			magnitude += float64(multiples[i] * (m.magnitude(m.rows[i].terms) + math.Abs(float64(m.rows[i].limit)) + 1))
		}
	}
	if !(magnitude > 0 && magnitude < math.MaxFloat64) {
		return false
	}
	factors, slack := make([]int64, len(m.vars)), int64(0)
	for i, multiple := range multiples {
		if k := int64(multiple / magnitude * largestSum); k > 0 { // as large as it can be with no sum overflowing
			slack += k * m.rows[i].limit
			for _, t := range m.rows[i].terms {
				factors[t.Var] += k * t.Factor
			}
			m.meter.Spend(len(m.rows[i].terms))
		}
	}
	for v, factor := range factors {
		slack -= min(factor*m.vars[v].lo, factor*m.vars[v].hi)
	}
	return slack < 0
}
