package preempt_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// Most racks are ruled out at a glance, which brute force has too few racks to test. A
// rack on its own is never ruled out, so the twin here decides each alone.
func TestTheCheapestRackIsChosen(t *testing.T) {
	const racks, rackNodes = 6, 3
	for seed := range 8 * *seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		nodes, pods := crowdedRacks(random, racks, rackNodes)
		group := &snapshot.PodGroup{Name: "g", Priority: 9, Topology: snapshot.Topology{Required: tiny.Rack}}
		for shape := range 1 + random.IntN(2) {
			requests := someRequests(random)
			for i := range 1 + random.IntN(3) {
				group.Pods = append(group.Pods, snapshot.Pod{Name: fmt.Sprint("g", shape, i), Requests: requests})
			}
		}
		group.MinCount = len(group.Pods) - random.IntN(min(len(group.Pods), 2))

		costOn := func(nodes []snapshot.Node) (costs []preempt.Cost) {
			snap, err := snapshot.New(nodes, pods)
			require.NoError(t, err)
			result, err := decide(snap, group, gang.Options{}, preempt.Options{})
			require.NoError(t, err)
			if report := result.Preemption; report != nil {
				require.Equal(t, report.Cost, report.LowerBound, "seed %d", seed)
				return []preempt.Cost{report.Cost}
			}
			if result.Verdict == gang.Scheduled {
				return []preempt.Cost{{HighestPriority: -9}}
			}
			return nil
		}
		var alone []preempt.Cost
		for rack := range slices.Chunk(nodes, rackNodes) {
			alone = append(alone, costOn(rack)...)
		}
		slices.SortFunc(alone, brute{}.compare)
		require.Equal(t, alone[:min(len(alone), 1)], costOn(nodes), "seed %d", seed)
	}
}

// crowdedRacks returns nodes that are all but full, or overcommitted.
func crowdedRacks(random *rand.Rand, racks, rackNodes int) (nodes []snapshot.Node, pods []snapshot.Pod) {
	allocatable := snapshot.Resources{snapshot.CPU: 8000, tiny.GPU: 8, snapshot.Pods: 110}
	for i := range racks * rackNodes {
		node := snapshot.Node{Name: fmt.Sprint("n", i), Labels: map[string]string{tiny.Rack: fmt.Sprint(i / rackNodes)}, Allocatable: allocatable}
		nodes = append(nodes, node)
		for cpu := int64(0); cpu < 7000; {
			pod := snapshot.Pod{Name: fmt.Sprint("p", len(pods)), Node: node.Name, Priority: random.Int32N(3) - 1, Requests: someRequests(random)}
			pods, cpu = append(pods, pod), cpu+pod.Requests[snapshot.CPU]
		}
	}
	return nodes, pods
}

func someRequests(random *rand.Rand) snapshot.Resources {
	size := 1 + random.Int64N(6)
	return snapshot.Resources{snapshot.CPU: 1000 * size, tiny.GPU: size * min(random.Int64N(4), 1)}
}
