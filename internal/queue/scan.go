package queue

import (
	"slices"

	"github.com/muster/muster/internal/admit"
	"github.com/muster/muster/internal/forest"
)

// A scan is how far a line has been read in a pass. None of the entries before from is due, and the
// line's needs have all that could change that.
type scan struct {
	pass int
	from uint64
	// blocker is the first of them that has not started, if the queue is strict.
	blocker *entry
	// restless is set if one of them may be due after a change that no gate shows.
	restless bool
	// smallest is no more than any of their demands, if there is one.
	smallest []forest.Amount
	any      bool

	bid admit.Bid // of the first that is due
}

// bidOf returns that of the first entry of a line that is due, or nil. A quorum goes before any extras.
func (q *Queue) bidOf(l *line) *admit.Bid {
	if !l.awake {
		return q.bidInSleep(l)
	}
	s := &l.scan
	if s.pass != q.lines.pass {
		*s, l.needs = scan{pass: q.lines.pass, smallest: s.smallest[:0]}, l.needs[:0]
		l.unwatch()
	}
	var first *entry
	for _, e := range l.entries[l.entries.index(s.from):] {
		due := q.turnOf(e) != noTurn
		if due && !e.ticket.Extras {
			first = e
			break
		}
		if due && first == nil {
			first = e
		}
		if l.strict && s.blocker == nil && e.refused && !e.passed && e.ticket.Starts() {
			s.blocker = e
		}
		if first == nil {
			s.from = e.rank + 1
			s.lower(e)
		}
	}
	if first == nil {
		q.rest(l)
		return nil
	}
	s.bid = first.ticket.Bid(first.rank)
	return &s.bid
}

// bidInSleep is bidOf for a line that has not changed since its scan. It reads only the entries of which
// a need is met. One that is due keeps its needs, as it is due no longer once they are not met.
func (q *Queue) bidInSleep(l *line) *admit.Bid {
	var met list
	for _, n := range l.needs {
		if n.met() && !slices.Contains(met, n.entry) {
			met = append(met, n.entry)
		}
	}
	met.sort()
	var first *entry
	var changed bool
	for _, e := range met {
		if first != nil && !first.ticket.Extras {
			break
		}
		known, restless := len(l.needs), l.scan.restless
		if q.turnOf(e) == noTurn {
			old := slices.DeleteFunc(l.needs[:known:known], func(n need) bool { return n.entry == e })
			l.needs, changed = append(l.needs[:len(old)], l.needs[known:]...), true
			continue
		}
		l.needs, l.scan.restless = l.needs[:known], restless
		if first == nil || !e.ticket.Extras {
			first = e
		}
	}
	if changed {
		l.watch()
	}
	if l.scan.restless {
		q.lines.scanAgain(l)
	}
	if first == nil {
		return nil
	}
	l.scan.bid = first.ticket.Bid(first.rank)
	return &l.scan.bid
}

// lower keeps smallest at or below the demands of an entry that a gate may make due.
func (s *scan) lower(e *entry) {
	for _, demand := range e.ticket.Demands {
		if !s.any {
			s.smallest, s.any = append(s.smallest, demand...), true
		}
		for i, a := range s.smallest {
			s.smallest[i].Value = 0
			if k := slices.IndexFunc(demand, func(other forest.Amount) bool { return other.ID == a.ID }); k >= 0 && !e.ticket.Nominated {
				s.smallest[i].Value = min(a.Value, demand[k].Value)
			}
		}
	}
}

// rest ends a scan that has found nothing due.
func (q *Queue) rest(l *line) {
	l.best, l.bestKnown = l.seat.Best(slices.DeleteFunc(slices.Clone(l.scan.smallest), func(a forest.Amount) bool { return a.Value == 0 })), true
	l.awake = false
	l.watch()
	if l.scan.restless || q.hold != nil && q.hold.head.line == l { // rank decides which room its entries may use
		q.lines.keepAwake(l)
	}
}

// A turn is what an entry is due for.
type turn uint8

