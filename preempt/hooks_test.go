package preempt_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

func TestAProtectorSeesThePreemptorAndItsReasonsAreGiven(t *testing.T) {
	snap := cluster(t, 3, running("a", "n0", 8, 0), running("b", "n1", 8, 0), running("c", "n2", 8, 0))
	reasons := map[string]string{"a": "checkpointing", "b": "another team's", "c": "another team's"}
	options := preempt.Options{Protector: preempt.ProtectorFunc(func(preemptor *snapshot.PodGroup, unit []*snapshot.Pod) string {
		if preemptor.Name == "owner" && unit[0].Name == "c" {
			return ""
		}
		return reasons[unit[0].Name]
	})}
	assert.Equal(t, []string{"c"}, names(scheduled(t, snap, urgent("owner", 1, 8), options).Plan.Victims))

	for _, c := range []struct {
		group   *snapshot.PodGroup
		want    []gang.Protection
		message string
	}{
		{urgent("guest", 1, 8), []gang.Protection{{Reason: reasons["b"], Pods: 2}, {Reason: reasons["a"], Pods: 1}}, `protected: 2 pods by "another team's", 1 pod by "checkpointing"`},
		{urgent("owner", 2, 8), []gang.Protection{{Reason: reasons["b"], Pods: 1}, {Reason: reasons["a"], Pods: 1}}, `(1 short)`},
	} {
		result, err := muster.New(muster.Options{Preempt: options}).Schedule(context.Background(), snap, c.group)
		require.NoError(t, err)
		assert.Equal(t, gang.Unschedulable, result.Verdict)
		assert.Equal(t, c.want, result.Explanation.Protected)
		assert.Contains(t, result.Explanation.Message, c.message)
	}
}

func TestPricesAddUpAndFiltersAllHold(t *testing.T) {
	snap := cluster(t, 4, running("a", "n0", 8, 0), running("b", "n1", 8, 9), running("c", "n2", 8, 0), running("d", "n3", 8, 0))
	options := preempt.Options{
		Pricer: preempt.PricerFunc(func(preemptor *snapshot.PodGroup, unit []*snapshot.Pod) uint32 {
			return map[string]uint32{"a": 1, "b": 3, "c": 9}[unit[0].Name] * uint32(preemptor.Priority)
		}),
		Cost:      preempt.VictimCostFunc(func(unit []*snapshot.Pod) uint32 { return map[string]uint32{"a": 900, "b": 5}[unit[0].Name] }),
		Filter:    preempt.VictimFilterFunc(func(unit []*snapshot.Pod) bool { return unit[0].Name != "d" }),
		Protector: preempt.ProtectorFunc(func(*snapshot.PodGroup, []*snapshot.Pod) string { return "" }),
	}
	result := scheduled(t, snap, urgent("g", 1, 8), options)
	assert.Equal(t, []string{"b"}, names(result.Plan.Victims))
	assert.EqualValues(t, 305, result.Preemption.Cost.Custom)
}

func TestTheStrictestMinimumOfAUnitHolds(t *testing.T) {
	below := func(n int) func(*snapshot.Pod) { return func(pod *snapshot.Pod) { pod.EvictedBelow = n } }
	for _, minimums := range [][2]int{{1, 2}, {2, 1}, {0, 1}, {1, 0}} {
		snap := cluster(t, 2, running("a", "n0", 8, 0, inUnit, below(minimums[0])), running("b", "n1", 8, 0, inUnit, below(minimums[1])))
		assert.Len(t, scheduled(t, snap, urgent("g", 1, 8), preempt.Options{}).Plan.Victims, 2, minimums)
	}
}
