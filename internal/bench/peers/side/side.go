// Package side puts muster and each of its peers behind one interface, so that
// they can be timed on the same cycles.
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
	// Schedule runs one cycle for a gang. muster keeps the result. A peer takes its own
	// back, untimed, and learns muster's from Update, so that all views stay the same.
	Schedule(ctx context.Context, gang object.Gang) (Cycle, error)
	// Update takes in what happened since the cycle.
	Update(ctx context.Context, change scenario.Change) error
}

// A Cycle is an outcome and the time of each step to it. docs/peers.md says what the
// steps are for each side.
type Cycle struct {
	// Placed is set if every pod got a node, at once or after evictions.
	Placed bool
	// Plan is set by muster alone.
	Plan snapshot.Plan

	// Making turns the Kubernetes objects into the side's own form of a group.
	Making time.Duration
	// Refreshing brings the snapshot that decisions read up to date with the last cycle.
	Refreshing time.Duration
	Deciding   time.Duration
	// Applying records the result, so that later decisions respect it.
	Applying time.Duration
}

// Total returns the time of all steps.
func (c Cycle) Total() time.Duration { return c.Making + c.Refreshing + c.Deciding + c.Applying }

// A Kind is a scheduler that can be compared.
type Kind struct {
	Name string
	// Takes reports whether it is measured on a scenario.
	Takes func(scenario.Scenario) bool
	// Build returns a side that is ready to decide, and lasts as long as ctx. It shares
	// no state with any side built before.
	Build func(ctx context.Context, s scenario.Scenario, cluster object.Cluster) (Side, error)
}

// The kinds. Kueue preempts for quota and not for room, and leaves rules between pods to
// kube-scheduler, which spends the allocator's time and more on devices. So neither is
// measured there.
var (
	Muster        = Kind{"muster", func(scenario.Scenario) bool { return true }, newMuster}
	KubeScheduler = Kind{"kube-scheduler", func(s scenario.Scenario) bool { return s.Claim == nil }, newKubeScheduler}
	Kueue         = Kind{"kueue", func(s scenario.Scenario) bool { return s.Claim == nil && !s.Preempts && !s.Lone }, newKueue}
	Allocator     = Kind{"allocator", func(s scenario.Scenario) bool { return s.Claim != nil }, newAllocator}
)
