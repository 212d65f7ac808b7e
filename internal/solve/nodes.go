package solve

import (
	"cmp"
	"math"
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

// fillTight is fillRanked for the default policy. The tightest node that takes
// a pod is still the tightest afterwards, so it is filled in one step.
func (s *Search) fillTight(lot *problem.Lot, d *domain, most int) {
	for _, f := range s.findFits(lot.Shape, d, most) {
		n := min(int(f.Pods), most)
		s.Put(problem.Step{Lot: lot, Slot: f.Slot, Count: n})
		if most -= n; most == 0 {
			return
		}
	}
}

func (s *Search) fillRoomiest(lot *problem.Lot, d *domain, most int) {
	var nodes []ledger.Slot
	for _, f := range s.findFits(lot.Shape, d, most) {
		nodes = append(nodes, f.Slot)
	}
	s.fillRanked(lot, nodes, most)
}

// findFits returns some nodes of d that include all that the built-in policy would
// give one of the next most pods of a shape. For the default one, the tightest are first.
func (s *Search) findFits(shape int, d *domain, most int) []fit {
	m := s.scratch
	m.fits = m.fits[:0]
	unsorted, roomiest := d.Nodes(), ledger.Room(math.MaxInt64)
	// The index holds the whole cluster, so it pays only for a large part of it.
	const leastNodes, leastShare = 64, 16
	if n := len(unsorted); n >= leastNodes && n*leastShare >= len(s.Cluster.Nodes()) {
		if enough := s.addIndexedFits(shape, d, most); enough && !s.policy.Roomiest {
			roomiest = s.Table.Room(m.fits[len(m.fits)-1].Slot)
		}
		m.nodes = append(m.nodes[:0], s.Touched()...) // the index does not know what these have left
		unsorted = d.Filter(m.nodes)
	}
	s.meter.Tick(len(unsorted))
	m.ranked = m.ranked[:0]
	for _, f := range s.Sieve(shape, unsorted, most) {
		if f.Pods = int32(s.Confirm(shape, f, most)); f.Pods > 0 {
			if ranked := s.rankFit(f); ranked.room <= roomiest {
				m.ranked = append(m.ranked, ranked)
			}
		}
	}
	slices.SortFunc(m.ranked, tighter)
	m.fits = s.merge(m.fits, m.ranked)
	return m.fits
}

// addIndexedFits finds untouched nodes in the order of the index, and reports whether
// they are enough.
func (s *Search) addIndexedFits(shape int, d *domain, most int) bool {
	m, each := s.scratch, most
	if s.policy.Roomiest { // a node may lose its lead with its first pod, so it counts for one
		each = 1
	}
	// A few pods mostly find their nodes among the first few.
	walk := s.Table.Walk(s.LeastRoom(shape), s.policy.Roomiest)
	for size := min(most, problem.SieveSize); ; size = min(2*size, problem.SieveSize) {
		if m.nodes = walk.Append(m.nodes[:0], size); len(m.nodes) == 0 {
			return false
		}
		s.meter.Tick(len(m.nodes))
		for _, f := range s.Sieve(shape, d.Filter(m.nodes), each) {
			if s.IsTouched(f.Slot) {
				continue
			}
			if f.Pods = int32(s.Confirm(shape, f, each)); f.Pods > 0 {
				if m.fits, most = append(m.fits, f), most-int(f.Pods); most <= 0 {
					return true
				}
			}
		}
	}
}

// A rankedFit has what the index of room would order its node by.
type rankedFit struct {
	fit
	room ledger.Room
	name ledger.Ordinal
}

func (s *Search) rankFit(f fit) rankedFit {
	return rankedFit{f, s.room(f.Slot), s.Table.Ordinal(f.Slot)}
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
	return s.Table.RoomLeft(slot, s.Taken(slot))
}
