package ledger

import (
	"slices"

	"github.com/muster/muster/internal/wide"
)

// The loops in this file each read one column for many nodes, with no jump that
// depends on what they read. The processor then waits for all the nodes at once, where
// testing one node after another waits for each. A cluster that changes between
// decisions is seldom in the caches, so this halves their time in internal/bench/peers.

// A Fit is a node with room for some pods.
type Fit struct {
	Slot Slot
	Pods int32
}

// Filter lowers each fit to the times that an amount of r can be taken from its node.
// It keeps, in place and in order, those with any pods left.
func (r *Resource) Filter(fits []Fit, amount wide.Divisor) []Fit {
	var kept int
	for _, fit := range fits {
		pods := min(int64(fit.Pods), amount.Into(r.Free(fit.Slot)))
		fits[kept] = Fit{fit.Slot, int32(pods)}
		kept += int(uint64(-pods) >> 63)
	}
	return fits[:kept]
}

// Filter keeps, in place and in order, the present nodes that are in d.
func (d *Domain) Filter(nodes []Slot) []Slot {
	for ; d.only == nil && d.parent != nil; d = d.parent {
		var kept int
		for _, slot := range nodes {
			nodes[kept] = slot
			if d.column.Of(slot) == d.label {
				kept++
			}
		}
		nodes = nodes[:kept]
	}
	if d.only != nil {
		nodes = slices.DeleteFunc(nodes, func(slot Slot) bool { return !d.only[slot] })
	}
	return nodes
}

// Portions returns how many times, up to most, an amount of r can be taken from
// single nodes.
func (r *Resource) Portions(nodes []Slot, amount wide.Divisor, most int) int {
	left := int64(most)
	for _, slot := range nodes {
		left -= amount.Into(r.Free(slot))
		if left <= 0 {
			return most
		}
	}
	return most - int(left)
}
