package ledger

import "math"

// A Tenant is a bound pod, with enough of it that most can be passed over without
// being read.
type Tenant[P any] struct {
	Pod      *P
	Priority int32
	// Its requests for all accelerators together, and for CPU in cpuSteps, rounded up.
	accelerators, cpus rough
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
			t.cpus = rough(min(amount/cpuStep+1, int64(countless)))
		} else if part == acceleratorPart {
			t.accelerators += rough(min(amount, int64(countless-t.accelerators)))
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

// Frees returns no less than what a node's pods request of r, of those up to a priority.
func (s *Store[N, P]) Frees(slot Slot, r *Resource, priority int32) (sum int64) {
	if r.part > cpuPart {
		return math.MaxInt64
	}
	for _, t := range s.Tenants(slot) {
		amount, step := t.cpus, int64(cpuStep)
		if r.Accelerator() {
			amount, step = t.accelerators, 1
		}
		switch {
		case t.Priority > priority:
		case amount == countless:
			return math.MaxInt64
		default:
			sum += int64(amount) * step
		}
	}
	return sum
}
