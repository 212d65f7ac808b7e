package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// A Decision is a muster.Decision.
type Decision struct {
	Entry   Entry
	Result  preempt.Result
	Err     error
	HeldFor *snapshot.PodGroup
}

// A round is the calls of Next from the front of the queue to its end. It starts again, as
// the zero value, when the entries or the cluster change.
type round struct {
	rank     uint64 // all before it have been passed
	pastHead bool
	behind   int // entries considered since the head
}

// An access is the room that an entry may use. Each has all of those before it, so a
// refusal with one stands for those too.
type access uint8

const (
	noAccess    access = iota
	outsideHold        // all but the room that is held
	backfill           // that too, if it is free now
	anywhere           // all: there is no hold ahead of it
	eventually         // all, once the running pods have ended: this is where room is held
	accesses
)

// Next decides the first entry that is due, or returns false if there is none.
func (q *Queue) Next(ctx context.Context, snap *snapshot.Snapshot, now time.Time) (Decision, bool, error) {
	q.catchUp(snap, now)
	d, ok, err := q.nextInRound(ctx, snap, now)
	if ok || err != nil || q.lines.entries == 0 {
		return d, ok, err
	}
	return q.nextInLines(ctx, snap, now)
}

// nextInRound is Next for the entries of no queue, which are ranked before the others.
func (q *Queue) nextInRound(ctx context.Context, snap *snapshot.Snapshot, now time.Time) (Decision, bool, error) {
	for e := q.candidate(now); e != nil && e.line == nil; e = q.candidate(now) {
		if q.Admit == nil || q.Admit(e.Entry) {
			a := q.access(e, now)
			q.retries.refine(e, a, false)
			if q.retries.due(e, a) {
				return q.decide(ctx, snap, now, e, a, e.prepared)
			}
			wasHead := q.hold.isFor(e)
			if q.round.pastHead {
				q.round.behind++
			} else if err := q.tryAsHead(ctx, snap, now, e); err != nil {
				return Decision{}, false, err
			}
			if q.hold.isFor(e) && !wasHead && e != q.last { // a new head is told what it is short of now
				q.round.pastHead = false
				return q.decide(ctx, snap, now, e, anywhere, e.prepared)
			}
		}
		q.round.rank = e.rank + 1
	}
	if !q.round.pastHead && q.hold != nil && q.hold.head.line == nil {
		q.hold = nil
	}
	q.round = round{}
	return Decision{}, false, nil
}

// Due returns the next time at which Next may have a decision though nothing has changed, or zero.
func (q *Queue) Due(now time.Time) (due time.Time) {
	times := []time.Time{q.lines.ripe}
	if h := q.hold; h != nil {
		if !h.nextEnd.IsZero() { // a pod is late only after its end, and is then given as long again
			times = append(times, h.nextEnd.Add(time.Second))
		}
		if q.MaxHold > 0 {
			times = append(times, h.since.Add(q.MaxHold))
		}
	}
	for _, t := range times {
		if t.After(now) && (due.IsZero() || t.Before(due)) {
			due = t
		}
	}
	return due
}

// catchUp tells each part what has changed since the last call.
func (q *Queue) catchUp(snap *snapshot.Snapshot, now time.Time) {
	var c changes
	if history := ledger.Read(snap).History(); history != q.seen {
		c.unknown = true // which costs nothing while no entry has been refused
		if q.retries.tracking() || q.evictors.started != nil {
			c = changesSince(snap, q.seen)
		}
		q.seen, q.last, q.round = history, nil, round{}
	}
	q.retries.update(snap, &c, q.entries)
	q.lines.update(snap, &c, now)
	q.evictors.update(&c)
	if h := q.hold; h != nil {
		h.update(snap, &c, q.retries.members)
		if h.outlived(now) || h.expired(now, q.MaxHold) {
			q.round = round{}
		}
	}
	q.choices.poll(q.SchedulerFor, q.wake)
}

