package solve

import (
	"cmp"
	"slices"
	"sort"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// fillLot places up to most pods of a lot in d, each on the best node that
// takes it.
func (s *Search) fillLot(lot *problem.Lot, d *domain, most int) {
	shape := &s.Shapes[lot.Shape]
	switch {
	case !shape.Indifferent() || shape.Coupled() || s.policy.ScoreNode != nil || s.guide != nil || s.manner.careful:
		s.fillRanked(lot, d.Nodes(), most)
	case s.policy.Roomiest:
		s.fillRoomiest(lot, d, most)
	default:
		s.fillTight(lot, d, most)
	}
}

// A fit is a node with room for some pods of a shape.
type fit struct {
	slot ledger.Slot
	pods int32
}

// fillTight is fillRanked for the default policy. The tightest node that takes
// a pod is still the tightest afterwards, so it is filled in one step.
func (s *Search) fillTight(lot *problem.Lot, d *domain, most int) {
	for _, f := range s.findFits(lot.Shape, d, most) {
		n := min(int(f.pods), most)
		s.Put(problem.Step{Lot: lot, Slot: f.slot, Count: n})
		if most -= n; most == 0 {
			return
		}
	}
}

func (s *Search) fillRoomiest(lot *problem.Lot, d *domain, most int) {
	var nodes []ledger.Slot
	for _, f := range s.findFits(lot.Shape, d, most) {
		nodes = append(nodes, f.slot)
	}
	s.fillRanked(lot, nodes, most)
}

// findFits returns some nodes of d that include all that the built-in policy would
// give one of the next most pods of a shape. For the default one, the tightest are first.
func (s *Search) findFits(shape int, d *domain, most int) []fit {
	m := s.scratch
	m.fits = m.fits[:0]
	unsorted := d.Nodes()
	// The index holds the whole cluster, so it pays only for a large part of it.
	const leastNodes, leastShare = 64, 16
	if n := len(unsorted); n >= leastNodes && n*leastShare >= len(s.Cluster.Nodes()) {
		s.addIndexedFits(shape, d, most)
		m.nodes = append(m.nodes[:0], s.Touched()...) // the index does not know what these have left
		unsorted = d.Sieve(m.nodes)
	}
	s.meter.Tick(len(unsorted))
	m.nodes, m.ranked = append(m.nodes[:0], unsorted...), m.ranked[:0]
	for _, slot := range s.Sieve(shape, m.nodes) {
		if n := s.Capacity(shape, slot, most); n > 0 {
			m.ranked = append(m.ranked, s.rankFit(fit{slot, int32(n)}))
		}
	}
	slices.SortFunc(m.ranked, tighter)
	m.fits = s.merge(m.fits, m.ranked)
	return m.fits
}

// addIndexedFits finds the untouched nodes, in the order of the index.
func (s *Search) addIndexedFits(shape int, d *domain, most int) {
	m, wanted := s.scratch, most
	// take reports whether more nodes are wanted after some.
	take := func(nodes []ledger.Slot) bool {
		s.meter.Tick(len(nodes))
		for _, slot := range s.Sieve(shape, d.Sieve(nodes)) {
			if s.IsTouched(slot) {
				continue
			}
			if n := s.Capacity(shape, slot, s.stretch(most)); n > 0 {
				if m.fits, wanted = append(m.fits, fit{slot, int32(n)}), wanted-n; wanted <= 0 {
					return false
				}
			}
		}
		return true
	}
	walk := s.Table.Tightest
	if s.policy.Roomiest {
		walk = s.Table.Roomiest
	}
	// A few pods mostly find their nodes among the first few.
	batch, size := m.nodes[:0], min(most, problem.SieveSize)
	for nodes := range walk(s.LeastRoom(shape)) {
		for len(batch)+len(nodes) >= size {
			rest := size - len(batch)
			if m.nodes = append(batch, nodes[:rest]...); !take(m.nodes) {
				return
			}
			batch, nodes, size = m.nodes[:0], nodes[rest:], min(2*size, problem.SieveSize)
		}
		batch = append(batch, nodes...)
	}
	take(batch)
}

// stretch returns how many of the next most pods a node can count on once it leads.
// The roomiest may lose its lead with the first.
func (s *Search) stretch(most int) int {
	if s.policy.Roomiest {
		return 1
	}
	return most
}

// A rankedFit has what the index of room would order its node by.
type rankedFit struct {
	fit
	room ledger.Room
	name ledger.Ordinal
}

func (s *Search) rankFit(f fit) rankedFit {
	return rankedFit{f, s.room(f.slot), s.Table.Ordinal(f.slot)}
}

func tighter(a, b rankedFit) int {
	if a.room != b.room {
		return cmp.Compare(a.room, b.room)
	}
	return cmp.Compare(a.name, b.name)
}

// merge adds others to fits. If both are tightest first, so is the result.
func (s *Search) merge(fits []fit, others []rankedFit) []fit {
	end := len(fits)
	fits = slices.Grow(fits, len(others))[:end+len(others)]
	for i, other := range slices.Backward(others) {
		at := sort.Search(end, func(k int) bool { return tighter(s.rankFit(fits[k]), other) > 0 })
		copy(fits[at+i+1:], fits[at:end])
		fits[at+i], end = other.fit, at
	}
	return fits
}

// room returns the Room that the placement leaves on a node.
func (s *Search) room(slot ledger.Slot) ledger.Room {
	if !s.IsTouched(slot) {
		return s.Table.Room(slot)
	}
	return ledger.View(s.Table, s.Node(slot), slot, s.Taken(slot)).Room()
}
