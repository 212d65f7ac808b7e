package bench_test

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// eachUrgent visits the urgent groups on a full production cluster, with counted GPUs and then with devices.
func eachUrgent(tb testing.TB, size int, visit func(name string, snap *snapshot.Snapshot, group *snapshot.PodGroup)) {
	tb.Helper()
	cluster := bench.Production{Nodes: size, Full: true, Seed: 1}
	for i, build := range []func() (*snapshot.Snapshot, error){cluster.Build, cluster.BuildWithDevices} {
		snap, err := build()
		require.NoError(tb, err)
		for _, u := range bench.UrgentGroups(size, i == 1) {
			visit([]string{"counted/", "devices/"}[i]+u.Name, snap, u.Group)
		}
	}
}

func evict(ctx context.Context, tb testing.TB, snap *snapshot.Snapshot, group *snapshot.PodGroup) muster.Result {
	tb.Helper()
	result, err := withCores(1, 0).Schedule(ctx, snap, group)
	require.NoError(tb, err)
	return result
}

// BenchmarkVictims times preparing, deciding and applying, with a new scheduler each time.
func BenchmarkVictims(b *testing.B) {
	eachUrgent(b, nodes, func(name string, snap *snapshot.Snapshot, group *snapshot.PodGroup) {
		b.Run(name, func(b *testing.B) {
			var result muster.Result
			for range b.N {
				result = evict(context.Background(), b, snap, group)
				require.NoError(b, snap.Fork().Apply(result.Plan))
			}
			require.NotNil(b, result.Preemption)
			b.Logf("cost %+v, lower bound %+v", result.Preemption.Cost, result.Preemption.LowerBound)
		})
	})
}

// BenchmarkDeadline sets deadlines all along each decision, and reports the one that was overrun the
// most. Each overrun is the median of its rounds.
func BenchmarkDeadline(b *testing.B) {
	const deadlines = 16
	eachUrgent(b, nodes, func(name string, snap *snapshot.Snapshot, group *snapshot.PodGroup) {
		b.Run(name, func(b *testing.B) {
			start := time.Now()
			evict(context.Background(), b, snap, group)
			whole, overruns := time.Since(start), make([][]time.Duration, deadlines)
			b.ResetTimer()
			for range b.N {
				for i := range overruns {
					deadline := time.Now().Add(whole * time.Duration(i) / deadlines)
					ctx, cancel := context.WithDeadline(context.Background(), deadline)
					result := evict(ctx, b, snap, group)
					overruns[i] = append(overruns[i], time.Since(deadline))
					cancel()
					require.NoError(b, snap.Verify(result.Plan))
				}
			}
			var worst time.Duration
			for _, rounds := range overruns {
				slices.Sort(rounds)
				worst = max(worst, rounds[len(rounds)/2])
			}
			b.ReportMetric(float64(worst)/1e6, "ms-over")
		})
	})
}

// A counting context ends after some looks at it. It counts the allocations from one look to the next
// and after its end, as steps that no loop of the search can leave out.
type counting struct {
	context.Context
	left, looks        int
	last, atEnd, worst uint64
}

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

func (c *counting) Err() error {
	c.looks++
	if c.looks > c.left+1 {
		return context.DeadlineExceeded
	}
	now := allocations()
	c.worst, c.last, c.atEnd = max(c.worst, now-c.last), now, now
	if c.looks > c.left {
		return context.DeadlineExceeded
	}
	return nil
}

// A search that does not look at its context, or goes on after the deadline, takes many times these steps.
func TestPreemptionHeedsItsDeadline(t *testing.T) {
	const size, mostUnseen, mostAfter = 1000, 10_000, 10_000
	costs := map[string]preempt.Cost{}
	eachUrgent(t, size, func(name string, snap *snapshot.Snapshot, group *snapshot.PodGroup) {
		whole := &counting{Context: context.Background(), left: 1 << 30, last: allocations()}
		full := evict(whole, t, snap, group)
		require.Equal(t, gang.Scheduled, full.Verdict, name)
		assert.Less(t, whole.worst, uint64(mostUnseen), name)
		if full.Preemption != nil {
			costs[name] = full.Preemption.Cost
		}
		for _, part := range []int{1, 3, 5} {
			ctx := &counting{Context: context.Background(), left: whole.looks * part / 6, last: allocations()}
			result := evict(ctx, t, snap, group)
			assert.Less(t, allocations()-ctx.atEnd, uint64(mostAfter), name)
			assert.True(t, result.Interrupted || assert.ObjectsAreEqual(full.Plan, result.Plan), name)
			require.NoError(t, snap.Verify(result.Plan), name)
		}
	})
	for _, u := range bench.UrgentGroups(size, false) {
		assert.Equal(t, costs["counted/"+u.Name], costs["devices/"+u.Name], "%s: these devices ask no more than counted GPUs", u.Name)
	}
}
