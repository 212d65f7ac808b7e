package ledger

import "math"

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

func newTenant[P any](pod *P, record *PodRecord) Tenant[P] {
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

