package preempt_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// cluster has nodes n0, n1, … of 8 GPUs, in one zone.
func cluster(t *testing.T, nodes int, pods ...snapshot.Pod) *snapshot.Snapshot {
	t.Helper()
	var all []snapshot.Node
	for i := range nodes {
		name := fmt.Sprint("n", i)
		all = append(all, snapshot.Node{
			Name: name, Labels: map[string]string{"host": name, "zone": "z"}, Allocatable: snapshot.Resources{"gpu": 8, snapshot.Pods: 110},
		})
	}
	snap, err := snapshot.New(all, pods)
	require.NoError(t, err)
	return snap
}

func running(name, node string, gpus int64, priority int32, changes ...func(*snapshot.Pod)) snapshot.Pod {
	pod := snapshot.Pod{Name: name, Node: node, Priority: priority, Labels: map[string]string{"app": name}, Requests: snapshot.Resources{"gpu": gpus}}
	for _, change := range changes {
		change(&pod)
	}
	return pod
}

func inUnit(pod *snapshot.Pod)      { pod.EvictedWith = "unit" }
func terminating(pod *snapshot.Pod) { pod.Terminating = true }

func startedAt(second int64) func(*snapshot.Pod) {
	return func(pod *snapshot.Pod) { pod.Started = time.Unix(second, 0) }
}

func memberOf(group string, minCount int) func(*snapshot.Pod) {
	return func(pod *snapshot.Pod) { pod.Group, pod.GroupMinCount = group, minCount }
}

func urgent(name string, pods int, gpus int64) *snapshot.PodGroup {
	template := snapshot.Pod{Name: name, Requests: snapshot.Resources{"gpu": gpus}}
	return &snapshot.PodGroup{Name: name, MinCount: pods, Priority: 100, Replicas: []snapshot.Replicas{{Template: template, Count: pods}}}
}

func scheduled(t *testing.T, snap *snapshot.Snapshot, group *snapshot.PodGroup, options preempt.Options) preempt.Result {
	t.Helper()
	result, err := decide(snap, group, gang.Options{}, options)
	require.NoError(t, err)
	require.Equal(t, gang.Scheduled, result.Verdict, result.Explanation.Message)
	require.NoError(t, snap.Verify(result.Plan))
	return result
}

func refused(t *testing.T, snap *snapshot.Snapshot, group *snapshot.PodGroup, options preempt.Options) {
	t.Helper()
	result, err := decide(snap, group, gang.Options{}, options)
	require.NoError(t, err)
	require.Equal(t, gang.Unschedulable, result.Verdict)
	require.Equal(t, snapshot.Plan{Group: group}, result.Plan)
}

func names(evictions []snapshot.Eviction) (pods []string) {
	for _, e := range evictions {
		pods = append(pods, e.Pod)
	}
	return pods
}

func TestVictims(t *testing.T) {
	for name, test := range map[string]struct {
		pods []snapshot.Pod
		want []string
	}{
		"nobody if it fits":   {[]snapshot.Pod{running("a", "n0", 4, 0)}, nil},
		"two low before high": {[]snapshot.Pod{running("a", "n0", 4, 50), running("b", "n0", 2, 10), running("c", "n0", 2, 5)}, []string{"b", "c"}},
		"one before two":      {[]snapshot.Pod{running("a", "n0", 4, 10), running("b", "n0", 2, 10), running("c", "n0", 2, 5)}, []string{"a"}},
		"a pod before a unit": {[]snapshot.Pod{running("a", "n0", 4, 10, inUnit), running("b", "gone", 1, 10, inUnit), running("c", "n0", 4, 10)}, []string{"c"}},
		"all of a lower unit": {[]snapshot.Pod{running("a", "n0", 4, 10, inUnit), running("b", "gone", 1, 10, inUnit), running("c", "n0", 4, 11)}, []string{"a", "b"}},
		"the younger":         {[]snapshot.Pod{running("a", "n0", 4, 0, startedAt(10)), running("b", "n0", 4, 0, startedAt(20))}, []string{"b"}},
		"one not yet started": {[]snapshot.Pod{running("a", "n0", 4, 0, startedAt(10)), running("b", "n0", 4, 0)}, []string{"b"}},
		"an extra pod, though older": {[]snapshot.Pod{
			running("a", "n0", 4, 0, memberOf("rigid", 1), startedAt(30)),
			running("b", "n0", 4, 0, memberOf("elastic", 1), startedAt(10)), running("c", "gone", 4, 0, memberOf("elastic", 1), startedAt(20)),
		}, []string{"b"}},
		"more on a node that is overcommitted": {[]snapshot.Pod{running("a", "n0", 4, 0), running("b", "n0", 4, 0), running("c", "n0", 4, 1)}, []string{"a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, names(scheduled(t, cluster(t, 1, test.pods...), urgent("g", 1, 4), preempt.Options{}).Plan.Victims))
		})
	}
}

