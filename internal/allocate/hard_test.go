package allocate_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// Each hard case is settled in a millisecond's worth of steps, at any size and in
// any order, and the integer program settles it by itself too.
func TestHardCases(t *testing.T) {
	const steps = 100_000
	random := rand.New(rand.NewPCG(1, 3))
	for _, family := range bench.HardFamilies() {
		for _, size := range []int{4, family.Size, family.Largest} {
			for _, s := range family.Scenarios(size) {
				t.Run(fmt.Sprint(s.Name, "-", size), func(t *testing.T) {
					for range 4 {
						snap, err := s.Build()
						require.NoError(t, err)
						demands := []dra.Demand{{Spec: s.Spec, Nodes: []string{s.Nodes[0].Name}}}
						tr := newTrial(t, snap, demands...)
						for _, solve := range []func([]allocate.Want) ([]snapshot.Allocation, budget.Answer){tr.Allocate, tr.SearchOnly} {
							allocations, answer := solve(tr.wants)
							require.Equal(t, answerOf(s.Verdict == gang.Scheduled), answer)
							if answer == budget.Yes {
								requireValid(t, snap, demands, allocations)
							} else {
								require.True(t, tr.ExplainWants(tr.wants).Minimal)
							}
						}
						require.Less(t, tr.meter.Used(), int64(steps))
						s = s.Scrambled(random)
					}
				})
			}
		}
	}
}

// BenchmarkDecision is a gang's decision without the gang solver: it fills the
// tightest nodes first, and explains a refusal on each node.
func BenchmarkDecision(b *testing.B) {
	for _, s := range append(bench.Devices(), bench.HardDevices()...) {
		b.Run(s.Name, func(b *testing.B) {
			snap, err := s.Build()
			require.NoError(b, err)
			require.Equal(b, s.Verdict == gang.Scheduled, decide(b, snap, s))
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N {
				decide(b, snap, s)
			}
		})
	}
}

func decide(b *testing.B, snap *snapshot.Snapshot, s bench.DeviceScenario) bool {
	b.Helper()
	tr := newTrial(b, snap, dra.Demand{Spec: s.Spec})
	each, pods := []*allocate.Claim{tr.wants[0].Claim}, len(s.Group.Pods)
	walk := ledger.Read(snap).Walk(0, false)
	nodes := walk.Append(nil, ledger.Read(snap).Slots())
	var wants []allocate.Want
	for _, slot := range nodes {
		here := []ledger.Slot{slot}
		for range tr.Capacity(slot, nil, each, pods-len(wants)) {
			wants = append(wants, allocate.Want{Claim: each[0], Nodes: here})
		}
		if len(wants) == pods {
			_, answer := tr.Allocate(wants)
			return answer == budget.Yes
		}
	}
	for _, slot := range nodes {
		tr.Explain(slot, nil, each)
	}
	return false
}
