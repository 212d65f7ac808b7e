package solve

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// A solution is a point of the model with all that makes it a placement.
type solution struct {
	point    []int64
	patterns map[*nodeClass][][]int // by node and shape
	moves    []move
}

// check packs each class with the pods that a point gives it, and then looks for
// an order in which they pass their couplings.
func (m *model) check(point []int64) (*solution, ilp.Ruling) {
	found := &solution{point: point, patterns: map[*nodeClass][][]int{}}
	demands := map[*nodeClass][]int{}
	var refusal ilp.Ruling
	for _, a := range m.classes {
		demand, used := make([]int, len(m.s.Shapes)), []ilp.Var(nil)
		for _, c := range a.cells {
			if point[c.Var] > 0 {
				demand[c.lot.Shape], used = demand[c.lot.Shape]+int(point[c.Var]), append(used, c.Var)
			}
		}
		demands[a] = demand
		m.s.meter.Spend(16 + len(a.cells))
		if used == nil {
			continue
		}
		result := m.pack(a, demand)
		if result.Answer == budget.Yes {
			found.patterns[a] = result.Patterns
			continue
		}
		// What does not fit a node class does not fit with more beside it.
		refusal = ilp.Ruling{Answer: result.Answer, Blame: used, AndAbove: true}
		if result.Weights == nil {
			break
		}
		m.AtMost(weighted(a.cells, func(shape int) int64 { return result.Weights[shape] }), result.Limit)
	}
	if refusal.Blame != nil {
		return nil, refusal
	}
	if ruling := m.checkVolumes(found); ruling.Answer != budget.Yes {
		return nil, ruling
	}
	if ruling := m.checkTies(found); ruling.Answer != budget.Yes {
		return nil, ruling
	}

	var answer budget.Answer
	m.s.meter.Within(m.s.meter.Left()/2, func() {
		found.moves, answer = m.s.sequence(m.items(func(a *nodeClass, shape int) int { return demands[a][shape] }))
	})
	if answer != budget.Yes {
		return nil, ilp.Ruling{Answer: answer, Blame: m.orderedCells()}
	}
	return found, ilp.Ruling{Answer: budget.Yes}
}

// assignments returns the pods that the patterns of a solution put on each node.
func (m *model) assignments(found *solution) (assigned []problem.Assignment) {
	for _, a := range m.classes {
		for i, pattern := range found.patterns[a] {
			for shape, n := range pattern {
				if n > 0 {
					assigned = append(assigned, problem.Assignment{Shape: shape, Slot: a.nodes[i], Pods: n})
				}
			}
		}
	}
	return assigned
}

// checkTies asks whether the claims of all nodes can be met together. The classes are
// fine enough that other patterns for the same cells would fare no better.
func (m *model) checkTies(found *solution) ilp.Ruling {
	if m.s.Ties == nil {
		return ilp.Ruling{Answer: budget.Yes}
	}
	assigned := m.assignments(found)
	m.s.meter.Spend(100 * len(assigned))
	answer, blamed := m.s.Ties.Serve(assigned)
	if answer == budget.Yes {
		return m.checkInFull(assigned)
	}
	ruling := ilp.Ruling{Answer: answer, AndAbove: true}
	slices.Sort(blamed)
	for _, a := range m.classes {
		if !slices.ContainsFunc(a.nodes, func(slot ledger.Slot) bool {
			_, found := slices.BinarySearch(blamed, slot)
			return found
		}) {
			continue
		}
		for _, c := range a.cells {
			if found.point[c.Var] > 0 && m.s.Shapes[c.lot.Shape].Claiming() {
				ruling.Blame = append(ruling.Blame, c.Var)
			}
		}
	}
	return ruling
}

// checkInFull is for the refusals that more pods might lift, so it blames the empty
// cells too.
func (m *model) checkInFull(assigned []problem.Assignment) ilp.Ruling {
	ruling := ilp.Ruling{Answer: m.s.Ties.ServeInFull(assigned)}
	for i := 0; ruling.Answer != budget.Yes && i < len(m.classes); i++ {
		for _, c := range m.classes[i].cells {
			if m.s.Shapes[c.lot.Shape].Claiming() {
				ruling.Blame = append(ruling.Blame, c.Var)
			}
		}
	}
	return ruling
}

// orderedCells returns the cells that decide whether there is an order.
func (m *model) orderedCells() (vars []ilp.Var) {
	s := m.s
	for _, a := range m.classes {
		for _, c := range a.cells {
			shape := c.lot.Shape
			if s.Shapes[shape].Coupled() ||
				slices.ContainsFunc(s.Affinities, func(a *problem.Affinity) bool { return a.Providers[shape] }) ||
				slices.ContainsFunc(s.Spreads, func(spread *problem.Spread) bool { return spread.Counted[shape] }) {
				vars = append(vars, c.Var)
			}
		}
	}
	return vars
}
