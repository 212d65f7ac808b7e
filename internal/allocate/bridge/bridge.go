// Package bridge puts a public allocator to work inside a decision.
package bridge

import (
	"context"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// An Allocator is a [*dra.Allocator], or the caller's own.
type Allocator interface {
	Allocate(ctx context.Context, snap *snapshot.Snapshot, demands []dra.Demand) (dra.Result, error)
}

// Options returns the options with which package allocate answers as the given
// allocator would, on snap with the holds taken. Nil is the default allocator. A
// [*dra.Allocator] only lends its preference, and any other is asked each question.
func Options(ctx context.Context, snap *snapshot.Snapshot, allocator Allocator, holds []snapshot.AllocatedDevice) allocate.Options {
	options := allocate.Options{Holds: holds}
	switch own := allocator.(type) {
	case nil:
	case *dra.Allocator:
		if own != nil {
			options.Preference = (*allocate.Settings)(own).Preference()
		}
	default:
		options.Delegate = delegate(ctx, snap, allocator, holds)
	}
	return options
}

func delegate(ctx context.Context, snap *snapshot.Snapshot, allocator Allocator, holds []snapshot.AllocatedDevice) func([]allocate.Want) ([]snapshot.Allocation, budget.Answer, error) {
	var held error
	if len(holds) > 0 {
		snap = snap.Fork()
		held = snap.SetClaim(snapshot.Claim{Name: "/nominated", Allocation: &snapshot.Allocation{Devices: holds}})
	}
	return func(wants []allocate.Want) ([]snapshot.Allocation, budget.Answer, error) {
		if held != nil {
			return nil, budget.Unknown, held
		}
		demands := make([]dra.Demand, len(wants))
		for i, w := range wants {
			demands[i].Spec = w.Claim.Spec()
			for _, slot := range w.Nodes {
				demands[i].Nodes = append(demands[i].Nodes, ledger.Read(snap).Name(slot))
			}
		}
		switch result, err := allocator.Allocate(ctx, snap, demands); {
		case err == nil && result.Verdict == dra.Allocated:
			return result.Allocations, budget.Yes, nil
		case err == nil && result.Verdict == dra.Refused:
			return nil, budget.No, nil
		default:
			return nil, budget.Unknown, err
		}
	}
}
