package ledger

import (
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

// A Walk goes through the nodes that have at least some room: those with the least
// first or those with the most, and equals in order of name.
type Walk struct {
	rooms    *cow.Index[Slot]
	least    Room
	roomiest bool
	next     cow.Key
}

// Walk returns a walk that is valid until the next write to t.
func (t *Table) Walk(least Room, roomiest bool) Walk {
	w := Walk{&t.rooms, least, roomiest, cow.Key{Major: uint64(least)}}
	if roomiest {
		w.next.Major = math.MaxUint64
	}
	return w
}

// Append appends the next nodes, until there are size in all or none is left.
func (w *Walk) Append(nodes []Slot, size int) []Slot {
	for {
		for keys, slots := range w.rooms.From(w.next) {
			n := min(len(keys), size-len(nodes))
			if w.roomiest { // one room at a time
				n = sort.Search(n, func(i int) bool { return keys[i].Major > w.next.Major })
			}
			if nodes = append(nodes, slots[:n]...); n > 0 {
				w.next = cow.Key{Major: keys[n-1].Major, Minor: keys[n-1].Minor + 1} // no ordinal is the largest uint64
			}
			if n < len(keys) {
				break
			}
		}
		if !w.roomiest || len(nodes) == size {
			return nodes
		}
		below, ok := w.rooms.Before(cow.Key{Major: w.next.Major})
		if !ok || Room(below.Major) < w.least {
			return nodes
		}
		w.next = cow.Key{Major: below.Major}
	}
}
