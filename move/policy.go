package move

import (
	"reflect"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/snapshot"
)

// A policy lets the pods give way that may move, and have not yet. There is one tier, the cost is the number of
// pods, and the totals are what the draft has left of the disruption budgets.
//
// It does not ask where they would go. So with nothing barred, what the search for room proves of their number holds for moves.
type policy struct {
	*draft
	// barred are pods that found no place. They stay, and so does any that has the same rules and asks for no less.
	barred []*snapshot.Pod
	// overdraws makes the budgets soft, and explains asks for the figures of a refusal.
	overdraws, explains bool

	totals map[*room.Budget]*room.Total
	// pinned is the first by name of the pods that were in the way and may not move.
	pinned *snapshot.Pod
}

func (p *policy) Begin(*snapshot.Snapshot) room.Terms {
	p.totals = map[*room.Budget]*room.Total{}
	terms := room.Terms{Ceilings: []int64{int64(p.ceiling)}, MaxRank: int64(p.ceiling), RankName: "priority", Totals: true, ExplainRefusal: p.explains}
	if p.overdraws {
		terms.MaxViolations = room.AnyViolations
	}
	return terms
}

func (p *policy) Rank(pod *snapshot.Pod) int64 { return int64(pod.Priority) }

func (p *policy) Select(pods []room.BoundPod, slot ledger.Slot, ceiling int64) []room.BoundPod {
	for _, bound := range ledger.Read(p.now).BoundPods(slot) {
		if int64(bound.Priority) <= ceiling {
			pods = append(pods, bound)
		}
	}
	return pods
}

// Price prefers the smaller among equally many pods, as they are likelier to find a place.
func (p *policy) Price(u *room.Unit) bool {
	for _, pod := range u.Pods {
		if p.moves(pod) || slices.ContainsFunc(p.barred, func(barred *snapshot.Pod) bool { return noEasier(pod, barred) }) {
			return false
		}
		if p.pin(pod) != "" {
			if !pod.Permanent && (p.pinned == nil || byName(pod, p.pinned) < 0) {
				p.pinned = pod
			}
			return false
		}
		u.Cost[room.FirstTie] += p.size(pod)
		for _, b := range p.budgets.Guarding(pod) {
			if p.totals[b] == nil {
				p.totals[b] = &room.Total{Allowed: b.Allowed - p.taken[b]}
			}
			u.Charge(p.totals[b], 1)
		}
	}
	return true
}

// noEasier guesses whether a pod would find no place where another found none.
func noEasier(pod, other *snapshot.Pod) bool {
	if pod.Group != other.Group || len(pod.Claims) < len(other.Claims) {
		return false
	}
	for resource, amount := range other.Requests {
		if pod.Requests[resource] < amount {
			return false
		}
	}
	return reflect.DeepEqual(pod.Constraints, other.Constraints)
}
