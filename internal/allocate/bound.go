package allocate

// A bounder counts how much a question could serve at most.
type bounder struct {
	*question
	supplies []int64 // scratch
	needs    []sureNeed
}

// rounds returns a number of rounds, up to most, that the question cannot exceed, or
// -1 if it cannot serve the fixed part of its demands. Each bound here leaves some
// rules out and counts what remains, so none can lose a solution.
func (s *bounder) rounds(most int) int {
	for i := range s.demands {
		d := &s.demands[i]
		d.most = s.mostOf(d.part, d.view, s.everything)
		most = min(most, mostRounds(int64(d.most), int64(d.fixed), int64(d.each)))
	}
	if most < 0 || len(s.demands) == 1 && len(s.demands[0].part.requests) == 1 {
		return most
	}
	s.needs = s.needs[:0]
	for _, d := range s.demands {
		s.addNeeds(d.part, d.view, d.fixed, d.each)
	}
	return min(most, s.hallBound(s.everything))
}

// mostRounds returns the greatest n with fixed + n×each ≤ supply, or -1.
func mostRounds(supply, fixed, each int64) int {
	switch {
	case supply < fixed:
		return -1
	case each == 0 || supply == many:
		return many
	default:
		return int((supply - fixed) / each)
	}
}

// mostOf bounds the instances of a part that some devices serve.
func (s *bounder) mostOf(p *part, v *view, within set) int {
	if len(p.inner) > 0 {
		return s.mostMatched(p, v, within)
	}
	most := many
	for _, options := range p.requests {
		sum := 0 // each instance takes one option
		for _, k := range options {
			sum = min(sum+s.mostIn(v.locals[k.id], within), many)
		}
		most = min(most, sum)
	}
	for i := range p.constraints {
		if p.constraints[i].distinct {
			most = min(most, s.mostDistinct(p, v, &p.constraints[i], within))
		}
	}
	return most
}

// mostMatched adds up over the values, since each instance lies within one.
func (s *bounder) mostMatched(p *part, v *view, within set) (sum int) {
	for _, holders := range s.columns[p.match].holders {
		agreeing := s.borrow(within, holders)
		sum = min(sum+s.mostAgreeing(p, v, agreeing), many)
		s.giveBack(agreeing)
	}
	return sum
}

// mostAgreeing bounds the instances of a match among devices that share a value.
func (s *bounder) mostAgreeing(p *part, v *view, agreeing set) int {
	most := many
	for _, inner := range p.inner {
		most = min(most, mostRounds(int64(s.mostOf(inner.part, v, agreeing)), 0, int64(inner.times)))
		if most == 0 {
			return 0
		}
	}
	if len(p.needs) > 1 {
		s.needs = s.needs[:0]
		s.addNeeds(p, v, 0, 1)
		most = min(most, s.hallBound(agreeing))
	}
	return most
}

// mostIn bounds the instances of one local request.
func (s *bounder) mostIn(l *localRequest, within set) int {
	devices := l.fits.Common(within)
	switch {
	case devices < l.size:
		return 0
	case l.admin:
		return many
	case l.shares == nil:
		return devices / l.size
	}
	s.supplies = s.supplies[:0]
	for d := range l.fits.And(within) {
		s.supplies = append(s.supplies, s.places(l, d))
	}
	return spread(s.supplies, l.size)
}

// places returns how many times a device could serve a local request.
func (s *question) places(l *localRequest, d int) int64 {
	if !l.admin && !s.devices[d].shareable {
		return 1
	}
	places := int64(many)
	if !l.admin {
		for i, amount := range l.shares[d] {
			if amount > 0 {
				places = min(places, s.devices[d].room[i]/amount)
			}
		}
	}
	return places
}

// spread returns how many instances can each take one unit from size different
// supplies. That is the greatest n with Σ min(supply, n) ≥ n×size, as no supply
// gives more than one unit to an instance.
func spread(supplies []int64, size int) int {
	for n := int64(many); ; {
		var usable int64
		for _, supply := range supplies {
			usable += min(supply, n)
		}
		if usable >= n*int64(size) {
			return int(n)
		}
		n = usable / int64(size) // no greater n can do, since usable only falls with it
	}
}

// mostDistinct counts values: each device under a distinct constraint uses one up for
// its instance.
func (s *bounder) mostDistinct(p *part, v *view, r *constraint, within set) int {
	covered := s.borrow(within, within)
	defer s.giveBack(covered)
	clear(covered)
	size, exclusive := 0, true
	for position, options := range p.requests {
		if r.covers[position] != every(options) {
			continue
		}
		size += v.fewest(options)
		for _, k := range options {
			covered.Join(v.locals[k.id].fits)
			exclusive = exclusive && v.locals[k.id].exclusive()
		}
	}
	covered.Keep(within)
	s.supplies = s.supplies[:0]
	for _, holders := range s.columns[r.attribute].holders {
		supply := int64(holders.Common(covered))
		if !exclusive {
			supply = min(supply, 1) * many
		}
		s.supplies = append(s.supplies, supply)
	}
	return spread(s.supplies, size)
}

// A sureNeed is the devices that one local request is sure to use up.
type sureNeed struct {
	fits        set
	fixed, each int64
}

func (s *bounder) addNeeds(p *part, v *view, fixed, each int) {
	for _, n := range p.needs {
		if l := v.locals[n.deviceRequest.id]; l.exclusive() {
			devices := int64(n.times * l.size)
			s.needs = append(s.needs, sureNeed{l.fits, devices * int64(fixed), devices * int64(each)})
		}
	}
}

// hallLimit is the number of local requests past which hallBound, being quadratic, tests only
// their union.
const hallLimit = 256

// hallBound bounds the rounds by Hall's condition: local requests that can only take from some
// devices need no more than there are. It tests the devices of each local request, and of all.
func (s *bounder) hallBound(within set) int {
	union := s.borrow(within, within)
	defer s.giveBack(union)
	clear(union)
	most := many
	var fixed, each int64
	for _, p := range s.needs {
		union.Join(p.fits)
		fixed, each = fixed+p.fixed, each+p.each
		if len(s.needs) <= hallLimit {
			most = min(most, s.confined(p.fits, within))
		}
	}
	return min(most, mostRounds(int64(union.Common(within)), fixed, each))
}

func (s *bounder) confined(devices, within set) int {
	var fixed, each int64
	for _, p := range s.needs {
		if p.fits.Within(devices) {
			fixed, each = fixed+p.fixed, each+p.each
		}
	}
	return mostRounds(int64(devices.Common(within)), fixed, each)
}
