package preempt

import (
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// A Result is one decision, which may evict pods. Its Optimal says that no more
// pods fit once these victims are gone.
type Result struct {
	gang.Result
	// Preemption is nil unless the plan has victims.
	Preemption *Report
}

// A Report accounts for the victims of a plan.
type Report struct {
	Cost Cost
	// LowerBound is no more than the cost of any victims that would let the group
	// start. Least is set if it is Cost, and only then is Cost known to be the least.
	LowerBound Cost
	Least      bool
	// Victims are in the order of the plan's.
	Victims []Victim
}

// A Cost is what some victims cost. The first field that differs decides.
type Cost struct {
	// Violations is the number of pods evicted beyond their disruption budgets.
	Violations int
	// Custom is the sum of the prices of [Options.Pricer] and [Options.Cost].
	Custom int64
	// HighestPriority is not compared if there is either of those.
	HighestPriority int32
	Pods            int
	PrioritySum     int64
}

// A Victim is a pod to evict.
type Victim struct {
	snapshot.Eviction
	// Priority is that within its queue, if the group that evicts it is in one.
	Priority int32
	// For names the pods that it makes room for. It is empty if the pod goes only
	// because its unit does.
	For []string
	// MoveTo is a node where it could run again once the plan is carried out. It is
	// empty if there is none, or without [Options.Relocate].
	MoveTo string
}
