package allocate

import "github.com/muster/muster/snapshot"

// stage finds the devices for the demands of s. It returns false after an error.
func (a *Allocator) stage(s *scene) bool {
	if a.err == nil {
		a.err = a.stageDemands(s)
	}
	a.meter.Tick(64 + 8*len(s.devices))
	return a.err == nil
}

func (a *Allocator) stageDemands(s *scene) error {
	for i := range s.demands {
		d := &s.demands[i]
		d.view = s.view(d.site, len(a.asks))
		for _, options := range d.part.requests {
			if err := a.addLanes(s, d.view, options); err != nil {
				return err
			}
		}
	}
	a.number(s)
	for _, d := range s.demands {
		for _, attribute := range d.part.attributes {
			s.addColumn(attribute, a.attributes[attribute], &a.columns)
		}
		if err := a.vet(s, d.part, d.view); err != nil {
			return err
		}
	}
	return nil
}

func (s *scene) view(at *site, asks int) *view {
	if s.viewIDs == nil && len(s.views) > 0 {
		return s.views[0]
	}
	v := s.viewIDs[at]
	if v == nil {
		v = s.viewed.New()
		v.site, v.lanes, s.views = at, s.laneRefs.Take(asks), append(s.views, v)
		if s.viewIDs != nil {
			s.viewIDs[at] = v
		}
		for _, sh := range at.shelves {
			s.addPool(sh.stock)
		}
	}
	return v
}

func (s *scene) addPool(pool *stock) {
	if s.poolIDs != nil {
		if _, ok := s.poolIDs[pool]; ok {
			return
		}
		s.poolIDs[pool] = len(s.pools)
	}
	s.pools = append(s.pools, staged{stock: pool, wanted: s.words.Take(len(pool.Free))})
}

// shelved returns the pool of a shelf of a site.
func (s *scene) shelved(at *site, shelf int) *staged {
	if s.poolIDs != nil {
		return &s.pools[s.poolIDs[at.shelves[shelf].stock]]
	}
	return &s.pools[shelf]
}

func (a *Allocator) addLanes(s *scene, v *view, asks []*ask) error {
	for _, k := range asks {
		if v.lanes[k.id] != nil {
			continue
		}
		l := s.laned.New()
		*l = lane{ask: k, site: v.site, index: len(s.lanes), size: k.count, found: s.sets.Take(len(v.site.shelves))}
		v.lanes[k.id], s.lanes = l, append(s.lanes, l)
		if err := a.fill(s, l); err != nil {
			return err
		}
	}
	return nil
}

// fill sets found and size. It leaves found empty if there are too few devices.
func (a *Allocator) fill(s *scene, l *lane) (err error) {
	if l.all {
		if l.size, err = a.countAll(l.ask, l.site); err != nil {
			return err
		}
	}
	if !l.all && !l.admin && l.site.free() < l.size {
		return nil // no selector need be asked
	}
	available := 0
	for i, sh := range l.site.shelves {
		l.found[i] = s.words.Clone(sh.reach)
		if err := a.suitable(l.ask, sh.stock, l.found[i]); err != nil {
			return err
		}
		a.admit(l.ask, sh.stock, l.found[i])
		available += l.found[i].Len()
	}
	for i, found := range l.found {
		if available < l.size || l.size > snapshot.MaxClaimDevices {
			clear(found)
		}
		s.shelved(l.site, i).wanted.Join(found)
	}
	return nil
}

// number numbers the devices that some lane wants.
func (a *Allocator) number(s *scene) {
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
	s.columns = append(s.columns[:0], make([]column, len(a.attributes))...)
	for _, l := range s.lanes {
		l.fits = s.newSet()
		for i, found := range l.found {
			pool := s.shelved(l.site, i)
			for d := range found.All() {
				l.fits.Add(int(pool.numbers[d]))
			}
			for d := range found.And(pool.Shareable) {
				if l.shares == nil {
					l.shares = s.shares.Take(len(s.devices))
				}
				share, _ := a.share(l.ask, pool.stock, d)
				l.shares[pool.numbers[d]] = s.amounts.Clone(share)
			}
		}
	}
}

func (s *scene) addDevices(p int) {
	pool := &s.pools[p]
	if pool.wanted.Len() == 0 {
		return
	}
	pool.numbers, pool.left = s.numbers.Take(len(pool.Devices)), s.amounts.Clone(pool.Left)
	for i := range pool.wanted.All() {
		d := device{pool: int32(p), index: int32(i), shareable: pool.Shareable.Has(i)}
		if len(pool.Limits) > 0 { // otherwise the devices need not be read at all
			listed := &pool.Devices[i]
			if d.room = pool.left[listed.First:listed.End]; !pool.Used.Has(i) {
				d.draws = listed.Draws
			}
		}
		pool.numbers[i], s.devices = int32(len(s.devices)), append(s.devices, d)
	}
}

func (s *scene) addColumn(attribute int, name string, columns *attributeReader) {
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
		if texts := columns.of(pool.stock, name).Values; texts != nil {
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

func (s *scene) valueNumbers(texts []string) []int32 {
	numbers := s.numbers.Take(len(texts))
	for i, text := range texts {
		numbers[i] = s.valueIDs.of(text)
	}
	return numbers
}
