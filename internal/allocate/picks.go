package allocate

import "github.com/muster/muster/internal/inventory"

// A pick is a device that is picked for an option of a request.
type pick struct {
	request          *localRequest
	device           int
	position, option uint8
	score            int64
}

// An instance is one served part. Its picks follow those of the one before.
type instance struct {
	demand *demand
	end    int
}

// best returns the device of open that a local request is to take, with its score, or -1.
func (s *question) best(l *localRequest, open set) (best int, bestScore int64) {
	best = -1
	untaken := s.free
	if l.admin {
		untaken = s.everything
	}
	for d := range open.And(untaken) {
		if !s.affords(l, d) {
			continue
		}
		if s.scorer == nil {
			return d, 0
		}
		if score := s.scorer.score(l, d); best < 0 || score > bestScore {
			best, bestScore = d, score
		}
	}
	return best, bestScore
}

// affords reports whether the counters and capacities let a local request take a device.
func (s *question) affords(l *localRequest, d int) bool {
	if l.admin || s.plain.Has(d) {
		return true
	}
	dev := &s.devices[d]
	return (dev.users > 0 || inventory.Affords(s.pools[dev.pool].left, dev.draws)) && (!dev.shareable || overdraws(l.shares[d], dev.room) < 0)
}

func (s *question) take(t pick) {
	s.picks = append(s.picks, t)
	s.charge(t.request, t.device, 1)
}

// undo takes back the picks from mark on.
func (s *question) undo(mark int) {
	for _, t := range s.picks[mark:] {
		s.charge(t.request, t.device, -1)
	}
	s.picks = s.picks[:mark]
	for len(s.instances) > 0 && s.instances[len(s.instances)-1].end > mark {
		s.instances = s.instances[:len(s.instances)-1]
	}
}

// charge adds a user to a device if sign is 1, and takes one off if sign is -1.
func (s *question) charge(l *localRequest, d int, sign int32) {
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
	if s.scorer != nil {
		s.scorer.note(d, sign)
	}
}
