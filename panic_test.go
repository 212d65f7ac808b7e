package muster_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/dra"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

const callersFault = "the caller's fault"

// A fuse is every kind of hook at once. It panics at one of its calls, counted from 1.
type fuse struct {
	calls   atomic.Int64
	blowsAt int64
}

func (f *fuse) burn() {
	if f.calls.Add(1) == f.blowsAt {
		panic(callersFault)
	}
}

func (f *fuse) Allows(*snapshot.Pod, *snapshot.Node) bool { f.burn(); return true }

func (f *fuse) Labels() []string { return nil }

func (f *fuse) ScoreNode(pod *snapshot.Pod, before, after score.Node) int64 {
	f.burn()
	return score.Pack{}.ScoreNode(pod, before, after)
}

func (f *fuse) ScoreDomain(before, after *topology.Domain) int64 {
	f.burn()
	return score.Pack{}.ScoreDomain(before, after)
}

func (f *fuse) Domains(cluster *topology.Domain, _ *snapshot.PodGroup, keys []string) []*topology.Domain {
	f.burn()
	return cluster.Split(keys...)
}

func (f *fuse) Cost(unit []*snapshot.Pod) uint32 { f.burn(); return uint32(len(unit)) }

type victimFuse struct{ *fuse }

func (f victimFuse) Allows([]*snapshot.Pod) bool { f.burn(); return true }

func (f *fuse) options() muster.Options {
	preference := func(c dra.Candidate) int64 { f.burn(); return dra.DefaultPreference(c) }
	return muster.Options{
		Gang:    gang.Options{Filter: f, NodeScorer: f, DomainScorer: f, Domains: f, Allocator: dra.New(dra.Options{Preference: preference})},
		Preempt: preempt.Options{Filter: victimFuse{f}, Cost: f},
	}
}

// snapshotOf builds a case whose every device class also asks the fuse.
func (f *fuse) snapshotOf(t *testing.T, c tiny.Case) *snapshot.Snapshot {
	t.Helper()
	selector := dra.Func("fuse", func(string, *snapshot.Device) (bool, error) { f.burn(); return true, nil })
	c.Classes = slices.Clone(c.Classes)
	for i := range c.Classes {
		c.Classes[i].Selectors = append([]snapshot.DeviceSelector{selector}, c.Classes[i].Selectors...)
	}
	snap, err := c.Snapshot()
	require.NoError(t, err)
	return snap
}

// survives checks that a panic at each of some calls, spread over all that decide
// makes, reaches the caller, and that decide then answers as if there had been none.
func survives(t *testing.T, tries int64, setUp func(*fuse) (decide func() any)) {
	t.Helper()
	intact := new(fuse)
	want := setUp(intact)()
	calls := intact.calls.Load()
	for at := calls; at > 0; at -= 1 + calls/tries {
		decide := setUp(&fuse{blowsAt: at})
		require.PanicsWithValue(t, callersFault, func() { decide() }, "call %d of %d", at, calls)
		require.Equal(t, want, decide(), "after call %d of %d", at, calls)
	}
}

// outcome is a decision, and the pods that the snapshot has after it.
func outcome(scheduler *muster.Scheduler, snap *snapshot.Snapshot, group *snapshot.PodGroup) any {
	result, err := scheduler.Schedule(context.Background(), snap, group)
	return []any{result, err, slices.Collect(snap.Pods())}
}

func TestADecisionSurvivesAPanicInAnyHook(t *testing.T) {
	for _, kind := range tiny.Kinds() {
		for seed := range uint64(6) {
			c := tiny.Decode(tiny.Seeded(kind.Features|tiny.Victims*tiny.Features(seed%2), seed))
			t.Run(fmt.Sprint(kind.Name, "/", seed), func(t *testing.T) {
				survives(t, 20, func(f *fuse) func() any {
					scheduler, snap := muster.New(f.options()), f.snapshotOf(t, c)
					return func() any { return outcome(scheduler, snap, c.Group) }
				})
			})
		}
	}
}

func TestAParallelSearchSurvivesAPanic(t *testing.T) {
	snap, group, err := bench.Jigsaw(8, 24, 8, 0)
	require.NoError(t, err)
	survives(t, 12, func(f *fuse) func() any {
		options := f.options()
		options.Gang.Parallelism, options.Gang.Budget = 4, 3e6
		scheduler := muster.New(options)
		return func() any { return outcome(scheduler, snap, group) }
	})
}

func TestAQueueSurvivesAPanicInAnyHook(t *testing.T) {
	survives(t, 1000, func(f *fuse) func() any {
		options := f.options()
		options.NoPreempt = true
		queue := muster.NewQueue(muster.New(options), muster.QueueOptions{
			Admit:   func(muster.Entry) bool { f.burn(); return true },
			Compare: func(a, b muster.Entry) int { f.burn(); return strings.Compare(a.Group.Name, b.Group.Name) },
		})
		// The first is blocked and holds the room that the others would fit in.
		waiting := []*snapshot.PodGroup{urgent(2), urgent(1), urgent(1)}
		for i, group := range waiting {
			group.Name, group.Replicas[0].Template.Name = fmt.Sprint("g", i), fmt.Sprint("p", i)
		}
		snap, decisions := oneTaken(t), []string{}
		return func() any {
			for ; len(waiting) > 0; waiting = waiting[1:] {
				require.NoError(t, queue.Push(muster.Entry{Group: waiting[0]}))
			}
			for {
				d, ok, err := queue.Next(context.Background(), snap, time.Time{})
				require.NoError(t, err)
				if !ok {
					assert.Equal(t, 3, queue.Len())
					return decisions
				}
				decisions = append(decisions, fmt.Sprint(d.Entry.Group.Name, d.Result.Verdict, d.Result.Explanation))
			}
		}
	})
}
