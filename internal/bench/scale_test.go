package bench_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/snapshot"
)

// BenchmarkScale runs the same decisions on a cluster and on one ten times as large.
func BenchmarkScale(b *testing.B) {
	for _, nodes := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) { run(b, bench.Large(nodes)) })
	}
}

func BenchmarkSnapshot(b *testing.B) {
	nodes, pods := bench.Crowded(100_000).Objects()
	var snap *snapshot.Snapshot
	build := func(b *testing.B) {
		b.Helper()
		var err error
		snap, err = snapshot.New(nodes, pods)
		require.NoError(b, err)
	}
	b.Run("build", func(b *testing.B) {
		for range b.N {
			snap = nil
			build(b)
		}
		b.StopTimer()
		b.ReportMetric(float64(len(pods)), "pods")
	})
	if snap == nil {
		build(b)
	}
	some := slices.Clone(pods[:0])
	for i := 0; i < len(pods); i += 97 {
		some = append(some, pods[i])
	}
	nodes, pods = nil, nil // what the snapshot shares with them stays, and is counted

	b.Run("fork", func(b *testing.B) {
		for range b.N {
			snap.Fork()
		}
		b.StopTimer()
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "heap-MiB")
	})
	// Each iteration removes a pod or adds it again, in an order that misses the caches.
	b.Run("update", func(b *testing.B) {
		for i := range b.N {
			if pod := &some[i*7919%len(some)]; !snap.RemovePod(pod.Namespace, pod.Name) {
				require.NoError(b, snap.SetPod(*pod))
			}
		}
	})
}
