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

// candidates returns the devices of a pool that some request could take. One on
// which a selector fails counts, so that the error shows when it is asked about.
func candidates(requests [][]*deviceRequest, pool reachedPool) set {
	all := make(set, len(pool.reach))
	for _, options := range requests {
		for _, k := range options {
			among := slices.Clone(pool.reach)
			if k.keepSuitable(pool.poolState, among) == nil && !k.all {
				k.keepAvailable(pool.poolState, among)
			}
			all.Join(among)
		}
	}
	return all
}

// Locality classifies a claim. It passes over no pool of a driver that the claim's class
// rejects. Telling that it is Local also takes none over those that have only nodes' own devices.
func (l *locator) Locality(c *Claim) Locality {
	if c.locality == nil {
		locality := l.classify(c)
		c.locality = &locality
	}
	return *c.locality
}

func (l *locator) classify(c *Claim) Locality {
	// some reports whether c could have a device of the pools that is not in a set.
	some := func(pools iter.Seq[*poolState], but func(*poolState) set) bool {
		for pool := range pools {
			rest := slices.Clone(pool.All)
			rest.Drop(but(pool))
			if candidates(c.requests, reachedPool{pool, rest}).Len() > 0 {
				return true
			}
		}
		return false
	}
	wanted := func(driver string) bool {
		return slices.ContainsFunc(slices.Concat(c.requests...), func(r *deviceRequest) bool { return !r.rejectsDriver(driver) })
	}
	switch {
	case !l.hasMultiNode || !some(l.inventory.MultiNode(wanted), func(pool *poolState) set { return pool.Local }):
		return Local
	case !some(l.inventory.Pools(wanted), func(pool *poolState) set { return pool.Far }):
		return Far
	default:
		return Mixed
	}
}

// Reach returns a number, from 0, that is equal for nodes that reach the same
// devices beside those that are theirs alone. Nothing may be ranked by it.
func (l *locator) Reach(slot ledger.Slot) int {
	var id key
	for _, pool := range l.ofNode(slot).pools {
		if pool.reach.Within(pool.Local) {
			continue
		}
		id = id.text(pool.Driver).text(pool.Name)
		for w, word := range pool.reach {
			id = id.amounts(int64(word &^ pool.Local[w]))
		}
	}
	return l.reaches.of(string(id))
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
func (l *locator) Regions(c *Claim) [][]ledger.Slot {
	if c.regions != nil {
		return c.regions
	}
	nodes := l.store.Cluster().Nodes()
	regions := [][]ledger.Slot{nodes}
	for i := range c.requests {
		if slices.ContainsFunc(c.requests[:i], func(options []*deviceRequest) bool { return slices.Equal(options, c.requests[i]) }) {
			continue
		}
		finer, size := l.subdivide(regions, c.requests[i:i+1])
		if i == 0 || size <= regionGrowth*len(nodes) {
			regions = finer
		}
	}
	places := make([]int, l.store.Slots())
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
func (l *locator) subdivide(regions [][]ledger.Slot, request [][]*deviceRequest) (finer [][]ledger.Slot, size int) {
	seen := map[string]bool{}
	for _, region := range regions {
		for _, nodes := range l.reachers(region, request) {
			if id := string(key(nil).slots(nodes)); !seen[id] {
				seen[id], finer, size = true, append(finer, nodes), size+len(nodes)
			}
		}
	}
	return finer, size
}

// reachers returns, for each area that has a possible device, the nodes of a region
// that could use it together.
func (l *locator) reachers(region []ledger.Slot, request [][]*deviceRequest) (parts [][]ledger.Slot) {
	type reach struct {
		area *area
		only ledger.Slot // for a device that binds to its node
	}
	var reaches numbering[reach]
	for _, slot := range region {
		for _, pool := range l.ofNode(slot).pools {
			for i := range candidates(request, pool).All() {
				id := reach{&pool.Areas[pool.Devices[i].Area], ledger.NoSlot}
				if pool.Binds.Has(i) {
					id.only = slot
				}
				n := reaches.of(id)
				if n == len(parts) {
					parts = append(parts, []ledger.Slot{slot})
				} else if parts[n][len(parts[n])-1] != slot {
					parts[n] = append(parts[n], slot)
				}
			}
		}
	}
	return parts
}
