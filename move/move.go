package move

import (
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// Options configure a search. The zero value may move any pod that is in no group, and searches for about a second.
type Options struct {
	// Running has the groups that running pods are members of, whole trees with their topologies and claims. A snapshot
	// knows only their names. The pods that they list are not read. A member of any other group stays.
	Running []*snapshot.PodGroup
	// Pinner, if not nil, keeps pods from moving. It must pin those that no controller would make again: without it,
	// all are taken to have one.
	Pinner Pinner
	// KeptNodes are those that [Shrink] may not give up, whatever their price. They still count in its cost.
	KeptNodes []string
	// Gang says how pods are placed, whether they move or are pending. Its Budget is for the whole search.
	Gang gang.Options
}

// A Pinner keeps pods from moving, and says why. It must be pure, as the hooks of [gang.Options] must.
type Pinner interface {
	// Pins returns the reason why a pod must stay, or "" if it may move.
	Pins(pod *snapshot.Pod) (reason string)
}

// A PinnerFunc is a function that is a [Pinner].
type PinnerFunc func(pod *snapshot.Pod) (reason string)

// Pins calls f.
func (f PinnerFunc) Pins(pod *snapshot.Pod) string { return f(pod) }

// A Result is the answer of a search.
type Result struct {
	// Verdict is Scheduled if the plan does all that was asked, and Unschedulable if it is proved that none does. Only
	// a group can be Waiting.
	Verdict gang.Verdict
	// Plan is empty unless the verdict is Scheduled.
	Plan Plan
	// Refusal says why not, if it is not.
	Refusal Refusal
	// Group is the decision about the group of [MakeRoom], with the same verdict. Its plan is Plan.Group.
	Group gang.Result

	// Cost is that of the plan, and no plan costs less than LowerBound. Least is set if the two are equal.
	Cost, LowerBound Cost
	Least            bool

	// Interrupted is set if the context's deadline cut the search short. The result is then valid,
	// but may differ from run to run.
	Interrupted bool
	// Steps is how much of the budget was spent.
	Steps int64
}

// A Cost is what a plan costs. The first field that differs decides.
type Cost struct {
	// Price is that of the nodes which [Shrink] keeps.
	Price float64
	Moves int
}

// A Refusal says what is in the way of a change.
type Refusal struct {
	// Message is one sentence, for people. Its wording may change.
	Message string
	// Pod, if not empty, is one that may not move or has nowhere to go. Budget, if not empty, is a disruption budget
	// that allows too few evictions. Namespace is that of both.
	Namespace, Pod, Budget string
}
