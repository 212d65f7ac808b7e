package bench_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/move"
	"github.com/muster/muster/snapshot"
)

// A movableCluster is 5,000 busy production-like nodes, with their prices and running groups.
type movableCluster struct {
	snap    *snapshot.Snapshot
	prices  map[string]float64
	options move.Options
}

var movable = sync.OnceValues(func() (*movableCluster, error) {
	snap, err := bench.Production{Nodes: 5000, Movable: true, Seed: 1}.Build()
	if err != nil {
		return nil, err
	}
	c := &movableCluster{snap: snap, prices: map[string]float64{}}
	for node := range snap.Nodes() {
		c.prices[node.Name] = float64(node.Allocatable[snapshot.CPU]*48/10_000) / 100
		if node.Allocatable[bench.GPU] > 0 {
			c.prices[node.Name] = 55
		}
	}
	for pod := range snap.Pods() {
		if pod.Group != "" && pod.Name == pod.Group+"-0" {
			c.options.Running = append(c.options.Running, &snapshot.PodGroup{Namespace: pod.Namespace, Name: pod.Group})
		}
	}
	return c, nil
})

// BenchmarkMove times a search and the Apply of its plan.
func BenchmarkMove(b *testing.B) {
	c, err := movable()
	require.NoError(b, err)
	ctx := context.Background()
	run := func(name string, search func(round int) (move.Result, error)) {
		b.Run(name, func(b *testing.B) {
			var cost, bound move.Cost
			var done int
			for round := range b.N {
				result, err := search(round)
				require.NoError(b, err)
				require.NoError(b, result.Plan.Apply(c.snap.Fork()))
				if result.Verdict == gang.Scheduled {
					done, cost.Moves, bound.Moves = done+1, cost.Moves+result.Cost.Moves, bound.Moves+result.LowerBound.Moves
					cost.Price, bound.Price = result.Cost.Price, result.LowerBound.Price
				}
			}
			require.Positive(b, done)
			b.ReportMetric(float64(done)/float64(b.N), "scheduled")
			b.ReportMetric(float64(cost.Moves)/float64(done), "moves")
			if cost.Price == 0 {
				b.ReportMetric(float64(bound.Moves)/float64(done), "bound")
				return
			}
			all := c.priceOf(c.nodes(func(*snapshot.Node) bool { return true }))
			b.ReportMetric(all-cost.Price, "saved")
			b.ReportMetric(all-bound.Price, "bound")
		})
	}
	for _, racks := range []struct {
		name        string
		first, last int
	}{{"gpu-rack", 0, 149}, {"cpu-rack", 150, 249}} {
		run("drain-"+racks.name, func(round int) (move.Result, error) {
			rack := fmt.Sprintf("r%04d", racks.first+round*7%(racks.last-racks.first+1))
			return move.Drain(ctx, c.snap, c.nodes(func(node *snapshot.Node) bool { return node.Labels[bench.Rack] == rack }), c.options)
		})
	}
	template := snapshot.Pod{Name: "worker", Requests: bench.Requests(150, 1500, 8), Constraints: &snapshot.Constraints{
		Tolerations: []snapshot.Toleration{{Key: bench.GPU, Operator: snapshot.Exists}},
	}}
	run("free-rack", func(int) (move.Result, error) {
		return move.MakeRoom(ctx, c.snap, &snapshot.PodGroup{
			Name: "train", Priority: 1000, MinCount: 20, Topology: snapshot.Topology{Required: bench.Rack},
			Replicas: []snapshot.Replicas{{Template: template, Count: 20}},
		}, c.options)
	})
	run("shrink-1000", func(int) (move.Result, error) { return move.Shrink(ctx, c.snap, c.prices, 1000, c.options) })
	b.Run("least-used-first-1000", func(b *testing.B) {
		for range b.N {
			b.ReportMetric(c.priceOf(c.emptyLeastUsed(b, 1000)), "saved")
		}
	})
}

func (c *movableCluster) nodes(where func(*snapshot.Node) bool) (names []string) {
	for node := range c.snap.Nodes() {
		if where(node) {
			names = append(names, node.Name)
		}
	}
	return names
}

func (c *movableCluster) priceOf(nodes []string) (price float64) {
	for _, node := range nodes {
		price += c.prices[node]
	}
	return price
}

// emptyLeastUsed is what an autoscaler does. It drains nodes one at a time, in order of the largest share of
// their CPU, memory or GPUs that is requested, and passes over those that cannot be drained within the moves that are left.
func (c *movableCluster) emptyLeastUsed(b *testing.B, moves int) (emptied []string) {
	b.Helper()
	used := map[string]float64{}
	nodes := c.nodes(func(node *snapshot.Node) bool {
		for _, resource := range []string{snapshot.CPU, snapshot.Memory, bench.GPU} {
			if all := node.Allocatable[resource]; all > 0 {
				used[node.Name] = max(used[node.Name], 1-float64(c.snap.Free(node.Name, resource))/float64(all))
			}
		}
		return true
	})
	slices.SortStableFunc(nodes, func(a, b string) int { return cmp.Compare(used[a], used[b]) })
	snap, options := c.snap.Fork(), c.options
	options.Gang.Budget = -1 // no other pod makes way
	for i := 0; i < len(nodes) && moves > 0; i++ {
		result, err := move.Drain(context.Background(), snap, nodes[i:i+1], options)
		require.NoError(b, err)
		if result.Verdict == gang.Scheduled && result.Cost.Moves <= moves {
			require.NoError(b, result.Plan.Apply(snap))
			emptied, moves = append(emptied, nodes[i]), moves-result.Cost.Moves
		}
	}
	return emptied
}
