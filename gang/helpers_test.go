package gang_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

var levels = []string{"block", "rack", "host"}

// nodes reads "b1/r1:8,8,4 b1/r2:8" as two racks of one block, with the GPUs of
// each node. A node is named after its place: "b1/r1/2" has 4 GPUs.
func nodes(layout string) (all []snapshot.Node) {
	for _, rack := range strings.Fields(layout) {
		place, sizes, _ := strings.Cut(rack, ":")
		blockName, rackName, _ := strings.Cut(place, "/")
		for i, size := range strings.Split(sizes, ",") {
			var gpus int64
			if _, err := fmt.Sscan(size, &gpus); err != nil {
				panic(err)
			}
			name := fmt.Sprint(place, "/", i)
			all = append(all, snapshot.Node{
				Name: name, Labels: map[string]string{"block": blockName, "rack": rackName, "host": name},
				Allocatable: snapshot.Resources{"gpu": gpus, snapshot.Pods: 100},
			})
		}
	}
	return all
}

func cluster(t *testing.T, layout string, pods ...snapshot.Pod) *snapshot.Snapshot {
	t.Helper()
	snap, err := snapshot.New(nodes(layout), pods)
	require.NoError(t, err)
	return snap
}

func replicas(name string, count int, gpus int64) snapshot.Replicas {
	template := snapshot.Pod{Name: name, Labels: map[string]string{"role": name}, Requests: snapshot.Resources{"gpu": gpus}}
	return snapshot.Replicas{Template: template, Count: count}
}

func constrained(r snapshot.Replicas, c snapshot.Constraints) snapshot.Replicas {
	r.Template.Constraints = &c
	return r
}

// whole returns a gang that needs all its pods.
func whole(name string, t snapshot.Topology, roles ...snapshot.Replicas) *snapshot.PodGroup {
	g := &snapshot.PodGroup{Name: name, Topology: t, Replicas: roles}
	for _, r := range roles {
		g.MinCount += r.Count
	}
	return g
}

func solve(snap *snapshot.Snapshot, group *snapshot.PodGroup, options gang.Options) (gang.Result, error) {
	prepared, err := gang.Prepare(group)
	if err != nil {
		return gang.Result{}, err
	}
	return gang.New(options).Solve(context.Background(), snap, prepared)
}

// decide returns a result that has the given verdict and a valid plan.
func decide(t *testing.T, want gang.Verdict, snap *snapshot.Snapshot, group *snapshot.PodGroup, options gang.Options) gang.Result {
	t.Helper()
	result, err := solve(snap, group, options)
	require.NoError(t, err)
	require.Equal(t, want, result.Verdict, result.Explanation.Message)
	require.NoError(t, snap.Verify(result.Plan))
	return result
}

// placed returns the node of each pod of a scheduled group, by name.
func placed(t *testing.T, snap *snapshot.Snapshot, group *snapshot.PodGroup, options gang.Options) map[string]string {
	t.Helper()
	where := map[string]string{}
	for _, b := range decide(t, gang.Scheduled, snap, group, options).Plan.Bindings {
		where[b.Pod] = b.Node
	}
	return where
}

func rackOf(node string) string { return node[:strings.LastIndex(node, "/")] }

// perRack counts the pods in each rack.
func perRack(where map[string]string) map[string]int {
	counts := map[string]int{}
	for _, node := range where {
		counts[rackOf(node)]++
	}
	return counts
}

// ring returns the racks that a role's ranks pass through, in order.
func ring(where map[string]string, role string) (racks []string) {
	for rank := 0; where[fmt.Sprint(role, "-", rank)] != ""; rank++ {
		racks = append(racks, rackOf(where[fmt.Sprint(role, "-", rank)]))
	}
	return slices.Compact(racks)
}
