package admit

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// This file bounds what a claim can take from each queue. The rules on sets of victims are not
// sums, but they imply some, which prove most refusals at once and steer the search for room.

// A source is a queue with the workloads at or below it that may go.
type source struct {
	node, branch *forest.Node
	workloads    []*workload
	leaves       []*source // if it is a branch; one may be for the same queue
}

// sources returns the branches that have candidates, and the workloads of the group's own queue.
func (c *claim) sources() (branches []*source, own []*workload) {
	for _, w := range c.workloads { // those of a queue, and of a branch, come together
		if w.Branch == nil {
			own = append(own, w)
			continue
		}
		if len(branches) == 0 || branches[len(branches)-1].node != w.Branch {
			branches = append(branches, &source{node: w.Branch, branch: w.Branch})
		}
		b := branches[len(branches)-1]
		if len(b.leaves) == 0 || b.leaves[len(b.leaves)-1].node != w.Queue {
			b.leaves = append(b.leaves, &source{node: w.Queue, branch: w.Branch})
		}
		leaf := b.leaves[len(b.leaves)-1]
		b.workloads, leaf.workloads = append(b.workloads, w), append(leaf.workloads, w)
	}
	return branches, own
}

func totalOf(workloads []*workload, id forest.ID) (total, largest int64) {
	for _, w := range workloads {
		amount := amountOf(w.Amounts, id)
		total, largest = wide.Add(total, amount), max(largest, amount)
	}
	return total, largest
}

// mostFromLeaf returns no less than what allowed victims of one queue use of a pair. All but the
// last leave the queue borrowing some contested pair and, if it is its own branch, leave some
// resource that keeps its share up.
func (c *claim) mostFromLeaf(leaf *source, id forest.ID) int64 {
	total, last := totalOf(leaf.workloads, id)
	var byBorrowing, byShare int64
	for _, other := range c.contested {
		byBorrowing = max(byBorrowing, mostWithin(leaf.workloads, id, other, leaf.node.Borrowed(other)-1))
	}
	most := min(total, wide.Add(byBorrowing, last))
	if floor := leaf.node.Floor(id); floor > 0 {
		most = min(most, max(leaf.node.Used(id)-floor, 0))
	}
	share := c.sides[leaf.branch].share
	if c.byShare == snapshot.NoFairShare || leaf.node != leaf.branch {
		return most
	}
	for _, other := range leaf.node.Pairs() {
		byShare = max(byShare, mostWithin(leaf.workloads, id, other, leaf.node.Spare(other, share)))
	}
	if c.byShare == snapshot.FairShareAfter && share > 0 { // then the last one must leave that too
		return min(most, byShare)
	}
	return min(most, wide.Add(byShare, last))
}

// mostFromBranch is the sum over its leaves. It has a bound of its own if it borrows that pair
// alone and no queue below it keeps any, so that its use falls by all that the victims free.
func (c *claim) mostFromBranch(b *source, id forest.ID) (most int64) {
	for _, leaf := range b.leaves {
		most = wide.Add(most, c.mostFromLeaf(leaf, id))
	}
	borrowed := slices.DeleteFunc(b.node.Pairs(), func(other forest.ID) bool { return b.node.Borrowed(other) <= 0 })
	keeps := func(w *workload) bool {
		for n := w.Queue; n != b.node; n = n.Parent {
			if n.Kept(id) > 0 {
				return true
			}
		}
		return false
	}
	if len(borrowed) != 1 || borrowed[0] != id || slices.ContainsFunc(b.workloads, keeps) {
		return most
	}
	spare := b.node.Borrowed(id) - 1
	if c.byShare != snapshot.NoFairShare {
		spare = min(spare, b.node.Spare(id, c.sides[b.node].share))
	}
	_, largest := totalOf(b.workloads, id)
	return min(most, wide.Add(max(spare, 0), largest))
}

// mostWithin returns no less than what some of the workloads' pods can use of one pair while they use
// no more than a limit of another. It is the bound of a knapsack whose items may be cut.
func mostWithin(workloads []*workload, id, other forest.ID, limit int64) int64 {
	if limit < 0 {
		return 0
	}
	if id == other {
		return limit
	}
	type item struct{ value, weight float64 }
	var items []item
	var sum float64
	for _, w := range workloads {
		value, weight := float64(amountOf(w.Amounts, id)), float64(amountOf(w.Amounts, other))
		if weight == 0 || w.divisible { // its pods may differ, and some weigh nothing
			sum += value
		} else {
			items = append(items, item{value, weight})
		}
	}
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(b.value/b.weight, a.value/a.weight) })
	left := float64(limit)
	for _, it := range items {
		sum, left = sum+it.value*min(left/it.weight, 1), max(left-it.weight, 0)
	}
	const rounding = 1 + 1e-12
	return int64(math.Min(sum*rounding, forest.Unlimited))
}

// mayFreeEnough reports whether the group would have its quota if each side gave the most that it can.
func (c *claim) mayFreeEnough() bool {
	if c.satisfied() {
		return true
	}
	branches, own := c.sources()
	var victims []*forest.Victim
	for _, a := range c.demand {
		total, _ := totalOf(own, a.ID)
		victims = append(victims, &forest.Victim{Queue: c.node, Amounts: []forest.Amount{{ID: a.ID, Value: total}}})
		for _, b := range branches {
			freed := min(c.mostFromBranch(b, a.ID), b.node.Used(a.ID))
			victims = append(victims, &forest.Victim{Queue: b.node, Amounts: []forest.Amount{{ID: a.ID, Value: freed}}})
		}
	}
	return c.enough(victims)
}

// hardTotals returns the bounds that some victims could exceed, as totals of the search for room.
func (c *claim) hardTotals() map[*snapshot.Pod][]room.HardCharge {
	charges := map[*snapshot.Pod][]room.HardCharge{}
	branches, _ := c.sources()
	for _, b := range branches {
		for _, id := range c.contested {
			var sum int64
			for _, leaf := range b.leaves {
				most := c.mostFromLeaf(leaf, id)
				sum = wide.Add(sum, most)
				c.addTotal(charges, leaf.workloads, id, most)
			}
			if most := c.mostFromBranch(b, id); most < sum {
				c.addTotal(charges, b.workloads, id, most)
			}
		}
	}
	return charges
}

// addTotal caps what some workloads lose of a pair. A total counts in small numbers, so amounts
// are divided by their common divisor or, if they are still large, rounded down.
func (c *claim) addTotal(charges map[*snapshot.Pod][]room.HardCharge, workloads []*workload, id forest.ID, most int64) {
	const mostSteps = 1 << 12
	all, _ := totalOf(workloads, id)
	if all <= most {
		return
	}
	var step int64
	for _, w := range workloads {
		for _, pod := range w.pods {
			step = gcd(step, amountOf(c.byPod[pod].amounts, id))
		}
	}
	step = max(step, all/mostSteps)
	total := &room.Total{Allowed: int(most / step)}
	for _, w := range workloads {
		for _, pod := range w.pods {
			if amount := amountOf(c.byPod[pod].amounts, id) / step; amount > 0 {
				charges[pod] = append(charges[pod], room.HardCharge{Total: total, Amount: int(amount)})
			}
		}
	}
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
