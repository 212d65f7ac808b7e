package quota

import (
	"cmp"
	"iter"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/admit"
	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Turn says which of some groups is to be decided next.
type Turn struct {
	// Index is that of the group.
	Index int
	// Blocked is nil unless its queue is strict and an earlier group there has not started. It is
	// then the group's result, which is Waiting, and there is nothing to decide.
	Blocked *gang.Result
}

// Turns yields each of some groups once, in the order in which to decide them. Apply each plan to
// snap before the next turn, since the order depends on what the queues use by then. The queues
// themselves must not change meanwhile. For groups that come and go, use a muster.Queue.
//
// Groups of no queue come first, as they were given. Those of one queue are in order of their
// priority in it, and then as they were given. Between queues the order is the package's.
func Turns(snap *snapshot.Snapshot, groups []*snapshot.PodGroup) iter.Seq[Turn] {
	return func(yield func(Turn) bool) {
		s := &sequence{snap: cmp.Or(snap, new(snapshot.Snapshot)), lines: map[string]*line{}}
		s.view = forest.NewView(ledger.Read(s.snap).Forest())
		for i, group := range groups {
			if !s.add(i, group) && !yield(Turn{Index: i}) {
				return
			}
		}
		s.arrange()
		for w := s.next(); w != nil; w = s.next() {
			l, turn := s.lines[w.Group().Queue], Turn{Index: w.index}
			if l.blocker != nil && w.ticket.Starts() {
				blocked := admit.Behind(w.Group(), l.blocker)
				turn.Blocked = &blocked
			}
			if !yield(turn) {
				return
			}
			s.finish(l, w)
		}
	}
}

// A sequence is one loop over Turns.
type sequence struct {
	snap    *snapshot.Snapshot
	seen    ledger.History
	view    *forest.View
	order   admit.Order
	waiting []*waiter // by rank, once they are arranged
	lines   map[string]*line
}

type waiter struct {
	*gang.Prepared
	index  int
	rank   uint64
	ticket *admit.Ticket
}

// A line has the groups of one queue that are yet to have their turn.
type line struct {
	seat    *admit.Seat
	waiting []*waiter
	blocker *snapshot.PodGroup // the first that did not start, if the queue is strict
}

// add reports whether a group is in a queue and is valid. The others' turns report their faults.
func (s *sequence) add(index int, group *snapshot.PodGroup) bool {
	if group == nil || group.Queue == "" {
		return false
	}
	prepared, err := gang.Prepare(group)
	if err == nil {
		s.waiting = append(s.waiting, &waiter{Prepared: prepared, index: index, ticket: admit.NewTicket(s.view, s.snap, prepared)})
	}
	return err == nil
}

func (s *sequence) arrange() {
	slices.SortStableFunc(s.waiting, func(a, b *waiter) int {
		switch {
		case a.ticket.Extras == b.ticket.Extras:
			return cmp.Compare(b.Group().PriorityInQueue(), a.Group().PriorityInQueue())
		case a.ticket.Extras:
			return 1
		default:
			return -1
		}
	})
	for rank, w := range s.waiting {
		name := w.Group().Queue
		if s.lines[name] == nil {
			l := new(line)
			l.seat, s.lines[name] = s.order.Seat(s.view.Node(name), l.bid), l
			l.seat.Enter(admit.Standing{})
		}
		w.rank, s.lines[name].waiting = uint64(rank), append(s.lines[name].waiting, w)
	}
}

func (l *line) bid() *admit.Bid {
	if len(l.waiting) == 0 {
		return nil
	}
	bid := l.waiting[0].ticket.Bid(l.waiting[0].rank)
	return &bid
}

// next returns nil once all have had their turn. It takes time in proportion to the queues after a
// change to the snapshot, and otherwise to their logarithm.
func (s *sequence) next() *waiter {
	if store := ledger.Read(s.snap); store.History() != s.seen {
		s.seen = store.History()
		s.view.FollowAll(store.Forest())
		s.order.Clear()
		for _, l := range s.lines { // ranks break all ties, so this order does not matter
			l.seat.Enter(admit.Standing{})
		}
	}
	if bid := s.order.First(); bid != nil {
		return s.waiting[bid.Rank]
	}
	return nil
}

func (s *sequence) finish(l *line, w *waiter) {
	l.waiting = l.waiting[1:]
	l.seat.Enter(admit.Standing{})
	if queue, ok := s.snap.Queue(w.Group().Queue); ok && queue.Strict && l.blocker == nil {
		view := forest.NewView(ledger.Read(s.snap).Forest())
		if admit.NewTicket(view, s.snap, w.Prepared).Starts() {
			l.blocker = w.Group()
		}
	}
}
