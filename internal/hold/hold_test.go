package hold_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/hold"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/snapshot"
)

var seeds = flag.Uint64("seeds", 25, "number of seeded cases of each kind")

func stated(pod *snapshot.Pod) (time.Time, bool) { return pod.Ends, !pod.Permanent }

func find(snap *snapshot.Snapshot, group *snapshot.PodGroup, steps int64) (hold.Hold, budget.Answer, error) {
	prepared, err := gang.Prepare(group)
	if err != nil {
		return hold.Hold{}, budget.Unknown, err
	}
	return hold.Find(context.Background(), gang.New(gang.Options{Budget: steps}), snap, prepared, stated)
}

// A wait is the last end of some pods, in seconds, and their number.
type wait struct {
	end  int64
	pods int
}

const unknownEnd = 1 << 40

func waitFor(pods []*snapshot.Pod) wait {
	w := wait{pods: len(pods)}
	for _, pod := range pods {
		if pod.Ends.IsZero() {
			return wait{unknownEnd, len(pods)}
		}
		w.end = max(w.end, pod.Ends.Unix())
	}
	return w
}

func without(snap *snapshot.Snapshot, pods []*snapshot.Pod) *snapshot.Snapshot {
	fork := snap.Fork()
	for _, pod := range pods {
		fork.Release(pod.Namespace, pod.Name)
	}
	return fork
}

// shortestWait tries every set of units that end, the shortest wait first.
func shortestWait(snap *snapshot.Snapshot, group *snapshot.PodGroup) (wait, bool) {
	var terminating []*snapshot.Pod
	units := map[string][]*snapshot.Pod{}
	for pod := range snap.Pods() {
		switch name := tiny.UnitOf(snap, pod); {
		case pod.Node == "" || strings.HasPrefix(pod.Group, group.Name):
		case pod.Terminating:
			terminating = append(terminating, pod)
		case group.MinCount == 0 || !tiny.HasQuorum(snap, group):
			units[name] = append(units[name], pod)
		}
	}
	sets := tiny.VictimSets(snap, slices.DeleteFunc(slices.Collect(maps.Values(units)), func(unit []*snapshot.Pod) bool {
		return slices.ContainsFunc(unit, func(pod *snapshot.Pod) bool { return pod.Permanent })
	}))
	slices.SortFunc(sets, func(a, b []*snapshot.Pod) int {
		return cmp.Or(cmp.Compare(waitFor(a).end, waitFor(b).end), len(a)-len(b))
	})
	for _, set := range sets {
		if len(tiny.LargestPlans(without(snap, slices.Concat(set, terminating)), group)) > 0 {
			return waitFor(set), true
		}
	}
	return wait{}, false
}

// requireValid checks a hold's plan and time, and returns what it waits for.
func requireValid(t *testing.T, snap *snapshot.Snapshot, h hold.Hold) wait {
	t.Helper()
	var awaited []*snapshot.Pod
	for _, e := range h.Awaited {
		pod, _ := snap.Pod(e.Namespace, e.Pod)
		require.True(t, pod.Terminating || !pod.Permanent, pod.Name)
		awaited = append(awaited, pod)
	}
	require.NotEmpty(t, h.Plan.Bindings)
	require.NoError(t, without(snap, awaited).Verify(h.Plan))
	w := waitFor(slices.DeleteFunc(awaited, func(pod *snapshot.Pod) bool { return pod.Terminating }))
	if w.pods == 0 || w.end == unknownEnd {
		require.Zero(t, h.Until)
	} else {
		require.Equal(t, w.end, h.Until.Unix())
	}
	return w
}

func FuzzFindAgainstBruteForce(f *testing.F) {
	for _, kind := range tiny.Kinds() {
		for seed := range *seeds {
			f.Add(tiny.Seeded(kind.Features|tiny.Victims, seed), seed)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		c, random := tiny.Decode(data), rand.New(rand.NewPCG(seed, 0))
		for i := range c.Pods {
			if n := random.Int64N(8); n > 1 {
				c.Pods[i].Ends = time.Unix(n, 0)
			}
			c.Pods[i].Permanent = random.IntN(6) == 0
		}
		c.Group.NeverPreempts = seed%2 == 0
		snap, err := c.Snapshot()
		require.NoError(t, err)
		h, answer, err := find(snap, c.Group, gang.DefaultBudget)
		if errors.Is(err, snapshot.ErrInvalid) {
			require.ErrorContains(t, err, "bound", "only members in two domains make a case invalid")
			return
		}
		require.NoError(t, err)
		shortest, possible := shortestWait(snap, c.Group)
		if !possible {
			require.Equal(t, budget.No, answer)
			return
		}
		require.Equal(t, budget.Yes, answer)
		require.Equal(t, shortest, requireValid(t, snap, h))

		random.Shuffle(len(c.Pods), func(i, j int) { c.Pods[i], c.Pods[j] = c.Pods[j], c.Pods[i] })
		shuffled, err := c.Snapshot()
		require.NoError(t, err)
		again, _, err := find(shuffled, c.Group, gang.DefaultBudget)
		require.NoError(t, err)
		require.Equal(t, h, again)

		// Without a search the hold may be later, but what it claims must be true.
		h, answer, err = find(snap, c.Group, -1)
		require.NoError(t, err)
		require.NotEqual(t, budget.No, answer)
		if answer == budget.Yes {
			requireValid(t, snap, h)
		}
	})
}

