package room

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// A task is a part of a quorum, for some domain. Mostly it is a need, and the lots that have its pods.
// If it has twins instead, each of them has several needs that must share a narrower domain.
type task struct {
	need
	lots   []lotPart
	twins  []*problem.Unit
	domain *ledger.Domain
}

// A lotPart is some of the pods of a lot.
type lotPart struct {
	*problem.Lot
	pods int
}

// appendTasks appends those that bring a unit to its quorum in a domain. Where there is a choice it
// takes the smallest pods, or else the largest.
func (g *group) appendTasks(tasks []*task, u *problem.Unit, d *ledger.Domain, chooseLargest bool) []*task {
	sooner := func(a, b []problem.Demand) int {
		if chooseLargest {
			a, b = b, a
		}
		return g.compareSizes(a[0].Shape, b[0].Shape)
	}
	left := max(u.Quorum, 1)
	for _, lot := range slices.SortedStableFunc(slices.Values(u.Lots), func(a, b *problem.Lot) int {
		return sooner([]problem.Demand{{Shape: a.Shape}}, []problem.Demand{{Shape: b.Shape}})
	}) {
		if pods := min(len(lot.Pods), left); pods > 0 {
			tasks, left = appendLot(tasks, need{size: lot.Shape, pods: pods}, lot, d), left-pods
		}
	}
	for _, run := range slices.SortedStableFunc(slices.Values(u.Runs), func(a, b []*problem.Unit) int { return sooner(a[0].Demand, b[0].Demand) }) {
		like := run[0]
		if like.Weight == 0 || left <= 0 {
			continue
		}
		run = run[:min(len(run), (left+like.Weight-1)/like.Weight)]
		left -= len(run) * like.Weight
		switch {
		case len(like.Required) == 0:
			for _, twin := range run {
				tasks = g.appendTasks(tasks, twin, d, chooseLargest)
			}
		case len(like.Lots) == 1 && len(like.Bound) == 0:
			for _, twin := range run {
				tasks = appendLot(tasks, need{like.Lots[0].Shape, like.Quorum, like.Quorum, like.Required}, twin.Lots[0], d)
			}
		default:
			largest := slices.MaxFunc(like.Demand, func(a, b problem.Demand) int { return g.compareSizes(a.Shape, b.Shape) })
			tasks = append(tasks, &task{need: need{size: largest.Shape, step: like.Least}, twins: run, domain: d})
		}
	}
	return tasks
}

// appendLot gives a lot's need to the task that is like it, or to a new one.
func appendLot(tasks []*task, n need, lot *problem.Lot, d *ledger.Domain) []*task {
	i := slices.IndexFunc(tasks, func(t *task) bool { return t.twins == nil && t.alike(n) })
	if i < 0 {
		return append(tasks, &task{need: n, lots: []lotPart{{lot, n.pods}}, domain: d})
	}
	tasks[i].pods, tasks[i].lots = tasks[i].pods+n.pods, append(tasks[i].lots, lotPart{lot, n.pods})
	return tasks
}

// harderFirst orders tasks by the size of their pods, and then of their segments.
func (g *group) harderFirst(a, b *task) int {
	return cmp.Or(g.compareSizes(b.size, a.size), b.step-a.step)
}
