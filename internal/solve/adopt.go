package solve

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// Adopt makes some steps the placement, in an order that the rules allow, if that starts the group.
// They may be from the same group on another fork, and must keep each unit in one of its domains.
// If it fails the placement is empty, and it returns the nodes that cannot hold their own pods.
func (s *Search) Adopt(steps []problem.Step) (ok bool, overfull []ledger.Slot) {
	s.Undo(0)
	left := slices.Clone(steps)
	for placed := -1; len(left) > 0 && placed < s.Placed(s.Root) && s.meter.Tick(16*len(left)); {
		placed = s.Placed(s.Root)
		for i := range left {
			if step := &left[i]; !s.take(step) {
				overfull, step.Count = append(overfull, step.Slot), 0
			}
		}
		left = slices.DeleteFunc(left, func(step problem.Step) bool { return step.Count == 0 })
	}
	ok = len(left)+len(overfull) == 0 && s.started(s.Root) && s.Served()
	if !ok {
		s.Undo(0)
	}
	return ok, overfull
}

// claimSteps is about what it takes to ask the devices of a node for the first time.
const claimSteps = 1000

// take places the pods of a step that the couplings allow so far, and counts them off. It
// returns false if the node has no place for them whatever the couplings.
func (s *Search) take(step *problem.Step) bool {
	lot := s.Lots[step.Lot.ID]
	for shape := &s.Shapes[lot.Shape]; step.Count > 0; {
		if allowed, _ := shape.Allows(step.Slot); !allowed {
			break
		}
		pods := step.Count
		if shape.Coupled() {
			pods = 1
		}
		if shape.Claiming() && !s.meter.Tick(claimSteps) {
			break
		}
		if s.Capacity(lot.Shape, step.Slot, pods) < pods {
			return false
		}
		s.Put(problem.Step{Lot: lot, Slot: step.Slot, Count: pods})
		step.Count -= pods
	}
	return true
}
