package room

import (
	"github.com/muster/muster/internal/arena"
	"github.com/muster/muster/snapshot"
)

// memory is what a search needs for each node and pod that it considers. One that has
// been used before lets the next allocate only for its plan.
type memory struct {
	units  unitMemory  // lasts for the search
	nodes  nodeMemory  // lasts for a tier
	curves curveMemory // lasts for a tier
	sites  siteMemory  // lasts for an estimate
}

type unitMemory struct {
	byPod     map[*snapshot.Pod]*Unit // nil for a pod that must stay
	unitArena arena.Arena[Unit]
	podArena  arena.Arena[*snapshot.Pod]
}

type nodeMemory struct {
	bySlot        []*node
	visited       []bool
	nodeArena     arena.Arena[node]
	occupantArena arena.Arena[occupant]
	amountArena   arena.Arena[int64]
	countArena    arena.Arena[int]
}

type curveMemory struct {
	curveArena  arena.Arena[curve]
	weightArena arena.Arena[Cost]
	coverArena  arena.Arena[[]*Unit]
	listArena   arena.Arena[*Unit]
}

type siteMemory struct {
	siteArena   arena.Arena[site]
	weightArena arena.Arena[Cost]
	rowArena    arena.Arena[row]
	gainArena   arena.Arena[int32]

	listed []*node
	gains  []gain
	kept   []bool
}

// reset ends the use of every site that is not a curve.
func (m *siteMemory) reset() {
	m.siteArena.Reset()
	m.weightArena.Reset()
	m.rowArena.Reset()
	m.gainArena.Reset()
}

// startTier ends the use of every node and curve.
func (m *memory) startTier(slots int) {
	n, c := &m.nodes, &m.curves
	n.bySlot, n.visited = zeroed(n.bySlot, slots), zeroed(n.visited, slots)
	for _, s := range []interface{ Reset() }{
		&n.nodeArena, &n.occupantArena, &n.amountArena, &n.countArena, &c.curveArena, &c.weightArena, &c.coverArena, &c.listArena,
	} {
		s.Reset()
	}
}

// release also ends the use of every unit, and drops what would keep a snapshot in memory.
func (m *memory) release() {
	m.startTier(0)
	m.sites.reset()
	m.units.unitArena.Reset()
	m.units.podArena.Reset()
	clear(m.units.byPod)
}

func zeroed[T any](items []T, n int) []T { return append(items[:0], make([]T, n)...) }
