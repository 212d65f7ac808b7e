package bench_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/snapshot"
)

// A suite is a cluster and the backlogs that are meant for it.
type suite struct {
	name     string
	build    func() (*snapshot.Snapshot, error)
	backlogs []bench.Backlog
}

func suites(nodes int) []suite {
	return []suite{
		{"production", bench.Production{Nodes: nodes, Seed: 1}.Build, bench.ProductionBacklogs()},
		{"clean", bench.Busy(nodes).Build, bench.CleanBacklogs()},
	}
}

// eachBacklog runs a benchmark as <nodes>/<suite>/<backlog>. A cluster is built only if
// one of its backlogs is selected. The cycler lasts from one b.N to the next, so that
// the run that is reported finds it warm.
func eachBacklog(b *testing.B, benchmark func(*testing.B, *cycler)) {
	b.Helper()
	eachBacklogWith(b, muster.Options{}, benchmark)
}

func eachBacklogWith(b *testing.B, options muster.Options, benchmark func(*testing.B, *cycler)) {
	b.Helper()
	for _, nodes := range []int{5000, 50_000} {
		for _, s := range suites(nodes) {
			build := sync.OnceValues(s.build)
			for _, backlog := range s.backlogs {
				var c *cycler
				b.Run(fmt.Sprint(nodes, "/", s.name, "/", backlog.Name), func(b *testing.B) {
					if c == nil {
						snap, err := build()
						require.NoError(b, err)
						c = newCycler(snap, backlog)
						c.scheduler = muster.New(options)
					}
					b.ReportAllocs()
					b.ResetTimer()
					benchmark(b, c)
				})
			}
		}
	}
}

// A cycler schedules a backlog on its own fork of a cluster.
type cycler struct {
	backlog   bench.Backlog
	scheduler *muster.Scheduler
	snap      *snapshot.Snapshot
	made      int             // how many groups the backlog has given
	running   []snapshot.Plan // the oldest first
}

func newCycler(snap *snapshot.Snapshot, backlog bench.Backlog) *cycler {
	return &cycler{backlog: backlog, scheduler: muster.New(muster.Options{}), snap: snap.Fork()}
}

// batch returns up to n more groups, and ends the oldest that run to make way for them.
// It takes at most a quarter of those that may run, so that most stay.
func (c *cycler) batch(n int) []*snapshot.PodGroup {
	groups := make([]*snapshot.PodGroup, min(n, max(1, c.backlog.Running/4)))
	for i := range groups {
		groups[i] = c.backlog.Group(c.made + i)
	}
	c.made += len(groups)
	ended := max(0, len(c.running)+len(groups)-c.backlog.Running)
	for _, plan := range c.running[:ended] {
		release(c.snap, plan)
	}
	c.running = slices.Delete(c.running, 0, ended)
	return groups
}

func release(snap *snapshot.Snapshot, plan snapshot.Plan) {
	for _, binding := range plan.Bindings {
		snap.Release(plan.Group.Namespace, binding.Pod)
	}
}

// schedule and apply are timed, so they call tb only to fail.
func (c *cycler) schedule(tb testing.TB, group *snapshot.PodGroup) snapshot.Plan { //nolint:thelper // Helper takes a lock and walks the stack
	result, err := c.scheduler.Schedule(context.Background(), c.snap, group)
	if err != nil || result.Verdict != c.backlog.Verdict {
		tb.Fatalf("the verdict is %q, want %q: %s (error: %v)", result.Verdict, c.backlog.Verdict, result.Explanation, err)
	}
	return result.Plan
}

func (c *cycler) apply(tb testing.TB, plan snapshot.Plan) { //nolint:thelper // as above
	if len(plan.Bindings) == 0 {
		return
	}
	if err := c.snap.Apply(plan); err != nil {
		tb.Fatal(err)
	}
	c.running = append(c.running, plan)
}

// BenchmarkCycle times Schedule, which prepares the group and decides, and then Apply.
// Making the groups and ending the old ones is not timed.
func BenchmarkCycle(b *testing.B) { eachBacklog(b, timeCycles) }

