package ledger

import (
	"math"
	"slices"
)

// Frees returns no less than what some bound pods request of r. It reads none of them.
func Frees[P any](pods []Tenant[P], r *Resource) int64 {
	if r.part > cpuPart {
		return math.MaxInt64
	}
	var sum int64
	var largest rough
	for i := range pods {
		amount := pods[i].amounts[r.part]
		sum, largest = sum+int64(amount), max(largest, amount)
	}
	return r.atMost(sum, largest)
}

// Fewest returns no more than the number of the pods that it takes to free a positive
// amount of r.
func Fewest[P any](pods []Tenant[P], r *Resource, amount int64) (taken int) {
	if r.part > cpuPart {
		return 1
	}
	requests := make([]rough, 0, 16)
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
