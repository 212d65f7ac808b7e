package plugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/muster/muster/snapshot"
)

// An outcome is what a decision asks of the scheduler. Its value is a label of the metrics.
type outcome string

const (
	placed     outcome = "scheduled"             // bind the plan
	preempting outcome = "waiting_on_preemption" // evict and nominate, or go on waiting for victims
	refused    outcome = "unschedulable"
	fellBack   outcome = "fallback" // run the stock plugins
)

// A decision is muster's answer for one cycle of a group, or of a whole tree of groups.
type decision struct {
	outcome outcome
	message string
	history *history

	plan snapshot.Plan
	// These are by the name of a pod that the plan places.
	members  map[string]*corev1.Pod
	position map[string]int // in the plan's bindings
	devices  map[string]sets.Set[snapshot.DeviceID]
	// victimsGone is set for a trial on a cluster without the pods that the plan waits for.
	victimsGone bool
}

// Clone shares d, which is not written once it is in a cycle's state.
func (d *decision) Clone() fwk.StateData { return d }

func (d *decision) nodes() sets.Set[string] {
	nodes := sets.New[string]()
	for _, b := range d.plan.Bindings {
		nodes.Insert(b.Node)
	}
	return nodes
}

// An assignment is one member's part in a decision.
type assignment struct {
	*decision
	position int
	// inPlanOrder is set once countInPlanOrder has changed the state that holds it.
	inPlanOrder bool
}

func (a *assignment) Clone() fwk.StateData {
	clone := *a
	return &clone
}

const (
	decisionKey   fwk.StateKey = gangsName + "/decision"   // in the state of the root group
	assignmentKey fwk.StateKey = gangsName + "/assignment" // in that of a pod
)

// decisionOf returns the decision that holds for a group's cycle, or nil if none has been made.
func decisionOf(ctx context.Context, state fwk.PodGroupCycleState) *decision {
	if d := trialOf(ctx); d != nil {
		return d
	}
	for state.GetParentPlacementCycleState() != nil {
		state = state.GetParentPlacementCycleState().GetPodGroupSchedulingCycle()
	}
	data, _ := state.Read(decisionKey) // the only error is that there is none
	d, _ := data.(*decision)
	return d
}

// assignmentOf returns nil for a pod that muster is not placing.
func assignmentOf(state fwk.CycleState) *assignment {
	data, _ := state.Read(assignmentKey)
	a, _ := data.(*assignment)
	return a
}

type trialKey struct{}

// withTrial makes d hold for the cycles that a PodGroupPostFilter plugin runs again. Those have
// a fresh state, and a snapshot that may lack victims, which muster must not take for the cluster.
func withTrial(ctx context.Context, d *decision) context.Context {
	return context.WithValue(ctx, trialKey{}, d)
}

func trialOf(ctx context.Context) *decision {
	d, _ := ctx.Value(trialKey{}).(*decision)
	return d
}
