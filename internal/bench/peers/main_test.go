package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/internal/bench/peers/scenario"
	"github.com/muster/muster/internal/bench/peers/side"
	"github.com/muster/muster/internal/bench/peers/upstream"
	"github.com/muster/muster/internal/chart"
)

var peers = []side.Kind{side.KubeScheduler, side.Kueue, side.Allocator}

// A measurement fails on a wrong verdict, an invalid plan or a change that a side
// cannot follow.
func TestEverySideFollowsTheChanges(t *testing.T) {
	require.NoError(t, upstream.Configure(nil))
	sides := map[string]int{"anti": 2, "spread": 2, "job-rack": 3, "single": 3, "refuse": 3, "preempt-rack": 2, "gpus-refuse": 2, "bandwidth": 2}
	for _, s := range scenario.All() {
		if sides[s.Name] == 0 {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			s.Nodes = 200
			r, err := measure(t.Context(), s, peers, schedule{turns: 2, rounds: 2, patience: time.Hour, fresh: 1})
			require.NoError(t, err)
			require.Len(t, r.timings, sides[s.Name])
			for _, timing := range r.timings {
				assert.Len(t, timing.cycles, 4, timing.name)
				assert.Equal(t, s.Claim != nil, len(timing.first) == 1, timing.name)
			}

			s.Refused = !s.Refused
			_, err = measure(t.Context(), s, nil, schedule{turns: 1, rounds: 1})
			assert.ErrorContains(t, err, "does not expect")
		})
	}
}

func TestAPeerOutOfTimeStillRunsOneCycle(t *testing.T) {
	require.NoError(t, upstream.Configure(nil))
	s := scenario.All()[0]
	s.Nodes = 50
	r, err := measure(t.Context(), s, peers, schedule{turns: 2, rounds: 2})
	require.NoError(t, err)
	assert.Len(t, r.timings[0].cycles, 4)
	assert.Len(t, r.timings[1].cycles, 1)
	assert.Len(t, r.timings[1].updating, 4)
}

func timed(kind side.Kind, deciding ...time.Duration) *timing {
	t := &timing{name: kind.Name, building: samples{time.Second}, first: deciding[:1], updating: samples{25e6}}
	for _, d := range deciding {
		t.cycles = append(t.cycles, side.Cycle{Making: 100e3, Deciding: d, Applying: 50e3})
	}
	return t
}

func exampleRow(nodes int) row {
	return row{scenario.Scenario{Name: "rack", Nodes: nodes}, []*timing{
		timed(side.Muster, 750e3, 40e3, 50e3), timed(side.KubeScheduler, 2540e6-150e3), timed(side.Kueue, 6e6-150e3),
	}}
}

func TestTablesCompareMedians(t *testing.T) {
	devices := row{scenario.Scenario{Name: "gpus", Nodes: 10, Claim: &resourcev1.DeviceClaim{}}, []*timing{
		timed(side.Muster, 2e6, 1e6, 1e6), timed(side.Allocator, 80e6),
	}}
	lines := strings.Split(tables([]row{exampleRow(5000), devices}, peers), "\n")
	assert.Contains(t, lines, "| rack | 5000 | 200 µs | 100 µs | 50 µs | 50 µs | 2.5 s (12700×) | 6 ms (30×) |  | 59× |")
	assert.Contains(t, lines, "| gpus | 10 | 2 ms | 80 ms (40×) |")
	assert.Contains(t, lines, "| rack | 5000 | muster | 3 | 200 µs to 900 µs | 100 µs |  | 50 µs | 50 µs | 25 ms | 1 s |")
}

func TestAChartHasALineForEachSide(t *testing.T) {
	all := charts([]row{exampleRow(1000), exampleRow(5000)})
	require.Len(t, all, 1)
	require.Len(t, all[0].Series, 3)
	assert.Equal(t, chart.Series{Name: "kueue", Points: []chart.Point{{X: 1000, Y: 6}, {X: 5000, Y: 6}}}, all[0].Series[2])
}
