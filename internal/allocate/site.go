package allocate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/arena"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A site is some nodes, and the devices that all of them can use. Equal sites are
// one.
type site struct {
	id      int
	slot    ledger.Slot // of the first node
	nodes   []*site     // nil for a site of one node
	shelves []shelf     // in order of pool

	kind   int // 1 more than its Kind, or 0 if that is not known yet
	proofs []*proof
	state  int32 // if read is set
	read   bool
}

// A shelf is the devices of one pool that a site reaches. An unusable pool has none.
type shelf struct {
	*stock
	reach set // never modified
}

// private reports whether no other site competes for the devices of s.
func (s *site) private() bool {
	return !slices.ContainsFunc(s.shelves, func(sh shelf) bool { return !sh.reach.Within(sh.Lone) })
}

// free returns how many of the devices of s are Free.
func (s *site) free() (n int) {
	for _, sh := range s.shelves {
		n += sh.reach.Common(sh.Free)
	}
	return n
}

// An atlas finds the devices that nodes reach, and remembers them.
type atlas struct {
	pools   inventory.Inventory[snapshot.Device, snapshot.NodeTerm]
	singles bySlot[*site]
	joints  map[string]*site
	open    *openZones
	sites   int
	reaches numbering[string]

	siteArena  arena.Arena[site]
	shelfArena arena.Arena[shelf]
}

// openZones are the zones that name no node. Most ask for some values of a label,
// such as one rack, and are filed under those so that a node tests only its own.
type openZones struct {
	keys    []string
	byLabel map[[2]string][]openZone
	rest    []openZone
}

type openZone struct {
	pool *stock
	*zone
}

func (t *atlas) openZones() *openZones {
	if t.open != nil {
		return t.open
	}
	t.open = &openZones{byLabel: map[[2]string][]openZone{}}
	for pool := range t.pools.Wide() {
		zones := pool.ZonesOf("")
		for i := range zones {
			t.open.file(openZone{pool, &zones[i]})
		}
	}
	return t.open
}

func (o *openZones) file(z openZone) {
	i := slices.IndexFunc(z.Term.Labels, func(r snapshot.Requirement) bool { return r.Operator == snapshot.In })
	if i < 0 {
		o.rest = append(o.rest, z)
		return
	}
	r := z.Term.Labels[i]
	if !slices.Contains(o.keys, r.Key) {
		o.keys = append(o.keys, r.Key)
	}
	for _, value := range r.Values {
		o.byLabel[[2]string{r.Key, value}] = append(o.byLabel[[2]string{r.Key, value}], z)
	}
}

// site returns the site of one node.
func (a *Allocator) site(slot ledger.Slot) *site {
	known := a.singles.ref(slot)
	if *known == nil {
		*known = a.newSite(slot, a.shelves(slot))
	}
	return *known
}

func (t *atlas) newSite(slot ledger.Slot, shelves []shelf) *site {
	s := t.siteArena.New()
	s.id, s.slot, s.shelves = t.sites, slot, shelves
	t.sites++
	return s
}

func (a *Allocator) shelves(slot ledger.Slot) []shelf {
	node, own, open := a.store.Node(slot), a.pools.Seated(int(slot)), a.openZones()
	shelves := a.shelfArena.Take(len(own))[:0]
	for _, pool := range own {
		zones := pool.Zones
		if len(zones) > 1 {
			zones = pool.ZonesOf(node.Name)
		}
		for _, z := range zones {
			if z.Text == "" || z.Term.Matches(node) {
				shelves = shelve(shelves, pool, z.Devices)
			}
		}
	}
	try := func(zones []openZone) {
		for _, z := range zones {
			if z.Term.Matches(node) {
				shelves = shelve(shelves, z.pool, z.Devices)
			}
		}
	}
	try(open.rest)
	for _, label := range open.keys {
		try(open.byLabel[[2]string{label, node.Labels[label]}])
	}
	return shelves
}

func findShelf(shelves []shelf, pool *stock) (int, bool) {
	return slices.BinarySearchFunc(shelves, pool, func(sh shelf, pool *stock) int { return sh.Compare(pool.ID) })
}

func shelve(shelves []shelf, pool *stock, devices set) []shelf {
	i, ok := findShelf(shelves, pool)
	if !ok {
		return slices.Insert(shelves, i, shelf{pool, devices})
	}
	shelves[i].reach = slices.Clone(shelves[i].reach)
	shelves[i].reach.Join(devices)
	return shelves
}

func allOne(slots []ledger.Slot) bool {
	return !slices.ContainsFunc(slots[1:], func(slot ledger.Slot) bool { return slot != slots[0] })
}

// siteOf returns the site of one or more nodes, which may be repeated.
func (a *Allocator) siteOf(slots []ledger.Slot) *site {
	if allOne(slots) {
		return a.site(slots[0])
	}
	slots = slices.Compact(slices.SortedFunc(slices.Values(slots), cmp.Compare))
	var id key
	for _, slot := range slots {
		id = id.number(int(slot))
	}
	if known := a.joints[string(id)]; known != nil {
		return known
	}
	slices.SortFunc(slots, func(x, y ledger.Slot) int { return strings.Compare(a.store.Name(x), a.store.Name(y)) })
	var nodes []*site
	for _, slot := range slots {
		nodes = append(nodes, a.site(slot))
	}
	joint := a.newSite(slots[0], common(nodes))
	if joint.nodes = nodes; a.joints == nil {
		a.joints = map[string]*site{}
	}
	a.joints[string(id)] = joint
	return joint
}

// common returns the devices that a claim for several nodes can have.
func common(nodes []*site) (shelves []shelf) {
	for _, sh := range nodes[0].shelves {
		sh.reach = slices.Clone(sh.reach)
		sh.reach.Drop(sh.Binds)
		for _, node := range nodes[1:] {
			if i, ok := findShelf(node.shelves, sh.stock); ok {
				sh.reach.Keep(node.shelves[i].reach)
			} else {
				clear(sh.reach)
			}
		}
		if sh.reach.Len() > 0 {
			shelves = append(shelves, sh)
		}
	}
	return shelves
}
