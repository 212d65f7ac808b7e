package allocate

import "github.com/muster/muster/snapshot"

// load finds the devices for the demands.
func (s *question) load() error {
	for i := range s.demands {
		d := &s.demands[i]
		d.view = s.view(d.location)
		for _, options := range d.part.requests {
			if err := s.addRequests(d.view, options); err != nil {
				return err
			}
		}
	}
	s.numberDevices()
	for _, d := range s.demands {
		for _, attribute := range d.part.attributes {
			s.addColumn(attribute)
		}
		if err := s.checkAll(d.part, d.view); err != nil {
			return err
		}
	}
	return nil
}

func (s *question) view(at *location) *view {
	if s.viewIDs == nil && len(s.views) > 0 {
		return s.views[0]
	}
	v := s.viewIDs[at]
	if v == nil {
		v = s.viewArena.New()
		v.location, v.locals, s.views = at, s.localRefs.Take(len(s.compiler.deviceRequests)), append(s.views, v)
		if s.viewIDs != nil {
			s.viewIDs[at] = v
		}
		for _, pool := range at.pools {
			s.addPool(pool.poolState)
		}
	}
	return v
}

func (s *question) addPool(pool *poolState) {
	if s.poolIDs != nil {
		if _, ok := s.poolIDs[pool]; ok {
			return
		}
		s.poolIDs[pool] = len(s.pools)
	}
	s.pools = append(s.pools, questionPool{poolState: pool, wanted: s.words.Take(len(pool.Free))})
}

// poolAt returns the pool of a pool of a location.
func (s *question) poolAt(at *location, reachedPool int) *questionPool {
	if s.poolIDs != nil {
		return &s.pools[s.poolIDs[at.pools[reachedPool].poolState]]
	}
	return &s.pools[reachedPool]
}

func (s *question) addRequests(v *view, deviceRequests []*deviceRequest) error {
	for _, k := range deviceRequests {
		if v.locals[k.id] != nil {
			continue
		}
		l := s.localArena.New()
		*l = localRequest{deviceRequest: k, location: v.location, index: len(s.locals), size: k.count, found: s.sets.Take(len(v.location.pools))}
		v.locals[k.id], s.locals = l, append(s.locals, l)
		if err := s.fill(l); err != nil {
			return err
		}
	}
	return nil
}

// fill sets found and size. It leaves found empty if there are too few devices.
func (s *question) fill(l *localRequest) (err error) {
	if l.all {
		l.size, err = l.countAll(l.location)
		if err != nil {
			return err
		}
	}
	if !l.all && !l.admin && l.location.free() < l.size {
		return nil // no selector need be asked
	}
	available := 0
	for i, pool := range l.location.pools {
		l.found[i] = s.words.Clone(pool.reach)
		if err := l.keepSuitable(pool.poolState, l.found[i]); err != nil {
			return err
		}
		l.keepAvailable(pool.poolState, l.found[i])
		available += l.found[i].Len()
	}
	for i, found := range l.found {
		if available < l.size || l.size > snapshot.MaxClaimDevices {
			clear(found)
		}
		s.poolAt(l.location, i).wanted.Join(found)
	}
	return nil
}

// numberDevices numbers the devices that some local request wants.
func (s *question) numberDevices() {
	for p := range s.pools {
		s.addDevices(p)
	}
	s.everything, s.plain = s.newSet(), s.newSet()
	for d := range s.devices {
		s.everything.Add(d)
		if !s.devices[d].shareable && len(s.devices[d].draws) == 0 {
			s.plain.Add(d)
		}
	}
	s.free = s.words.Clone(s.everything)
	s.columns = append(s.columns[:0], make([]column, len(s.compiler.attributes))...)
	for _, l := range s.locals {
		l.fits = s.newSet()
		for i, found := range l.found {
			pool := s.poolAt(l.location, i)
			for d := range found.All() {
				l.fits.Add(int(pool.numbers[d]))
			}
			for d := range found.And(pool.Shareable) {
				if l.shares == nil {
					l.shares = s.shares.Take(len(s.devices))
				}
				share, _ := l.share(pool.poolState, d)
				l.shares[pool.numbers[d]] = s.amounts.Clone(share)
			}
		}
	}
}

func (s *question) addDevices(p int) {
	pool := &s.pools[p]
	if pool.wanted.Len() == 0 {
		return
	}
	pool.numbers, pool.left = s.numbers.Take(len(pool.Devices)), s.amounts.Clone(pool.Left)
	for i := range pool.wanted.All() {
		d := device{pool: int32(p), index: int32(i), shareable: pool.Shareable.Has(i)}
		if len(pool.Limits) > 0 { // otherwise the devices need not be read at all
			listed := &pool.Devices[i]
			d.room = pool.left[listed.First:listed.End]
			if !pool.Used.Has(i) {
				d.draws = listed.Draws
			}
		}
		pool.numbers[i], s.devices = int32(len(s.devices)), append(s.devices, d)
	}
}

func (s *question) addColumn(attribute int) {
	c := &s.columns[attribute]
	if c.of != nil {
		return
	}
	s.valueIDs.reset()
	c.of, c.has = s.lists.Take(len(s.devices)), s.newSet()
	for _, pool := range s.pools {
		if pool.numbers == nil {
			continue
		}
		if texts := s.compiler.attributes[attribute].of(pool.poolState).Values; texts != nil {
			for i := range pool.wanted.All() {
				c.of[pool.numbers[i]] = s.valueNumbers(texts[i])
			}
		}
	}
	c.holders = s.sets.Take(len(s.valueIDs.texts))
	for value := range c.holders {
		c.holders[value] = s.newSet()
	}
	for d, values := range c.of {
		for _, value := range values {
			c.holders[value].Add(d)
			c.has.Add(d)
		}
	}
}

func (s *question) valueNumbers(texts []string) []int32 {
	numbers := s.numbers.Take(len(texts))
	for i, text := range texts {
		numbers[i] = s.valueIDs.of(text)
	}
	return numbers
}
