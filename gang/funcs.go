package gang

import (
	"context"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// A NodeScorerFunc is a function that is a [NodeScorer].
type NodeScorerFunc func(pod *snapshot.Pod, before, after score.Node) int64

// ScoreNode calls f.
func (f NodeScorerFunc) ScoreNode(pod *snapshot.Pod, before, after score.Node) int64 {
	return f(pod, before, after)
}

// A DomainScorerFunc is a function that is a [DomainScorer].
type DomainScorerFunc func(before, after *topology.Domain) int64

// ScoreDomain calls f.
func (f DomainScorerFunc) ScoreDomain(before, after *topology.Domain) int64 { return f(before, after) }

// A DomainEnumeratorFunc is a function that is a [DomainEnumerator].
type DomainEnumeratorFunc func(cluster *topology.Domain, group *snapshot.PodGroup, keys []string) []*topology.Domain

// Domains calls f.
func (f DomainEnumeratorFunc) Domains(cluster *topology.Domain, group *snapshot.PodGroup, keys []string) []*topology.Domain {
	return f(cluster, group, keys)
}

// An AllocatorFunc is a function that is an [Allocator].
type AllocatorFunc func(ctx context.Context, snap *snapshot.Snapshot, demands []dra.Demand) (dra.Result, error)

// Allocate calls f.
func (f AllocatorFunc) Allocate(ctx context.Context, snap *snapshot.Snapshot, demands []dra.Demand) (dra.Result, error) {
	return f(ctx, snap, demands)
}
