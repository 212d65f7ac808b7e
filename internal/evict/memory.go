package evict

import "github.com/muster/muster/snapshot"

// Memory is what a decision needs for each node and pod that it considers. One that
// has been used before lets the next allocate only for its plan. The zero value is
// ready to use, by one decision at a time.
type Memory struct {
	// units has nil for a pod that may not be evicted.
	units map[*snapshot.Pod]*Unit

	// These last for the decision.
	unitSlab slab[Unit]
	podSlab  slab[*snapshot.Pod]

	// These last for a tier.
	hosts      []*host // by slot
	visited    []bool
	areaSlab   slab[area]
	hostSlab   slab[host]
	tenantSlab slab[tenant]
	curveSlab  slab[curve]
	coverSlab  slab[cover]
	listSlab   slab[*Unit]
	amountSlab slab[int64]
	countSlab  slab[int]

	// These last for a quote.
	candidates []*host
	entries    []entry
	kept       []bool
	covers     []cover
}

func (m *Memory) startTier(slots int) {
	m.endTier()
	m.hosts, m.visited = zeroed(m.hosts, slots), zeroed(m.visited, slots)
}

func (m *Memory) endTier() {
	for _, s := range []interface{ reset() }{
		&m.areaSlab, &m.hostSlab, &m.tenantSlab, &m.curveSlab, &m.coverSlab, &m.listSlab, &m.amountSlab, &m.countSlab,
	} {
		s.reset()
	}
}

// release ends the use of every unit, and drops what would keep a snapshot in memory.
func (m *Memory) release() {
	m.endTier()
	m.unitSlab.reset()
	m.podSlab.reset()
	clear(m.units)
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
