package score

import (
	"slices"

	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// Warm prefers some nodes, such as those that have a job's image or data already. It never changes:
// make another when they do. The zero value prefers none.
//
// A group with a topology is given its domain before its nodes, so a policy that scores only nodes
// cannot draw it to the rack that has them. Warm scores domains too. A solver that has it as its
// node scorer, alone or in a [Sum], and has no domain scorer, uses it for that beside [Pack].
type Warm struct {
	names []string // in order
}

// WarmNodes returns the policy that prefers the named nodes.
func WarmNodes(names ...string) Warm {
	return Warm{slices.Compact(slices.Sorted(slices.Values(names)))}
}

func (w Warm) has(name string) bool {
	_, found := slices.BinarySearch(w.names, name)
	return found
}

// ScoreNode implements gang.NodeScorer. It is [Scale] for a warm node, and otherwise zero.
func (w Warm) ScoreNode(_ *snapshot.Pod, before, _ Node) int64 {
	if w.has(before.Node().Name) {
		return Scale
	}
	return 0
}

// ScoreDomain implements gang.DomainScorer. It is the part of the group, up to [Scale], that the warm
// nodes of a domain have room for, going by their totals.
func (w Warm) ScoreDomain(before, after *topology.Domain) int64 {
	d, taken := inner(before), inner(after).Taken()
	free := make([]int64, len(taken.Resources))
	var some bool
	for _, slot := range d.Nodes() {
		if w.has(d.Table().Name(slot)) {
			some = true
			for i, resource := range taken.Resources {
				free[i] = wide.Add(free[i], resource.Free(slot))
			}
		}
	}
	if !some {
		return 0
	}
	part := 1.0
	for i, amount := range taken.Amounts {
		if amount > 0 {
			part = min(part, float64(free[i])/float64(amount))
		}
	}
	return scaled(part)
}
