package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
)

// A matcher makes the first attempt at a question.
type matcher struct {
	*question
	order []*demand // scratch
}

// attempt serves the fixed part of the demands and then up to most rounds. It
// returns how many, or -1. Its failure proves nothing. It needs the bounder's results.
func (s *matcher) attempt(most int, meter *budget.Meter) int {
	s.order = s.order[:0]
	for i := range s.demands {
		s.order = append(s.order, &s.demands[i])
	}
	// Those that need the greatest share of what they could have go first.
	slices.SortStableFunc(s.order, func(a, b *demand) int {
		return cmp.Compare(int64(b.fixed+most*b.each)*int64(a.most), int64(a.fixed+most*a.each)*int64(b.most))
	})
	for _, d := range s.order {
		if !s.serve(d, d.fixed) {
			return -1
		}
	}
	for round := range most {
		mark := len(s.picks)
		if slices.ContainsFunc(s.order, func(d *demand) bool { return !s.serve(d, d.each) }) || !meter.Tick(16*(len(s.picks)-mark)) {
			s.undo(mark)
			return round
		}
	}
	return most
}

func (s *matcher) serve(d *demand, instances int) bool {
	for range instances {
		if !s.place(d.part, d.view, nil, 0) {
			return false
		}
		s.instances = append(s.instances, instance{d, len(s.picks)})
	}
	return true
}

// place picks the devices of one instance, or none. They are within some set, or
// anywhere if that is nil. The part's requests begin at the given position.
func (s *matcher) place(p *part, v *view, within set, position int) bool {
	switch {
	case len(p.inner) > 0:
		return s.placeMatch(p, v, s.orEverything(within), position)
	case p.single():
		for option, k := range p.requests[0] {
			if s.placeSingle(pick{request: v.locals[k.id], position: uint8(position), option: uint8(option)}, within) {
				return true
			}
		}
		return false
	default:
		return s.placeBundle(p, v, s.orEverything(within), position)
	}
}

func (s *matcher) orEverything(within set) set {
	if within == nil {
		return s.everything
	}
	return within
}

// placeMatch takes the first value that serves, or with a scorer the one whose
// devices score best.
func (s *matcher) placeMatch(p *part, v *view, within set, position int) bool {
	mark := len(s.picks)
	var best []pick
	var bestScore int64
	for _, holders := range s.columns[p.match].holders {
		agreeing := s.borrow(within, holders)
		placed := s.placeInner(p, v, agreeing, position)
		s.giveBack(agreeing)
		if placed && s.scorer == nil {
			return true
		}
		if score := meanScore(s.picks[mark:]); placed && (best == nil || score > bestScore) {
			best, bestScore = s.scorer.kept.Clone(s.picks[mark:]), score
		}
		s.undo(mark)
	}
	for _, t := range best {
		s.take(t)
	}
	return best != nil
}

func meanScore(picks []pick) (mean int64) {
	for _, t := range picks {
		mean += t.score
	}
	return mean / int64(max(len(picks), 1))
}

func (s *matcher) placeInner(p *part, v *view, within set, position int) bool {
	for _, inner := range p.inner {
		for range inner.times {
			if !s.place(inner.part, v, within, position) {
				return false
			}
			position += len(inner.requests)
		}
	}
	return true
}

// placeSingle picks the devices of a single. Where nothing confines them they may
// push others aside, and be pushed aside later.
func (s *matcher) placeSingle(t pick, within set) bool {
	mark, open := len(s.picks), s.borrow(t.request.fits, s.orEverything(within))
	defer s.giveBack(open)
	movable := within == nil && !t.request.admin
	for range t.request.size {
		t.device, t.score = s.best(t.request, open)
		if t.device < 0 && movable {
			unseen := s.borrow(s.plain, s.plain)
			t.device = s.vacate(open, unseen)
			s.giveBack(unseen)
		}
		if t.device < 0 {
			s.undo(mark)
			return false
		}
		s.take(t)
		open.Remove(t.device)
		if movable && s.plain.Has(t.device) {
			s.devices[t.device].holder = int32(len(s.picks))
		}
	}
	return true
}

// vacate frees one of some plain devices by moving its holder to another, which
// may be vacated in turn: an augmenting path, as in Kuhn's algorithm for matching.
// It returns the device, or -1.
func (s *matcher) vacate(among, unseen set) int {
	for d := range among.And(unseen) {
		if s.free.Has(d) {
			return d
		}
	}
	for d := range among.And(unseen) {
		holder := s.devices[d].holder
		if holder == 0 || !unseen.Has(d) {
			continue
		}
		unseen.Remove(d)
		t := &s.picks[holder-1]
		if other := s.vacate(t.request.fits, unseen); other >= 0 {
			s.charge(t.request, d, -1)
			s.charge(t.request, other, 1)
			t.device, s.devices[other].holder = other, holder
			return d
		}
	}
	return -1
}
