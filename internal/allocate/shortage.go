package allocate

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/internal/arena"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A state says whether a device suits a request, and how near it is to being had.
type state uint8

const (
	unsuitable state = iota
	drained
	tainted
	inUse
	available
)

// A census has the best state that each device is in for any of some requests.
type census struct {
	Shortage
	states map[*stock][]state
	counts [available + 1]int
	shared bool // some available device is shareable

	words  arena.Arena[uint64]
	memory arena.Arena[state]
}

// A stage is how far a device comes towards suiting a request.
type stage uint8

const (
	absent stage = iota
	rejected
	tooSmall
	suited
)

// reach notes that some devices, if there are any, come at least to a stage.
func (c *census) reach(devices set, s stage) {
	if devices.Len() > 0 {
		c.furthest = max(c.furthest, s)
	}
}

// count counts the devices that suit the suspects, at their own sites or at instead
// if that is not nil, and reports whether too few are available.
func (a *Allocator) count(suspects []suspect, instead *site) (Shortage, bool) {
	c := &a.census
	if c.states == nil {
		c.states = map[*stock][]state{}
	}
	clear(c.states)
	c.words.Reset()
	c.memory.Reset()
	c.Shortage, c.counts, c.shared = Shortage{Cause: TooFewDevices}, [available + 1]int{}, false
	var need, largest int64
	for i := range suspects {
		s := &suspects[i]
		for r, options := range s.claim.requests {
			if s.scope.options[r] == 0 {
				continue
			}
			size := int64(a.poll(options, cmp.Or(instead, s.site)))
			if largest = max(largest, size); !options[0].admin {
				need = wide.Add(need, wide.Mul(size, int64(s.count)))
			}
		}
	}
	if c.shared {
		need = 0 // the requests might all have the same devices
	}
	c.Need, c.Have = snapshot.Quantity(wide.Mul(max(need, largest), int64(snapshot.Unit))), snapshot.Quantity(c.counts[available])*snapshot.Unit
	if c.InUse, c.Tainted, c.Drained = c.counts[inUse], c.counts[tainted], c.counts[drained]; c.Drained == 0 {
		c.Name = ""
	}
	return c.Shortage, c.Need > c.Have
}

// poll adds the options of one request to the census, and returns the size of the
// smallest. A selector's error is not raised here, as only a question can tell
// whether it matters.
func (a *Allocator) poll(options []*ask, at *site) int {
	least := many
	for _, k := range options {
		size := k.count
		if k.all {
			size, _ = a.countAll(k, at)
		}
		least = min(least, size)
		for _, sh := range at.shelves {
			if sh.Flaw != "" && a.census.Unusable == "" {
				a.census.Unusable = sh.Driver + "/" + sh.Name
			}
			among := set(a.census.words.Clone(sh.reach))
			a.census.reach(among, rejected)
			if a.selected(k, sh.stock, among) != nil {
				copy(among, sh.reach)
				a.census.reach(among, suited) // as far as is known
				_ = a.suitable(k, sh.stock, among)
			}
			a.census.reach(among, tooSmall)
			a.largeEnough(k, sh.stock, among)
			a.census.reach(among, suited)
			a.enrol(k, sh.stock, among)
		}
	}
	return least
}

func (a *Allocator) enrol(k *ask, pool *stock, suitable set) {
	c := &a.census
	if suitable.Len() == 0 {
		return
	}
	states := c.states[pool]
	if states == nil {
		states = c.memory.Take(len(pool.Devices))
		c.states[pool] = states
	}
	for i := range suitable.All() {
		now, short := a.state(k, pool, i)
		if now > states[i] {
			c.counts[states[i]]--
			c.counts[now]++
			states[i] = now
		}
		c.Name, c.shared = cmp.Or(c.Name, short), c.shared || now == available && pool.Shareable.Has(i)
	}
}

// state also names the counter or capacity of which a drained device has too little.
func (a *Allocator) state(k *ask, pool *stock, i int) (_ state, limit string) {
	d := &pool.Devices[i]
	switch free := pool.Free.Has(i); {
	case pool.Tainted.Has(i) && !k.tolerates(d.Source):
		return tainted, ""
	case k.admin || free && !pool.Shareable.Has(i):
		return available, ""
	case !free && pool.Used.Has(i):
		return inUse, ""
	case !free:
		short := slices.IndexFunc(d.Draws, func(draw inventory.Draw) bool { return draw.Amount > pool.Left[draw.Limit] })
		return drained, pool.Limits[d.Draws[short].Limit].Name
	}
	share, _ := a.share(k, pool, i)
	if short := overdraws(share, pool.Left[d.First:]); short >= 0 {
		return drained, pool.Limits[d.First+short].Name
	}
	return available, ""
}

// A commodity is the counters, or the capacities, that have one name.
type commodity struct {
	cause Cause
	name  string
}

// scarcest returns the commodity of which the demands need the greatest share, if
// each takes the devices that draw the least of it. One of several that they could all
// do without is not named, as nothing points to it.
func (s *scene) scarcest() Shortage {
	var all []commodity
	have, seen := map[commodity]int64{}, map[*int64]bool{}
	for _, l := range s.lanes {
		for d := range l.fits.All() {
			s.drawsOf(l, d, func(c commodity, _ int64, left *int64) {
				if _, ok := have[c]; !ok {
					all = append(all, c)
				}
				if !seen[left] {
					seen[left], have[c] = true, wide.Add(have[c], *left)
				}
			})
		}
	}
	scarcest, worst := Shortage{Cause: Combination}, -1.0
	for _, c := range all {
		var need int64
		for _, d := range s.demands {
			for _, options := range d.part.requests {
				need = wide.Add(need, wide.Mul(int64(d.fixed), s.leastDraw(options, d.view, c)))
			}
		}
		if share := float64(need) / float64(max(have[c], 1)); share > worst && (need > 0 || len(all) == 1) {
			scarcest, worst = Shortage{Cause: c.cause, Name: c.name, Need: snapshot.Quantity(need), Have: snapshot.Quantity(have[c])}, share
		}
	}
	return scarcest
}

// leastDraw returns what a request must take of a commodity.
func (s *scene) leastDraw(options []*ask, v *view, of commodity) int64 {
	least := int64(math.MaxInt64)
	for _, k := range options {
		l := v.lanes[k.id]
		for d := range l.fits.All() {
			var sum int64
			s.drawsOf(l, d, func(c commodity, amount int64, _ *int64) {
				// Another request may have drawn a shareable device's counters.
				if c == of && (c.cause == ShortCapacity || !s.devices[d].shareable) {
					sum = wide.Add(sum, amount)
				}
			})
			least = min(least, wide.Mul(sum, int64(l.size)))
		}
	}
	if least == math.MaxInt64 {
		return 0
	}
	return least
}

func (s *scene) drawsOf(l *lane, d int, visit func(c commodity, amount int64, left *int64)) {
	if l.admin {
		return
	}
	dev := &s.devices[d]
	pool := &s.pools[dev.pool]
	for _, draw := range dev.draws {
		visit(commodity{ShortCounter, pool.Limits[draw.Limit].Name}, draw.Amount, &pool.left[draw.Limit])
	}
	for i := range dev.room {
		visit(commodity{ShortCapacity, pool.Limits[pool.Devices[dev.index].First+i].Name}, l.shares[d][i], &dev.room[i])
	}
}
