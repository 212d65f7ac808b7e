package queue

import (
	"context"
	"time"

	"github.com/muster/muster/internal/admit"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/snapshot"
)

// A headState is what the entries of the lines must know of the hold.
type headState struct {
	hold *heldRoom // nil if there is no head
	// yields is set if the head would borrow, and so gives way to an entry that would not.
	yields bool
	window time.Duration
	now    time.Time
}

// access returns the room that an entry of a line may use, if the head is not in that line. It is
// eventually if the entry could be the head.
func (h *headState) access(borrows, short bool) access {
	switch {
	case h.hold == nil || h.yields && !borrows:
		return eventually
	case short && h.window > 0:
		return backfill
	default:
		return outsideHold
	}
}

func (q *Queue) lineAccess(e *entry) access {
	h, borrows := &q.lines.head, e.ticket.Borrows()
	a := h.access(borrows, e.endsWithin(h.window))
	if h.hold != nil && h.hold.head.line == e.line && e.rank <= h.hold.head.rank && (h.yields || !borrows) {
		a = eventually
	}
	switch {
	case q.hold.isFor(e) || !e.ticket.Starts() && h.hold == nil:
		return anywhere
	case !e.ticket.Starts(): // it cannot be the head
		return h.access(true, e.endsWithin(h.window))
	default:
		return a
	}
}

// nextInLines is Next for the entries of the lines, once the round is over.
func (q *Queue) nextInLines(ctx context.Context, snap *snapshot.Snapshot, now time.Time) (Decision, bool, error) {
	s := &q.lines
	if err := q.keepHead(ctx, snap, now); err != nil {
		return Decision{}, false, err
	}
	for {
		q.noteHead(now)
		if !s.passing {
			q.beginPass()
		}
		bid := s.order.First()
		if bid == nil {
			s.endPass()
			return Decision{}, false, nil
		}
		e := q.entries.first(bid.Rank)
		if !e.line.awake {
			s.scanAgain(e.line)
		}
		e.line.seat.Enter(admit.Standing{}) // whatever becomes of this bid, the line may have another
		switch t := q.turnOf(e); {
		case t == noTurn: // a count has been made since its bid
		case q.Admit != nil && !q.Admit(e.Entry):
			e.passed, s.passed = true, append(s.passed, e)
		case t != toHold:
			return q.decideInLine(ctx, snap, now, e, t)
		default:
			if err := q.holdInLine(ctx, snap, now, e); err != nil {
				return Decision{}, false, err
			}
		}
	}
}

// endPass has Admit asked again, in the next call, about those that it refused.
func (s *lines) endPass() {
	for _, e := range s.passed {
		e.passed, s.passing = false, false
	}
	s.passed = nil
}

// noteHead begins a new pass if the hold is not what the last one knew.
func (q *Queue) noteHead(now time.Time) {
	s := &q.lines
	h := headState{hold: q.hold, now: now}
	if h.hold != nil {
		head := h.hold.head
		h.yields, h.window = head.line != nil && head.ticket.Borrows(), q.window(now)
		q.retries.setHold(h.hold)
	}
	if h.hold != s.head.hold || h.yields != s.head.yields || h.window > s.head.window {
		s.changed(true)
	}
	s.head = h
}

// keepHead ends the hold of a head that is in a line, unless it still has its quota and its place.
func (q *Queue) keepHead(ctx context.Context, snap *snapshot.Snapshot, now time.Time) error {
	if q.hold == nil || q.hold.head.line == nil {
		return nil
	}
	e := q.hold.head
	if e.ticket == nil {
		q.renewTicket(e)
	}
	demand := e.ticket.DemandOf(e.confined)
	if demand < 0 || !e.ticket.Starts() || !admit.Available(q.lines.monitor.Node(e.line.name), e.ticket.Demands[demand]) ||
		q.Admit != nil && !q.Admit(e.Entry) || e.line.strict && e.line.scan.blocker != nil && e.line.scan.blocker.rank < e.rank {
		q.hold = nil
		return nil
	}
	_, err := q.holdFor(ctx, snap, now, e)
	return err
}

// holdInLine makes an entry the head, in the first flavors that have quota and could have room.
func (q *Queue) holdInLine(ctx context.Context, snap *snapshot.Snapshot, now time.Time, e *entry) error {
	e.heldAfter = q.lines.reliefs
	for i, demand := range e.ticket.Demands {
		if !admit.Available(e.line.node, demand) || q.lacksRoom(e, i, eventually, true) {
			continue
		}
		confined, err := e.ticket.Quorum(i)
		if err != nil { // which its turn has reported
			continue
		}
		e.confined = confined
		if answer, err := q.holdFor(ctx, snap, now, e); err != nil || answer == budget.Yes {
			return err
		}
	}
	return nil
}

// decideInLine gives an entry its turn, on the terms of the queue.
func (q *Queue) decideInLine(ctx context.Context, snap *snapshot.Snapshot, now time.Time, e *entry, t turn) (Decision, bool, error) {
	s := &q.lines
	terms := &admit.Terms{QuorumOnly: s.entries > 1 && !e.ticket.Extras, NoVictims: q.evictors.started[e.name]}
	if t == toTell {
		terms.Behind = e.line.scan.blocker.Group
	}
	if q.MinRunTime > 0 {
		terms.StartedBy = now.Add(-q.MinRunTime)
	}
	a := min(q.lineAccess(e), anywhere)
	d, ok, err := q.decide(ctx, snap, now, e, a, terms.On(e.prepared))
	q.evictors.note(e.name, &d.Result.Plan)
	if !ok || q.byName[e.name] != e {
		return d, ok, err
	}
	e.fresh, e.refused = false, e.list == nil
	if !terms.Spared.IsZero() {
		s.ripenAt(terms.Spared.Add(q.MinRunTime))
	}
	if e.refused && t != toTell {
		e.triedAfter, e.relievedAfter = s.changes, s.reliefs
		if !terms.NoVictims {
			q.shareRefusal(e, a)
		}
	} else {
		e.triedAfter, e.relievedAfter = -1, -1
	}
	e.heldAfter = -1
	// Counts are made even if quota was the cause, so that its coming free gives no turn without room.
	for i := 0; e.refused && i < len(e.counts); i++ {
		q.lacksRoom(e, i, a, true)
	}
	return d, true, nil
}
