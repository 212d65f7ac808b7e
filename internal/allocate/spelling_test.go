package allocate_test

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/snapshot"
)

// respell puts the driver's domain before some of the names of a map.
func respell[M ~map[string]V, V any](r *rand.Rand, names M) M {
	respelled := M{}
	for _, name := range []string{"bw", "queues"} {
		if value, ok := names[name]; ok {
			respelled[[]string{name, driver + "/" + name}[r.IntN(2)]] = value
		}
	}
	return respelled
}

func respellRequests(r *rand.Rand, requests []snapshot.DeviceRequest) (respelled []snapshot.DeviceRequest) {
	for _, request := range requests {
		request.Capacity, request.FirstAvailable = respell(r, request.Capacity), respellRequests(r, request.FirstAvailable)
		respelled = append(respelled, request)
	}
	return respelled
}

func TestTheSpellingOfAQualifiedCapacityChangesNoVerdict(t *testing.T) {
	verdict := func(w *world) dra.Verdict {
		result, _ := dra.New(dra.Options{}).Allocate(context.Background(), w.build(t), w.demands) // an error has no verdict
		return result.Verdict
	}
	differences := 0
	for seed := range uint64(400) {
		w, r := newWorld(seed), rand.New(rand.NewPCG(seed, 2))
		want := verdict(w)
		for _, slice := range w.slices {
			for i := range slice.Devices {
				slice.Devices[i].Capacity = respell(r, slice.Devices[i].Capacity)
			}
		}
		for i := range w.held {
			w.held[i].Consumed = respell(r, w.held[i].Consumed)
		}
		for i, d := range w.demands {
			w.demands[i].Spec = &snapshot.ClaimSpec{Requests: respellRequests(r, d.Spec.Requests), Constraints: d.Spec.Constraints}
		}
		if verdict(w) != want {
			differences++
		}
		for _, slice := range w.slices {
			for i := range slice.Devices {
				slice.Devices[i].QualifyCapacity = true
			}
		}
		require.Equal(t, want, verdict(w), "seed %d", seed)
	}
	require.Positive(t, differences, "without QualifyCapacity, names are compared as they are spelled")
}
