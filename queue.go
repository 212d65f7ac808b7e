package muster

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// An Entry is a group that waits in a Queue.
type Entry struct {
	// Group must not be modified while it is queued. One without a name goes by "pod/"
	// and that of its first pod.
	Group   *snapshot.PodGroup
	Created time.Time
	// RunTime is how long it will run at most, or zero if that is not known.
	RunTime time.Duration
}

// QueueOptions configure a Queue. The zero value is the default.
type QueueOptions struct {
	// Compare orders the entries, for fair share and the like. Nil is by priority,
	// then the oldest first. Ties go by namespace and name. If its answers change,
	// call [Queue.Reorder].
	Compare func(a, b Entry) int
	// Admit, if not nil, is asked each time an entry's turn comes, for quota and the
	// like. An entry that it refuses is passed over and holds no room.
	Admit func(Entry) bool
	// SchedulerFor, if not nil, chooses each group's scheduler, as by its profile. An
	// error is the group's. A nil scheduler is the queue's own.
	SchedulerFor func(*snapshot.PodGroup) (*Scheduler, error)

	// NoBackfill keeps even short jobs out of the room that is held for the head.
	NoBackfill bool
	// Lookahead is how many entries behind a blocked head are considered. Zero is all.
	Lookahead int
}

// A Queue says which group is decided next, and keeps small jobs from starving a
// large one. It is for one goroutine.
//
// The first entry that does not fit is the head. The room in which it can start
// soonest, going by [snapshot.Pod.Ends], is held for it. Later entries may use any
// other room, and that room too if their RunTime ends before the head could start.
// A group that would not fit even once all pods had ended holds nothing, and the
// next one is the head.
type Queue struct {
	scheduler *Scheduler
	options   QueueOptions

	entries []*queued // in order
	byName  map[groupName]*queued

	// A round is the calls of Next from the front of the queue to its end. It starts
	// again when the entries or the cluster change.
	round struct {
		version ledger.Version
		next    int
		head    *queued
		behind  int // entries considered since the head
	}
}

type groupName struct{ namespace, name string }

type queued struct {
	Entry
	name     groupName
	prepared *gang.Prepared
	// sociable is set if pods that start could help it.
	sociable bool

	// tried is what it was last decided against, and blocked is set if it did not fit.
	tried   *circumstances
	blocked bool
	hold    *hold // nil until it has been the head
}

// circumstances are all that could make a decision come out better than before.
type circumstances struct {
	version ledger.Version
	hold    *hold
}

// NewQueue returns an empty queue. A nil scheduler is the default one.
func NewQueue(scheduler *Scheduler, options QueueOptions) *Queue {
	return &Queue{scheduler: scheduler, options: options}
}

func (q *Queue) schedulerFor(e *queued) (*Scheduler, error) {
	if q.options.SchedulerFor != nil {
		if own, err := q.options.SchedulerFor(e.Group); own != nil || err != nil {
			return own, err
		}
	}
	if q.scheduler == nil {
		q.scheduler = New(Options{})
	}
	return q.scheduler, nil
}

// Len returns the number of entries.
func (q *Queue) Len() int { return len(q.entries) }

// Push adds an entry, or replaces the one of the same namespace and name. The error
// is for a group that is not valid.
func (q *Queue) Push(entry Entry) error {
	prepared, err := gang.Prepare(entry.Group)
	if err != nil {
		return err
	}
	if q.byName == nil {
		q.byName = map[groupName]*queued{}
	}
	e := &queued{Entry: entry, name: nameOf(entry.Group), prepared: prepared, sociable: (*solve.Prepared)(prepared).Sociable()}
	i, _ := slices.BinarySearchFunc(q.entries, e, q.compare) // first, so that a hook's panic changes nothing
	q.entries = slices.Insert(q.entries, i, e)
	q.Remove(e.name.namespace, e.name.name)
	q.byName[e.name] = e
	q.restart()
	return nil
}

func nameOf(g *snapshot.PodGroup) groupName {
	if g.Name == "" {
		for pod := range g.Members() {
			return groupName{g.Namespace, "pod/" + pod.Name}
		}
	}
	return groupName{g.Namespace, g.Name}
}

// Remove removes an entry, with any room that it holds, and reports whether there
// was one.
func (q *Queue) Remove(namespace, name string) bool {
	e, ok := q.byName[groupName{namespace, name}]
	if ok {
		q.drop(slices.Index(q.entries, e))
		q.restart()
	}
	return ok
}

func (q *Queue) drop(i int) {
	delete(q.byName, q.entries[i].name)
	q.entries = slices.Delete(q.entries, i, i+1)
}

// Reorder sorts the entries again, for a Compare whose answers have changed.
func (q *Queue) Reorder() {
	slices.SortFunc(q.entries, q.compare)
	q.restart()
}

func (q *Queue) compare(a, b *queued) int {
	order := cmp.Or(cmp.Compare(b.Group.Priority, a.Group.Priority), a.Created.Compare(b.Created))
	if q.options.Compare != nil {
		order = q.options.Compare(a.Entry, b.Entry)
	}
	return cmp.Or(order, strings.Compare(a.name.namespace, b.name.namespace), strings.Compare(a.name.name, b.name.name))
}

