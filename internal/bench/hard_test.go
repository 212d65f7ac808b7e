package bench_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/snapshot"
)

func withCores(cores int, budget int64) *muster.Scheduler {
	return muster.New(muster.Options{Gang: gang.Options{Parallelism: cores, Budget: budget}})
}

func TestAnyNumberOfCoresGivesTheSameResult(t *testing.T) {
	for seed, budget := range []int64{3e6, 1e7, 2e7} {
		snap, group, err := bench.Jigsaw(8, 24, 8, uint64(seed))
		require.NoError(t, err)
		want, err := withCores(1, budget).Schedule(context.Background(), snap, group)
		require.NoError(t, err)
		require.NoError(t, muster.Verify(snap, want.Plan))
		require.Greater(t, want.Work.Steps, int64(1e6), "the case must be hard enough to go parallel")
		for _, cores := range []int{2, 5} {
			got, err := withCores(cores, budget).Schedule(context.Background(), snap, group)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
}

func BenchmarkCores(b *testing.B) {
	snap, group, err := bench.Jigsaw(32, 24, 8, 1)
	require.NoError(b, err)
	for _, cores := range []int{1, 2} {
		b.Run(fmt.Sprint(cores), func(b *testing.B) {
			for range b.N {
				result, err := withCores(cores, 0).Schedule(context.Background(), snap, group)
				require.NoError(b, err)
				require.Equal(b, muster.Scheduled, result.Verdict)
			}
		})
	}
}

// BenchmarkJigsaw reports how many of some perfect packings the default budget finds.
func BenchmarkJigsaw(b *testing.B) {
	const seeds = 5
	for _, shapes := range []int{3, 6, 12} {
		for _, nodes := range []int{40, 1000, 5000} {
			b.Run(fmt.Sprint(shapes, "-shapes-", nodes), func(b *testing.B) {
				var found int
				for i := range b.N * seeds {
					b.StopTimer()
					snap, group, err := bench.Jigsaw(1, nodes, shapes, uint64(i%seeds))
					require.NoError(b, err)
					b.StartTimer()
					result, err := withCores(1, 0).Schedule(context.Background(), snap, group)
					require.NoError(b, err)
					require.NotEqual(b, muster.Unschedulable, result.Verdict)
					found += min(len(result.Plan.Bindings), 1)
				}
				b.ReportMetric(float64(found)/float64(b.N), "found-of-5")
				b.ReportMetric(b.Elapsed().Seconds()/float64(b.N*seeds), "s/decision")
			})
		}
	}
}

// BenchmarkCancel reports the longest that a decision goes without a look at its context.
func BenchmarkCancel(b *testing.B) {
	snaps := clusters{}
	for _, s := range slices.Concat(bench.Rules(nodes), bench.Preemptions(nodes)) {
		b.Run(s.Name, func(b *testing.B) { watch(b, snaps.of(b, s), s.Group) })
	}
	snap, group, err := bench.Jigsaw(1, nodes, 12, 0)
	require.NoError(b, err)
	b.Run("jigsaw", func(b *testing.B) { watch(b, snap, group) })
}

// A watched context notes the longest time between two looks at it, which is how long
// a cancellation could have gone unseen.
type watched struct {
	context.Context
	last    time.Time
	longest time.Duration
}

func (w *watched) Err() error {
	now := time.Now()
	w.longest, w.last = max(w.longest, now.Sub(w.last)), now
	return nil
}

func watch(b *testing.B, snap *snapshot.Snapshot, group *snapshot.PodGroup) {
	b.Helper()
	prepared, err := gang.Prepare(group)
	require.NoError(b, err)
	var gaps []time.Duration
	for range b.N {
		ctx := &watched{Context: context.Background(), last: time.Now()}
		_, err := withCores(1, 0).SchedulePrepared(ctx, snap, prepared)
		require.NoError(b, err)
		require.NoError(b, ctx.Err())
		gaps = append(gaps, ctx.longest)
	}
	slices.Sort(gaps)
	b.ReportMetric(float64(gaps[len(gaps)/2])/1e6, "ms-unseen")
}
