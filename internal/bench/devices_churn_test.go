package bench_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/snapshot"
)

// BenchmarkChangingDevices applies each plan and then ends pods at random, so that
// nodes keep coming into states that no decision has seen.
func BenchmarkChangingDevices(b *testing.B) {
	for _, s := range bench.Devices() {
		if s.Verdict != gang.Scheduled {
			continue
		}
		b.Run(s.Name, func(b *testing.B) {
			snap, _ := decideFirst(b, s)
			scheduler, c := muster.New(muster.Options{}), newChurn(s)
			b.ResetTimer()
			for round := range b.N {
				b.StopTimer()
				group, err := gang.Prepare(renamed(s.Group, round))
				require.NoError(b, err)
				b.StartTimer()
				result, err := scheduler.SchedulePrepared(context.Background(), snap, group)
				b.StopTimer()
				require.NoError(b, err)
				require.Equal(b, muster.Scheduled, result.Verdict)
				require.NoError(b, snap.Apply(result.Plan))
				c.replace(snap, result.Plan)
				b.StartTimer()
			}
		})
	}
}

func renamed(group *snapshot.PodGroup, round int) *snapshot.PodGroup {
	next := *group
	next.Name, next.Pods = fmt.Sprint(group.Name, round), slices.Clone(group.Pods)
	for i := range next.Pods {
		next.Pods[i].Name = fmt.Sprint(next.Name, "-", i)
	}
	return &next
}

// A churn keeps about as many devices in use as there were at the start.
type churn struct {
	random  *rand.Rand
	running []holder
	excess  int // devices
}

type holder struct {
	namespace, pod string
	devices        int
}

func newChurn(s bench.DeviceScenario) *churn {
	c := &churn{random: rand.New(rand.NewPCG(1, 1))}
	for _, claim := range s.Claims {
		c.running = append(c.running, holder{claim.Namespace, claim.Name, len(claim.Allocation.Devices)})
	}
	return c
}

// replace ends pods that hold as many devices as those of a plan.
func (c *churn) replace(snap *snapshot.Snapshot, plan snapshot.Plan) {
	for _, claim := range plan.Claims {
		c.running = append(c.running, holder{plan.Group.Namespace, claim.Pod, len(claim.Allocation.Devices)})
		c.excess += len(claim.Allocation.Devices)
	}
	for c.excess > 0 {
		i := c.random.IntN(len(c.running))
		snap.Release(c.running[i].namespace, c.running[i].pod)
		c.excess -= c.running[i].devices
		c.running = slices.Delete(c.running, i, i+1)
	}
}
