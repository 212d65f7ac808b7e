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
	"github.com/muster/muster/snapshot"
)

const nodes = 5000

func BenchmarkGangs(b *testing.B)       { run(b, bench.Gangs(nodes)) }
func BenchmarkPreemptions(b *testing.B) { run(b, bench.Preemptions(nodes)) }
func BenchmarkRules(b *testing.B)       { run(b, bench.Rules(nodes)) }
func BenchmarkSegments(b *testing.B)    { run(b, slices.Concat(bench.Segments(64), bench.Segments(640))) }

// The scenarios must keep meaning what their names say.
func TestScenarios(t *testing.T) {
	snaps := clusters{}
	for _, s := range slices.Concat(bench.Gangs(2000), bench.Rules(2000), bench.Segments(8), bench.Preemptions(1000)) {
		t.Run(s.Name, func(t *testing.T) { check(t, snaps.of(t, s), s) })
	}
}

type clusters map[bench.Cluster]*snapshot.Snapshot

func (c clusters) of(tb testing.TB, s bench.Scenario) *snapshot.Snapshot {
	tb.Helper()
	if c[s.Cluster] == nil {
		snap, err := s.Cluster.Build()
		require.NoError(tb, err)
		c[s.Cluster] = snap
	}
	return c[s.Cluster]
}

func check(tb testing.TB, snap *snapshot.Snapshot, s bench.Scenario) muster.Result {
	tb.Helper()
	result, err := muster.New(muster.Options{}).Schedule(context.Background(), snap, s.Group)
	require.NoError(tb, err)
	require.Equal(tb, s.Verdict, result.Verdict, result.Explanation.Message)
	assert.NoError(tb, muster.Verify(snap, result.Plan))
	return result
}

// run times the decision alone. Beside it go the time to prepare the group, and
// the decision's time in plain passes. The passes are timed in turn with the
// decisions, so that a noisy machine slows both alike.
func run(b *testing.B, scenarios []bench.Scenario) {
	b.Helper()
	snaps := clusters{}
	for _, s := range scenarios {
		b.Run(s.Name, func(b *testing.B) {
			snap := snaps.of(b, s)
			result := check(b, snap, s)
			group, preparing := prepare(b, s.Group)
			scheduler, pass := muster.New(muster.Options{}), newPlainPass(snap)
			var passing time.Duration
			var passes int
			b.ReportAllocs()
			b.ResetTimer()
			for i := range b.N {
				if _, err := scheduler.SchedulePrepared(context.Background(), snap, group); err != nil {
					b.Fatal(err)
				}
				if i%64 == 0 {
					b.StopTimer()
					passing, passes = passing+pass.time(8), passes+8
					b.StartTimer()
				}
			}
			b.StopTimer()
			b.ReportMetric(float64(preparing), "prepare-ns")
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/(float64(passing)/float64(passes)), "passes")
			if report := result.Preemption; report != nil {
				b.Logf("cost %+v, lower bound %+v", report.Cost, report.LowerBound)
			}
		})
	}
}

func prepare(b *testing.B, group *snapshot.PodGroup) (prepared *gang.Prepared, each time.Duration) {
	b.Helper()
	const rounds = 20
	start := time.Now()
	for range rounds {
		var err error
		prepared, err = gang.Prepare(group)
		require.NoError(b, err)
	}
	return prepared, time.Since(start) / rounds
}

// A plainPass is the baseline: it divides each node's room by a request, over
// dense columns and with nothing else to do.
type plainPass struct {
	free    [][3]int64
	request [3]int64
}

func newPlainPass(snap *snapshot.Snapshot) *plainPass {
	p := &plainPass{request: [3]int64{12_000, 96 << 30, 1}}
	for node := range snap.Nodes() {
		p.free = append(p.free, [3]int64{snap.Free(node.Name, snapshot.CPU), snap.Free(node.Name, snapshot.Memory), snap.Free(node.Name, bench.GPU)})
	}
	return p
}

func (p *plainPass) time(passes int) time.Duration {
	var pods int64
	start := time.Now()
	for range passes {
		for _, free := range p.free {
			pods += min(free[0]/p.request[0], free[1]/p.request[1], free[2]/p.request[2])
		}
	}
	elapsed := time.Since(start)
	runtime.KeepAlive(pods) // or the compiler may drop the loop
	return elapsed
}

func BenchmarkPlainPass(b *testing.B) {
	snap, err := bench.Busy(nodes).Build()
	require.NoError(b, err)
	pass := newPlainPass(snap)
	b.ResetTimer()
	pass.time(b.N)
}
