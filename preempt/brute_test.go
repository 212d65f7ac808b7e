package preempt_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

var seeds = flag.Uint64("seeds", 25, "number of seeded cases of each kind")

func decide(snap *snapshot.Snapshot, group *snapshot.PodGroup, solver gang.Options, options preempt.Options) (preempt.Result, error) {
	prepared, err := gang.Prepare(group)
	if err != nil {
		return preempt.Result{}, err
	}
	return preempt.New(gang.New(solver), options).Preempt(context.Background(), snap, prepared)
}

// byCPU prices a unit by its CPUs, and protects the pod named victim-1.
type byCPU struct{}

func (byCPU) Cost(unit []*snapshot.Pod) (cost uint32) {
	for _, pod := range unit {
		cost += uint32(pod.Requests[snapshot.CPU])
	}
	return cost
}

func (byCPU) Allows(unit []*snapshot.Pod) bool {
	return !slices.ContainsFunc(unit, func(pod *snapshot.Pod) bool { return pod.Name == "victim-1" })
}

func FuzzPreemptAgainstBruteForce(f *testing.F) {
	for _, kind := range tiny.Kinds() {
		for seed := range *seeds {
			f.Add(tiny.Seeded(kind.Features|tiny.Victims, seed), uint8(seed))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, variant uint8) {
		c := tiny.Decode(data)
		snap, err := c.Snapshot()
		require.NoError(t, err)
		options := []preempt.Options{{}, {}, {HardBudgets: true}, {Cost: byCPU{}, Filter: byCPU{}}, {Relocate: true}}[variant%5]
		result, err := decide(snap, c.Group, gang.Options{}, options)
		if errors.Is(err, snapshot.ErrInvalid) {
			require.ErrorContains(t, err, "bound", "only members in two domains make a case invalid")
			return
		}
		require.NoError(t, err)
		b := brute{c, snap, options}
		least, possible := b.leastCost()
		require.Equal(t, possible, len(result.Plan.Bindings) > 0, result.Explanation.Message)
		require.NotEqual(t, gang.Undecided, result.Verdict)
		b.requireSound(t, result, least)
		if result.Preemption != nil {
			require.Equal(t, least, result.Preemption.Cost)
			require.True(t, result.Preemption.Least)
		} else if possible {
			require.Zero(t, least.Pods)
		}

		// Without a search the answer may be poorer, but what it claims must hold.
		result, err = decide(snap, c.Group, gang.Options{Budget: -1}, options)
		require.NoError(t, err)
		require.False(t, possible && result.Verdict == gang.Unschedulable)
		b.requireSound(t, result, least)
	})
}

type brute struct {
	tiny.Case
	snap    *snapshot.Snapshot
	options preempt.Options
}

// requireSound checks that the plan is valid, needs all that it waits for, and
// claims no more than is true.
func (b brute) requireSound(t *testing.T, result preempt.Result, least preempt.Cost) {
	t.Helper()
	require.NoError(t, b.snap.Verify(result.Plan))
	var victims []*snapshot.Pod
	for _, e := range result.Plan.WaitFor {
		pod, _ := b.snap.Pod(e.Namespace, e.Pod)
		inUnit := func(other snapshot.Eviction) bool {
			member, _ := b.snap.Pod(other.Namespace, other.Pod)
			return member == pod || !pod.Terminating && !member.Terminating && pod.EvictedWith != "" && member.EvictedWith == pod.EvictedWith
		}
		spared := result.Plan
		spared.Victims, spared.WaitFor = slices.DeleteFunc(slices.Clone(spared.Victims), inUnit), slices.DeleteFunc(slices.Clone(spared.WaitFor), inUnit)
		snap := b.snap
		if !pod.Terminating {
			snap, victims = b.withoutTerminating(), append(victims, pod)
		}
		require.Error(t, snap.Verify(spared), "%s can be spared", e.Pod)
	}
	require.Equal(t, len(victims) > 0, result.Preemption != nil)
	if report := result.Preemption; report != nil {
		require.Equal(t, b.cost(victims), report.Cost)
		require.LessOrEqual(t, b.compare(report.LowerBound, least), 0, "%+v is no bound on %+v", report.LowerBound, least)
		require.Equal(t, report.Least, report.LowerBound == report.Cost)
	}
}

func (b brute) withoutTerminating() *snapshot.Snapshot {
	fork := b.snap.Fork()
	for pod := range b.snap.Pods() {
		if pod.Terminating && pod.Group == "" {
			fork.Release(pod.Namespace, pod.Name)
		}
	}
	return fork
}

func (b brute) leastCost() (preempt.Cost, bool) {
	return b.leastCostBy(func(fork *snapshot.Snapshot) bool { return len(tiny.LargestPlans(fork, b.Group)) > 0 })
}

// leastCostBy tries every set of units, cheapest first.
func (b brute) leastCostBy(fits func(*snapshot.Snapshot) bool) (preempt.Cost, bool) {
	base, sets := b.withoutTerminating(), tiny.VictimSets(b.snap, b.units())
	slices.SortFunc(sets, func(x, y []*snapshot.Pod) int { return b.compare(b.cost(x), b.cost(y)) })
	for _, victims := range sets {
		fork := base.Fork()
		for _, pod := range victims {
			fork.Release(pod.Namespace, pod.Name)
		}
		if cost := b.cost(victims); (cost.Violations == 0 || !b.options.HardBudgets) && fits(fork) {
			return cost, true
		}
	}
	return preempt.Cost{}, false
}

func (b brute) units() (units [][]*snapshot.Pod) {
	if b.Group.MinCount > 0 && tiny.HasQuorum(b.snap, b.Group) {
		return nil
	}
	index := map[string]int{}
	for pod := range b.snap.Pods() {
		if pod.Node == "" || pod.Terminating || pod.Priority >= b.Group.Priority || strings.HasPrefix(pod.Group, b.Group.Name) {
			continue
		}
		name := tiny.UnitOf(b.snap, pod)
		if _, ok := index[name]; !ok {
			index[name], units = len(units), append(units, nil)
		}
		units[index[name]] = append(units[index[name]], pod)
	}
	return slices.DeleteFunc(units, func(unit []*snapshot.Pod) bool {
		protected := slices.ContainsFunc(unit, func(pod *snapshot.Pod) bool { return pod.NeverEvicted })
		return protected || b.options.Filter != nil && !b.options.Filter.Allows(unit)
	})
}

func (b brute) cost(victims []*snapshot.Pod) preempt.Cost {
	cost := preempt.Cost{HighestPriority: math.MinInt32, Pods: len(victims)}
	for _, pod := range victims {
		cost.HighestPriority, cost.PrioritySum = max(cost.HighestPriority, pod.Priority), cost.PrioritySum+int64(pod.Priority)
	}
	if b.options.Cost != nil {
		cost.Custom = int64(b.options.Cost.Cost(victims))
	}
	for _, budget := range b.Budgets {
		covered := slices.DeleteFunc(slices.Clone(victims), func(pod *snapshot.Pod) bool { return !budget.Covers(pod) })
		cost.Violations += max(len(covered)-budget.Allowed, 0)
	}
	return cost
}

func (b brute) compare(x, y preempt.Cost) int {
	if b.options.Cost != nil {
		x.HighestPriority, y.HighestPriority = 0, 0
	}
	return cmp.Or(x.Violations-y.Violations, cmp.Compare(x.Custom, y.Custom), cmp.Compare(x.HighestPriority, y.HighestPriority),
		x.Pods-y.Pods, cmp.Compare(x.PrioritySum, y.PrioritySum))
}