func gpuPods(name string, count int, gpus int64, c *snapshot.Constraints) snapshot.Replicas {
	return snapshot.Replicas{Count: count, Template: snapshot.Pod{Name: name, Requests: snapshot.Resources{bench.GPU: gpus, snapshot.CPU: 1000}, Constraints: c}}
}

// The resources allow the group long before its host port does, so many tiers lie between.
func TestARuleDelaysTheHold(t *testing.T) {
	port := &snapshot.Constraints{HostPorts: []snapshot.HostPort{{Port: 80}}}
	var nodes []snapshot.Node
	var pods []snapshot.Pod
	for i := range 100 {
		name := fmt.Sprint("n", i)
		nodes = append(nodes, snapshot.Node{Name: name, Allocatable: snapshot.Resources{bench.GPU: 8, snapshot.CPU: 1000, snapshot.Pods: 9}})
		pods = append(pods,
			snapshot.Pod{Name: name + "-job", Node: name, Requests: snapshot.Resources{bench.GPU: 8}, Ends: time.Unix(int64(1+i), 0)},
			snapshot.Pod{Name: name + "-web", Node: name, Constraints: port, Ends: time.Date(9000-i, 1, 1, 0, 0, 0, 0, time.UTC)})
	}
	snap, err := snapshot.New(nodes, pods)
	require.NoError(t, err)
	for count := 1; count <= 100; count += 11 {
		h, answer, err := find(snap, &snapshot.PodGroup{Name: "g", MinCount: count, Replicas: []snapshot.Replicas{gpuPods("g", count, 8, port)}}, hold.Budget)
		require.NoError(t, err)
		require.Equal(t, budget.Yes, answer)
		require.Equal(t, wait{time.Date(8900+count, 1, 1, 0, 0, 0, 0, time.UTC).Unix(), 2 * count}, requireValid(t, snap, h))
	}
}

// BenchmarkFirstHold finds holds on a full cluster in which each pod or gang but the nodes'
// agents ends at a time of its own, or in which no end is known.
func BenchmarkFirstHold(b *testing.B) {
	nodes, pods, _ := bench.Production{Nodes: 5000, Full: true, Seed: 1}.Objects()
	tolerant := &snapshot.Constraints{Tolerations: []snapshot.Toleration{{Operator: snapshot.Exists}}}
	groups := []*snapshot.PodGroup{
		{Name: "pod", MinCount: 1, Replicas: []snapshot.Replicas{gpuPods("w", 1, 8, tolerant)}},
		{Name: "flat", MinCount: 64, Replicas: []snapshot.Replicas{gpuPods("w", 64, 8, tolerant)}},
		{Name: "rack", MinCount: 16, Replicas: []snapshot.Replicas{gpuPods("w", 16, 8, tolerant)}, Topology: snapshot.Topology{Required: bench.Rack}},
		{Name: "mixed", MinCount: 17, Replicas: []snapshot.Replicas{gpuPods("w", 16, 8, tolerant), gpuPods("l", 1, 0, tolerant)}},
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, ends := range []string{"unknown", "distinct"} {
		for i := 0; ends == "distinct" && i < len(pods); i++ {
			pods[i].Ends = time.Unix(1e9, random.Int64N(int64(24*time.Hour)))
			if unit := pods[i].EvictedWith; unit != "" && unit == pods[i-1].EvictedWith {
				pods[i].Ends = pods[i-1].Ends
			}
		}
		snap, err := snapshot.New(nodes, pods)
		require.NoError(b, err)
		for _, group := range groups {
			b.Run(ends+"/"+group.Name, func(b *testing.B) {
				b.ReportAllocs()
				for range b.N {
					_, answer, err := find(snap, group, hold.Budget)
					require.NoError(b, err)
					require.Equal(b, budget.Yes, answer)
				}
			})
		}
	}
}
