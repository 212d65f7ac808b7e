package pack

import (
	"cmp"
	"math"
	"slices"
)

// shortSearch is about the steps that aiming a knapsack takes.
const shortSearch = 3000

// A branch is the patterns that have at least some pods and at most some others.
type branch struct {
	least []Batch
	most  []int // by shape
	bound int64 // on their weight
}

// heaviest looks for the heaviest pattern of a node, until the meter is spent. It returns a bound
// on its weight, and the best that it found if that weighs more than toBeat.
//
// Rates go stale as the bin fills. So a search that does not end soon is split in two, each with
// rates of its own, and the branch with the highest bound goes first.
func (k *knapsack) heaviest(node Node, weights []int64, toBeat int64) (bound int64, best []Batch) {
	meter, pattern := k.packer.meter, make([]int, len(weights))
	open := []branch{{most: node.Most, bound: math.MaxInt64}} // in order of bound
	for first := true; len(open) > 0 && open[len(open)-1].bound > toBeat && (first || !meter.Spent()); first = false {
		at := open[len(open)-1]
		open, node.Most = open[:len(open)-1], at.most
		k.bin.reset(k.packer.shapes, &class{Node: node}, pattern)
		for _, b := range at.least {
			k.bin.add(b.Shape, b.Pods)
		}
		more, largest := k.aim(weights)
		at.bound = min(at.bound, weightOf(pattern, weights)+more)
		if at.bound <= toBeat {
			continue
		}
		had, settled := pattern[largest.Shape], false
		meter.Within(shortSearch, func() {
			if weight := k.improve(toBeat); weight > toBeat {
				k.bin.fillUp()
				toBeat, best = weight, batchesOf(pattern)
			}
			settled = !meter.Spent()
		})
		if settled || largest.Pods == 0 {
			continue
		}
		fewer := branch{at.least, slices.Clone(at.most), at.bound}
		fewer.most[largest.Shape] = had + largest.Pods - 1
		at.least = append(slices.Clip(at.least), largest)
		i, _ := slices.BinarySearchFunc(open, at.bound+1, func(b branch, bound int64) int { return cmp.Compare(b.bound, bound) })
		open = slices.Insert(open, i, fewer, at)
	}
	if len(open) > 0 {
		return max(toBeat, open[len(open)-1].bound), best
	}
	return toBeat, best
}

func batchesOf(pattern []int) (batches []Batch) {
	for s, n := range pattern {
		if n > 0 {
			batches = append(batches, Batch{s, n})
		}
	}
	return batches
}
