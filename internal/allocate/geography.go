package allocate

import (
	"iter"
	"slices"

	"github.com/muster/muster/internal/ledger"
)

// A Locality says how the devices of a claim tie nodes together.
type Locality uint8

// The localities.
const (
	// Local is a claim whose every possible device is reached from one node only,
	// and shares counters with no other node's.
	Local Locality = iota
	// Far is a claim that could have no device which names or binds to a node, or
	// shares counters with one that does.
	Far
	// Mixed is any other claim.
	Mixed
)

// candidates returns the devices of a shelf that some request could take. One on
// which a selector fails counts, so that the error shows when it is asked about.
func (a *Allocator) candidates(requests [][]*ask, sh shelf) set {
	all := make(set, len(sh.reach))
	for _, options := range requests {
		for _, k := range options {
			among := slices.Clone(sh.reach)
			if a.suitable(k, sh.stock, among) == nil && !k.all {
				a.admit(k, sh.stock, among)
			}
			all.Join(among)
		}
	}
	return all
}

// Locality classifies a claim. Telling that it is Local takes no pass over the
// pools that have only nodes' own devices.
func (a *Allocator) Locality(c *Claim) Locality {
	if c.locality == nil {
		locality := a.classify(c)
		c.locality = &locality
	}
	return *c.locality
}

func (a *Allocator) classify(c *Claim) Locality {
	// some reports whether c could have a device of the pools that is not in a set.
	some := func(pools iter.Seq[*stock], but func(*stock) set) bool {
		for pool := range pools {
			rest := make(set, len(pool.Free))
			for _, z := range pool.Zones {
				rest.Join(z.Devices)
			}
			if rest.Drop(but(pool)); a.candidates(c.requests, shelf{pool, rest}).Len() > 0 {
				return true
			}
		}
		return false
	}
	switch {
	case !some(a.pools.Wide(), func(pool *stock) set { return pool.Lone }):
		return Local
	case !some(a.pools.Stocks(), func(pool *stock) set { return pool.Far }):
		return Far
	default:
		return Mixed
	}
}

// Reach returns a number, from 0, that is equal for nodes that reach the same
// devices beside those that are theirs alone. Nothing may be ranked by it.
func (a *Allocator) Reach(slot ledger.Slot) int {
	var id key
	for _, sh := range a.site(slot).shelves {
		if sh.reach.Within(sh.Lone) {
			continue
		}
		id = id.text(sh.Driver).text(sh.Name)
		for w, word := range sh.reach {
			id = id.amounts(int64(word &^ sh.Lone[w]))
		}
	}
	return a.reaches.of(string(id))
}

// regionGrowth is how many times over the regions may hold the cluster before a
// further request is no longer used to narrow them.
const regionGrowth = 16

// Regions returns distinct sets of nodes, such that all users of any allocation of
// c are within one. Each is in order of name, and so is the list. They must not be
// modified. The first call takes a pass over the nodes for each request.
//
// All users reach a device of each request. So a region is the nodes that reach
// one possible device of the first request, one of the second, and so on.
func (a *Allocator) Regions(c *Claim) [][]ledger.Slot {
	if c.regions != nil {
		return c.regions
	}
	nodes := a.store.Cluster().Nodes()
	regions := [][]ledger.Slot{nodes}
	for i := range c.requests {
		if slices.ContainsFunc(c.requests[:i], func(options []*ask) bool { return slices.Equal(options, c.requests[i]) }) {
			continue
		}
		finer, size := a.subdivide(regions, c.requests[i:i+1])
		if i == 0 || size <= regionGrowth*len(nodes) {
			regions = finer
		}
	}
	places := make([]int, a.store.Slots())
	for place, slot := range nodes {
		places[slot] = place
	}
	slices.SortFunc(regions, func(x, y []ledger.Slot) int {
		return slices.CompareFunc(x, y, func(p, q ledger.Slot) int { return places[p] - places[q] })
	})
	c.regions = slices.DeleteFunc(regions, func(region []ledger.Slot) bool { return len(region) == 0 })
	return c.regions
}

// subdivide cuts each region by the reach of each possible device of a request. It
// also returns the sum of the sizes.
func (a *Allocator) subdivide(regions [][]ledger.Slot, request [][]*ask) (finer [][]ledger.Slot, size int) {
	seen := map[string]bool{}
	for _, region := range regions {
		for _, nodes := range a.reachers(region, request) {
			var id key
			for _, slot := range nodes {
				id = id.number(int(slot))
			}
			if !seen[string(id)] {
				seen[string(id)], finer, size = true, append(finer, nodes), size+len(nodes)
			}
		}
	}
	return finer, size
}

// reachers returns, for each zone that has a possible device, the nodes of a region
// that could use it together.
func (a *Allocator) reachers(region []ledger.Slot, request [][]*ask) (parts [][]ledger.Slot) {
	type area struct {
		zone *zone
		only ledger.Slot // for a device that binds to its node
	}
	var areas numbering[area]
	for _, slot := range region {
		for _, sh := range a.site(slot).shelves {
			for i := range a.candidates(request, sh).All() {
				id := area{&sh.Zones[sh.Devices[i].Zone], ledger.NoSlot}
				if sh.Binds.Has(i) {
					id.only = slot
				}
				if n := areas.of(id); n == len(parts) {
					parts = append(parts, []ledger.Slot{slot})
				} else if parts[n][len(parts[n])-1] != slot {
					parts[n] = append(parts[n], slot)
				}
			}
		}
	}
	return parts
}
