package main

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/bench/peers/scenario"
	"github.com/muster/muster/internal/bench/peers/side"
	"github.com/muster/muster/internal/bench/peers/upstream"
)

var peers = []side.Kind{side.KubeScheduler, side.Kueue, side.Allocator}

// A measurement fails on a wrong verdict, an invalid plan or a change that a side
// cannot follow.
func TestEverySideFollowsTheChanges(t *testing.T) {
	require.NoError(t, upstream.Configure(nil))
	sides := map[string]int{"single": 3, "refuse": 3, "preempt-rack": 2, "gpus-refuse": 2, "bandwidth": 2}
	for _, s := range scenario.All() {
		if sides[s.Name] == 0 {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			s.Nodes = 200
			r, err := measure(t.Context(), s, peers, schedule{turns: 2, rounds: 2, patience: time.Hour})
			require.NoError(t, err)
			require.Len(t, r.timings, sides[s.Name])
			for _, timing := range r.timings {
				assert.Len(t, timing.deciding, 4, timing.name)
			}

			s.Refused = !s.Refused
			_, err = measure(t.Context(), s, nil, schedule{turns: 1, rounds: 1})
			assert.ErrorContains(t, err, "does not expect")
		})
	}
}

func exampleRow(nodes int) row {
	timed := func(kind side.Kind, deciding ...time.Duration) *timing {
		return &timing{name: kind.Name, building: time.Second, preparing: samples{1500}, deciding: deciding, updating: samples{25e6}}
	}
	return row{scenario.Scenario{Name: "rack", Nodes: nodes}, []*timing{
		timed(side.Muster, 900e3, 40e3, 50e3), timed(side.KubeScheduler, 2540e6), timed(side.Kueue, 6e6),
	}}
}

func TestTablesCompareMediansWithTheFasterPeer(t *testing.T) {
	lines := strings.Split(tables([]row{exampleRow(5000)}, peers), "\n")
	assert.Contains(t, lines, "| rack | 5000 | 50 µs | 2.5 s | 6 ms |  | 120 |")
	assert.Contains(t, lines, "| rack | 5000 | muster | 3 | 50 µs to 900 µs | 900 µs | 1.5 µs | 25 ms | 1 s |")
}

func TestChartHasALineForEachSide(t *testing.T) {
	var svg struct {
		Lines []struct {
			Points string `xml:"points,attr"`
		} `xml:"g>polyline"`
	}
	require.NoError(t, xml.Unmarshal([]byte(chart([]row{exampleRow(1000), exampleRow(5000)})), &svg))
	require.Len(t, svg.Lines, 3)
	// The scale has six decades from 10 µs, so 50 µs is 170 × log(5) / 6 pixels up.
	assert.Equal(t, "60.0,180.2 270.0,180.2", svg.Lines[0].Points)
}
