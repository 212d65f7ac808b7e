// Package ledger is the dense state behind a snapshot: what each node has free,
// which domains it is in, and the indexes that let a decision skip most nodes.
//
// Slots, resources and domains are numbered in order of arrival, and numbers
// are used again. They depend on history, so nothing may be ranked by them.
package ledger

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/wide"
)

// A Slot is the number of a node.
type Slot int32

// NoSlot stands for the node of a pod that is not bound.
const NoSlot Slot = -1

// A Table holds the nodes. The zero value is empty.
type Table struct {
	owner *cow.Owner

	rows    cow.Vec[row] // by Slot
	slots   cow.Set[slotName]
	slotIDs numbers

	resources   cow.Slice[Resource]
	resourceIDs cow.Set[named[int]]

	columns  cow.Set[named[Column]] // by label key
	labels   cow.Vec[labelled]      // by Label
	labelIDs cow.Set[labelName]
	labelNos numbers

	rooms cow.Set[roomEntry] // the present nodes, tightest first
}

// A row outlives its node for as long as pods are bound there, so that their
// room is taken if the node comes back.
type row struct {
	name    string
	present bool
	pods    int
	labels  []Label // never modified; includes everywhere
	room    Room    // the node's key in Table.rooms
}

type named[T any] struct {
	name  string
	value T
}

func (a named[T]) Less(b named[T]) bool { return a.name < b.name }

type slotName struct {
	key  Key
	name string
	slot Slot
}

func slotNamed(name string, slot Slot) slotName { return slotName{hash(fnvBasis, name), name, slot} }

func (a slotName) Less(b slotName) bool { return a.key < b.key || a.key == b.key && a.name < b.name }

// numbers hands out small integers and takes them back.
type numbers struct {
	next int32
	free cow.Slice[int32]
}

func (n *numbers) take(o *cow.Owner) int32 {
	if last := len(n.free.Read()) - 1; last >= 0 {
		free := n.free.Write(o)
		number := (*free)[last]
		*free = (*free)[:last]
		return number
	}
	n.next++
	return n.next - 1
}

func (n *numbers) release(o *cow.Owner, number int32) {
	free := n.free.Write(o)
	*free = append(*free, number)
}

// Slots returns a number that is greater than every slot.
func (t *Table) Slots() int { return int(t.slotIDs.next) }

// Name returns the name of the node in a slot.
func (t *Table) Name(slot Slot) string { return t.rows.Get(int(slot)).name }

// Slot finds a node that is present.
func (t *Table) Slot(name string) (Slot, bool) {
	found, ok := t.slots.Get(slotNamed(name, 0))
	return found.slot, ok && t.Present(found.slot)
}

// Present reports whether the slot holds a node.
func (t *Table) Present(slot Slot) bool { return slot != NoSlot && t.rows.Get(int(slot)).present }

// claim returns the slot for a name, making a row if there is none.
func (t *Table) claim(name string) Slot {
	if found, ok := t.slots.Get(slotNamed(name, 0)); ok {
		return found.slot
	}
	slot := Slot(t.slotIDs.take(t.owner))
	t.slots.Put(t.owner, slotNamed(name, slot))
	*t.rows.Ref(t.owner, int(slot)) = row{name: name, room: unranked}
	return slot
}

// tidy frees a slot that has neither node nor pods.
func (t *Table) tidy(slot Slot) {
	if r := t.rows.Get(int(slot)); !r.present && r.pods == 0 {
		t.slots.Delete(t.owner, slotNamed(r.name, slot))
		t.slotIDs.release(t.owner, int32(slot))
	}
}

// setNode makes a node present, or changes it. Joining or leaving a domain
// takes time in proportion to its size, so unchanged labels are left alone.
func (t *Table) setNode(name string, labels map[string]string, traits string, allocatable map[string]int64) Slot {
	slot := t.claim(name)
	if t.Present(slot) {
		t.setAllocatable(slot, nil) // the node now adds nothing to its domains' totals
	}
	now := append(make([]Label, 0, len(labels)+2), everywhere, t.intern(TraitsKey, traits))
	for key, value := range labels {
		if key != TraitsKey {
			now = append(now, t.intern(key, value))
		}
	}
	t.relabel(slot, now)
	t.rows.Ref(t.owner, int(slot)).present = true
	t.setAllocatable(slot, allocatable)
	return slot
}

func (t *Table) removeNode(slot Slot) {
	t.setAllocatable(slot, nil)
	t.relabel(slot, nil)
	r := t.rows.Ref(t.owner, int(slot))
	t.rooms.Delete(t.owner, roomEntry{r.room, r.name, slot})
	r.present, r.room = false, unranked
	t.tidy(slot)
}

// A Resource has the columns of one resource, by Slot.
type Resource struct {
	name        string
	accelerator bool

	allocatable cow.Vec[int64]
	used, drawn cow.Vec[wide.Sum] // the Requests and Draws of the node's pods
	// free is allocatable less used, but never below zero: an overcommitted
	// node must not take room from its domain's total.
	free cow.Vec[int64]
	// totals, by Label, is the sum of free over the nodes with that label.
	totals cow.Vec[wide.Sum]
}

