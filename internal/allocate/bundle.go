package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/snapshot"
)

// A bundler picks the devices of one instance of a bundle, depth first. It takes
// back only as many picks as there are devices, which keeps it polynomial.
type bundler struct {
	*question
	part    *part
	view    *view
	within  set
	offset  int // the position of the bundle's first request
	mark    int // the first pick of the instance
	retries int
}

func (s *matcher) placeBundle(p *part, v *view, within set, position int) bool {
	b := bundler{question: s.question, part: p, view: v, within: within, offset: position, mark: len(s.picks), retries: within.Len()}
	var buffer [snapshot.MaxClaimDevices]int
	order := buffer[:len(p.requests)]
	for i := range order {
		order[i] = i
	}
	candidates := func(request int) int { return v.locals[p.requests[request][0].id].fits.Common(within) }
	slices.SortStableFunc(order, func(x, y int) int { return cmp.Compare(candidates(x), candidates(y)) })
	return b.serveAll(order)
}

// serveAll serves all of some requests, or none.
func (b *bundler) serveAll(rest []int) bool {
	if len(rest) == 0 {
		return true
	}
	for option, k := range b.part.requests[rest[0]] {
		t := pick{request: b.view.locals[k.id], position: uint8(b.offset + rest[0]), option: uint8(option)}
		if len(b.picks)-b.mark+t.request.size <= snapshot.MaxClaimDevices && b.pickRest(t, t.request.size, rest[1:]) {
			return true
		}
		if b.retries < 0 {
			break
		}
	}
	return false
}

// pickRest finds the missing devices of one request, and then serves the rest.
func (b *bundler) pickRest(t pick, missing int, rest []int) bool {
	if missing == 0 {
		return b.serveAll(rest)
	}
	open, scarce := b.allowed(t)
	defer b.giveBack(open)
	for mark := len(b.picks); b.retries >= 0; b.retries-- {
		t.device, t.score = b.best(t.request, open)
		if t.device < 0 {
			break
		}
		if scarce != nil && b.scorer == nil {
			t.device = b.commonest(t.request, open, scarce, t.device)
		}
		b.take(t)
		if b.pickRest(t, missing-1, rest) {
			return true
		}
		b.undo(mark)
		open.Remove(t.device)
	}
	return false
}

// allowed borrows the devices that keep the constraints beside the instance's picks. It
// also returns the column of a distinct constraint that covers t, if there is one.
func (b *bundler) allowed(t pick) (open set, distinct *column) {
	open = b.borrow(t.request.fits, b.within)
	for _, earlier := range b.picks[b.mark:] {
		if earlier.position == t.position || !b.devices[earlier.device].shareable {
			open.Remove(earlier.device)
		}
	}
	for i := range b.part.constraints {
		r := &b.part.constraints[i]
		if !b.covers(r, t) {
			continue
		}
		c := &b.columns[r.attribute]
		open.Keep(c.has)
		if r.distinct {
			distinct = c
			b.keepDistinct(open, r, c)
		} else {
			b.keepMatching(open, r, c)
		}
	}
	return open, distinct
}

func (b *bundler) covers(r *constraint, t pick) bool {
	return r.covers.has(int(t.position)-b.offset, int(t.option))
}

func (b *bundler) keepDistinct(open set, r *constraint, c *column) {
	for _, earlier := range b.picks[b.mark:] {
		if b.covers(r, earlier) {
			for _, value := range c.of[earlier.device] {
				open.Drop(c.holders[value])
			}
		}
	}
}

func (b *bundler) keepMatching(open set, r *constraint, c *column) {
	for d := range open.All() {
		shared := func(value int32) bool {
			return !slices.ContainsFunc(b.picks[b.mark:], func(t pick) bool { return b.covers(r, t) && !c.holders[value].Has(t.device) })
		}
		if !slices.ContainsFunc(c.of[d], shared) {
			open.Remove(d)
		}
	}
}

// commonest returns a device whose value has the most devices left. Taking from
// the largest piles keeps the most values alive for later instances.
func (b *bundler) commonest(l *localRequest, open set, c *column, best int) int {
	pile := func(d int) int { return c.holders[c.of[d][0]].Common(b.free) }
	largest := pile(best)
	for d := range open.And(b.free) {
		if size := pile(d); size > largest && b.affords(l, d) {
			best, largest = d, size
		}
	}
	return best
}
