package room

import "github.com/muster/muster/snapshot"

// Rights say whom a group may evict, where something other than its priority decides that. They
// let a queue's rules share the costs, the budgets and the report of preemption.
type Rights struct {
	// Priorities has the pods that may go, each with the priority that it is priced at.
	Priorities map[*snapshot.Pod]int32
	// Hard has, for some of them, what they take from totals that must not be exceeded.
	Hard map[*snapshot.Pod][]HardCharge
	// Condition may be nil.
	Condition Condition
}

// A HardCharge is a positive amount that a pod takes from a total.
type HardCharge struct {
	Total  *Total
	Amount int
}
