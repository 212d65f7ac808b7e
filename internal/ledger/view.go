package ledger

import "cmp"

// Taken is what a tentative placement takes from a node or a domain.
type Taken struct {
	Resources []*Resource // of the table that it is taken from
	Amounts   []int64     // one for each resource, or none
}

// Of returns the amount of r.
func (t Taken) Of(r *Resource) int64 {
	for i, amount := range t.Amounts {
		if t.Resources[i] == r {
			return amount
		}
	}
	return 0
}

// RoomLeft returns the Room of a node once something is taken from it.
func (t *Table) RoomLeft(slot Slot, taken Taken) Room {
	return t.RoomOf(func(r *Resource) int64 { return r.Free(slot) - taken.Of(r) })
}

// A NodeView is a node as a tentative placement would leave it.
type NodeView[N any] struct {
	table *Table
	node  *N
	slot  Slot
	taken Taken
}

// View returns the view of a node in a slot of t.
func View[N any](t *Table, node *N, slot Slot, taken Taken) NodeView[N] {
	return NodeView[N]{t, node, slot, taken}
}

// Node returns the node.
func (v NodeView[N]) Node() *N { return v.node }

// Free returns how much of a resource is left.
func (v NodeView[N]) Free(name string) int64 { return v.free(v.table.Resource(name)) }

// Room returns the Room that is left.
func (v NodeView[N]) Room() Room { return v.table.RoomLeft(v.slot, v.taken) }

func (v NodeView[N]) free(r *Resource) int64 { return r.Free(v.slot) - v.taken.Of(r) }

// ShareTaken returns the largest share of an accelerator that before has and v has
// not, or if that is none, the share of CPU.
func (v NodeView[N]) ShareTaken(before NodeView[N]) float64 {
	return v.table.shareTaken(before.free, v.free)
}

// ShareTaken is as for a NodeView.
func (d *Domain) ShareTaken(before *Domain) float64 { return d.table.shareTaken(before.Free, d.Free) }

func (s *resourceSet) shareTaken(before, after func(*Resource) int64) float64 {
	var accelerators, cpus float64
	resources := s.resources.Read()
	for i := range resources {
		r := &resources[i]
		if r.part > cpuPart {
			continue
		}
		had := before(r)
		if share := float64(had-after(r)) / float64(max(had, 1)); r.Accelerator() {
			accelerators = max(accelerators, share)
		} else {
			cpus = share
		}
	}
	return cmp.Or(accelerators, cpus)
}
