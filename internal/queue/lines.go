package queue

import (
	"slices"
	"time"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/admit"
	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/snapshot"
)

// lines have the entries whose groups are in a queue of the snapshot, a line for each. Their order
// depends on what the queues use, so they take no part in the round.
//
// A line in which no entry is due sleeps behind gates. A change costs time for each gate, and for
// the lines behind those that it opens, but a line's entries are read only if it could be the first.
type lines struct {
	byName  map[string]*line
	entries int
	awake   []*line // and some that have gone to sleep since the pass began

	monitor *admit.Monitor // nil until it is needed, and after a change to the queues
	order   admit.Order
	gates   gates

	// changes counts those after which an entry may be decided again, and reliefs those among them
	// that can help one which evicts nobody.
	changes, reliefs int
	// A pass lasts while no entry can become due. passing is false if the next call must begin one.
	pass    int
	passing bool
	passed  []*entry // those that Admit has refused in it
	// ripe is when a pod that a refusal spared will have run for long enough, or a head that
	// reached MaxHold may hold room again. It is zero if there is none.
	ripe time.Time
	head headState
}

// A line is the entries of one queue.
type line struct {
	name    string
	entries list

	// These last as long as the monitor.
	node   *forest.Node
	seat   *admit.Seat
	strict bool

	awake, listed bool   // the latter if it is in lines.awake
	needs         []need // of its entries, as of its last scan
	watches       []watch
	// best is a standing that none of its entries beats, if bestKnown is set.
	best      admit.Standing
	bestKnown bool
	scan      scan
	alike     alike
}

// A lineState is what a line keeps of one entry.
type lineState struct {
	line   *line
	ticket *admit.Ticket // nil until it is needed
	// It is fresh if it is new or was woken, refused if it waits for quota or room, and otherwise in a
	// list of retries.
	fresh, refused, passed bool
	// triedAfter and relievedAfter are the counts of lines at its last turn, and heldAfter that of
	// reliefs when no room could be held for it.
	triedAfter, relievedAfter, heldAfter int
	counts                               []count // by demand
	// confined is its group in the flavors that room was last held in.
	confined *gang.Prepared
}

func (s *lines) add(e *entry) {
	name := e.Group.Queue
	if s.byName == nil {
		s.byName = map[string]*line{}
	}
	if s.byName[name] == nil {
		s.byName[name] = &line{name: name}
	}
	e.line = s.byName[name]
	e.line.entries.add(e)
	s.entries++
}

func (s *lines) remove(e *entry) {
	l := e.line
	l.entries.remove(e)
	s.entries--
	s.rouse(l)
	if len(l.entries) == 0 {
		l.unwatch()
		l.awake = false
		delete(s.byName, l.name)
	}
	if s.entries == 0 {
		*s = lines{}
	}
}

// wake gives an entry a turn.
func (s *lines) wake(e *entry) {
	e.fresh, e.refused, e.ticket, e.counts = true, false, nil, nil
	e.line.alike = alike{} // a hook may now allow more
	s.rouse(e.line)
}

// rouse has a line read in the next pass, and begins that.
func (s *lines) rouse(l *line) {
	s.scanAgain(l)
	s.passing = false
}

// scanAgain has a line read from its first entry when it is next asked for a bid.
func (s *lines) scanAgain(l *line) {
	s.keepAwake(l)
	l.scan.pass, l.bestKnown = 0, false
}

func (s *lines) keepAwake(l *line) {
	l.awake = true
	if !l.listed {
		l.listed, s.awake = true, append(s.awake, l)
	}
}

func (s *lines) sort() {
	for _, l := range s.byName {
		l.entries.sort()
		s.rouse(l)
	}
}

// changed notes a change after which entries that were refused may start.
func (s *lines) changed(relief bool) {
	s.changes, s.passing = s.changes+1, false
	if relief {
		s.reliefs++
	}
}

// ripenAt has the time count as a change.
func (s *lines) ripenAt(t time.Time) {
	if s.ripe.IsZero() || t.Before(s.ripe) {
		s.ripe = t
	}
}

// update follows the changes to the cluster, which may be none, and the time.
func (s *lines) update(snap *snapshot.Snapshot, c *changes, now time.Time) {
	if s.entries == 0 {
		return
	}
	if !s.ripe.IsZero() && !now.Before(s.ripe) {
		s.ripe = time.Time{}
		s.changed(true)
	}
	if !c.none() {
		// A pod gives up its quota as soon as it is being deleted.
		s.changed(c.frees() || c.objects || slices.ContainsFunc(c.pods, func(p podChange) bool { return p.onlyTerminating }))
	}
	if s.monitor == nil || c.unknown || c.queues {
		s.reset(snap)
		return
	}
	var names []string
	for _, p := range c.pods {
		for _, pod := range [...]*snapshot.Pod{p.before, p.after} {
			if pod != nil && !p.onlyTimes && pod.Queue() != "" {
				names = append(names, pod.Queue())
			}
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	s.monitor.Update(snap, names)
	for _, name := range names {
		if l := s.byName[name]; l != nil {
			s.rouse(l)
		}
	}
}

// reset forgets all that depends on the queues.
func (s *lines) reset(snap *snapshot.Snapshot) {
	s.monitor, s.order, s.gates = admit.NewMonitor(snap), admit.Order{}, gates{}
	for _, l := range s.byName {
		l.seat, l.needs, l.watches = nil, nil, nil
		for _, e := range l.entries {
			e.ticket, e.counts = nil, nil
		}
		s.rouse(l)
	}
}

// beginPass enters in the order the lines that are awake, or behind a gate that is open.
func (q *Queue) beginPass() {
	s := &q.lines
	s.pass, s.passing = s.pass+1, true
	s.order.Clear()
	s.awake = slices.DeleteFunc(s.awake, func(l *line) bool {
		l.listed = l.awake
		return !l.awake
	})
	for _, l := range s.awake {
		q.enter(l)
	}
	s.gates.eachOpen(q.level, q.enter)
}

func (q *Queue) enter(l *line) {
	s := &q.lines
	if l.seat == nil {
		queue, found := q.retries.snap.Queue(l.name)
		l.node, l.strict = s.monitor.Node(l.name), found && queue.Strict
		l.seat = s.order.Seat(l.node, func() *admit.Bid { return q.bidOf(l) })
	}
	if !l.bestKnown {
		l.best, l.bestKnown = l.seat.Best(nil), true
	}
	if !l.seat.Entered() {
		l.seat.Enter(l.best.At(l.entries[0].rank))
	}
}
