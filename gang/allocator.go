package gang

import (
	"context"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// allocateOptions returns the options with which package allocate answers as an allocator
// would. A [*dra.Allocator] only lends its preference, and any other is asked each question.
func allocateOptions(allocator Allocator) (options allocate.Options) {
	switch own := allocator.(type) {
	case nil:
	case *dra.Allocator:
		if own != nil && own.Options().Preference != nil {
			prefer := own.Options().Preference
			options.Preference = func(c allocate.Candidate) int64 { return prefer(dra.Candidate(c)) }
		}
	default:
		options.Delegate = delegateTo(allocator)
	}
	return options
}

func delegateTo(allocator Allocator) allocate.Delegate {
	return func(ctx context.Context, snap *snapshot.Snapshot, wants []allocate.Want) ([]snapshot.Allocation, budget.Answer, error) {
		demands := make([]dra.Demand, len(wants))
		for i, w := range wants {
			demands[i].Spec = w.Claim.Spec()
			for _, slot := range w.Nodes {
				demands[i].Nodes = append(demands[i].Nodes, ledger.Read(snap).Name(slot))
			}
		}
		result, err := allocator.Allocate(ctx, snap, demands)
		switch {
		case err == nil && result.Verdict == dra.Allocated:
			return result.Allocations, budget.Yes, nil
		case err == nil && result.Verdict == dra.Refused:
			return nil, budget.No, nil
		default:
			return nil, budget.Unknown, err
		}
	}
}
