package gang

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

type allocatorFunc func(context.Context, *snapshot.Snapshot, []dra.Demand) (dra.Result, error)

func (f allocatorFunc) Allocate(ctx context.Context, snap *snapshot.Snapshot, demands []dra.Demand) (dra.Result, error) {
	return f(ctx, snap, demands)
}

// startAllocator has one node with the devices 0 to 5, of which 0 is held, and a claim for one.
func startAllocator(t *testing.T, allocator Allocator) (*allocate.Allocator, allocate.Want) {
	t.Helper()
	snap, err := snapshot.New([]snapshot.Node{{Name: "n"}}, nil)
	require.NoError(t, err)
	slice := snapshot.Slice{Name: "s", Driver: "d", Pool: "p", Reach: snapshot.Reach{Node: "n"}}
	for i := range 6 {
		slice.Devices = append(slice.Devices, snapshot.Device{Name: fmt.Sprint(i)})
	}
	require.NoError(t, snap.SetSlice(slice))
	holds := []snapshot.AllocatedDevice{{DeviceID: snapshot.DeviceID{Driver: "d", Pool: "p", Device: "0"}}}
	options := allocateOptions(allocator)
	options.Holds = holds
	a := allocate.New(snap, budget.New(context.Background(), 1e6), options)
	claim, err := a.Compile(&snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{{Name: "r"}}}, "claim")
	require.NoError(t, err)
	return a, allocate.Want{Claim: claim, Nodes: []ledger.Slot{0}}
}

func TestEveryAllocatorAnswersAlike(t *testing.T) {
	last := dra.New(dra.Options{Preference: func(c dra.Candidate) int64 { return int64(c.Device.Name[0]) }})
	for _, c := range []struct {
		allocator Allocator
		first     string
	}{{nil, "1"}, {last, "5"}, {allocatorFunc(last.Allocate), "5"}} {
		a, want := startAllocator(t, c.allocator)
		each, four := []*allocate.Claim{want.Claim}, []allocate.Load{{Claim: want.Claim, Count: 4}}
		assert.Equal(t, []int{5, 3, 1, 9, 0}, []int{
			a.Capacity(0, nil, each, 9), a.Capacity(0, nil, each, 3), a.Capacity(0, four, each, 9),
			a.Capacity(0, four, nil, 9), a.Capacity(0, append(four, four...), nil, 9),
		})
		allocations, answer := a.Allocate([]allocate.Want{want})
		require.Equal(t, budget.Yes, answer)
		assert.Equal(t, c.first, allocations[0].Devices[0].Device)
		answer, conflict := a.Serves([]allocate.Want{want, want, want, want, want, want})
		assert.Equal(t, budget.No, answer)
		assert.Len(t, conflict, 6)
		assert.Equal(t, `the requests "r" of 9 claims need 9 devices and 5 are available (1 in use)`, a.Explain(0, append(four, four...), each).String())
		assert.False(t, a.Unproved())
	}
}

func TestFailuresOfTheCallersAllocator(t *testing.T) {
	answering := func(verdict dra.Verdict, err error) (*allocate.Allocator, []*allocate.Claim) {
		a, want := startAllocator(t, allocatorFunc(func(context.Context, *snapshot.Snapshot, []dra.Demand) (dra.Result, error) {
			return dra.Result{Verdict: verdict}, err
		}))
		require.Zero(t, a.Capacity(0, nil, []*allocate.Claim{want.Claim}, 2))
		return a, []*allocate.Claim{want.Claim}
	}
	broken := errors.New("broken")
	a, _ := answering(dra.Allocated, broken)
	require.ErrorIs(t, a.Err(), broken)
	a, _ = answering(dra.Allocated, nil)
	require.ErrorContains(t, a.Err(), "returned 0 allocations for 1 claims")
	a, _ = answering(dra.Undecided, nil)
	assert.True(t, a.Unproved())
	a, each := answering(dra.Refused, nil)
	assert.Equal(t, `the request "r" cannot be met in any combination`, a.Explain(0, nil, each).String())
}