const (
	noTurn turn = iota
	toDecide
	toTell // that an entry is ahead of it in a strict queue
	toHold // room, as the head
)

// turnOf says what an entry is due for. If that is nothing, its line watches what could change it.
func (q *Queue) turnOf(e *entry) turn {
	l := e.line
	if e.ticket == nil {
		q.renewTicket(e)
	}
	blocked := l.scan.blocker != nil && l.scan.blocker.rank < e.rank && e.ticket.Starts()
	switch {
	case e.passed:
		l.scan.restless = true
		return noTurn
	case e.fresh && blocked:
		return toTell
	case e.fresh:
		return toDecide
	case !e.refused || blocked:
		return noTurn
	}
	if e.triedAfter < q.lines.changes && q.refusedAlike(e) {
		e.triedAfter, e.relievedAfter = q.lines.changes, q.lines.reliefs
	}
	t := noTurn
	for i := 0; i < len(e.ticket.Demands) && t != toDecide; i++ {
		if own := q.turnFor(e, i); own != noTurn {
			t = own
		}
	}
	return t
}

func (q *Queue) renewTicket(e *entry) {
	e.ticket = admit.NewTicket(q.lines.monitor.View, q.retries.snap, e.prepared)
	e.counts = make([]count, len(e.ticket.Demands))
}

// turnFor is turnOf for one demand of an entry that was refused.
func (q *Queue) turnFor(e *entry, demand int) turn {
	s, l := &q.lines, e.line
	watch := func(g admit.Gauge, threshold int64) { s.gates.note(e, gateKey{gauge: g}, threshold) }
	amounts := e.ticket.Demands[demand]
	if !e.scheduler.Settings().NoPreempt && s.monitor.MayEvict(e.ticket, amounts, watch) {
		l.scan.restless = true
		if e.triedAfter < s.changes {
			return toDecide
		}
	}
	// Its own nominations hold quota that it gets back.
	if !e.ticket.Nominated && !s.monitor.Has(l.node, amounts, watch) {
		return noTurn
	}
	a := q.lineAccess(e)
	if q.lacksRoom(e, demand, a, false) {
		return noTurn
	}
	l.scan.restless = true
	anyChange := e.needs.ordered || e.scheduler.Settings().opaque()
	switch changed := e.relievedAfter < s.reliefs || anyChange && e.triedAfter < s.changes; {
	case changed && (a < eventually || !q.lacksRoom(e, demand, anywhere, false)):
		return toDecide
	case e.resting(s.head.now):
		s.ripenAt(e.restsUntil)
		return noTurn
	case a == eventually && e.heldAfter < s.reliefs:
		return toHold
	default:
		return noTurn
	}
}

// A count is what is known of the room for one demand of an entry.
type count struct {
	needs *needs // of the group in those flavors; nil until it is needed
	// The bucket, if not nil, has ruled out so many pods, at one level of those needs.
	bucket *bucket
	pods   int64
	level  int
}

// lacksRoom reports whether a count rules out one demand of an entry, and then has its line watch
// that. Unless mayCount is set, it goes only by the counts that earlier refusals have left.
func (q *Queue) lacksRoom(e *entry, demand int, a access, mayCount bool) bool {
	c := &e.counts[demand]
	if c.needs == nil {
		confined, err := e.ticket.Confined(demand)
		if err != nil {
			return false
		}
		c.needs = needsOf(confined.Group())
	}
	if c.bucket == nil || c.bucket.dropped || c.pods <= c.bucket.most(a) {
		b, pods, level := q.retries.ruleOut(e, c.needs, c.level, a, mayCount)
		if b == nil {
			return false
		}
		c.bucket, c.pods, c.level = b, pods, level
	}
	key := gateKey{bucket: c.bucket, borrows: e.ticket.Borrows(), short: e.RunTime > 0}
	if key.short && c.pods <= c.bucket.most(backfill) { // it is the time that keeps it out
		key.short = false
		q.lines.gates.note(e, gateKey{}, int64(e.RunTime))
	}
	q.lines.gates.note(e, key, c.pods)
	return true
}
