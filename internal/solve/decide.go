package solve

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// An Outcome is what Decide found.
type Outcome struct {
	// Domain is where the placement is, or nil if none was found.
	Domain *ledger.Domain
	// Proved is set if no placement has more pods. Without a Domain that means
	// that there is none.
	Proved bool
}

// A candidate is a domain of the whole group. Its room is a proved bound on the
// pods of any placement there, and only falls.
type candidate struct {
	part
	counted, tried bool
	// granted is the most steps that a search of it has had.
	granted int64
}

// A decision is the best placement so far, and the domains that might beat it.
type decision struct {
	*Search
	candidates []*candidate // in order of rank

	in   *candidate // nil until there is a placement
	pods int
	cost cost
	// steps is nil while the best placement is the current one. Most decisions end
	// with their first attempt, and never copy it.
	steps []problem.Step
}

// Shares of the budget for searches that cannot place another pod.
const (
	tieShare    = 100 // to move the group to a domain that ranks higher
	polishShare = 50  // to bring it closer together
)

// Decide looks in the given domains for the placement with the most pods, then
// the closest, then the one in the domain that ranks highest. It leaves that as
// the problem's placement.
func (s *Search) Decide(domains []*ledger.Domain) Outcome {
	parts := s.ranked(s.Root, s.refined(domains), max(s.Root.Least, 1))
	d, all := decision{Search: s, candidates: make([]*candidate, len(parts))}, make([]candidate, len(parts))
	for i, p := range parts {
		all[i].part, d.candidates[i] = p, &all[i]
	}
	steps := s.meter.Left()
	d.tryGreedily()
	d.searchForMore()
	s.meter.Within(steps/tieShare, d.searchForTies)
	s.meter.Within(steps/polishShare, d.polish)

	proved := d.pods == s.Root.Size || s.Devices.Sure() && !slices.ContainsFunc(d.candidates, d.mayTakeMore)
	if d.in == nil {
		s.Undo(0)
		return Outcome{Proved: proved}
	}
	if d.steps != nil {
		s.Undo(0)
		s.replay(d.steps)
	}
	return Outcome{d.in.domain, proved}
}

func (d *decision) mayTakeMore(c *candidate) bool { return c.room > d.pods }

// mayWin reports whether c might have a better placement than the best so far.
func (d *decision) mayWin(c *candidate) bool {
	return d.mayTakeMore(c) || d.in != nil && c.room == d.pods && (c.rank < d.in.rank || !d.cost.ideal() && d.in.nominated == 0)
}

// clear empties the placement, and keeps a copy if it is the best.
func (d *decision) clear() {
	if d.in != nil && d.steps == nil {
		d.steps = slices.Clone(d.Steps())
	}
	d.Undo(0)
}

// offer makes the current placement, in c, the best if it is.
func (d *decision) offer(c *candidate) {
	pods := d.Placed(d.Root)
	if !d.started(d.Root) || pods < d.pods {
		return
	}
	cost := d.measure()
	if pods == d.pods && c.nominated <= d.in.nominated {
		order := slices.Compare(cost, d.cost)
		if c.nominated < d.in.nominated || order > 0 || order == 0 && c.rank >= d.in.rank {
			return
		}
	}
	d.in, d.pods, d.cost, d.steps = c, pods, cost, nil
}

func (d *decision) count(c *candidate) {
	if !c.counted && d.meter.Err() == nil {
		d.clear()
		c.room, c.counted = min(c.room, d.holdsRoot(c.domain).supply(d.Root, 1).pods), true
		d.note(budget.Count, c.domain, c.room)
	}
}

func (d *decision) tryGreedily() {
	// A domain that takes every pod spares the counting of those ranked below it.
	for _, c := range d.candidates {
		if c.room < d.Root.Size || !d.mayWin(c) {
			continue
		}
		if len(d.candidates) > 1 { // with no other, a failure would need the attempt anyway
			d.count(c)
		}
		if c.room == d.Root.Size {
			d.try(c)
		}
	}
	var open []*candidate
	for _, c := range d.candidates {
		if !c.tried && d.mayWin(c) {
			d.count(c)
			open = append(open, c)
		}
	}
	slices.SortFunc(open, roomiestCandidateFirst)
	for _, c := range open {
		if d.mayWin(c) {
			d.try(c)
		}
	}
}

func roomiestCandidateFirst(a, b *candidate) int { return roomiestFirst(a.part, b.part) }

func (d *decision) try(c *candidate) {
	c.tried = true
	for _, m := range manners(d.Root) {
		if d.meter.Err() != nil {
			return
		}
		d.clear()
		d.attempt(d.Root, c.domain, m)
		d.note(budget.Attempt, c.domain, d.Placed(d.Root))
		d.offer(c)
		if d.started(d.Root) && d.Placed(d.Root) == c.room {
			return
		}
		if d.count(c); !d.mayWin(c) || d.in == c && d.pods == c.room {
			return
		}
	}
}

// searchForMore shares the budget among the domains that might take more pods.
// Those that run out are searched again if the others leave them twice as much.
func (d *decision) searchForMore() {
	open := slices.SortedFunc(slices.Values(d.candidates), roomiestCandidateFirst)
	for again := true; again; {
		again = false
		open = slices.DeleteFunc(open, func(c *candidate) bool { return !d.mayTakeMore(c) })
		for i, c := range open {
			steps := d.meter.Left() / int64(len(open)-i)
			if d.mayTakeMore(c) && steps > 2*c.granted && !d.meter.Spent() {
				c.granted, again = steps, true
				d.meter.Within(steps, func() { d.search(c, d.pods+1) })
			}
		}
	}
}

func (d *decision) searchForTies() {
	for _, c := range d.candidates {
		if d.in == nil || c.rank >= d.in.rank || d.meter.Left() == 0 {
			return
		}
		if c.room >= d.pods {
			d.search(c, d.pods)
		}
	}
}

// search looks in c for a placement of at least floor pods.
func (d *decision) search(c *candidate, floor int) {
	d.clear()
	m := d.newModel(c.domain, nil)
	m.AtMost(m.pods, int64(c.room))
	found, proved := m.maximize(m.pods, int64(floor))
	if found != nil {
		m.realize(found)
		d.offer(c)
	}
	d.note(budget.Search, c.domain, d.Placed(d.Root))
	if proved {
		c.room = d.Placed(d.Root)
		if found == nil {
			c.room = floor - 1
		}
	}
}
