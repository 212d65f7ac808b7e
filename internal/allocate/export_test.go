package allocate

import (
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/snapshot"
)

// SearchOnly answers with the integer program alone, which the bounds and the first
// attempt otherwise leave few small cases to.
func (a *Allocator) SearchOnly(wants []Want) ([]snapshot.Allocation, budget.Answer) {
	var done []job
	for _, jobs := range a.components(a.jobs(wants)) {
		if !a.pose(jobs) {
			return nil, budget.No
		}
		if rounds, proved := a.scene.solve(0, 0, a.meter); rounds < 0 {
			return nil, outcome{proved: proved}.answer()
		}
		a.scene.handOut(jobs)
		done = append(done, jobs...)
	}
	out := newScribe(wants)
	a.writeJobs(out, wants, done)
	return out.allocations, budget.Yes
}
