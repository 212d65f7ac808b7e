package allocate

import (
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/snapshot"
)

// SearchOnly answers with the integer program alone, which the bounds and the first
// attempt otherwise leave few small cases to.
func (a *Allocator) SearchOnly(wants []Want) ([]snapshot.Allocation, budget.Answer) {
	var all, done []wantPart
	for i, w := range wants {
		all = appendParts(all, i, w.Claim, a.ofNodes(w.Nodes))
	}
	for _, parts := range components(all) {
		if !a.solver.loadParts(parts) {
			return nil, budget.No
		}
		if rounds, proved := solveProgram(&a.solver.bounds, 0, 0, a.solver.meter); rounds < 0 {
			return nil, outcome{proved: proved}.answer()
		}
		a.solver.question.handOut(parts)
		done = append(done, parts...)
	}
	out := newAllocationWriter(a.store, wants)
	out.write(grantsOf(done))
	return out.allocations, budget.Yes
}
