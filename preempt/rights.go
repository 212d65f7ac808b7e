package preempt

import (
	"maps"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// A rightsPolicy lets those pods give way that a group's queue may evict, and prices them as the
// plain policy does. A pod's rank is its priority in its queue.
type rightsPolicy struct {
	*policy
	rights *room.Rights

	occupied []bool // by slot: whether it has a pod that may go
	// weight is what one of a hard total counts for: more than all the budgets can be exceeded by.
	weight int
	hard   map[*room.Total]*room.Total // in that weight
}

// withRightsOf returns p unless a group has come with rights of its own.
func (p *policy) withRightsOf(group *gang.Prepared) room.Policy {
	if rights, ok := (*solve.Prepared)(group).Terms().(*room.Rights); ok {
		return &rightsPolicy{policy: p, rights: rights}
	}
	return p
}

func (p *rightsPolicy) Begin(snap *snapshot.Snapshot) room.Terms {
	terms, store := p.policy.Begin(snap), ledger.Read(snap)
	p.occupied, p.weight, p.hard = make([]bool, store.Slots()), 1, map[*room.Total]*room.Total{}
	ceilings := map[int64]bool{}
	for pod, priority := range p.rights.Priorities {
		ceilings[int64(priority)] = true
		if slot, ok := store.Slot(pod.Node); ok {
			p.occupied[slot] = true
		}
		if len(p.rights.Hard) > 0 && !p.options.HardBudgets {
			p.weight += len(p.budgets.Covering(pod))
		}
	}
	if len(p.rights.Hard) > 0 {
		terms.MaxViolations = int64(p.weight - 1)
	}
	terms.Ceilings, terms.MaxRank, terms.Condition = slices.Sorted(maps.Keys(ceilings)), stays-1, p.rights.Condition
	if n := len(terms.Ceilings); n > 0 {
		terms.MinSecondary = terms.Ceilings[0]
		if terms.Custom {
			terms.Ceilings = terms.Ceilings[n-1:]
		}
	}
	return terms
}

// stays is the rank of a pod that may not go. It is above every priority.
const stays = 1 << 32

func (p *rightsPolicy) Rank(pod *snapshot.Pod) int64 {
	if priority, ok := p.rights.Priorities[pod]; ok {
		return int64(priority)
	}
	return stays
}

func (p *rightsPolicy) Select(pods []room.BoundPod, slot ledger.Slot, ceiling int64) []room.BoundPod {
	if !p.occupied[slot] {
		return pods
	}
	for _, bound := range ledger.Read(p.snap).BoundPods(slot) {
		if p.Rank(bound.Pod) <= ceiling {
			pods = append(pods, bound)
		}
	}
	return pods
}

func (p *rightsPolicy) Price(u *room.Unit) bool {
	if !p.policy.Price(u) {
		return false
	}
	for _, pod := range u.Pods {
		u.Cost[prioritySum] += p.Rank(pod) - int64(pod.Priority)
		for _, c := range p.rights.Hard[pod] {
			if p.hard[c.Total] == nil {
				p.hard[c.Total] = &room.Total{Allowed: c.Total.Allowed * p.weight}
			}
			u.Charge(p.hard[c.Total], c.Amount*p.weight)
		}
	}
	return true
}
