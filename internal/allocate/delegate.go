package allocate

import (
	"slices"
	"sort"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

func (a *Allocator) delegated(wants []Want) ([]snapshot.Allocation, budget.Answer) {
	if a.err != nil {
		return nil, budget.No
	}
	if len(wants) == 0 {
		return nil, budget.Yes
	}
	allocations, answer, err := a.options.Delegate(wants)
	if err == nil && answer == budget.Yes && len(allocations) != len(wants) {
		err = claimError("claim", "", "the allocator returned %d allocations for %d claims", len(allocations), len(wants))
	}
	if a.err = err; err != nil {
		return nil, budget.No
	}
	return allocations, answer
}

func (a *Allocator) delegatedServes(wants []Want) (answer budget.Answer, conflict []int) {
	if _, answer = a.delegated(wants); answer == budget.No && a.err == nil {
		for i := range wants {
			conflict = append(conflict, i)
		}
	}
	return answer, conflict
}

// delegatedCapacity bisects, since what serves some pods serves fewer.
func (a *Allocator) delegatedCapacity(slot ledger.Slot, base []Load, each []*Claim, most int) int {
	here := []ledger.Slot{slot}
	var fixed, round []Want
	for _, load := range base {
		fixed = append(fixed, slices.Repeat([]Want{{load.Claim, here}}, max(load.Count, 0))...)
	}
	for _, claim := range each {
		round = append(round, Want{claim, here})
	}
	fails := func(pods int) bool {
		_, answer := a.delegated(slices.Concat(fixed, slices.Repeat(round, pods)))
		a.doubtful = a.doubtful || answer == budget.Unknown
		return answer != budget.Yes
	}
	switch {
	case fails(1):
		return 0
	case len(each) == 0:
		return most
	}
	pods := 1 + sort.Search(most-1, func(more int) bool { return fails(more + 2) })
	if a.err != nil {
		return 0
	}
	return pods
}
