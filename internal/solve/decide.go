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

// A candidate is a domain of the whole group. Its mostPods is a proved bound on the
// pods of any placement there, and only falls.
type candidate struct {
	part
	counted, tried bool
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

	workers workers
}

// Shares of the budget for searches that cannot place another pod.
const (
	tieShare    = 100 // to move the group to a domain that ranks higher
	closerShare = 50  // to bring it closer together
)

// Decide looks in the given domains for the placement with the most pods, then
// the closest, then the one in the domain that ranks highest. It leaves that as
// the problem's placement.
func (s *Search) Decide(domains Domains) Outcome {
	d := decision{Search: s}
	steps := s.meter.Left()
	d.tryGreedily(s.refined(domains))
	d.searchForMore()
	s.meter.Within(steps/tieShare, d.searchForTies)
	s.meter.Within(steps/closerShare, d.searchForCloser)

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

func (d *decision) mayTakeMore(c *candidate) bool { return c.mostPods > d.pods }

// mayWin reports whether c might have a better placement than the best so far.
func (d *decision) mayWin(c *candidate) bool {
	return d.mayTakeMore(c) || d.in != nil && c.mostPods == d.pods && (c.rank < d.in.rank || !d.cost.ideal() && d.in.nominated == 0)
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
	cost := d.closeness.measure()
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
		c.counted = true
		if !d.Confined() && d.bounds.quickBound(d.Root, c.domain) < d.Root.Least {
			c.mostPods = 0
		} else {
			c.mostPods = min(c.mostPods, d.bounds.holdsRoot(c.domain).among(d.Root, 1).pods)
		}
		d.note(budget.Count, c.domain, c.mostPods)
	}
}

// tryGreedily first tries, in order of rank, the domains that might take every pod. Mostly one
// of the first few does, and cannot be beaten, so the others never become candidates.
func (d *decision) tryGreedily(domains Domains) {
	m := d.scratch
	n, parts := d.ranker.candidates(domains, max(d.Root.Least, 1))
	m.candidates, m.order = slices.Grow(m.candidates[:0], n), m.order[:0]
	for p := range parts {
		p.rank = len(m.candidates)
		m.candidates = append(m.candidates, candidate{part: p})
		c := &m.candidates[p.rank]
		m.order = append(m.order, c)
		d.candidates = m.order
		if c.mostPods < d.Root.Size || !d.mayWin(c) {
			continue
		}
		if n > 1 { // with no other, a failure would need the attempt anyway
			d.count(c)
		}
		if c.mostPods == d.Root.Size {
			d.try(c)
		}
		if d.pods == d.Root.Size && d.cost.ideal() {
			return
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
	for _, m := range appendStrategies(make([]strategy, 0, mostStrategies), d.Root) {
		if d.meter.Err() != nil {
			return
		}
		d.clear()
		d.greedy.attempt(d.Root, c.domain, m)
		d.note(budget.Attempt, c.domain, d.Placed(d.Root))
		d.offer(c)
		if d.started(d.Root) && d.Placed(d.Root) == c.mostPods {
			return
		}
		d.count(c)
		if !d.mayWin(c) || d.in == c && d.pods == c.mostPods {
			return
		}
	}
}

// searchForMore shares the budget evenly among the domains that might take more pods.
// Those that run out are searched again if the others leave them twice as much.
func (d *decision) searchForMore() {
	if !slices.ContainsFunc(d.candidates, d.mayTakeMore) {
		return
	}
	open, granted := slices.SortedFunc(slices.Values(d.candidates), roomiestCandidateFirst), int64(0)
	settled := func(c *candidate) bool { return !d.mayTakeMore(c) }
	for {
		open = slices.DeleteFunc(open, settled)
		steps := d.meter.Left() / int64(max(len(open), 1))
		if len(open) == 0 || steps <= 2*granted || d.meter.Spent() {
			break
		}
		granted, d.workers.ahead = steps, nil
		for rest := slices.Clone(open); len(rest) > 0 && !d.meter.Spent(); rest = slices.DeleteFunc(rest[1:], settled) {
			before := d.meter.Used()
			d.adopt(rest[0], d.nextTrial(rest, steps))
			if d.meter.Used()-before > hardSteps && len(rest) > 2 {
				d.startWorkers()
			}
		}
	}
	d.workers.stop()
}

func (d *decision) searchForTies() {
	for _, c := range d.candidates {
		if d.in == nil || c.rank >= d.in.rank || d.meter.Left() == 0 {
			return
		}
		if c.mostPods >= d.pods {
			d.clear()
			d.adopt(c, d.trial(c, d.pods))
		}
	}
}

// adopt takes in what a trial of c found and proved.
func (d *decision) adopt(c *candidate, t trial) {
	d.clear()
	d.replay(t.steps)
	d.offer(c)
	d.note(budget.Search, c.domain, d.Placed(d.Root))
	if t.proved {
		c.mostPods = max(d.Placed(d.Root), t.floor-1)
	}
}