// Resource returns the columns of a resource, all zero if nothing has named it.
// They are valid until the next write to t.
func (t *Table) Resource(name string) *Resource {
	if found, ok := t.resourceIDs.Get(named[int]{name: name}); ok {
		return &t.resources.Read()[found.value]
	}
	return &Resource{name: name, accelerator: isAccelerator(name)}
}

// Resources returns the columns of all resources, which must not be modified.
func (t *Table) Resources() []Resource { return t.resources.Read() }

// Free returns how much of r a node has left.
func (r *Resource) Free(slot Slot) int64 { return r.free.Get(int(slot)) }

// Slack is Free, but negative if the node is overcommitted.
func (r *Resource) Slack(slot Slot) int64 {
	return r.allocatable.Get(int(slot)) - r.used.Get(int(slot)).Int64()
}

// Name returns the name of r.
func (r *Resource) Name() string { return r.name }

// Accelerator reports whether r is a device and not something every machine has.
func (r *Resource) Accelerator() bool { return r.accelerator }

// Consumed returns what the pods of a node request and draw of r.
func (r *Resource) Consumed(slot Slot) int64 {
	return wide.Add(r.used.Get(int(slot)).Int64(), r.drawn.Get(int(slot)).Int64())
}

// writable returns the columns of a resource, valid until the next call.
func (t *Table) writable(name string) *Resource {
	resources := t.resources.Write(t.owner)
	found, ok := t.resourceIDs.Get(named[int]{name: name})
	if !ok {
		found = named[int]{name, len(*resources)}
		t.resourceIDs.Put(t.owner, found)
		*resources = append(*resources, Resource{name: name, accelerator: isAccelerator(name)})
	}
	return &(*resources)[found.value]
}

// isAccelerator tells devices, which are scarce and rank first, from what every
// machine has.
func isAccelerator(name string) bool {
	return !slices.Contains([]string{cpu, memory, podSlots, "ephemeral-storage"}, name) &&
		!strings.HasPrefix(name, "hugepages-") && !strings.HasPrefix(name, "attachable-volumes-")
}

const (
	cpu      = "cpu"
	memory   = "memory"
	podSlots = "pods"
)

func (t *Table) setAllocatable(slot Slot, allocatable map[string]int64) {
	for name := range allocatable {
		t.writable(name)
	}
	labels := t.rows.Get(int(slot)).labels
	resources := *t.resources.Write(t.owner)
	for i := range resources {
		if r := &resources[i]; r.allocatable.Get(int(slot)) != allocatable[r.name] {
			*r.allocatable.Ref(t.owner, int(slot)) = allocatable[r.name]
			t.refresh(r, slot, labels)
		}
	}
	t.rerank(slot)
}

// charge adds one pod to a node if sign is 1, and takes it off if sign is -1.
func (t *Table) charge(slot Slot, requests, draws map[string]int64, sign int64) {
	row := t.rows.Ref(t.owner, int(slot))
	row.pods += int(sign)
	use := func(name string, amount int64) {
		r := t.writable(name)
		r.used.Ref(t.owner, int(slot)).Add(sign * amount)
		if row.present {
			t.refresh(r, slot, row.labels)
		}
	}
	use(podSlots, 1)
	for name, amount := range requests {
		use(name, amount)
	}
	for name, amount := range draws {
		t.writable(name).drawn.Ref(t.owner, int(slot)).Add(sign * amount)
	}
	t.rerank(slot)
	t.tidy(slot)
}

// refresh restores the invariants of r.free and r.totals for one node.
func (t *Table) refresh(r *Resource, slot Slot, labels []Label) {
	free := max(r.allocatable.Get(int(slot))-r.used.Get(int(slot)).Int64(), 0)
	change := free - r.Free(slot)
	if change == 0 {
		return
	}
	*r.free.Ref(t.owner, int(slot)) = free
	for _, label := range labels {
		r.totals.Ref(t.owner, int(label)).Add(change)
	}
}

// Holding returns a copy of t in which each of the given requests takes room on
// its node. The copy is valid until the next write to t.
func (t *Table) Holding(holds []Hold) *Table {
	held := *t
	held.owner = new(cow.Owner)
	for _, h := range holds {
		held.charge(h.Slot, h.Requests, h.Draws, 1)
	}
	return &held
}

// A Hold is the room that one pod takes on a node.
type Hold struct {
	Slot            Slot
	Requests, Draws map[string]int64
}

// ByName orders nodes by name.
func (t *Table) ByName(a, b Slot) int { return strings.Compare(t.Name(a), t.Name(b)) }

// Allocatable returns how much of r a node has for pods in all.
func (r *Resource) Allocatable(slot Slot) int64 { return r.allocatable.Get(int(slot)) }
