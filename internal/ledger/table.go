// Package ledger is the dense state behind a snapshot: what each node has free,
// which domains it is in, and the indexes that let a decision skip most nodes.
//
// Slots, resources and domains are numbered in order of arrival, and numbers
// are used again. They depend on history, so nothing may be ranked by them.
package ledger

import (
	"math"

	"github.com/muster/muster/internal/cow"
)

// A Slot is the number of a node.
type Slot int32

// NoSlot stands for the node of a pod that is not bound.
const NoSlot Slot = -1

// A Table holds the nodes. Its parts each answer their own questions, and it makes the writes
// that span them. The zero value is empty.
type Table struct {
	owner   *cow.Owner
	history History
	rows    cow.Vec[row] // by Slot

	slotTable
	labelIndex
	resourceSet
	roomIndex
}

// A slotTable numbers the nodes, present or not.
type slotTable struct {
	ids     cow.Vec[ID]     // by Slot
	slots   cow.Index[Slot] // by the hash of the name
	slotNos cow.Numbers
}

// An ID is what a plan says of a node.
type ID struct{ Name, UID string }

// A row outlives its node for as long as pods are bound there, so that their
// room is taken if the node comes back.
type row struct {
	present bool
	serial  uint32  // that of its last pod
	labels  []Label // never modified; includes everywhere
}

type named[T any] struct {
	name  string
	value T
}

func (a named[T]) Less(b named[T]) bool { return a.name < b.name }

// Slots returns a number that is greater than every slot.
func (s *slotTable) Slots() int { return s.slotNos.Bound() }

// ID returns that of the node in a slot.
func (s *slotTable) ID(slot Slot) ID { return s.ids.Get(int(slot)) }

// Name returns the name of the node in a slot.
func (s *slotTable) Name(slot Slot) string { return s.ID(slot).Name }

func (s *slotTable) findSlot(name string) (cow.Key, *Slot) {
	return find(&s.slots, hash(fnvBasis, name), func(slot *Slot) bool { return s.Name(*slot) == name })
}

// Slot finds a node that is present.
func (t *Table) Slot(name string) (Slot, bool) {
	if _, slot := t.findSlot(name); slot != nil {
		return *slot, t.Present(*slot)
	}
	return 0, false
}

// Present reports whether the slot holds a node.
func (t *Table) Present(slot Slot) bool { return slot != NoSlot && t.rows.Get(int(slot)).present }

// claim returns the slot for a name, taking one if it has none.
func (s *slotTable) claim(o *cow.Owner, name string) Slot {
	key, found := s.findSlot(name)
	if found != nil {
		return *found
	}
	slot := Slot(s.slotNos.Take(o))
	s.slots.Put(o, key, slot)
	*s.ids.Ref(o, int(slot)) = ID{Name: name}
	return slot
}

// freeSlot frees a slot that has neither node nor pods. It reports whether that left a
// whole chunk of slots free, whose memory it has then dropped.
func (t *Table) freeSlot(slot Slot) (chunkFree bool) {
	key, _ := t.findSlot(t.Name(slot))
	t.slots.Delete(t.owner, key)
	*t.ids.Ref(t.owner, int(slot)) = ID{}
	if !t.slotNos.Release(t.owner, int(slot)) {
		return false
	}
	t.ids.Forget(t.owner, int(slot))
	t.rows.Forget(t.owner, int(slot))
	t.ranks.Forget(t.owner, int(slot))
	resources := *t.resources.Write(t.owner)
	for i := range resources {
		resources[i].forget(t.owner, slot)
	}
	columns := t.columns // the loop writes t.columns, but only values that it has passed
	for _, c := range within(&columns, span{0, math.MaxUint64}) {
		t.writableColumn(t.owner, c.key).labels.Forget(t.owner, int(slot))
	}
	return true
}

// hasLabels reports whether a present node is in just the domains that enterDomains would
// put it in.
func (t *Table) hasLabels(slot Slot, labels map[string]string, traits string) bool {
	own := t.rows.Get(int(slot)).labels
	for _, label := range own {
		l := t.labels.Get(int(label))
		value, ok := labels[l.key]
		if l.key == TraitsKey {
			value, ok = traits, true
		}
		if label != everywhere && (!ok || value != l.value) {
			return false
		}
	}
	return len(own) == len(labels)+2
}

// enterDomains makes a node present, with nothing allocatable, in the domains of the given
// labels. Joining or leaving one takes time in proportion to its size, so unchanged labels
// are left alone.
func (t *Table) enterDomains(slot Slot, labels map[string]string, traits string) {
	if t.Present(slot) {
		t.setAllocatable(slot, nil) // the node now adds nothing to its domains' totals
	} else {
		t.number(slot)
	}
	now := append(make([]Label, 0, len(labels)+2), everywhere, t.intern(t.owner, TraitsKey, traits))
	for key, value := range labels {
		if key != TraitsKey {
			now = append(now, t.intern(t.owner, key, value))
		}
	}
	t.relabel(slot, now)
	t.rows.Ref(t.owner, int(slot)).present = true
}

// leaveDomains makes a node absent.
func (t *Table) leaveDomains(slot Slot) {
	t.setAllocatable(slot, nil)
	t.relabel(slot, nil)
	t.rooms.Delete(t.owner, t.ranks.Get(int(slot)))
	t.rows.Ref(t.owner, int(slot)).present = false
}

// Holding returns a copy of t in which each of the given requests takes room on
// its node. The copy is valid until the next write to t.
func (t *Table) Holding(holds []Hold) *Table {
	held := *t
	held.owner = new(cow.Owner)
	for _, h := range holds {
		held.charge(h.Slot, h.Requests, h.Draws, 1)
		held.history.add(PodAdded, h.Slot)
	}
	return &held
}

// A Hold is the room that one pod takes on a node.
type Hold struct {
	Slot            Slot
	Requests, Draws map[string]int64
}
