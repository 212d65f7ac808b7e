package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/inventory"
)

// A taken is a device that is picked for an option of a request.
type taken struct {
	lane             *lane
	device           int
	position, option uint8
	score            int64
}

// An instance is one served part. Its picks follow those of the one before.
type instance struct {
	demand *demand
	end    int
}

// attempt serves the fixed part of the demands and then up to most rounds. It
// returns how many, or -1. Its failure proves nothing. It needs bound's results.
func (s *scene) attempt(most int, meter *budget.Meter) int {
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

func (s *scene) serve(d *demand, instances int) bool {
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
func (s *scene) place(p *part, v *view, within set, position int) bool {
	switch {
	case len(p.inner) > 0:
		return s.placeMatch(p, v, s.orEverything(within), position)
	case p.single():
		for option, k := range p.requests[0] {
			if s.placeLane(taken{lane: v.lanes[k.id], position: uint8(position), option: uint8(option)}, within) {
				return true
			}
		}
		return false
	default:
		return s.placeBundle(p, v, s.orEverything(within), position)
	}
}

func (s *scene) orEverything(within set) set {
	if within == nil {
		return s.everything
	}
	return within
}

// placeMatch takes the first value that serves, or with a taste the one whose
// devices score best.
func (s *scene) placeMatch(p *part, v *view, within set, position int) bool {
	mark := len(s.picks)
	var best []taken
	var bestScore int64
	for _, holders := range s.columns[p.match].holders {
		agreeing := s.borrow(within, holders)
		placed := s.placeInner(p, v, agreeing, position)
		s.giveBack(agreeing)
		if placed && s.taste == nil {
			return true
		}
		if score := meanScore(s.picks[mark:]); placed && (best == nil || score > bestScore) {
			best, bestScore = s.taste.kept.Clone(s.picks[mark:]), score
		}
		s.undo(mark)
	}
	for _, t := range best {
		s.take(t)
	}
	return best != nil
}

func meanScore(picks []taken) (mean int64) {
	for _, t := range picks {
		mean += t.score
	}
	return mean / int64(max(len(picks), 1))
}

func (s *scene) placeInner(p *part, v *view, within set, position int) bool {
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

// placeLane picks the devices of a single. Where nothing confines them they may
// push others aside, and be pushed aside later.
func (s *scene) placeLane(t taken, within set) bool {
	mark, open := len(s.picks), s.borrow(t.lane.fits, s.orEverything(within))
	defer s.giveBack(open)
	movable := within == nil && !t.lane.admin
	for range t.lane.size {
		t.device, t.score = s.best(t.lane, open)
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
func (s *scene) vacate(among, unseen set) int {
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
		if other := s.vacate(t.lane.fits, unseen); other >= 0 {
			s.charge(t.lane, d, -1)
			s.charge(t.lane, other, 1)
			t.device, s.devices[other].holder = other, holder
			return d
		}
	}
	return -1
}

// best returns the device of open that a lane is to take, with its score, or -1.
func (s *scene) best(l *lane, open set) (best int, bestScore int64) {
	best = -1
	untaken := s.free
	if l.admin {
		untaken = s.everything
	}
	for d := range open.And(untaken) {
		if !s.affords(l, d) {
			continue
		}
		if s.taste == nil {
			return d, 0
		}
		if score := s.score(l, d); best < 0 || score > bestScore {
			best, bestScore = d, score
		}
	}
	return best, bestScore
}

// affords reports whether the counters and capacities let a lane take a device.
func (s *scene) affords(l *lane, d int) bool {
	if l.admin || s.plain.Has(d) {
		return true
	}
	dev := &s.devices[d]
	return (dev.users > 0 || inventory.Affords(s.pools[dev.pool].left, dev.draws)) && (!dev.shareable || overdraws(l.shares[d], dev.room) < 0)
}

func (s *scene) take(t taken) {
	s.picks = append(s.picks, t)
	s.charge(t.lane, t.device, 1)
}

// undo takes back the picks from mark on.
func (s *scene) undo(mark int) {
	for _, t := range s.picks[mark:] {
		s.charge(t.lane, t.device, -1)
	}
	s.picks = s.picks[:mark]
	for len(s.instances) > 0 && s.instances[len(s.instances)-1].end > mark {
		s.instances = s.instances[:len(s.instances)-1]
	}
}

// charge adds a user to a device if sign is 1, and takes one off if sign is -1.
func (s *scene) charge(l *lane, d int, sign int32) {
	if l.admin {
		return
	}
	dev := &s.devices[d]
	wasIdle := dev.users == 0
	dev.users, dev.holder = dev.users+sign, 0
	switch {
	case dev.shareable:
		for i, amount := range l.shares[d] {
			dev.room[i] -= int64(sign) * amount
		}
	case sign > 0:
		s.free.Remove(d)
	default:
		s.free.Add(d)
	}
	if !wasIdle && dev.users > 0 {
		return // counters are drawn once, however many shares there are
	}
	for _, draw := range dev.draws {
		s.pools[dev.pool].left[draw.Limit] -= int64(sign) * draw.Amount
	}
	if s.taste != nil {
		s.taste.note(d, sign)
	}
}
