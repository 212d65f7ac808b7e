package room_test

import (
	"context"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/snapshot"
)

var seeds = flag.Uint64("seeds", 25, "number of seeded cases of each kind")

// hard outweighs all the violations of disruption budgets in a tiny case.
const hard = 100

// reclaim is a policy of the kind that quota needs, and unlike those of preempt and hold.
// Each pod is in a queue, whose rank has nothing to do with priority. A queue may lose only
// the CPUs that it has borrowed, while disruption budgets are soft.
type reclaim struct {
	snap     *snapshot.Snapshot
	queueOf  map[string]int // by pod
	borrowed [3]room.Total  // by queue; the last is the group's own, and loses nothing
	budgets  []snapshot.DisruptionBudget
	allowed  []room.Total // by budget
}

func newReclaim(c tiny.Case, random *rand.Rand) *reclaim {
	p := &reclaim{queueOf: map[string]int{}, budgets: c.Budgets}
	for _, pod := range c.Pods {
		p.queueOf[pod.Name] = random.IntN(7) / 3
	}
	for queue := range p.borrowed {
		p.borrowed[queue].Allowed = hard * random.IntN(8)
	}
	for _, b := range c.Budgets {
		p.allowed = append(p.allowed, room.Total{Allowed: b.Allowed})
	}
	return p
}

func (p *reclaim) Begin(snap *snapshot.Snapshot) room.Terms {
	p.snap = snap
	return room.Terms{Ceilings: []int64{0, 1}, MaxRank: 1, RankName: "queue", Totals: true, MaxViolations: hard - 1}
}

func (p *reclaim) Rank(pod *snapshot.Pod) int64 { return int64(p.queueOf[pod.Name]) }

func (p *reclaim) Select(pods []room.BoundPod, slot ledger.Slot, ceiling int64) []room.BoundPod {
	for _, bound := range ledger.Read(p.snap).BoundPods(slot) {
		if p.Rank(bound.Pod) <= ceiling {
			pods = append(pods, bound)
		}
	}
	return pods
}

func (p *reclaim) Price(u *room.Unit) bool {
	p.charge(u.Pods, u.Charge)
	return true
}

func (p *reclaim) charge(pods []*snapshot.Pod, charge func(*room.Total, int)) {
	for _, pod := range pods {
		if cpus := int(pod.Requests[snapshot.CPU]); cpus > 0 {
			charge(&p.borrowed[p.queueOf[pod.Name]], hard*cpus)
		}
		for i := range p.budgets {
			if p.budgets[i].Covers(pod) {
				charge(&p.allowed[i], 1)
			}
		}
	}
}

func (p *reclaim) cost(victims []*snapshot.Pod) (cost room.Cost) {
	charged := map[*room.Total]int{}
	p.charge(victims, func(total *room.Total, amount int) { charged[total] += amount })
	for total, amount := range charged {
		cost[room.Violations] += int64(max(amount-total.Allowed, 0))
	}
	for _, pod := range victims {
		cost[room.Tier], cost[room.Pods] = max(cost[room.Tier], p.Rank(pod)+1), cost[room.Pods]+1
	}
	return cost
}

// leastCost tries every set of units, cheapest first.
func (p *reclaim) leastCost(snap *snapshot.Snapshot, group *snapshot.PodGroup) (room.Cost, bool) {
	base, units := snap.Fork(), map[string][]*snapshot.Pod{}
	for pod := range snap.Pods() {
		if pod.Terminating {
			base.Release(pod.Namespace, pod.Name)
		} else if name := tiny.UnitOf(snap, pod); pod.Node != "" {
			units[name] = append(units[name], pod)
		}
	}
	sets := tiny.VictimSets(snap, slices.Collect(maps.Values(units)))
	slices.SortFunc(sets, func(a, b []*snapshot.Pod) int {
		x, y := p.cost(a), p.cost(b)
		return slices.Compare(x[:], y[:])
	})
	for _, victims := range sets {
		cost, fork := p.cost(victims), base.Fork()
		for _, pod := range victims {
			fork.Release(pod.Namespace, pod.Name)
		}
		if cost[room.Violations] < hard && cost[room.Tier] <= 2 && len(tiny.LargestPlans(fork, group)) > 0 {
			return cost, true
		}
	}
	return room.Cost{}, false
}

func TestAPolicyWithHardAndSoftTotalsAgainstBruteForce(t *testing.T) {
	var finder room.Finder
	var withVictims, withViolations int
	for _, kind := range tiny.Kinds() {
		for seed := range *seeds {
			// The tests of preempt and hold cover the group's own running members.
			c := tiny.Decode(tiny.Seeded(kind.Features&^tiny.Bound|tiny.Victims, seed))
			snap, err := c.Snapshot()
			require.NoError(t, err)
			group, err := gang.Prepare(c.Group)
			require.NoError(t, err)
			policy := newReclaim(c, rand.New(rand.NewPCG(seed, 0)))
			outcome, err := finder.Find(context.Background(), gang.New(gang.Options{}), snap, group, policy)
			require.NoError(t, err)

			least, possible := policy.leastCost(snap, c.Group)
			if !possible {
				require.True(t, outcome.Idle || outcome.Verdict == gang.Unschedulable, "%s, seed %d", kind.Name, seed)
				continue
			}
			require.Equal(t, gang.Scheduled, outcome.Verdict, "%s, seed %d", kind.Name, seed)
			require.Equal(t, least, outcome.Cost, "%s, seed %d", kind.Name, seed)
			require.True(t, outcome.Least(), "%s, seed %d", kind.Name, seed)
			withVictims, withViolations = withVictims+min(len(outcome.Victims), 1), withViolations+int(min(least[room.Violations], 1))
		}
	}
	require.Greater(t, withVictims, withViolations)
	require.Positive(t, withViolations)
}
