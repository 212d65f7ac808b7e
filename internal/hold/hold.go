// Package hold finds the room to keep for a group that does not fit yet: that in which it
// can start soonest, going by when the running pods end. It is a policy of package room.
package hold

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/snapshot"
)

// Budget is the number of steps for the solver that is given to Find. It is small, as a
// hold need not be the best and may be sought several times for one group.
const Budget = gang.DefaultBudget / 50

// A Hold is room in which a group can start once some pods have ended.
type Hold struct {
	// Plan has no victims and waits for nobody. It is valid once the Awaited are gone.
	Plan snapshot.Plan
	// Awaited are the pods in its way, terminating or not, in order of name.
	Awaited []snapshot.Eviction
	// Until is when the last of them ends that is not terminating. It is zero if that is
	// not known, or if there is none.
	Until time.Time
}

// Ends says when a running pod will have ended, which is the zero time if that is not
// known, and whether it ever will. It must be pure.
type Ends func(*snapshot.Pod) (end time.Time, ever bool)

// Find returns the room in which a group can start soonest, to the microsecond, and of
// such rooms the one that waits for the fewest pods. The answer is No if it is proved that
// waiting would not help. Errors and deadlines are as for [gang.Solver.Solve].
func Find(ctx context.Context, solver *gang.Solver, snap *snapshot.Snapshot, group *gang.Prepared, ends Ends) (Hold, budget.Answer, error) {
	outcome, err := new(room.Finder).Find(ctx, solver, snap, group, &policy{ends: ends})
	switch {
	case err != nil:
		return Hold{}, budget.Unknown, err
	case outcome.Idle || outcome.Verdict == gang.Unschedulable:
		return Hold{}, budget.No, nil
	case outcome.Verdict == gang.Undecided:
		return Hold{}, budget.Unknown, nil
	}
	h := Hold{Plan: outcome.Plan, Awaited: outcome.Plan.WaitFor, Until: lastEnd(outcome.Victims, ends)}
	h.Plan.Victims, h.Plan.WaitFor = nil, nil
	return h, budget.Yes, nil
}

func lastEnd(units []room.Unit, ends Ends) (last time.Time) {
	for _, u := range units {
		for _, pod := range u.Pods {
			switch end, _ := ends(pod); {
			case end.IsZero():
				return time.Time{}
			case last.IsZero() || end.After(last):
				last = end
			}
		}
	}
	return last
}

// The ranks of pods that have no time to end at. They come after all others.
const (
	unknown = math.MaxInt64 - 1
	never   = math.MaxInt64
)

// A policy lets what has ended by some time give way. A pod's rank is its end.
type policy struct {
	ends  Ends
	snap  *snapshot.Snapshot
	ranks [][]int64 // by slot, in the ledger's order
}

// Begin makes a tier of each end, in O(n log n) for n running pods.
func (p *policy) Begin(snap *snapshot.Snapshot) room.Terms {
	store := ledger.Read(snap)
	p.snap, p.ranks = snap, make([][]int64, store.Slots())
	var pods int
	for slot := range p.ranks {
		pods += len(store.BoundPods(ledger.Slot(slot)))
	}
	all := make([]int64, 0, pods)
	for slot := range p.ranks {
		start := len(all)
		for _, bound := range store.BoundPods(ledger.Slot(slot)) {
			all = append(all, p.Rank(bound.Pod))
		}
		p.ranks[slot] = all[start:]
	}
	ceilings := slices.DeleteFunc(slices.Clone(all), func(rank int64) bool { return rank >= unknown })
	slices.Sort(ceilings)
	return room.Terms{Ceilings: append(slices.Compact(ceilings), unknown), MaxRank: unknown, RankName: "end"}
}

// farthest is a number of seconds, some 285,000 years, whose microseconds fit an int64.
const farthest = 9e12

// Rank counts microseconds, as nanoseconds would not reach past the year 2262.
func (p *policy) Rank(pod *snapshot.Pod) int64 {
	switch end, ever := p.ends(pod); {
	case !ever:
		return never
	case end.IsZero():
		return unknown
	default:
		return min(max(end.Unix(), -farthest), farthest)*1e6 + int64(end.Nanosecond()/1e3)
	}
}

func (p *policy) Select(pods []room.BoundPod, slot ledger.Slot, ceiling int64) []room.BoundPod {
	all := ledger.Read(p.snap).BoundPods(slot)
	for i, rank := range p.ranks[slot] {
		if rank <= ceiling {
			pods = append(pods, all[i])
		}
	}
	return pods
}

// Price adds nothing to the tier and the number of pods, as nobody is evicted.
func (p *policy) Price(*room.Unit) bool { return true }
