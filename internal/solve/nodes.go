package solve

import (
	"cmp"
	"slices"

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
	room ledger.Room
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

// findFits returns, tightest first, some nodes of d that include all that the
// built-in policy would give one of the next most pods of a shape.
func (s *Search) findFits(shape int, d *domain, most int) []fit {
	s.scratch.fits = s.scratch.fits[:0]
	// The index holds the whole cluster, so it pays only for a large part of it.
	const leastNodes, leastShare = 64, 16
	if n := len(d.Nodes()); n < leastNodes || n*leastShare < len(s.Cluster.Nodes()) {
		for _, slot := range d.Nodes() {
			s.addFit(shape, slot, most)
		}
		s.meter.Tick(n)
		slices.SortFunc(s.scratch.fits, s.tighter)
		return s.scratch.fits
	}

	s.addIndexedFits(shape, d, most)
	indexed := len(s.scratch.fits)
	for _, slot := range s.Touched() { // the index does not know what these have left
		if d.Contains(slot) {
			s.addFit(shape, slot, most)
		}
	}
	s.meter.Tick(len(s.Touched()))
	if len(s.scratch.fits) > indexed {
		slices.SortFunc(s.scratch.fits, s.tighter)
	}
	return s.scratch.fits
}

func (s *Search) addFit(shape int, slot ledger.Slot, most int) {
	if n := s.Capacity(shape, slot, most); n > 0 {
		s.scratch.fits = append(s.scratch.fits, fit{s.room(slot), slot, int32(n)})
	}
}

func (s *Search) addIndexedFits(shape int, d *domain, most int) {
	fits, visited, found := s.scratch.fits, 0, 0
	// Each walk is written out, which lets the compiler make it one loop.
	if s.policy.Roomiest {
		for slot, room := range s.Table.Roomiest(s.LeastRoom(shape)) {
			// A node may lose its lead with its first pod, so it counts for one.
			if visited++; d.Contains(slot) && !s.IsTouched(slot) && s.Capacity(shape, slot, 1) > 0 {
				if fits = append(fits, fit{room, slot, 1}); len(fits) == most {
					break
				}
			}
		}
	} else {
		for slot, room := range s.Table.Tightest(s.LeastRoom(shape)) {
			if visited++; !d.Contains(slot) || s.IsTouched(slot) {
				continue
			}
			if n := s.Capacity(shape, slot, most); n > 0 {
				if fits, found = append(fits, fit{room, slot, int32(n)}), found+n; found >= most {
					break
				}
			}
		}
	}
	s.scratch.fits = fits
	s.meter.Tick(visited)
}

func (s *Search) tighter(a, b fit) int {
	if a.room != b.room {
		return cmp.Compare(a.room, b.room)
	}
	return s.Table.ByName(a.slot, b.slot)
}

// room returns the Room that the placement leaves on a node.
func (s *Search) room(slot ledger.Slot) ledger.Room {
	if !s.IsTouched(slot) {
		return s.Table.Room(slot)
	}
	return ledger.View(s.Table, s.Node(slot), slot, s.Taken(slot)).Room()
}
