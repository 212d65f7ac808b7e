package allocate

import (
	"context"
	"slices"
	"sort"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Delegate is the caller's own allocator. After Yes it has an allocation for each want.
type Delegate func(ctx context.Context, snap *snapshot.Snapshot, wants []Want) ([]snapshot.Allocation, budget.Answer, error)

// A delegate puts the questions of an Allocator to a Delegate.
type delegate struct {
	*status
	ask   Delegate
	meter *budget.Meter
	snap  *snapshot.Snapshot
	holds []snapshot.AllocatedDevice // that snap does not have yet
}

func (d *delegate) allocate(wants []Want) ([]snapshot.Allocation, budget.Answer) {
	if d.err == nil && len(wants) == 0 {
		return nil, budget.Yes
	}
	if d.err == nil && len(d.holds) > 0 {
		d.snap = d.snap.Fork()
		d.err, d.holds = d.snap.SetClaim(snapshot.Claim{Name: "/nominated", Allocation: &snapshot.Allocation{Devices: d.holds}}), nil
	}
	if d.err != nil {
		return nil, budget.No
	}
	allocations, answer, err := d.ask(d.meter.Context(), d.snap, wants)
	if err == nil && answer == budget.Yes && len(allocations) != len(wants) {
		err = claimError("claim", "", "the allocator returned %d allocations for %d claims", len(allocations), len(wants))
	}
	if err != nil {
		d.err = err
		return nil, budget.No
	}
	return allocations, answer
}

func (d *delegate) serves(wants []Want) (answer budget.Answer, conflict []int) {
	_, answer = d.allocate(wants)
	if answer == budget.No && d.err == nil {
		for i := range wants {
			conflict = append(conflict, i)
		}
	}
	return answer, conflict
}

// capacity bisects, since what serves some pods serves fewer.
func (d *delegate) capacity(slot ledger.Slot, base []Load, each []*Claim, most int) int {
	here := []ledger.Slot{slot}
	var fixed, round []Want
	for _, load := range base {
		fixed = append(fixed, slices.Repeat([]Want{{load.Claim, here}}, max(load.Count, 0))...)
	}
	for _, claim := range each {
		round = append(round, Want{claim, here})
	}
	fails := func(pods int) bool {
		_, answer := d.allocate(slices.Concat(fixed, slices.Repeat(round, pods)))
		d.unproved = d.unproved || answer == budget.Unknown
		return answer != budget.Yes
	}
	switch {
	case fails(1):
		return 0
	case len(each) == 0:
		return most
	}
	pods := 1 + sort.Search(most-1, func(more int) bool { return fails(more + 2) })
	if d.err != nil {
		return 0
	}
	return pods
}
