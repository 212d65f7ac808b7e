package muster

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/muster/muster/internal/queue"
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
	// Compare orders the entries. Nil is by priority,
	// then the oldest first. Ties go by namespace and name. If its answers change,
	// call [Queue.Reorder].
	Compare func(a, b Entry) int
	// Admit, if not nil, is asked each time an entry's turn comes. An entry that
	// it refuses is passed over and holds no room.
	Admit func(Entry) bool
	// SchedulerFor, if not nil, chooses each group's scheduler, as by its profile. An
	// error is the group's. A nil scheduler is the queue's own.
	//
	// Of the waiting groups that have one Profile and were given one scheduler, Next asks
	// again for the first. If the answer has changed, they all get a turn.
	SchedulerFor func(*snapshot.PodGroup) (*Scheduler, error)

	// NoBackfill keeps even short jobs out of the room that is held for the head.
	NoBackfill bool
	// Lookahead is how many entries behind a blocked head are considered. Zero is all.
	Lookahead int
	// MaxHold is how long room is held for one head. It then holds nothing for as long
	// again, though it starts if it fits. Its next hold avoids, if it can, the pods that
	// outlasted this one. Zero is no limit.
	MaxHold time.Duration
	// MinRunTime keeps a pod from being evicted for a group of another queue until it has run
	// for so long, going by [snapshot.Pod.Started].
	MinRunTime time.Duration
}

// A Queue says which group is decided next, and keeps small jobs from starving a
// large one. It is for one goroutine.
//
// The first entry that does not fit is the head. The room in which it can start
// soonest, going by [snapshot.Pod.Ends], is held for it. Later entries may use any
// other room, and that room too if their RunTime ends before the head could start.
// A group that would not fit even once all pods had ended holds nothing, and the
// next one is the head.
//
// A group that was refused is decided again only after a change that could let it
// start, so a change costs about the same however many wait.
//
// Groups that are charged to a [snapshot.Queue] come after all others. Compare orders those of
// one such queue, and between queues they take turns as package quota describes. Each is given
// its quorum first, and extra pods only once no other quorum can start. One that has quota but no
// room can be the head, and gives way only to an earlier one of its queue or, if it would borrow,
// to one that would not. Lookahead does not apply to them. So that evictions come to an end,
// one that has started by evicting, and is pushed again, evicts no more until some other pod has ended.
type Queue struct {
	inner queue.Queue
}

// NewQueue returns an empty queue. A nil scheduler is the default one.
func NewQueue(scheduler *Scheduler, options QueueOptions) *Queue {
	o := queue.Options{
		SchedulerFor: schedulerFor(scheduler, options.SchedulerFor),
		NoBackfill:   options.NoBackfill, Lookahead: options.Lookahead, MaxHold: options.MaxHold, MinRunTime: options.MinRunTime,
	}
	if options.Compare != nil {
		o.Compare = func(a, b queue.Entry) int { return options.Compare(Entry(a), Entry(b)) }
	}
	if options.Admit != nil {
		o.Admit = func(e queue.Entry) bool { return options.Admit(Entry(e)) }
	}
	return &Queue{queue.Queue{Options: o}}
}

// Len returns the number of entries.
func (q *Queue) Len() int { return q.inner.Len() }

// Entries yields, in order, the entries that the queue has when the loop begins.
func (q *Queue) Entries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, e := range q.inner.Entries() {
			if !yield(Entry(e)) {
				return
			}
		}
	}
}

// Push adds an entry, or replaces the one of the same namespace and name. The error
// is for a group that is not valid.
func (q *Queue) Push(entry Entry) error { return q.inner.Push(queue.Entry(entry)) }

// Remove removes an entry, with any room that it holds, and reports whether there
// was one.
func (q *Queue) Remove(namespace, name string) bool { return q.inner.Remove(namespace, name) }

// Wake gives an entry another turn, and reports whether there is one of that name. It is
// for a change that no snapshot shows, such as one to what a Filter allows.
func (q *Queue) Wake(namespace, name string) bool { return q.inner.Wake(namespace, name) }

// Reorder sorts the entries again, for a Compare whose answers have changed.
func (q *Queue) Reorder() { q.inner.Reorder() }

// A Decision is the outcome of one entry's turn.
type Decision struct {
	Entry Entry
	// Result is zero if there is an Err, which is why the group cannot be judged.
	Result Result
	Err    error
	// HeldFor is the head's group if the room that is held for it is what keeps this one
	// out, and otherwise nil. The explanation then begins by saying so.
	HeldFor *snapshot.PodGroup
}

// Next decides the first entry that is new, or that some change since its last turn could
// let start, or returns false if there is none. Apply the decision's plan to snap, or commit
// it and fork again, and call Next until it returns false. The error is the context's.
//
// An entry leaves the queue once a plan binds all of its pods without waiting, so
// push it again if that plan cannot be applied. The plan's pods start now, and end
// after the entry's RunTime.
//
// Time is a change too, and [Queue.Due] says when.
func (q *Queue) Next(ctx context.Context, snap *snapshot.Snapshot, now time.Time) (Decision, bool, error) {
	if snap == nil {
		return Decision{}, false, &snapshot.Error{Code: snapshot.ErrInvalid, Object: "decision", Detail: "needs a snapshot"}
	}
	if q.inner.SchedulerFor == nil { // the zero value
		q.inner.SchedulerFor = schedulerFor(nil, nil)
	}
	d, ok, err := q.inner.Next(ctx, snap, now)
	return Decision{Entry(d.Entry), d.Result, d.Err, d.HeldFor}, ok, err
}

// Due returns the next time after now at which to call Next even if nothing changes, and whether
// there is one. It is when a pod in the way of the head is late, so that the hold may move, when a
// hold reaches MaxHold, or when a borrower has had its MinRunTime. Ask once Next has returned false.
func (q *Queue) Due(now time.Time) (time.Time, bool) {
	due := q.inner.Due(now)
	return due, !due.IsZero()
}

// schedulerFor returns what chooses each group's scheduler. Both arguments may be nil.
func schedulerFor(own *Scheduler, choose func(*snapshot.PodGroup) (*Scheduler, error)) func(*snapshot.PodGroup) (queue.Scheduler, error) {
	if own == nil {
		own = New(Options{})
	}
	return func(group *snapshot.PodGroup) (queue.Scheduler, error) {
		if choose == nil {
			return queueScheduler{own}, nil
		}
		chosen, err := choose(group)
		if err != nil {
			return nil, err
		}
		return queueScheduler{cmp.Or(chosen, own)}, nil
	}
}

// A queueScheduler is a Scheduler as package queue asks for it.
type queueScheduler struct{ *Scheduler }

func (s queueScheduler) Settings() queue.Settings {
	return queue.Settings{Gang: s.options.Gang, Preempt: s.options.Preempt, NoPreempt: s.options.NoPreempt, Custom: s.verify}
}
