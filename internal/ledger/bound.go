package ledger

import (
	"math"
	"slices"
)

// A BoundPod is a pod on a node, with enough of it that most can be passed over without
// being read.
type BoundPod[P any] struct {
	Pod      *P
	Priority int32
	// amounts are its requests for all accelerators together, and for CPU in cpuSteps,
	// rounded up.
	amounts [cpuPart + 1]shortAmount
}

// A shortAmount is rounded up, and small enough to fit in the padding of a BoundPod.
type shortAmount uint16

const (
	saturated shortAmount = math.MaxUint16 // that or any more
	cpuStep               = 16             // millicores
)

func newBoundPod[P any](pod *P, record *PodRecord) BoundPod[P] {
	t := BoundPod[P]{Pod: pod, Priority: record.Priority}
	for name, amount := range record.Requests {
		if part := partOf(name); part == cpuPart {
			t.amounts[part] = shortAmount(min(amount/cpuStep+1, int64(saturated)))
		} else if part == acceleratorPart {
			t.amounts[part] += shortAmount(min(amount, int64(saturated-t.amounts[part])))
		}
	}
	return t
}

// BoundPods returns the pods of a node in order of arrival, by which nothing may be
// ranked. They must not be modified.
func (s *Store[N, P]) BoundPods(slot Slot) []BoundPod[P] {
	bound := s.bound.Get(int(slot))
	return bound.Read()
}

// atMost returns the most of r that a sum of short amounts can stand for.
func (r *Resource) atMost(sum int64, largest shortAmount) int64 {
	switch {
	case largest == saturated:
		return math.MaxInt64
	case r.part == cpuPart:
		return sum * cpuStep
	default:
		return sum
	}
}

// MostFreed returns no less than what some bound pods request of r. It reads none of them.
func MostFreed[P any](pods []BoundPod[P], r *Resource) int64 {
	if r.part > cpuPart {
		return math.MaxInt64
	}
	var sum int64
	var largest shortAmount
	for i := range pods {
		amount := pods[i].amounts[r.part]
		sum, largest = sum+int64(amount), max(largest, amount)
	}
	return r.atMost(sum, largest)
}

// FewestToFree returns no more than the number of the pods that it takes to free a positive
// amount of r.
func FewestToFree[P any](pods []BoundPod[P], r *Resource, amount int64) (taken int) {
	if r.part > cpuPart {
		return 1
	}
	requests := make([]shortAmount, 0, 16)
	for i := range pods {
		if request := pods[i].amounts[r.part]; request > 0 {
			requests = append(requests, request)
		}
	}
	slices.Sort(requests)
	var sum int64
	for _, request := range slices.Backward(requests) {
		taken, sum = taken+1, sum+int64(request)
		if r.atMost(sum, request) >= amount {
			break
		}
	}
	return taken
}
