package bench_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/snapshot"
)

func BenchmarkDevices(b *testing.B)     { runDevices(b, bench.Devices()) }
func BenchmarkHardDevices(b *testing.B) { runDevices(b, bench.HardDevices()) }

func TestDeviceScenarios(t *testing.T) {
	for _, s := range slices.Concat(bench.Devices(), bench.HardDevices()) {
		t.Run(s.Name, func(t *testing.T) { decideFirst(t, s) })
	}
}

// decideFirst checks the first decision on a new snapshot, which is the one that
// runs the selectors, and says how long it took.
func decideFirst(tb testing.TB, s bench.DeviceScenario) (*snapshot.Snapshot, time.Duration) {
	tb.Helper()
	snap, err := s.Build()
	require.NoError(tb, err)
	start := time.Now()
	result, err := muster.New(muster.Options{}).Schedule(context.Background(), snap, s.Group)
	elapsed := time.Since(start)
	require.NoError(tb, err)
	require.Equal(tb, s.Verdict, result.Verdict, result.Explanation.Message)
	require.NoError(tb, muster.Verify(snap, result.Plan))
	return snap, elapsed
}

// runDevices times later decisions on a prepared group. Beside them go the whole
// first decision, and the time to prepare the group.
func runDevices(b *testing.B, scenarios []bench.DeviceScenario) {
	b.Helper()
	for _, s := range scenarios {
		b.Run(s.Name, func(b *testing.B) {
			snap, first := decideFirst(b, s)
			group, preparing := prepare(b, s.Group)
			scheduler := muster.New(muster.Options{})
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N {
				if _, err := scheduler.SchedulePrepared(context.Background(), snap, group); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(first), "first-ns")
			b.ReportMetric(float64(preparing), "prepare-ns")
		})
	}
}
