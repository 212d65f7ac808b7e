package ledger

import (
	"math"
	"sort"

	"github.com/muster/muster/internal/cow"
)

// A Walk goes through the nodes that might hold a request: those with the least room
// first or those with the most, and equals in order of name.
type Walk struct {
	rooms    *cow.Index[Slot]
	request  uint64 // its Room
	roomiest bool
	next     cow.Key
}

// Walk returns a walk that is valid until the next write.
func (x *roomIndex) Walk(request Room, roomiest bool) Walk {
	w := Walk{&x.rooms, uint64(request), roomiest, cow.Key{Major: uint64(request)}}
	if roomiest {
		w.next.Major = math.MaxUint64
	}
	return w
}

// Append appends the next nodes, until there are size in all or none is left.
func (w *Walk) Append(nodes []Slot, size int) []Slot {
	for more := true; more && len(nodes) < size; {
		if w.roomiest {
			nodes, more = w.appendEquals(nodes, size)
		} else {
			nodes, more = w.appendRising(nodes, size)
		}
	}
	return nodes
}

// appendRising stops to jump over the nodes that have accelerators enough and too
// little CPU. In a busy cluster those are most of what a large pod would meet.
func (w *Walk) appendRising(nodes []Slot, size int) (_ []Slot, more bool) {
	const cpuAndMemory = 1<<(2*roomFieldBits) - 1
	for keys, slots := range w.rooms.From(w.next) {
		if enough := keys[0].Major&^cpuAndMemory | w.request&cpuAndMemory; keys[0].Major < enough {
			w.next = cow.Key{Major: enough}
			return nodes, true
		}
		n := min(len(keys), size-len(nodes))
		nodes = w.take(nodes, keys[:n], slots)
		if len(nodes) == size {
			return nodes, true
		}
	}
	return nodes, false
}

// appendEquals stops at the end of one room, and turns to the next below it.
func (w *Walk) appendEquals(nodes []Slot, size int) (_ []Slot, more bool) {
	room := w.next.Major
	for keys, slots := range w.rooms.From(w.next) {
		n := sort.Search(min(len(keys), size-len(nodes)), func(i int) bool { return keys[i].Major > room })
		nodes = w.take(nodes, keys[:n], slots)
		if len(nodes) == size {
			return nodes, true
		}
		if n < len(keys) {
			break
		}
	}
	below, ok := w.rooms.Before(cow.Key{Major: room})
	more = ok && below.Major >= w.request
	if more {
		w.next = cow.Key{Major: below.Major}
	}
	return nodes, more
}

// take appends as many slots as there are keys, and moves past them.
func (w *Walk) take(nodes []Slot, keys []cow.Key, slots []Slot) []Slot {
	if len(keys) > 0 {
		w.next = keys[len(keys)-1]
		w.next.Minor++ // no ordinal is the largest uint64
	}
	return append(nodes, slots[:len(keys)]...)
}
