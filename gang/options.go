package gang

import (
	"context"
	"log/slog"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// Options configure a Solver. The zero value packs tightly and gives up after
// about a second.
//
// Hooks must be pure: equal arguments give equal answers, and they may be called
// from several goroutines, in any order and any number of times. A verdict is
// proved relative to them.
type Options struct {
	// Filter keeps pods off nodes, beside the rules of the model.
	Filter Filter
	// NodeScorer ranks the nodes that a pod's own preferences do not tell apart.
	// Nil is [score.Pack]. Wrap one of your own in [score.Declared] to make it fast.
	NodeScorer NodeScorer
	// DomainScorer ranks the domains that take equally many pods of a group with
	// a required topology. Nil is [score.Pack].
	DomainScorer DomainScorer
	// Domains says where a group may go. Nil is every domain of its required
	// key, or the whole cluster if it has none.
	Domains DomainEnumerator
	// Allocator gives devices to claims. Nil is the default [dra.Allocator].
	Allocator Allocator

	// Budget is the number of steps that one call of Solve may spend on searching,
	// each a few nanoseconds. Zero is DefaultBudget. Counting and greedy
	// choices take no steps, so a negative budget allows only those.
	Budget int64
	// Parallelism is the most goroutines that search domains at once, once searches have
	// proved hard. It changes no result. Zero is GOMAXPROCS.
	Parallelism int
	// Enforced names the entries of [snapshot.Constraints.Unsupported] that the
	// caller sees to itself. "minResources" also stands for a group's MinResources.
	Enforced []string
	// Trace, if not nil, gets a record at the debug level for each thing that [Work]
	// counts. The records have no time.
	Trace slog.Handler
}

// DefaultBudget is 100,000,000 steps, about a second of search.
const DefaultBudget = budget.Default

// A Filter says which nodes a pod may use.
type Filter interface {
	// Allows is asked once for all the pods that agree in their requests,
	// constraints and Labels, so it must read nothing else of the pod.
	Allows(pod *snapshot.Pod, node *snapshot.Node) bool
	// Labels returns the keys of the pod labels that Allows reads.
	Labels() []string
}

// A NodeScorer ranks the nodes that a pod fits. The higher score wins.
type NodeScorer interface {
	// ScoreNode is given the node before and after the pod is placed on it. The
	// pod stands for all that no rule tells apart from it.
	ScoreNode(pod *snapshot.Pod, before, after score.Node) int64
}

// A DomainScorer ranks the domains that a group fits. The higher score wins.
type DomainScorer interface {
	// ScoreDomain is given the domain before and after it takes all the group's
	// pending pods, or as much of their requests as it has free. Both are valid only
	// during the call.
	ScoreDomain(before, after *topology.Domain) int64
}

// A DomainEnumerator lists the domains in which a group is tried.
type DomainEnumerator interface {
	// Domains returns domains that were split from cluster, at least by the
	// given keys: those of the group's required topology, if it has one. The
	// default is cluster.Split(keys...). Among equals the earlier one is taken.
	Domains(cluster *topology.Domain, group *snapshot.PodGroup, keys []string) []*topology.Domain
}

// An Allocator finds devices for claims whose nodes are known. A [dra.Allocator] is
// one, and lends the solver its preference. Any other is asked about each node that
// the solver considers, many times, and must refuse only what cannot be met.
type Allocator interface {
	Allocate(ctx context.Context, snap *snapshot.Snapshot, demands []dra.Demand) (dra.Result, error)
}