func TestRefusalsEvictNobody(t *testing.T) {
	snap := cluster(t, 2, running("low", "n0", 8, 0), running("equal", "n1", 8, 100))
	refused(t, snap, urgent("g", 2, 8), preempt.Options{})

	polite := urgent("g", 1, 8)
	polite.NeverPreempts = true
	refused(t, snap, polite, preempt.Options{})

	own := cluster(t, 1, running("old", "n0", 8, 0, memberOf("g", 2)))
	growing := urgent("g", 1, 8)
	growing.MinCount = 2
	refused(t, own, growing, preempt.Options{})
}

func TestExtraPodsTakeWhatIsLeftAndEvictNobody(t *testing.T) {
	snap, group := cluster(t, 2, running("a", "n0", 8, 0), running("b", "n1", 8, 1)), urgent("g", 8, 2)
	group.MinCount = 1
	result := scheduled(t, snap, group, preempt.Options{})
	assert.Equal(t, "4 of 8 pods in the cluster (no more fit), after evicting 1 pod", result.Explanation.Message)
	assert.Equal(t, []string{"g-0", "g-1", "g-2", "g-3"}, result.Preemption.Victims[0].For)

	snap.Release("", "a")
	require.NoError(t, snap.Apply(result.Plan))
	refused(t, snap, group, preempt.Options{})
}

func TestBudgets(t *testing.T) {
	snap := cluster(t, 2, running("a", "n0", 8, 0), running("b", "n1", 8, 50))
	require.NoError(t, snap.SetDisruptionBudget(snapshot.DisruptionBudget{Name: "keep-a", Selector: snapshot.MatchLabels(map[string]string{"app": "a"})}))
	assert.Equal(t, []string{"b"}, names(scheduled(t, snap, urgent("g", 1, 8), preempt.Options{}).Plan.Victims))
	assert.Equal(t, 1, scheduled(t, snap, urgent("g", 2, 8), preempt.Options{}).Preemption.Cost.Violations)
	refused(t, snap, urgent("g", 2, 8), preempt.Options{HardBudgets: true})
}

func TestRulesBetweenPods(t *testing.T) {
	term := func(app string) []snapshot.PodTerm {
		return []snapshot.PodTerm{{Selector: snapshot.MatchLabels(map[string]string{"app": app}), TopologyKey: "zone"}}
	}
	port := &snapshot.Constraints{HostPorts: []snapshot.HostPort{{Port: 80}}}
	snap := cluster(t, 2,
		running("cache", "n0", 4, 0), running("batch", "n0", 4, 1), running("web", "n0", 0, 2, func(p *snapshot.Pod) { p.Constraints = port }),
		running("fixed", "n1", 8, 100), running("noisy", "n1", 0, 3))
	for want, constraints := range map[string]*snapshot.Constraints{
		"[batch]":       {Affinity: term("cache")},
		"[cache noisy]": {AntiAffinity: term("noisy")},
		"[cache web]":   port,
	} {
		group := urgent("g", 1, 4)
		group.Replicas[0].Template.Constraints = constraints
		result := scheduled(t, snap, group, preempt.Options{})
		assert.Equal(t, want, fmt.Sprint(names(result.Plan.Victims)))
		for _, victim := range result.Preemption.Victims {
			assert.Equal(t, []string{"g-0"}, victim.For)
		}
	}
}

func TestEvictionsInFlight(t *testing.T) {
	snap := cluster(t, 4,
		running("leaving", "n0", 8, 500, terminating), running("a", "n1", 8, 0), running("b", "n2", 8, 1), running("small", "n3", 1, 0, terminating),
		running("fixed", "n3", 7, 500))
	group := urgent("g", 2, 8)
	first := scheduled(t, snap, group, preempt.Options{})
	assert.Equal(t, []string{"a"}, names(first.Plan.Victims))
	assert.Equal(t, []string{"a", "leaving"}, names(first.Plan.WaitFor))
	condition, _ := first.Condition()
	assert.False(t, condition.Status)
	require.NoError(t, snap.Apply(first.Plan))

	again := scheduled(t, snap, group, preempt.Options{})
	assert.ElementsMatch(t, first.Plan.Bindings, again.Plan.Bindings)
	assert.Empty(t, again.Plan.Victims)
	assert.Equal(t, first.Plan.WaitFor, again.Plan.WaitFor)

	assert.Equal(t, []string{"b"}, names(scheduled(t, snap, urgent("peer", 1, 8), preempt.Options{}).Plan.WaitFor), "the room is not promised twice")
	higher := urgent("higher", 1, 8)
	higher.Priority++
	assert.Empty(t, scheduled(t, snap, higher, preempt.Options{}).Plan.Victims, "but it is not held against a higher priority")

	snap.Release("", "a")
	snap.Release("", "leaving")
	require.NoError(t, snap.Apply(first.Plan))
	assert.Len(t, slices.Collect(snap.Members("", "g")), 2)
}

