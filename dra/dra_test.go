package dra_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/snapshot"
)

func TestSelectors(t *testing.T) {
	d := device("a model=h100 d.io/index=3 other.io/tier=1 tags=p,q memory:80")
	for want, all := range map[bool]selectors{
		true: {
			dra.Driver(driver), dra.AttributeIs("model", attribute("h100")), dra.AttributeIs("d.io/model", attribute("a100,h100")),
			dra.AttributeIs("tags", attribute("q")), dra.AttributeAtLeast("index", 3), dra.AttributeAtMost("other.io/tier", 1),
			dra.CapacityAtLeast("d.io/memory", units(80)),
		},
		false: {
			dra.Driver("other.io"), dra.AttributeIs("other.io/model", attribute("h100")), dra.AttributeIs("index", attribute("'3'")),
			dra.AttributeAtLeast("index", 4), dra.AttributeAtMost("index", 2), dra.AttributeAtMost("tier", 1), dra.AttributeAtLeast("model", 0),
			dra.CapacityAtLeast("memory", units(81)), dra.CapacityAtLeast("disk", 0),
		},
	} {
		for _, s := range all {
			got, err := s.Selects(driver, &d)
			require.NoError(t, err)
			assert.Equal(t, want, got, s.String())
		}
	}
}

func TestSelectorsRunOncePerDistinctDevice(t *testing.T) {
	var asked []string
	spy := dra.Func("spy", func(_ string, d *snapshot.Device) (bool, error) {
		asked = append(asked, d.Name)
		return true, nil
	})
	snap := build(t, "d", pool("a k=1 uuid=1; b k=1 uuid=1; c k=1 uuid=2; d k=1 uuid=3; e k=2"))
	r := some("r", 1, "k=1")
	r.Selectors = append(r.Selectors, spy)
	for range 2 {
		require.Equal(t, "r=a", outcome(snap.Fork(), on("n1", claim(r))))
	}
	require.Equal(t, []string{"a", "c"}, asked, "b is like a, d is in use, and e fails the first selector")

	snap.RemoveClaim("", "held")
	require.Equal(t, "r=a", outcome(snap, on("n1", claim(r))))
	require.Equal(t, []string{"a", "c", "d"}, asked)
}

func TestSelectorErrors(t *testing.T) {
	picky := dra.Func("picky", func(_ string, d *snapshot.Device) (bool, error) {
		if _, ok := d.Attributes["k"]; !ok {
			return false, errors.New("no such key")
		}
		return true, nil
	})
	snap, r := build(t, "", pool("a k=1; b")), request{Name: "r", Selectors: selectors{picky}}
	for _, warmth := range []string{"cold", "warm"} {
		assert.Equal(t, `error: demand "0": request "r": the selector func "picky" fails on the device d.io/p/b: no such key`, outcome(snap, on("n1", claim(r))), warmth)
	}
	require.NoError(t, snap.SetDeviceClass(snapshot.DeviceClass{Name: "shield", Selectors: some("", 1, "k=1").Selectors}))
	r.Class = "shield"
	assert.Equal(t, "r=a", outcome(snap, on("n1", claim(r))))
}

func TestInvalidDemands(t *testing.T) {
	snap := build(t, "", pool("a"))
	for want, demand := range map[string]dra.Demand{
		`demand "x": Nodes: is empty`:                {Name: "x", Spec: claim()},
		`demand "0": Nodes: there is no node "n9"`:   {Spec: claim(), Nodes: []string{"n9"}},
		`demand "0": is nil`:                         {Nodes: []string{"n1"}},
		`demand "0": Requests[0].Count: is negative`: {Spec: claim(some("r", -1)), Nodes: []string{"n1"}},
	} {
		_, err := dra.New(dra.Options{}).Allocate(context.Background(), snap, []dra.Demand{demand})
		require.ErrorIs(t, err, snapshot.ErrInvalid)
		require.EqualError(t, err, want)
	}
}

// packing takes a search to refuse: a device holds a share of 7 or two of 4.
func packing(t *testing.T) (*snapshot.Snapshot, []dra.Demand) {
	t.Helper()
	return build(t, "", pool(numbered(2, "shareable bw:10"))), on("n1", claim(share("a", 7), share("b", 4), share("c", 4), share("d", 4)))
}

func TestBudgetAndContext(t *testing.T) {
	snap, demands := packing(t)
	expired, stop := context.WithDeadline(context.Background(), time.Time{})
	defer stop()
	for want, run := range map[string][]struct {
		ctx   context.Context
		steps int64
	}{"Refused": {{context.Background(), 0}}, "Undecided": {{context.Background(), -1}, {context.Background(), 10}, {expired, 0}}} {
		for _, r := range run {
			result, err := dra.New(dra.Options{Budget: r.steps}).Allocate(r.ctx, snap, demands)
			require.NoError(t, err)
			assert.Equal(t, want, result.Verdict.String())
		}
	}
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := dra.New(dra.Options{}).Allocate(cancelled, snap, demands)
	require.ErrorIs(t, err, context.Canceled)
}

// Forks share what selectors said. More selectors than are kept, and writes to each
// fork, must change no answer.
func TestConcurrentForks(t *testing.T) {
	const count = 100
	var text string
	for i := range count {
		text += fmt.Sprintf(";g%d i=%d", i, i)
	}
	snap := build(t, "", pool(text[1:]))
	var group sync.WaitGroup
	for worker := range 4 {
		group.Add(1)
		go func() {
			defer group.Done()
			fork := snap.Fork()
			for step := range count {
				i := (step + 25*worker) % count
				demands := on("n1", claim(some("r", 1, fmt.Sprint("i=", i))))
				result, err := dra.New(dra.Options{}).Allocate(context.Background(), fork, demands)
				if assert.NoError(t, err) && assert.Equal(t, dra.Allocated, result.Verdict) {
					assert.NoError(t, fork.SetClaim(snapshot.Claim{Name: fmt.Sprint(i), Allocation: &result.Allocations[0]}))
				}
				assert.Contains(t, outcome(fork, demands), "(1 in use)")
				assert.Equal(t, fmt.Sprint("r=g", i), outcome(snap, demands))
			}
		}()
	}
	group.Wait()
}

// They are written out so that the documentation shows their values.
func TestConstantsAreThoseOfTheSearch(t *testing.T) {
	assert.Equal(t, budget.Default, dra.DefaultBudget)
	assert.Equal(t, allocate.PCIeRoot, dra.PCIeRoot)
}
