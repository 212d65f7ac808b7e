package bench_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/snapshot"
)

// teams are queues, 50 to a department, with equal parts of a cluster's GPUs.
type teams struct {
	count    int
	share    snapshot.FairShare
	reclaims bool
}

func (t *teams) name(i int) string { return fmt.Sprint("team-", i%t.count) }

// enrol does nothing if t is nil.
func (t *teams) enrol(g *snapshot.PodGroup, i int) {
	if t != nil {
		g.Queue, g.NeverPreempts, g.EvictedWhole = t.name(i), !t.reclaims, true
	}
}

// found gives a cluster the queues, and deals its running workloads out to them.
func (t *teams) found(tb testing.TB, snap *snapshot.Snapshot) {
	tb.Helper()
	var gpus int64
	for node := range snap.Nodes() {
		gpus += node.Allocatable[bench.GPU]
	}
	quota := func(nominal int64) []snapshot.FlavorQuota {
		return []snapshot.FlavorQuota{{Resources: map[string]snapshot.Quota{bench.GPU: {Nominal: nominal}}}}
	}
	require.NoError(tb, snap.SetQueue(snapshot.Queue{Name: "site", FairShare: t.share, Flavors: quota(gpus % int64(t.count))}))
	for i := range t.count {
		department := fmt.Sprint("department-", i/50)
		require.NoError(tb, snap.SetQueue(snapshot.Queue{Name: department, Parent: "site"}))
		team := snapshot.Queue{Name: t.name(i), Parent: department, Flavors: quota(gpus / int64(t.count))}
		if t.reclaims {
			team.Evicts.Borrowers = snapshot.EvictAny
		}
		require.NoError(tb, snap.SetQueue(team))
	}
	for pod := range snap.Fork().Pods() {
		if charged := *pod; pod.Requests[bench.GPU] > 0 {
			workload := pod.EvictedWith
			if workload == "" {
				workload = pod.Name
			}
			charged.Charge = &snapshot.Charge{Queue: t.name(int(crc32.ChecksumIEEE([]byte(workload)) >> 1))}
			require.NoError(tb, snap.SetPod(charged))
		}
	}
}

// BenchmarkQuota compares what a pod's end costs with 50,000 groups waiting, in no queue and in 2,000.
func BenchmarkQuota(b *testing.B) {
	const length, ends = 50_000, 3000
	for _, holds := range []string{noHolds, endsKnown} {
		for _, c := range []struct {
			name string
			*teams
		}{{"none", nil}, {"borrowing", &teams{count: 2000}}, {"fair-share", &teams{count: 2000, share: snapshot.FairShareEither}}} {
			b.Run(fmt.Sprintf("holds=%s/quota=%s", holds, c.name), func(b *testing.B) {
				w := newWaitingRoom(b, 5000, holds)
				if w.teams = c.teams; w.teams != nil {
					w.teams.found(b, w.snap)
				}
				start := time.Now()
				times, turns, started := w.endPods(length, ends)
				var sum time.Duration
				for _, took := range times {
					sum += took
				}
				slices.Sort(times)
				b.ReportMetric(sum.Seconds()*1e6/ends, "mean-µs")
				b.ReportMetric(times[ends/2].Seconds()*1e6, "median-µs")
				b.ReportMetric((time.Since(start) - sum).Seconds(), "first-turns-s")
				b.ReportMetric(float64(started), "starts")
				b.ReportMetric(float64(turns-started), "refusals")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// BenchmarkReclaim is one decision for a gang of 8-GPU pods in a rack, on a full cluster of 5,000 nodes
// with 100 queues, of which its own is new and idle.
func BenchmarkReclaim(b *testing.B) {
	for _, share := range []snapshot.FairShare{snapshot.NoFairShare, snapshot.FairShareEither} {
		w := newWaitingRoom(b, 5000, endsUnknown)
		(&teams{count: 100, share: share, reclaims: true}).found(b, w.snap)
		owner, _ := w.snap.Queue("team-0")
		idle := *owner
		idle.Name = "idle"
		require.NoError(b, w.snap.SetQueue(idle))
		for _, pods := range []int{1, 8} {
			b.Run(fmt.Sprintf("share=%t/pods=%d", share != "", pods), func(b *testing.B) {
				group, scheduler := w.job(0).Group, muster.New(muster.Options{})
				group.Queue, group.NeverPreempts, group.MinCount, group.Topology.Required = idle.Name, false, pods, bench.Rack
				group.Replicas[0].Count, group.Replicas[0].Template.Requests = pods, bench.Requests(64, 640, 8)
				for range b.N {
					result, err := scheduler.Schedule(context.Background(), w.snap, group)
					require.NoError(b, err)
					require.NotNil(b, result.Preemption, result.Explanation.Message)
					b.ReportMetric(float64(result.Preemption.Cost.Pods), "victims")
					b.ReportMetric(float64(result.Preemption.LowerBound.Pods), "bound")
				}
			})
		}
	}
}

func TestQueuesThatWaitAreNotRetriedForEachPodThatEnds(t *testing.T) {
	for _, holds := range []string{noHolds, endsKnown} {
		w := newWaitingRoom(t, 200, holds)
		w.teams = &teams{count: 100, share: snapshot.FairShareEither}
		w.teams.found(t, w.snap)
		_, turns, started := w.endPods(500, 500)
		require.Positive(t, started, holds)
		require.Less(t, turns-started, 100, "refusals with holds=%s", holds)
	}
}
