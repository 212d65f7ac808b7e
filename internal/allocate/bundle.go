package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/snapshot"
)

// A bundler picks the devices of one instance of a bundle, depth first. It takes
// back only as many picks as there are devices, which keeps it polynomial.
type bundler struct {
	*scene
	part    *part
	view    *view
	within  set
	offset  int // the position of the bundle's first request
	mark    int // the first pick of the instance
	retries int
}

func (s *scene) placeBundle(p *part, v *view, within set, position int) bool {
	b := bundler{scene: s, part: p, view: v, within: within, offset: position, mark: len(s.picks), retries: within.Len()}
	var buffer [snapshot.MaxClaimDevices]int
	order := buffer[:len(p.requests)]
	for i := range order {
		order[i] = i
	}
	candidates := func(request int) int { return v.lanes[p.requests[request][0].id].fits.Common(within) }
	slices.SortStableFunc(order, func(x, y int) int { return cmp.Compare(candidates(x), candidates(y)) })
	return b.requests(order)
}

// requests serves all of some requests, or none.
func (b *bundler) requests(rest []int) bool {
	if len(rest) == 0 {
		return true
	}
	for option, k := range b.part.requests[rest[0]] {
		t := taken{lane: b.view.lanes[k.id], position: uint8(b.offset + rest[0]), option: uint8(option)}
		if len(b.picks)-b.mark+t.lane.size <= snapshot.MaxClaimDevices && b.pick(t, t.lane.size, rest[1:]) {
			return true
		}
		if b.retries < 0 {
			break
		}
	}
	return false
}

// pick finds the missing devices of one request, and then serves the rest.
func (b *bundler) pick(t taken, missing int, rest []int) bool {
	if missing == 0 {
		return b.requests(rest)
	}
	open, scarce := b.allowed(t)
	defer b.giveBack(open)
	for mark := len(b.picks); b.retries >= 0; b.retries-- {
		if t.device, t.score = b.best(t.lane, open); t.device < 0 {
			break
		}
		if scarce != nil && b.taste == nil {
			t.device = b.commonest(t.lane, open, scarce, t.device)
		}
		if b.take(t); b.pick(t, missing-1, rest) {
			return true
		}
		b.undo(mark)
		open.Remove(t.device)
	}
	return false
}

// allowed borrows the devices that keep the rules beside the instance's picks. It
// also returns the column of a distinct rule that covers t, if there is one.
func (b *bundler) allowed(t taken) (open set, distinct *column) {
	open = b.borrow(t.lane.fits, b.within)
	for _, earlier := range b.picks[b.mark:] {
		if earlier.position == t.position || !b.devices[earlier.device].shareable {
			open.Remove(earlier.device)
		}
	}
	for i := range b.part.rules {
		r := &b.part.rules[i]
		if !b.covers(r, t) {
			continue
		}
		c := &b.columns[r.attribute]
		if open.Keep(c.has); r.distinct {
			distinct = c
			b.keepDistinct(open, r, c)
		} else {
			b.keepMatching(open, r, c)
		}
	}
	return open, distinct
}

func (b *bundler) covers(r *rule, t taken) bool {
	return r.covers.has(int(t.position)-b.offset, int(t.option))
}

func (b *bundler) keepDistinct(open set, r *rule, c *column) {
	for _, earlier := range b.picks[b.mark:] {
		if b.covers(r, earlier) {
			for _, value := range c.of[earlier.device] {
				open.Drop(c.holders[value])
			}
		}
	}
}

func (b *bundler) keepMatching(open set, r *rule, c *column) {
	for d := range open.All() {
		shared := func(value int32) bool {
			return !slices.ContainsFunc(b.picks[b.mark:], func(t taken) bool { return b.covers(r, t) && !c.holders[value].Has(t.device) })
		}
		if !slices.ContainsFunc(c.of[d], shared) {
			open.Remove(d)
		}
	}
}

// commonest returns a device whose value has the most devices left. Taking from
// the largest piles keeps the most values alive for later instances.
func (b *bundler) commonest(l *lane, open set, c *column, best int) int {
	pile := func(d int) int { return c.holders[c.of[d][0]].Common(b.free) }
	largest := pile(best)
	for d := range open.And(b.free) {
		if size := pile(d); size > largest && b.affords(l, d) {
			best, largest = d, size
		}
	}
	return best
}
