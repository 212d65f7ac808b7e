package solve

import (
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
)

// checkVolumes asks whether the volume claims of all nodes can be met together. If not, Hall's
// theorem names volumes that too many claims depend on, which is a row that every placement meets.
// The classes are fine enough that other patterns for the same cells would fare no better.
func (m *model) checkVolumes(found *solution) ilp.Ruling {
	if !m.s.Volumes.Tied() {
		return ilp.Ruling{Answer: budget.Yes}
	}
	assigned := m.assignments(found)
	m.s.meter.Spend(40 * len(assigned))
	lack := m.s.Volumes.Serve(assigned)
	if lack == nil {
		return ilp.Ruling{Answer: budget.Yes}
	}
	ruling := ilp.Ruling{Answer: budget.No, AndAbove: true}
	var claims ilp.Expr
	for _, a := range m.classes {
		for _, c := range a.cells {
			if found.point[c.Var] > 0 && m.s.Shapes[c.lot.Shape].Competes() {
				ruling.Blame = append(ruling.Blame, c.Var)
			}
		}
		if !lack.Shared {
			claims = append(claims, weighted(a.cells, func(shape int) int64 { return lack.Weight(shape, a.nodes[0]) })...)
		}
		m.s.meter.Spend(16 * len(a.cells))
	}
	if !lack.Shared {
		m.AtMost(claims, lack.Volumes)
	}
	return ruling
}