func timeCycles(b *testing.B, c *cycler) {
	b.Helper()
	var scheduling, applying time.Duration
	for left := b.N; left > 0; {
		b.StopTimer()
		groups := c.batch(left)
		left -= len(groups)
		b.StartTimer()
		start := time.Now()
		for _, group := range groups {
			plan := c.schedule(b, group)
			decided := time.Since(start)
			c.apply(b, plan)
			applied := time.Since(start)
			scheduling, applying, start = scheduling+decided, applying+applied-decided, start.Add(applied)
		}
	}
	b.StopTimer()
	// Schedule does not say how long it took to prepare, so that is timed again.
	preparing := time.Duration(b.N) * prepareTime(b, c.backlog)
	percent := 100 / float64(scheduling+applying)
	b.ReportMetric(percent*float64(preparing), "prepare-%")
	b.ReportMetric(percent*float64(scheduling-preparing), "decide-%")
	b.ReportMetric(percent*float64(applying), "apply-%")
}

// leastAllocated is a scorer as a user would write it.
type leastAllocated struct{}

func (leastAllocated) ScoreNode(_ *snapshot.Pod, _, after score.Node) (sum int64) {
	for _, resource := range []string{snapshot.CPU, snapshot.Memory} {
		sum += 1000 * after.Free(resource) / max(after.Node().Allocatable[resource], 1)
	}
	return sum
}

// BenchmarkScorers times the cycle of BenchmarkCycle under each kind of scorer.
func BenchmarkScorers(b *testing.B) {
	sum := score.Sum{{Node: score.Pack{}, Domain: score.Pack{}}}
	for _, scorer := range []struct {
		name    string
		options gang.Options
	}{
		{"default", gang.Options{}},
		{"sum", gang.Options{NodeScorer: sum, DomainScorer: sum}},
		{"declared", gang.Options{NodeScorer: score.Declared{Node: leastAllocated{}, Resources: []string{snapshot.CPU, snapshot.Memory}}}},
		{"undeclared", gang.Options{NodeScorer: leastAllocated{}}},
	} {
		b.Run(scorer.name, func(b *testing.B) { eachBacklogWith(b, muster.Options{Gang: scorer.options}, timeCycles) })
	}
}

// prepareTime returns the median for the first groups of a backlog. One collection would swamp a mean.
func prepareTime(b *testing.B, backlog bench.Backlog) time.Duration {
	b.Helper()
	times := make([]time.Duration, min(b.N, 32))
	for i := range times {
		group, start := backlog.Group(i), time.Now()
		_, err := gang.Prepare(group)
		times[i] = time.Since(start)
		require.NoError(b, err)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// nextPlan returns a plan that is not yet applied, after some that are.
func (c *cycler) nextPlan(b *testing.B) snapshot.Plan {
	b.Helper()
	if c.backlog.Verdict != gang.Scheduled {
		b.Skip("a refusal has no plan")
	}
	for _, group := range c.batch(4) {
		c.apply(b, c.schedule(b, group))
	}
	plan := c.schedule(b, c.batch(1)[0])
	b.ResetTimer()
	return plan
}

func BenchmarkVerify(b *testing.B) {
	eachBacklog(b, func(b *testing.B, c *cycler) {
		b.Helper()
		plan := c.nextPlan(b)
		for range b.N {
			if err := muster.Verify(c.snap, plan); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkCommit times what sharing a state adds to a decision: a fork, and the commit
// of a plan, which must copy whatever it writes.
func BenchmarkCommit(b *testing.B) {
	eachBacklog(b, func(b *testing.B, c *cycler) {
		b.Helper()
		plan := c.nextPlan(b)
		for range b.N {
			shared := snapshot.NewShared(c.snap)
			shared.Fork()
			if err := shared.Commit(plan); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func TestBacklogsGetTheirVerdicts(t *testing.T) {
	for _, s := range suites(2000) {
		snap, err := s.build()
		require.NoError(t, err)
		for _, backlog := range s.backlogs {
			t.Run(s.name+"/"+backlog.Name, func(t *testing.T) {
				backlog.Running = min(backlog.Running, 2)
				c := newCycler(snap, backlog)
				for range 3 {
					c.apply(t, c.schedule(t, c.batch(1)[0]))
				}
				if backlog.Verdict == gang.Scheduled {
					assert.Len(t, c.running, backlog.Running)
					first := backlog.Group(0)
					_, runs := c.snap.Pod(first.Namespace, first.Pods[0].Name)
					assert.False(t, runs, "the oldest group must have ended")
				}
			})
		}
	}
}
