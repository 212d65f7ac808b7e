package ledger

import (
	"math"
	"slices"
)

// A Tenant is a bound pod, with enough of it that most can be passed over without
// being read.
type Tenant[P any] struct {
	Pod      *P
	Priority int32
	// amounts are its requests for all accelerators together, and for CPU in cpuSteps,
	// rounded up.
	amounts [cpuPart + 1]rough
}

// A rough is an amount that is small enough to cost a Tenant no memory.
type rough uint16

const (
	countless rough = math.MaxUint16 // that or any more
	cpuStep         = 16             // millicores
)

func newTenant[P any](pod *P, record PodRecord) Tenant[P] {
	t := Tenant[P]{Pod: pod, Priority: record.Priority}
	for name, amount := range record.Requests {
		if part := partOf(name); part == cpuPart {
			t.amounts[part] = rough(min(amount/cpuStep+1, int64(countless)))
		} else if part == acceleratorPart {
			t.amounts[part] += rough(min(amount, int64(countless-t.amounts[part])))
		}
	}
	return t
}

// request returns what t requests of r, or zero if its priority is above the given one.
func (t Tenant[P]) request(r *Resource, priority int32) rough {
	amount := t.amounts[r.part]
	if t.Priority > priority { // compiles to no jump, so the waits for several nodes overlap
		amount = 0
	}
	return amount
}

// Tenants returns the pods of a node in order of arrival, by which nothing may be
// ranked. They must not be modified.
func (s *Store[N, P]) Tenants(slot Slot) []Tenant[P] {
	tenants := s.tenants.Get(int(slot))
	return tenants.Read()
}

// atMost returns the most of r that a sum of rough amounts can stand for.
func (r *Resource) atMost(sum int64, largest rough) int64 {
	switch {
	case largest == countless:
		return math.MaxInt64
	case r.part == cpuPart:
		return sum * cpuStep
	default:
		return sum
	}
}

// Frees returns no less than what a node's pods request of r, of those up to a priority.
func (s *Store[N, P]) Frees(slot Slot, r *Resource, priority int32) int64 {
	if r.part > cpuPart {
		return math.MaxInt64
	}
	var sum int64
	var largest rough
	for _, t := range s.Tenants(slot) {
		amount := t.request(r, priority)
		sum, largest = sum+int64(amount), max(largest, amount)
	}
	return r.atMost(sum, largest)
}

// Fewest returns no more than the number of those pods that it takes to free a positive
// amount of r.
func (s *Store[N, P]) Fewest(slot Slot, r *Resource, priority int32, amount int64) (pods int) {
	if r.part > cpuPart {
		return 1
	}
	requests := make([]rough, 0, 16)
	for _, t := range s.Tenants(slot) {
		if request := t.request(r, priority); request > 0 {
			requests = append(requests, request)
		}
	}
	slices.Sort(requests)
	var sum int64
	for _, request := range slices.Backward(requests) {
		if pods, sum = pods+1, sum+int64(request); r.atMost(sum, request) >= amount {
			break
		}
	}
	return pods
}