func (q *Queue) restart() { q.round.next, q.round.head, q.round.behind = 0, nil, 0 }

// A Decision is the outcome of one entry's turn.
type Decision struct {
	Entry Entry
	// Result is zero if there is an Err, which is why the group cannot be judged.
	Result Result
	Err    error
}

// Next decides the first entry for which something has changed since its last turn,
// or returns false if there is none. Apply the decision's plan to snap, or commit it
// and fork again, and call Next until it returns false. The error is the context's.
//
// An entry leaves the queue once a plan binds all of its pods without waiting, so
// push it again if that plan cannot be applied. The plan's pods start now, and end
// after the entry's RunTime.
func (q *Queue) Next(ctx context.Context, snap *snapshot.Snapshot, now time.Time) (Decision, bool, error) {
	if snap == nil {
		return Decision{}, false, &snapshot.Error{Code: snapshot.ErrInvalid, Object: "decision", Detail: "needs a snapshot"}
	}
	versions := ledger.Read(snap).Versions
	if q.round.version != versions.Changed {
		q.round.version = versions.Changed
		q.restart()
	}
	for r := &q.round; r.next < len(q.entries) && (q.options.Lookahead <= 0 || r.behind < q.options.Lookahead); r.next++ {
		e := q.entries[r.next]
		if q.options.Admit != nil && !q.options.Admit(e.Entry) {
			continue
		}
		if c := q.circumstances(e, versions); e.tried == nil || *e.tried != c {
			return q.decide(ctx, snap, now, c)
		}
		if err := q.pass(ctx, snap, e); err != nil {
			return Decision{}, false, err
		}
	}
	q.restart()
	return Decision{}, false, nil
}

func (q *Queue) circumstances(e *queued, versions ledger.Versions) circumstances {
	c := circumstances{version: versions.Eased}
	if e.sociable {
		c.version = versions.Changed
	}
	if q.round.head != nil {
		c.hold = q.round.head.hold
	}
	return c
}

// pass goes by an entry that stays, which becomes the head if it is the first that
// waiting can help.
func (q *Queue) pass(ctx context.Context, snap *snapshot.Snapshot, e *queued) (err error) {
	switch {
	case q.round.head != nil:
		q.round.behind++
	case e.blocked:
		if e.hold, err = q.holdFor(ctx, snap, e); err == nil && len(e.hold.pods) > 0 {
			q.round.head = e
		}
	}
	return err
}

// decide gives the next entry its turn.
func (q *Queue) decide(ctx context.Context, snap *snapshot.Snapshot, now time.Time, c circumstances) (Decision, bool, error) {
	e := q.entries[q.round.next]
	result, err := q.schedule(ctx, snap, now, e, c.hold)
	if ctx.Err() != nil && len(result.Plan.Bindings) == 0 {
		return Decision{}, false, ctx.Err()
	}
	if result.Plan.Started = now; e.RunTime > 0 {
		result.Plan.Ends = now.Add(e.RunTime)
	}
	e.tried, e.blocked = &c, result.Verdict == Unschedulable || result.Verdict == Undecided
	if result.Verdict == Scheduled && len(result.Plan.WaitFor) == 0 && allBound(snap, result.Plan) {
		q.drop(q.round.next)
	}
	return Decision{e.Entry, result, err}, true, nil
}

func (q *Queue) schedule(ctx context.Context, snap *snapshot.Snapshot, now time.Time, e *queued, h *hold) (Result, error) {
	scheduler, err := q.schedulerFor(e)
	if err != nil {
		return Result{}, err
	}
	if h == nil {
		return scheduler.SchedulePrepared(ctx, snap, e.prepared)
	}
	if !q.options.NoBackfill && e.RunTime > 0 && !h.until.IsZero() && !now.Add(e.RunTime).After(h.until) {
		// A plan that has to wait would start late, and so might end late.
		if result, err := scheduler.SchedulePrepared(ctx, snap, e.prepared); len(result.Plan.WaitFor) == 0 {
			return result, err
		}
	}
	result, err := scheduler.SchedulePrepared(ctx, h.on(snap), e.prepared)
	if result.Verdict == Unschedulable {
		result.Explanation.Message += "; room is held for " + h.name
	}
	return result, err
}

// allBound reports whether a plan leaves no member of its group pending.
func allBound(snap *snapshot.Snapshot, plan snapshot.Plan) bool {
	left := -len(plan.Bindings)
	var count func(*snapshot.PodGroup)
	count = func(g *snapshot.PodGroup) {
		for pod := range g.Members() {
			known, ok := snap.Pod(plan.Group.Namespace, pod.Name)
			if pod.Node == "" && !pod.Terminating && (!ok || known.Node == "" && !known.Terminating) {
				left++
			}
		}
		for _, sub := range g.Subgroups {
			count(sub)
		}
	}
	count(plan.Group)
	return left <= 0
}
