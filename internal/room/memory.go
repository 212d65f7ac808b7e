package room

import "github.com/muster/muster/snapshot"

// memory is what a search needs for each node and pod that it considers. One that has
// been used before lets the next allocate only for its plan.
type memory struct {
	units  unitMemory  // lasts for the search
	nodes  nodeMemory  // lasts for a tier
	curves curveMemory // lasts for a tier
}

type unitMemory struct {
	byPod    map[*snapshot.Pod]*Unit // nil for a pod that must stay
	unitSlab slab[Unit]
	podSlab  slab[*snapshot.Pod]
}

type nodeMemory struct {
	bySlot       []*node
	visited      []bool
	domainSlab   slab[domain]
	nodeSlab     slab[node]
	occupantSlab slab[occupant]
	amountSlab   slab[int64]
	countSlab    slab[int]
}

type curveMemory struct {
	curveSlab slab[curve]
	coverSlab slab[cover]
	listSlab  slab[*Unit]

	// These last for an estimate.
	points  []cover
	gainers []*node
	gains   []gain
	kept    []bool
}

// startTier ends the use of every node and curve.
func (m *memory) startTier(slots int) {
	n, c := &m.nodes, &m.curves
	n.bySlot, n.visited = zeroed(n.bySlot, slots), zeroed(n.visited, slots)
	for _, s := range []interface{ reset() }{
		&n.domainSlab, &n.nodeSlab, &n.occupantSlab, &n.amountSlab, &n.countSlab, &c.curveSlab, &c.coverSlab, &c.listSlab,
	} {
		s.reset()
	}
}

// release also ends the use of every unit, and drops what would keep a snapshot in memory.
func (m *memory) release() {
	m.startTier(0)
	m.units.unitSlab.reset()
	m.units.podSlab.reset()
	clear(m.units.byPod)
}

// A slab hands out slices from blocks that it uses again after a reset.
type slab[T any] struct {
	blocks [][]T // the length of each is what has been handed out
	at     int   // the blocks after this one are empty
}

// take returns n zero items.
func (s *slab[T]) take(n int) []T {
	for ; ; s.at++ {
		if s.at == len(s.blocks) { // small at first, for the sake of small decisions
			s.blocks = append(s.blocks, make([]T, 0, max(n, 16<<min(s.at, 8))))
		}
		if block := &s.blocks[s.at]; len(*block)+n <= cap(*block) {
			end := len(*block) + n
			*block = (*block)[:end]
			return (*block)[end-n : end : end]
		}
	}
}

// keep returns a copy of some items.
func (s *slab[T]) keep(items ...T) []T { return append(s.take(len(items))[:0], items...) }

func (s *slab[T]) reset() {
	for i, block := range s.blocks {
		clear(block)
		s.blocks[i] = block[:0]
	}
	s.at = 0
}

func zeroed[T any](items []T, n int) []T { return append(items[:0], make([]T, n)...) }