func TestRelocate(t *testing.T) {
	pinned := func(p *snapshot.Pod) {
		p.Constraints = &snapshot.Constraints{NodeSelector: map[string]string{"host": p.Node}}
	}
	snap := cluster(t, 3, running("a", "n0", 4, 0, pinned), running("b", "n1", 4, 0), running("fixed", "n2", 4, 500))
	assert.Equal(t, []string{"a"}, names(scheduled(t, snap, urgent("g", 1, 8), preempt.Options{}).Plan.Victims))

	victims := scheduled(t, snap, urgent("g", 1, 8), preempt.Options{Relocate: true}).Preemption.Victims
	require.Len(t, victims, 1)
	assert.Equal(t, "b", victims[0].Pod)
	assert.Contains(t, []string{"n0", "n2"}, victims[0].MoveTo)
}

// With this many pods a node's subsets cannot be listed.
func TestCrowdedNodes(t *testing.T) {
	var pods []snapshot.Pod
	for i := range 32 {
		pod := running(fmt.Sprint("p", i), fmt.Sprint("n", i%2), int64(i/2%2), 0)
		if i%8 == 2 || i%8 == 3 {
			inUnit(&pod)
		}
		pods = append(pods, pod)
	}
	group := urgent("g", 1, 5)
	group.MinCount, group.Replicas = 2, append(group.Replicas, urgent("h", 1, 4).Replicas...)
	result := scheduled(t, cluster(t, 2, pods...), group, preempt.Options{})
	assert.Equal(t, preempt.Cost{Pods: 9}, result.Preemption.Cost, "the unit of 8 frees 4 on each node")
	assert.True(t, result.Preemption.Least)
}

func TestManyPriorities(t *testing.T) {
	var pods []snapshot.Pod
	for i := range 200 {
		pods = append(pods, running(fmt.Sprint("p", i), fmt.Sprint("n", i), 8, int32(i-150)))
	}
	report := scheduled(t, cluster(t, 200, pods...), urgent("g", 77, 8), preempt.Options{}).Preemption
	assert.Equal(t, preempt.Cost{HighestPriority: -74, Pods: 77, PrioritySum: 77 * (-150 - 74) / 2}, report.Cost)
	assert.True(t, report.Least)
}

func TestInputOrderChangesNothing(t *testing.T) {
	for _, kind := range tiny.Kinds() {
		for seed := range *seeds {
			c := tiny.Decode(tiny.Seeded(kind.Features|tiny.Victims, seed))
			var results [2]preempt.Result
			var errs [2]error
			for i := range results {
				random := rand.New(rand.NewPCG(seed, uint64(i)))
				random.Shuffle(len(c.Pods), func(i, j int) { c.Pods[i], c.Pods[j] = c.Pods[j], c.Pods[i] })
				snap, err := c.Snapshot()
				require.NoError(t, err)
				results[i], errs[i] = decide(snap, c.Group, gang.Options{}, preempt.Options{})
			}
			require.Equal(t, errs[0], errs[1])
			require.Equal(t, results[0], results[1], "%s %d", kind.Name, seed)
		}
	}
}

func TestADeadlineAtAnyMomentGivesATrueResult(t *testing.T) {
	preemptor := preempt.New(nil, preempt.Options{})
	for _, s := range bench.Preemptions(1000) {
		snap, err := s.Cluster.Build()
		require.NoError(t, err)
		group, err := gang.Prepare(s.Group)
		require.NoError(t, err)
		for looks, interrupted := 1, true; interrupted; looks *= 3 {
			result, err := preemptor.Preempt(tiny.Expiring(looks), snap, group)
			require.NoError(t, err)
			require.NoError(t, snap.Verify(result.Plan), s.Name)
			if interrupted = result.Interrupted; !interrupted || result.Verdict != gang.Undecided {
				require.Equal(t, s.Verdict, result.Verdict, s.Name)
				require.Equal(t, s.Verdict == gang.Scheduled, len(result.Plan.Bindings) > 0, s.Name)
			}
		}
	}
}

func TestCancelledContext(t *testing.T) {
	group, err := gang.Prepare(urgent("g", 1, 8))
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_, err = preempt.New(nil, preempt.Options{}).Preempt(ctx, cluster(t, 1, running("a", "n0", 8, 0)), group)
	require.ErrorIs(t, err, context.Canceled)
}
