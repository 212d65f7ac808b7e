package allocate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/arena"
	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A location is where the pods of a claim run: some nodes, and the devices that all of them
// can use. That of n1 has its GPUs and its rack's switch, and that of n1 and n2 only the
// switch. Equal locations are one.
type location struct {
	id    int
	node  *snapshot.Node // the first
	nodes []*location    // nil for a location of one node
	pools []reachedPool  // in order

	class     int // 1 more than its Class, or 0 if that is not known yet
	solutions []*solution
	state     int32
	hasState  bool
}

// A reachedPool is the devices of one pool that a location reaches. An unusable pool has none.
type reachedPool struct {
	*poolState
	reach set // never modified
}

// private reports whether no other location competes for the devices of at.
func (at *location) private() bool {
	return !slices.ContainsFunc(at.pools, func(pool reachedPool) bool { return !pool.reach.Within(pool.Local) })
}

// free returns how many of the devices of at are Free.
func (at *location) free() (n int) {
	for _, pool := range at.pools {
		n += pool.reach.Common(pool.Free)
	}
	return n
}

// A locator finds the devices that nodes reach, and remembers them.
type locator struct {
	store *ledger.Store[snapshot.Node, snapshot.Pod]
	// inventory is the snapshot's, with the holds taken.
	inventory    inventory.Inventory[snapshot.Device, snapshot.NodeTerm]
	hasMultiNode bool
	// labels are those that the areas without a node ask for, and byLabel has the areas
	// of each label and value that some node has come with.
	labels  []string
	byLabel map[[2]string][]poolArea

	singles   bySlot[*location]
	joints    map[string]*location
	locations int
	reaches   numbering[string]

	locationArena arena.Arena[location]
	poolArena     arena.Arena[reachedPool]
}

type poolArea struct {
	pool *poolState
	*area
}

func newLocator(snap *snapshot.Snapshot, held []snapshot.AllocatedDevice) locator {
	l := locator{store: ledger.Read(snap), inventory: *inventory.Of(snap)}
	l.hasMultiNode = l.inventory.HasMultiNode()
	if l.hasMultiNode {
		l.labels = l.inventory.AreaLabels()
	}
	var holds []inventory.Hold
	for _, d := range held {
		if !d.AdminAccess {
			holds = append(holds, inventory.NewHold(inventory.ID{Driver: d.Driver, Name: d.Pool}, d.Device, d.Shared, d.Consumed))
		}
	}
	owner := new(cow.Owner)
	for _, pool := range l.inventory.Hold(owner, holds) {
		for _, node := range pool.Nodes {
			if slot, ok := l.store.Slot(node); ok {
				l.inventory.Refresh(owner, node, int(slot), pool)
			}
		}
	}
	return l
}

// ownPoolsOnly returns the pools of a node that reaches all their devices and no others, or
// nil. Such a node needs no location, and its devices do not depend on its labels.
func (l *locator) ownPoolsOnly(slot ledger.Slot) *nodePools {
	if own := l.inventory.OfNode(int(slot)); !l.hasMultiNode && own != nil && own.Whole {
		return own
	}
	return nil
}

// private is that of a node's location.
func (l *locator) private(slot ledger.Slot) bool { return !l.hasMultiNode || l.ofNode(slot).private() }

// poolsOf returns those of a node's location.
func (l *locator) poolsOf(slot ledger.Slot) (pools []*poolState) {
	if own := l.ownPoolsOnly(slot); own != nil {
		return own.Pools
	}
	for _, pool := range l.ofNode(slot).pools {
		pools = append(pools, pool.poolState)
	}
	return pools
}

// ofNode returns the location of one node.
func (l *locator) ofNode(slot ledger.Slot) *location {
	known := l.singles.at(slot)
	if *known == nil {
		*known = l.newLocation(slot, l.reachedFrom(slot))
	}
	return *known
}

func (l *locator) newLocation(slot ledger.Slot, pools []reachedPool) *location {
	at := l.locationArena.New()
	at.id, at.node, at.pools = l.locations, l.store.Node(slot), pools
	l.locations++
	return at
}

func (l *locator) reachedFrom(slot ledger.Slot) []reachedPool {
	node, own := l.store.Node(slot), l.inventory.PoolsOf(int(slot))
	pools := l.poolArena.Take(len(own))[:0]
	if l.ownPoolsOnly(slot) != nil {
		for _, pool := range own {
			pools = append(pools, reachedPool{pool, pool.All})
		}
		return pools
	}
	for _, pool := range own {
		areas := pool.Areas
		if len(areas) > 1 {
			areas = pool.AreasOf(node.Name)
		}
		for i := range areas {
			if a := &areas[i]; a.Text == "" || a.Term.Matches(node) {
				pools = addReach(pools, pool, a.Devices)
			}
		}
	}
	for _, label := range l.labels {
		for _, a := range l.areasWith(label, node.Labels[label]) {
			if a.Term.Matches(node) {
				pools = addReach(pools, a.pool, a.Devices)
			}
		}
	}
	return pools
}

func (l *locator) areasWith(label, value string) []poolArea {
	areas, known := l.byLabel[[2]string{label, value}]
	if !known {
		for pool, a := range l.inventory.AreasWith(label, value) {
			areas = append(areas, poolArea{pool, a})
		}
		l.byLabel = put(l.byLabel, [2]string{label, value}, areas)
	}
	return areas
}

func findPool(pools []reachedPool, pool *poolState) (int, bool) {
	return slices.BinarySearchFunc(pools, pool, func(have reachedPool, pool *poolState) int { return have.Compare(pool.ID) })
}

func addReach(pools []reachedPool, pool *poolState, devices set) []reachedPool {
	i, ok := findPool(pools, pool)
	if !ok {
		return slices.Insert(pools, i, reachedPool{pool, devices})
	}
	pools[i].reach = slices.Clone(pools[i].reach)
	pools[i].reach.Join(devices)
	return pools
}

func oneNode(slots []ledger.Slot) bool {
	return !slices.ContainsFunc(slots[1:], func(slot ledger.Slot) bool { return slot != slots[0] })
}

// ofNodes returns the location of one or more nodes, which may be repeated.
func (l *locator) ofNodes(slots []ledger.Slot) *location {
	if oneNode(slots) {
		return l.ofNode(slots[0])
	}
	slots = slices.Compact(slices.SortedFunc(slices.Values(slots), cmp.Compare))
	id := string(key(nil).slots(slots))
	if known := l.joints[id]; known != nil {
		return known
	}
	slices.SortFunc(slots, func(x, y ledger.Slot) int { return strings.Compare(l.store.Name(x), l.store.Name(y)) })
	var nodes []*location
	for _, slot := range slots {
		nodes = append(nodes, l.ofNode(slot))
	}
	joint := l.newLocation(slots[0], common(nodes))
	joint.nodes, l.joints = nodes, put(l.joints, id, joint)
	return joint
}

// common returns the devices that a claim for several nodes can have.
func common(nodes []*location) (pools []reachedPool) {
	for _, pool := range nodes[0].pools {
		pool.reach = slices.Clone(pool.reach)
		pool.reach.Drop(pool.Binds)
		for _, node := range nodes[1:] {
			if i, ok := findPool(node.pools, pool.poolState); ok {
				pool.reach.Keep(node.pools[i].reach)
			} else {
				clear(pool.reach)
			}
		}
		if pool.reach.Len() > 0 {
			pools = append(pools, pool)
		}
	}
	return pools
}
