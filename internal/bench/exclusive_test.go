package bench_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/snapshot"
)

// exclusiveClusters builds each cluster once.
type exclusiveClusters map[any]*snapshot.Snapshot

func (c exclusiveClusters) of(tb testing.TB, s bench.ExclusiveScenario) *snapshot.Snapshot {
	tb.Helper()
	if c[s.Cluster] == nil {
		snap, err := s.Cluster.Build()
		require.NoError(tb, err)
		c[s.Cluster] = snap
	}
	snap := c[s.Cluster].Fork()
	if s.Running != nil {
		running := check(tb, snap, bench.Scenario{Group: s.Running, Verdict: muster.Scheduled})
		require.NoError(tb, snap.Apply(running.Plan))
	}
	return snap
}

// Bounds and greedy steps must settle these, since no search of their size would end in time.
func TestExclusiveScenariosNeedNoSearch(t *testing.T) {
	snaps := exclusiveClusters{}
	for _, s := range bench.Exclusive(50) {
		t.Run(s.Name, func(t *testing.T) {
			result := check(t, snaps.of(t, s), bench.Scenario{Group: s.Group, Verdict: s.Verdict})
			if s.Group.Priority == 0 {
				require.Zero(t, result.Work.Searches)
			}
		})
	}
}

// BenchmarkExclusive times the whole cycle on 5,000 nodes: Schedule, which prepares the group, and Apply.
func BenchmarkExclusive(b *testing.B) {
	snaps := exclusiveClusters{}
	for _, s := range bench.Exclusive(250) {
		b.Run(s.Name, func(b *testing.B) {
			snap, scheduler := snaps.of(b, s), muster.New(muster.Options{})
			var applying time.Duration
			b.ResetTimer()
			for range b.N {
				result, err := scheduler.Schedule(context.Background(), snap, s.Group)
				require.NoError(b, err)
				require.Equal(b, s.Verdict, result.Verdict, result.Explanation.Message)
				start := time.Now()
				require.NoError(b, snap.Fork().Apply(result.Plan))
				applying += time.Since(start)
			}
			b.ReportMetric(100*float64(applying)/float64(b.Elapsed()), "apply-%")
		})
	}
}
