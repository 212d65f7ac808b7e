package bench_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/snapshot"
)

// BenchmarkVolumes times a whole cycle for 64 pods with a claim each. Every node has two local
// volumes, and attaches 25 that are provisioned.
func BenchmarkVolumes(b *testing.B) {
	mounts := []snapshot.Mount{
		{Claim: "local", PerPod: true, Request: &snapshot.VolumeRequest{Class: "local", Size: 1}},
		{Claim: "provisioned", PerPod: true, Driver: "disk", Request: &snapshot.VolumeRequest{Class: "disk", Size: 1, Provisionable: true}},
	}
	for _, nodes := range []int{1000, 5000} {
		snap, err := bench.Busy(nodes).Build()
		require.NoError(b, err)
		for node := range snap.Fork().Nodes() {
			require.NoError(b, snap.SetAttachLimits(node.Name, map[string]int{"disk": 25}))
			reach := snapshot.NodeTerms{{Name: snapshot.Selector{{Operator: snapshot.In, Values: []string{node.Name}}}}}
			for i := range 2 {
				require.NoError(b, snap.SetVolume(snapshot.Volume{Name: fmt.Sprint(node.Name, "-", i), Class: "local", Size: 1, Nodes: reach}))
			}
		}
		for _, mount := range mounts {
			b.Run(fmt.Sprint(mount.Claim, "/", nodes), func(b *testing.B) {
				pod := snapshot.Pod{Name: "db", Requests: bench.Requests(4, 16, 1), Constraints: &snapshot.Constraints{Mounts: []snapshot.Mount{mount}}}
				group := &snapshot.PodGroup{Name: "db", MinCount: 64, Replicas: []snapshot.Replicas{{Template: pod, Count: 64}}}
				scheduler := muster.New(muster.Options{})
				for range b.N {
					result, err := scheduler.Schedule(context.Background(), snap, group)
					require.NoError(b, err)
					require.Len(b, result.Plan.Volumes, 64)
					require.NoError(b, snap.Fork().Apply(result.Plan))
				}
			})
		}
	}
}
