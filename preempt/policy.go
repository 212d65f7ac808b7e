package preempt

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/snapshot"
)

// What preemption puts in the terms of a cost that are the policy's.
const (
	prioritySum = room.Secondary
	immovable   = room.FirstTie  // pods that could not run elsewhere
	quorumRisk  = room.SecondTie // how surely they drop their groups below the quorum
	age         = room.ThirdTie
)

// A policy lets pods of a lower priority than the group's give way. A pod's rank is its
// priority, and the totals are the disruption budgets.
type policy struct {
	options Options
	hooks   hooks
	group   *snapshot.PodGroup
	movable func(unit []*snapshot.Pod) bool

	snap    *snapshot.Snapshot
	budgets *room.Budgets
	extras  map[[2]string]map[*snapshot.Pod]bool // by group, those beyond its quorum
}

// Begin makes a tier of each priority, or one of all if the caller has a cost of its own.
func (p *policy) Begin(snap *snapshot.Snapshot) room.Terms {
	p.snap, p.budgets, p.extras = snap, room.NewBudgets(snap), map[[2]string]map[*snapshot.Pod]bool{}
	terms := room.Terms{MaxRank: int64(p.group.Priority) - 1, RankName: "priority", Custom: p.hooks.prices(), Totals: true, ExplainRefusal: true}
	if !p.options.HardBudgets {
		terms.MaxViolations = room.AnyViolations
	}
	for priority := range ledger.Read(snap).Priorities() {
		if priority >= p.group.Priority || p.group.NeverPreempts {
			break
		}
		terms.Ceilings = append(terms.Ceilings, int64(priority))
	}
	if n := len(terms.Ceilings); n > 0 {
		terms.MinSecondary = terms.Ceilings[0]
		if terms.Custom {
			terms.Ceilings = terms.Ceilings[n-1:]
		}
	}
	return terms
}

func (p *policy) Rank(pod *snapshot.Pod) int64 { return int64(pod.Priority) }

func (p *policy) Select(pods []room.BoundPod, slot ledger.Slot, ceiling int64) []room.BoundPod {
	all, n := ledger.Read(p.snap).BoundPods(slot), len(pods)
	pods = slices.Grow(pods, len(all))[:n+len(all)]
	for _, bound := range all {
		pods[n] = bound
		if int64(bound.Priority) <= ceiling { // compiles to no jump, so the waits for several nodes overlap
			n++
		}
	}
	return pods[:n]
}

func (p *policy) Price(u *room.Unit) bool {
	if slices.ContainsFunc(u.Pods, func(pod *snapshot.Pod) bool { return pod.NeverEvicted }) {
		return false
	}
	if !p.hooks.allow(u.Pods) {
		return false
	}
	u.Cost[room.Custom] = p.hooks.price(u.Pods)
	if p.options.Relocate && !p.movable(u.Pods) {
		u.Cost[immovable] = int64(len(u.Pods))
	}
	for _, pod := range u.Pods {
		u.Cost[prioritySum] += int64(pod.Priority)
		u.Cost[quorumRisk] += p.riskOf(pod)
		if !pod.Started.IsZero() {
			u.Cost[age] += math.MaxUint32 - min(max(pod.Started.Unix(), 0), math.MaxUint32-1)
		}
		for _, b := range p.budgets.Covering(pod) {
			u.Charge(&b.Total, 1)
		}
	}
	return true
}

// riskOf is 2 for a pod whose group has no extra pods, and otherwise 0 for as many of the
// youngest as are extra and 1 for the rest.
func (p *policy) riskOf(pod *snapshot.Pod) int64 {
	if pod.GroupMinCount == 0 || pod.Group == "" || pod.EvictedWith != "" && pod.EvictedBelow <= 0 {
		return 0
	}
	group := [2]string{pod.Namespace, pod.Group}
	extras, known := p.extras[group]
	if !known {
		members := slices.SortedStableFunc(p.snap.Members(pod.Namespace, pod.Group), youngerFirst)
		extras = map[*snapshot.Pod]bool{}
		for _, member := range members[:max(len(members)-pod.GroupMinCount, 0)] {
			extras[member] = true
		}
		p.extras[group] = extras
	}
	switch {
	case extras[pod]:
		return 0
	case len(extras) > 0:
		return 1
	default:
		return 2
	}
}

func youngerFirst(a, b *snapshot.Pod) int {
	if a.Started.IsZero() != b.Started.IsZero() {
		return a.Started.Compare(b.Started)
	}
	return b.Started.Compare(a.Started)
}
