package ledger

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"sort"

	"github.com/muster/muster/internal/cow"
)

// Room orders nodes, or domains, by what they have free: accelerators first,
// then CPU, then memory. It never falls when a resource grows, so whatever
// holds a request has at least the request's Room.
type Room int64

const roomFieldBits = 21

// squeeze maps a quantity to roomFieldBits in order. It is exact below 2^16 and
// keeps 16 significant bits above.
func squeeze(n int64) int64 {
	shift := max(bits.Len64(uint64(n))-16, 0)
	return int64(shift)<<15 + n>>shift
}

// RoomOf returns the Room of whatever has the given amounts.
func (t *Table) RoomOf(amount func(*Resource) int64) Room {
	var accelerators, cpus, bytes int64
	resources := t.resources.Read()
	for i := range resources {
		switch r := &resources[i]; {
		case r.accelerator:
			// Squeezed first, so that one counted in bytes cannot drown the GPUs.
			accelerators += squeeze(amount(r))
		case r.name == cpu:
			cpus = squeeze(amount(r))
		case r.name == memory:
			bytes = squeeze(amount(r))
		}
	}
	return Room(min(accelerators, 1<<roomFieldBits-1)<<(2*roomFieldBits) | cpus<<roomFieldBits | bytes)
}

// Room returns the Room of a node.
func (t *Table) Room(slot Slot) Room { return Room(t.ranks.Get(int(slot)).Major) }

func (t *Table) rerank(slot Slot) {
	if !t.Present(slot) {
		return
	}
	if room := t.RoomOf(func(r *Resource) int64 { return r.Free(slot) }); room != t.Room(slot) {
		rank := t.ranks.Ref(t.owner, int(slot))
		t.rooms.Delete(t.owner, *rank)
		rank.Major = uint64(room)
		t.rooms.Put(t.owner, *rank, slot)
	}
}

// Tightest yields, several at a time, the nodes that have at least the given room:
// those with the least first, and equals in order of name. They must not be modified.
func (t *Table) Tightest(least Room) iter.Seq[[]Slot] {
	return func(yield func([]Slot) bool) {
		for _, nodes := range t.rooms.From(cow.Key{Major: uint64(least)}) {
			if !yield(nodes) {
				return
			}
		}
	}
}

// Roomiest is like Tightest, but yields the nodes with the most room first.
func (t *Table) Roomiest(least Room) iter.Seq[[]Slot] {
	return func(yield func([]Slot) bool) {
		for above := (cow.Key{Major: math.MaxUint64}); ; {
			last, ok := t.rooms.Before(above)
			if !ok || Room(last.Major) < least {
				return
			}
			above = cow.Key{Major: last.Major}
			for keys, nodes := range t.rooms.From(above) {
				equal := sort.Search(len(keys), func(i int) bool { return keys[i].Major > last.Major })
				if !yield(nodes[:equal]) {
					return
				}
				if equal < len(keys) {
					break
				}
			}
		}
	}
}

// Taken is what a tentative placement takes from a node or a domain.
type Taken struct {
	Resources []*Resource
	Amounts   []int64 // one for each resource, or none
}

// Of returns the amount of r.
func (t Taken) Of(r *Resource) int64 {
	for i, amount := range t.Amounts {
		if t.Resources[i].name == r.name {
			return amount
		}
	}
	return 0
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
func (v NodeView[N]) Room() Room { return v.table.RoomOf(v.free) }

func (v NodeView[N]) free(r *Resource) int64 { return r.Free(v.slot) - v.taken.Of(r) }

// ShareTaken returns the largest share of an accelerator that before has and v has
// not, or if that is none, the share of CPU.
func (v NodeView[N]) ShareTaken(before NodeView[N]) float64 {
	return v.table.shareTaken(before.free, v.free)
}

// ShareTaken is as for a NodeView.
func (d *Domain) ShareTaken(before *Domain) float64 { return d.table.shareTaken(before.Free, d.Free) }

func (t *Table) shareTaken(before, after func(*Resource) int64) float64 {
	var accelerators, cpus float64
	resources := t.resources.Read()
	for i := range resources {
		r := &resources[i]
		if !r.accelerator && r.name != cpu {
			continue
		}
		had := before(r)
		if share := float64(had-after(r)) / float64(max(had, 1)); r.accelerator {
			accelerators = max(accelerators, share)
		} else {
			cpus = share
		}
	}
	return cmp.Or(accelerators, cpus)
}
