package ledger

import (
	"slices"

	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/wide"
)

// A Resource has the columns of one resource, by Slot.
type Resource struct {
	name string
	part part
	// users is the number of nodes that offer it and of pods that name it. The table drops
	// it at zero.
	users int

	accounts cow.Vec[account]
	drawn    cow.Vec[wide.Sum] // the Draws of the node's pods
	// free is allocatable less used, but never below zero: an overcommitted
	// node must not take room from its domain's total.
	free cow.Vec[int64]
	// totals, by Label, is the sum of free over the nodes with that label.
	totals cow.Vec[wide.Sum]
}

// A resourceSet has each resource that some node offers or some bound pod names.
type resourceSet struct{ resources cow.Slice[Resource] }

// An account is what a node offers of a resource, and the Requests of its pods.
type account struct {
	allocatable int64
	used        wide.Sum
}

func (a account) slack() int64 { return a.allocatable - a.used.Int64() }

// Resource returns the columns of a resource, all zero if nothing has named it.
// They are valid until the next write.
func (s *resourceSet) Resource(name string) *Resource {
	if r := findResource(s.resources.Read(), name); r != nil {
		return r
	}
	return &Resource{name: name, part: partOf(name)}
}

// findResource needs no index: there are few, and RoomOf reads them all anyway.
func findResource(resources []Resource, name string) *Resource {
	for i := range resources {
		if resources[i].name == name {
			return &resources[i]
		}
	}
	return nil
}

// Resources returns the columns of all resources, which must not be modified.
func (s *resourceSet) Resources() []Resource { return s.resources.Read() }

// Free returns how much of r a node has left.
func (r *Resource) Free(slot Slot) int64 { return r.free.Get(int(slot)) }

// Allocatable returns how much of r a node has for pods in all.
func (r *Resource) Allocatable(slot Slot) int64 { return r.accounts.Get(int(slot)).allocatable }

// Slack is Free, but negative if the node is overcommitted.
func (r *Resource) Slack(slot Slot) int64 { return r.accounts.Get(int(slot)).slack() }

// Name returns the name of r.
func (r *Resource) Name() string { return r.name }

// Accelerator reports whether r is a device and not something every machine has.
func (r *Resource) Accelerator() bool { return r.part == acceleratorPart }

// Consumed returns what the pods of a node request and draw of r.
func (r *Resource) Consumed(slot Slot) int64 {
	return wide.Add(r.accounts.Get(int(slot)).used.Int64(), r.drawn.Get(int(slot)).Int64())
}

// writable returns the columns of a resource, valid until the next call.
func (s *resourceSet) writable(o *cow.Owner, name string) *Resource {
	resources := s.resources.Write(o)
	if r := findResource(*resources, name); r != nil {
		return r
	}
	*resources = append(*resources, Resource{name: name, part: partOf(name)})
	return &(*resources)[len(*resources)-1]
}

const (
	cpu      = "cpu"
	memory   = "memory"
	podSlots = "pods"
)

// dropUnused drops the resources that nothing names any more.
func (s *resourceSet) dropUnused(o *cow.Owner) {
	resources := s.resources.Write(o)
	*resources = slices.DeleteFunc(*resources, func(r Resource) bool { return r.users == 0 })
}

// forget drops the memory of a chunk of slots that are all free.
func (r *Resource) forget(o *cow.Owner, slot Slot) {
	r.accounts.Forget(o, int(slot))
	r.drawn.Forget(o, int(slot))
	r.free.Forget(o, int(slot))
}

func (t *Table) setAllocatable(slot Slot, allocatable map[string]int64) {
	for name := range allocatable {
		t.writable(t.owner, name)
	}
	resources := *t.resources.Write(t.owner)
	for i := range resources {
		t.offer(&resources[i], slot, allocatable[resources[i].name])
	}
	t.dropUnused(t.owner)
	t.rerank(slot)
}

// offer sets how much of r a node has for pods in all.
func (t *Table) offer(r *Resource, slot Slot, amount int64) {
	if before := r.Allocatable(slot); before != amount {
		r.users += int(min(amount, 1) - min(before, 1))
		r.accounts.Ref(t.owner, int(slot)).allocatable = amount
		t.refresh(r, slot)
	}
}

// charge adds one pod to a node if sign is 1, and takes it off if sign is -1.
func (t *Table) charge(slot Slot, requests, draws map[string]int64, sign int) {
	var unused bool
	named := func(name string) *Resource {
		r := t.writable(t.owner, name)
		r.users += sign
		unused = unused || r.users == 0
		return r
	}
	use := func(name string, amount int64) {
		r := named(name)
		r.accounts.Ref(t.owner, int(slot)).used.Add(int64(sign) * amount)
		t.refresh(r, slot)
	}
	use(podSlots, 1)
	for name, amount := range requests {
		use(name, amount)
	}
	for name, amount := range draws {
		named(name).drawn.Ref(t.owner, int(slot)).Add(int64(sign) * amount)
	}
	if unused {
		t.dropUnused(t.owner)
	}
	t.rerank(slot)
}

// refresh restores the invariants of r.free and r.totals for one node.
func (t *Table) refresh(r *Resource, slot Slot) {
	free := max(r.Slack(slot), 0)
	change := free - r.Free(slot)
	if change == 0 {
		return
	}
	*r.free.Ref(t.owner, int(slot)) = free
	for _, label := range t.rows.Get(int(slot)).labels {
		r.totals.Ref(t.owner, int(label)).Add(change)
	}
}