// candidate returns the next entry of the round that may be due or the head, or nil.
func (q *Queue) candidate(now time.Time) *entry {
	switch r := q.round; {
	case !r.pastHead:
		return q.retries.first(r.rank, eventually, 0)
	case q.Lookahead <= 0:
		return q.retries.first(r.rank, outsideHold, q.window(now))
	case r.behind < q.Lookahead:
		return q.entries.first(r.rank)
	default:
		return nil
	}
}

// window returns the longest RunTime with which an entry may use the head's room.
func (q *Queue) window(now time.Time) time.Duration {
	if q.NoBackfill || q.hold.until.IsZero() {
		return 0
	}
	return q.hold.until.Sub(now)
}

func (e *entry) endsWithin(window time.Duration) bool { return e.RunTime > 0 && e.RunTime <= window }

func (q *Queue) access(e *entry, now time.Time) access {
	switch {
	case !q.round.pastHead:
		return anywhere
	case e.endsWithin(q.window(now)):
		return backfill
	default:
		return outsideHold
	}
}

// tryAsHead holds room for an entry that stays, if it was refused and waiting can help it.
func (q *Queue) tryAsHead(ctx context.Context, snap *snapshot.Snapshot, now time.Time, e *entry) error {
	if !q.hold.isFor(e) {
		q.retries.refine(e, eventually, true) // counting costs less than seeking room
	}
	if !q.retries.due(e, eventually) && !q.hold.isFor(e) {
		return nil
	}
	answer, err := q.holdFor(ctx, snap, now, e)
	switch {
	case answer == budget.Yes:
		q.round.pastHead = true
		q.retries.setHold(q.hold)
	case err == nil && !e.resting(now):
		q.retries.foundNoRoom(e, answer == budget.No)
	}
	return err
}

// decide gives an entry its turn.
func (q *Queue) decide(ctx context.Context, snap *snapshot.Snapshot, now time.Time, e *entry, a access, group *gang.Prepared) (Decision, bool, error) {
	scheduler, err := q.SchedulerFor(e.Group)
	d, on := Decision{Entry: e.Entry, Err: err}, snap
	if err == nil {
		d.Result, d.Err = scheduler.SchedulePrepared(ctx, snap, group)
	}
	plan := &d.Result.Plan
	// A plan that has to wait would start late, and so might end late.
	if a == anywhere || len(plan.Bindings) == 0 || a == backfill && len(plan.WaitFor) == 0 || q.hold.allowsFor(snap, *plan) {
		a = anywhere
	} else {
		on = q.hold.on(snap)
		q.decideOutsideHold(ctx, on, scheduler, group, &d)
	}
	if ctx.Err() != nil && len(plan.Bindings) == 0 {
		return Decision{}, false, ctx.Err()
	}
	plan.Started = now
	if e.RunTime > 0 {
		plan.Ends = now.Add(e.RunTime)
	}
	if d.Result.Verdict == gang.Scheduled && len(plan.WaitFor) == 0 && allBound(snap, *plan) {
		q.drop(e)
		return d, true, nil
	}
	q.choices.set(e, scheduler)
	q.retries.decided(e, &d, a, on)
	if !q.round.pastHead {
		q.last = e
	}
	return d, true, nil
}

// decideOutsideHold replaces a decision that has a plan by one on the cluster with the hold.
func (q *Queue) decideOutsideHold(ctx context.Context, held *snapshot.Snapshot, scheduler Scheduler, group *gang.Prepared, d *Decision) {
	work := d.Result.Work
	d.Result, d.Err = scheduler.SchedulePrepared(ctx, held, group)
	if d.Err != nil {
		return
	}
	d.Result.Work = d.Result.Work.Add(work)
	if d.Result.Verdict != gang.Unschedulable {
		return
	}
	cause := fmt.Sprintf("room is held for %q", q.hold.head.name.name)
	if until := q.hold.until; !until.IsZero() {
		cause += " until " + until.UTC().Format(time.RFC3339)
	}
	d.Result.Explanation.Message = cause + "; outside that room: " + d.Result.Explanation.Message
	d.HeldFor = q.hold.head.Group
}
