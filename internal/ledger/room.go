package ledger

import (
	"math/bits"
	"strings"

	"github.com/muster/muster/internal/cow"
)

// Room orders nodes, or domains, by what they have free: accelerators first,
// then CPU, then memory. It never falls when a resource grows, so whatever
// holds a request has at least the request's Room.
type Room int64

const roomFieldBits = 21

// compress maps a quantity to roomFieldBits in order. It is exact below 2^16 and
// keeps 16 significant bits above.
func compress(n int64) int64 {
	shift := max(bits.Len64(uint64(n))-16, 0)
	return int64(shift)<<15 + n>>shift
}

// A part says what a resource counts as in a Room.
type part uint8

const (
	acceleratorPart part = iota
	cpuPart
	memoryPart
	noPart
)

// partOf tells devices, which are scarce and rank first, from what every machine has.
func partOf(resource string) part {
	switch {
	case resource == cpu:
		return cpuPart
	case resource == memory:
		return memoryPart
	case resource == podSlots, resource == "ephemeral-storage",
		strings.HasPrefix(resource, "hugepages-"), strings.HasPrefix(resource, "attachable-volumes-"):
		return noPart
	default:
		return acceleratorPart
	}
}

// RoomOf returns the Room of whatever has the given amounts.
func (s *resourceSet) RoomOf(amount func(*Resource) int64) Room {
	var parts [noPart]int64
	resources := s.resources.Read()
	for i := range resources {
		if r := &resources[i]; r.part < noPart {
			// Compressed first, so that an accelerator counted in bytes cannot drown the GPUs.
			parts[r.part] += compress(amount(r))
		}
	}
	return Room(min(parts[acceleratorPart], 1<<roomFieldBits-1)<<(2*roomFieldBits) | parts[cpuPart]<<roomFieldBits | parts[memoryPart])
}

// A roomIndex has the present nodes, tightest first and then in order of name.
type roomIndex struct {
	rooms cow.Index[Slot]
	ranks cow.Vec[cow.Key] // by Slot, its key in rooms: a Room and an Ordinal
}

// Room returns the Room of a node.
func (x *roomIndex) Room(slot Slot) Room { return Room(x.ranks.Get(int(slot)).Major) }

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
