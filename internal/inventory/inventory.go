// Package inventory is the dense state behind a snapshot's devices: the pools,
// what is left of each, and which of them a node sees.
//
// Devices are numbered by name within their pool, and pools are listed by name,
// so nothing here depends on history. D is the type of a device and T that of a
// node term. They are type parameters because the package that defines them
// imports this one.
package inventory

import (
	"iter"
	"slices"

	"github.com/muster/muster/internal/cow"
)

// An Inventory holds the pools. The zero value is empty. It is copied by
// assignment and written by an owner, as the containers of package cow are.
//
// A write takes time in proportion to the size of the pools that it touches.
type Inventory[D, T any] struct {
	// pools has those that are published or in use, and multiNode those of them on which
	// more than one node draws.
	pools, multiNode cow.Set[poolByID[D, T]]
	published        int // pools
	areas            cow.Set[areaEntry]
	// nodes is by the slot of each present node. A decision reads it once for each node,
	// and names are slow.
	nodes cow.Vec[*NodePools[D, T]]
	// caches is made with the first pool, so that all copies which share a pool share it.
	caches *cacheSet
}

type poolByID[D, T any] struct {
	id    ID
	state *PoolState[D, T]
}

func (a poolByID[D, T]) Less(b poolByID[D, T]) bool { return a.id.Compare(b.id) < 0 }

// A Handle is embedded in a public type to hold its Inventory, which is then open
// to this module and closed to its users.
type Handle[D, T any] struct{ held Inventory[D, T] }

func (h *Handle[D, T]) inventory() *Inventory[D, T] { return &h.held }

// A Holder is a pointer to a type that embeds a Handle.
type Holder[D, T any] interface{ inventory() *Inventory[D, T] }

// Of returns the inventory of h.
func Of[D, T any](h Holder[D, T]) *Inventory[D, T] { return h.inventory() }

// State returns a pool, which is empty if it is not published.
func (v *Inventory[D, T]) State(id ID) *PoolState[D, T] {
	if found, ok := v.pools.Get(poolByID[D, T]{id: id}); ok {
		return found.state
	}
	return &PoolState[D, T]{Pool: &Pool[D, T]{ID: id}}
}

// Pools yields, in order, the pools of each driver that is wanted. Any other driver costs
// one look-up, however many pools it has.
func (v *Inventory[D, T]) Pools(wanted func(driver string) bool) iter.Seq[*PoolState[D, T]] {
	return ofDrivers(&v.pools, wanted)
}

// MultiNode is like Pools, for those that have an area without a node or a device
// that is not Local.
func (v *Inventory[D, T]) MultiNode(wanted func(driver string) bool) iter.Seq[*PoolState[D, T]] {
	return ofDrivers(&v.multiNode, wanted)
}

// HasMultiNode reports whether there is any such pool.
func (v *Inventory[D, T]) HasMultiNode() bool {
	_, ok := v.multiNode.Ceil(poolByID[D, T]{})
	return ok
}

func ofDrivers[D, T any](set *cow.Set[poolByID[D, T]], wanted func(string) bool) iter.Seq[*PoolState[D, T]] {
	return func(yield func(*PoolState[D, T]) bool) {
		for first, ok := set.Ceil(poolByID[D, T]{}); ok; {
			driver := first.id.Driver
			if wanted(driver) {
				for pool := range set.From(first) {
					if pool.id.Driver != driver {
						break
					}
					if !yield(pool.state) {
						return
					}
				}
			}
			first, ok = set.Ceil(poolByID[D, T]{id: ID{Driver: after(driver)}})
		}
	}
}

// after returns the least string that is greater than s.
func after(s string) string { return s + "\x00" }

// Publish replaces a pool and keeps the holds on it. A pool without areas is
// withdrawn. It returns the nodes for which IndexNode must be called again.
func (v *Inventory[D, T]) Publish(o *cow.Owner, p *Pool[D, T]) (nodes []string) {
	if v.caches == nil {
		v.caches = new(cacheSet)
	}
	old := v.State(p.ID)
	for entry := range old.entries() {
		v.areas.Delete(o, entry)
	}
	for entry := range p.entries() {
		v.areas.Put(o, entry)
	}
	if old.multiNode() {
		v.multiNode.Delete(o, poolByID[D, T]{id: p.ID})
	}
	v.put(o, newPoolState(p, old.uses))
	change := min(len(p.Areas), 1) - min(len(old.Areas), 1)
	v.published += change
	if change < 0 {
		v.caches.trim(v.cacheBytes())
	}
	return slices.Concat(old.Nodes, p.Nodes)
}

// Hold adds some holds. It returns the pools that have changed, for [Inventory.Refresh].
func (v *Inventory[D, T]) Hold(o *cow.Owner, holds []Hold) []*PoolState[D, T] {
	return v.charge(o, holds, 1)
}

// Release takes off holds that were added, and is otherwise like Hold.
func (v *Inventory[D, T]) Release(o *cow.Owner, holds []Hold) []*PoolState[D, T] {
	return v.charge(o, holds, -1)
}

func (v *Inventory[D, T]) charge(o *cow.Owner, holds []Hold, sign int) (changed []*PoolState[D, T]) {
	for len(holds) > 0 {
		n := 1
		for n < len(holds) && holds[n].Pool == holds[0].Pool {
			n++
		}
		state := v.State(holds[0].Pool).charged(holds[:n], sign)
		v.put(o, state)
		changed, holds = append(changed, state), holds[n:]
	}
	return changed
}

func (v *Inventory[D, T]) put(o *cow.Owner, s *PoolState[D, T]) {
	entry := poolByID[D, T]{s.ID, s}
	if len(s.Areas)+len(s.uses) == 0 {
		v.pools.Delete(o, entry)
		return
	}
	v.pools.Put(o, entry)
	if s.multiNode() {
		v.multiNode.Put(o, entry)
	}
}
