package queue

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// An Entry is a muster.Entry.
type Entry struct {
	Group   *snapshot.PodGroup
	Created time.Time
	RunTime time.Duration
}

// Options are muster.QueueOptions. SchedulerFor must be set before Next is called.
type Options struct {
	Compare      func(a, b Entry) int
	Admit        func(Entry) bool
	SchedulerFor func(*snapshot.PodGroup) (Scheduler, error)
	NoBackfill   bool
	Lookahead    int
	MaxHold      time.Duration
	MinRunTime   time.Duration
}

// A Queue is a muster.Queue. The zero value is empty.
type Queue struct {
	Options

	entries list
	byName  map[name]*entry

	retries  retries
	lines    lines
	evictors evictors
	choices  choices
	hold     *heldRoom // nil if the last round had no head
	round    round

	seen ledger.History // the cluster at the last call of Next
	// last is the latest entry to be decided on that cluster with no hold in its way.
	last *entry
}

// A name is that of a group or a pod.
type name struct{ namespace, name string }

// An entry is an Entry, with what each part of the queue keeps of it.
type entry struct {
	Entry
	name     name
	prepared *gang.Prepared
	// rank is its place in the order. Only Push and Reorder call Compare, whose answers may
	// change at any time.
	rank uint64

	scheduler Scheduler // of its last turn; nil if there was none
	retryState
	holdState
	lineState // zero unless its group is in a queue
}

func newEntry(given Entry) (*entry, error) {
	prepared, err := gang.Prepare(given.Group)
	if err != nil {
		return nil, err
	}
	return &entry{Entry: given, name: nameOf(given.Group), prepared: prepared}, nil
}

func nameOf(g *snapshot.PodGroup) name {
	if g.Name == "" {
		for pod := range g.Members() {
			return name{g.Namespace, "pod/" + pod.Name}
		}
	}
	return name{g.Namespace, g.Name}
}

func (o *Options) compare(a, b *entry) int {
	priority := cmp.Compare(b.Group.Priority, a.Group.Priority)
	switch first, second := a.Group.Queue != "", b.Group.Queue != ""; {
	case first && second:
		priority = cmp.Compare(b.Group.PriorityInQueue(), a.Group.PriorityInQueue())
	case first:
		return 1
	case second:
		return -1
	}
	order := cmp.Or(priority, a.Created.Compare(b.Created))
	if o.Compare != nil {
		order = o.Compare(a.Entry, b.Entry)
	}
	return cmp.Or(order, strings.Compare(a.name.namespace, b.name.namespace), strings.Compare(a.name.name, b.name.name))
}

// Len returns the number of entries.
func (q *Queue) Len() int { return len(q.entries) }

// Entries returns the entries in order.
func (q *Queue) Entries() []Entry {
	entries := make([]Entry, len(q.entries))
	for i, e := range q.entries {
		entries[i] = e.Entry
	}
	return entries
}

// Push adds an entry, or replaces the one of the same name.
func (q *Queue) Push(given Entry) error {
	e, err := newEntry(given)
	if err != nil {
		return err
	}
	if q.byName == nil {
		q.byName = map[name]*entry{}
	}
	i, _ := slices.BinarySearchFunc(q.entries, e, q.compare) // first, so that a hook's panic changes nothing
	q.entries.insertAndRank(i, e)
	q.Remove(e.name.namespace, e.name.name)
	q.byName[e.name], q.retries.lines = e, &q.lines
	if e.Group.Queue != "" {
		q.lines.add(e)
	}
	q.retries.wake(e)
	q.round = round{}
	return nil
}

// Remove removes an entry, and reports whether there was one.
func (q *Queue) Remove(namespace, group string) bool {
	e, ok := q.byName[name{namespace, group}]
	if ok {
		q.drop(e)
		q.round = round{}
	}
	return ok
}

func (q *Queue) drop(e *entry) {
	delete(q.byName, e.name)
	q.entries.remove(e)
	q.retries.remove(e)
	q.choices.remove(e)
	if e.line != nil {
		q.lines.remove(e)
	}
	if q.hold.isFor(e) {
		q.hold = nil
	}
}

// Wake gives an entry another turn, and reports whether there is one.
func (q *Queue) Wake(namespace, group string) bool {
	e, ok := q.byName[name{namespace, group}]
	if ok {
		q.wake(e)
	}
	return ok
}

func (q *Queue) wake(e *entry) {
	q.retries.forget(e)
	if q.hold.isFor(e) {
		q.hold.broken = true // its hooks may no longer allow that room
	}
	q.round = round{}
}

// Reorder sorts the entries again.
func (q *Queue) Reorder() {
	q.entries = slices.SortedFunc(slices.Values(q.entries), q.compare) // a copy, in case the hook panics
	q.entries.rankAll()
	q.retries.sort()
	q.choices.sort()
	q.lines.sort()
	q.round = round{}
}
