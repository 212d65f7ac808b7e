// Package side puts muster and each of its peers behind one interface, so that
// they can be timed on the same decisions.
package side

import (
	"context"
	"time"

	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/scenario"
	"github.com/muster/muster/snapshot"
)

// A Side is a scheduler with its own view of one cluster.
type Side interface {
	// Decide places a gang, and leaves the view as it was.
	Decide(ctx context.Context, gang object.Gang) (Decision, error)
	// Update makes the view ready for a decision on the changed cluster.
	Update(ctx context.Context, change scenario.Change) error
}

// A Decision is an outcome and what it took.
type Decision struct {
	// Placed is set if every pod got a node, at once or after evictions.
	Placed bool
	// Plan is set by muster alone.
	Plan snapshot.Plan
	// Preparing is the time to put the gang in the form that is decided on.
	// Deciding is that of the decision alone.
	Preparing, Deciding time.Duration
}

// A Kind is a scheduler that can be compared.
type Kind struct {
	Name string
	// Takes reports whether it is measured on a scenario.
	Takes func(scenario.Scenario) bool
	// Build returns a side that is ready to decide, and lasts as long as ctx.
	Build func(ctx context.Context, s scenario.Scenario, cluster object.Cluster) (Side, error)
}

// The kinds. Kueue preempts for quota and not for room, and kube-scheduler spends
// the allocator's time and more on devices, so neither is measured there.
var (
	Muster        = Kind{"muster", func(scenario.Scenario) bool { return true }, newMuster}
	KubeScheduler = Kind{"kube-scheduler", func(s scenario.Scenario) bool { return s.Claim == nil }, newKubeScheduler}
	Kueue         = Kind{"kueue", func(s scenario.Scenario) bool { return s.Claim == nil && !s.Preempts }, newKueue}
	Allocator     = Kind{"allocator", func(s scenario.Scenario) bool { return s.Claim != nil }, newAllocator}
)
