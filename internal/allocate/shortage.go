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

// An availability says whether a device suits a request, and how near it is to being had.
type availability uint8

const (
	unsuitable availability = iota
	drained
	tainted
	inUse
	available
)

// A deviceCounter has the best availability that each device has for any of some requests.
type deviceCounter struct {
	Shortage
	best   map[*poolState][]availability
	counts [available + 1]int
	shared bool // some available device is shareable

	words  arena.Arena[uint64]
	memory arena.Arena[availability]
}

// A progress is how far a device comes towards suiting a request.
type progress uint8

const (
	absent progress = iota
	rejected
	tooSmall
	suited
)

// reach notes that some devices, if there are any, come at least to some progress.
func (c *deviceCounter) reach(devices set, s progress) {
	if devices.Len() > 0 {
		c.furthest = max(c.furthest, s)
	}
}

// count counts the devices that suit the claims, at their own locations or at instead
// if that is not nil, and reports whether too few are available.
func (c *deviceCounter) count(claims []blamedClaim, instead *location) (Shortage, bool) {
	if c.best == nil {
		c.best = map[*poolState][]availability{}
	}
	clear(c.best)
	c.words.Reset()
	c.memory.Reset()
	c.Shortage, c.counts, c.shared = Shortage{Cause: TooFewDevices}, [available + 1]int{}, false
	var need, largest int64
	for i := range claims {
		s := &claims[i]
		for r, options := range s.claim.requests {
			if s.scope.options[r] == 0 {
				continue
			}
			size := int64(c.addRequest(options, cmp.Or(instead, s.location)))
			largest = max(largest, size)
			if !options[0].admin {
				need = wide.Add(need, wide.Mul(size, int64(s.count)))
			}
		}
	}
	if c.shared {
		need = 0 // the requests might all have the same devices
	}
	c.Need, c.Have = snapshot.Quantity(wide.Mul(max(need, largest), int64(snapshot.Unit))), snapshot.Quantity(c.counts[available])*snapshot.Unit
	c.InUse, c.Tainted, c.Drained = c.counts[inUse], c.counts[tainted], c.counts[drained]
	if c.Drained == 0 {
		c.Name = ""
	}
	return c.Shortage, c.Need > c.Have
}

// addRequest adds the options of one request to the count, and returns the size of the
// smallest. A selector's error is not raised here, as only a question can tell
// whether it matters.
func (c *deviceCounter) addRequest(options []*deviceRequest, at *location) int {
	least := many
	for _, k := range options {
		size := k.count
		if k.all {
			size, _ = k.countAll(at)
		}
		least = min(least, size)
		for _, pool := range at.pools {
			if pool.Flaw != "" && c.Unusable == "" {
				c.Unusable = pool.Driver + "/" + pool.Name
			}
			among := set(c.words.Clone(pool.reach))
			c.reach(among, rejected)
			if k.keepSelected(pool.poolState, among) != nil {
				copy(among, pool.reach)
				c.reach(among, suited) // as far as is known
				_ = k.keepSuitable(pool.poolState, among)
			}
			c.reach(among, tooSmall)
			k.keepLargeEnough(pool.poolState, among)
			c.reach(among, suited)
			c.addDevices(k, pool.poolState, among)
		}
	}
	return least
}

func (c *deviceCounter) addDevices(k *deviceRequest, pool *poolState, suitable set) {
	if suitable.Len() == 0 {
		return
	}
	best := c.best[pool]
	if best == nil {
		best = c.memory.Take(len(pool.Devices))
		c.best[pool] = best
	}
	for i := range suitable.All() {
		now, short := k.availability(pool, i)
		if now > best[i] {
			c.counts[best[i]]--
			c.counts[now]++
			best[i] = now
		}
		c.Name, c.shared = cmp.Or(c.Name, short), c.shared || now == available && pool.Shareable.Has(i)
	}
}

// availability also names the counter or capacity of which a drained device has too little.
func (k *deviceRequest) availability(pool *poolState, i int) (_ availability, limit string) {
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
	share, _ := k.share(pool, i)
	if short := overdraws(share, pool.Left[d.First:]); short >= 0 {
		return drained, pool.Limits[d.First+short].Name
	}
	return available, ""
}

// A limitName is the counters, or the capacities, that have one name.
type limitName struct {
	cause Cause
	name  string
}

// scarcest returns the limit of which the demands need the greatest share, if
// each takes the devices that draw the least of it. One of several that they could all
// do without is not named, as nothing points to it.
func (s *question) scarcest() Shortage {
	var all []limitName
	have, seen := map[limitName]int64{}, map[*int64]bool{}
	for _, l := range s.locals {
		for d := range l.fits.All() {
			s.drawsOf(l, d, func(c limitName, _ int64, left *int64) {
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

// leastDraw returns what a request must take of a limit.
func (s *question) leastDraw(options []*deviceRequest, v *view, of limitName) int64 {
	least := int64(math.MaxInt64)
	for _, k := range options {
		l := v.locals[k.id]
		for d := range l.fits.All() {
			var sum int64
			s.drawsOf(l, d, func(c limitName, amount int64, _ *int64) {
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

func (s *question) drawsOf(l *localRequest, d int, visit func(c limitName, amount int64, left *int64)) {
	if l.admin {
		return
	}
	dev := &s.devices[d]
	pool := &s.pools[dev.pool]
	for _, draw := range dev.draws {
		visit(limitName{ShortCounter, pool.Limits[draw.Limit].Name}, draw.Amount, &pool.left[draw.Limit])
	}
	for i := range dev.room {
		visit(limitName{ShortCapacity, pool.Limits[pool.Devices[dev.index].First+i].Name}, l.shares[d][i], &dev.room[i])
	}
}
