package queue

import (
	"errors"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/admit"
	"github.com/muster/muster/snapshot"
)

// retries knows which entries are worth a turn. Each entry is in a bucket if its last turn
// was a refusal, and otherwise in one of the lists.
type retries struct {
	lists [wakeKinds]list
	buckets
	members memberIndex // of those that have had a turn
	lines   *lines      // which have the entries of queues while those are woken or refused
}

// A wakeKind says when the entries of a list get a turn. All do when a member changes.
type wakeKind uint8

const (
	atOnce     wakeKind = iota // it is new, or was woken
	onMembers                  // and on nothing else
	onObjects                  // when a claim or a class may have changed
	onRoom                     // that too, when room comes free, and when its plan breaks
	onAnything                 // after every change
	wakeKinds
)

// A retryState is what retries keeps of one entry.
type retryState struct {
	list   *list // nil if it is in a bucket
	bucket *bucket
	// pods is how many of its bucket's demand it needs. level is the first of its minimums
	// that may still explain a refusal. That only rises, or whole buckets would go to and
	// fro as one resource and then another runs out.
	pods  int64
	level int

	plan     snapshot.Plan // with which it waits for its victims
	presence presence
	needs    *needs // nil until it has had a turn
	shape    *shape // nil until it is needed
}

// unfile takes an entry out of its list or bucket.
func (e *entry) unfile() {
	if e.list != nil {
		e.list.remove(e)
	}
	if e.bucket != nil {
		e.bucket.remove(e)
	}
	e.list, e.bucket, e.plan = nil, nil, snapshot.Plan{}
}

func (r *retries) file(e *entry, kind wakeKind) {
	e.unfile()
	e.list = &r.lists[kind]
	e.list.add(e)
}

// wake gives an entry a turn.
func (r *retries) wake(e *entry) {
	if e.line == nil {
		r.file(e, atOnce)
		return
	}
	e.unfile()
	r.lines.wake(e)
}

// forget is wake for an entry whose earlier refusals may no longer hold.
func (r *retries) forget(e *entry) {
	if b := e.bucket; b != nil && b.refusal != nil {
		b.refusal.forget()
	}
	e.level = 0
	r.wake(e)
}

func (r *retries) remove(e *entry) {
	e.unfile()
	if e.needs != nil {
		r.members.remove(e)
		r.dropIdle()
	}
}

// sort follows a change of ranks.
func (r *retries) sort() {
	for _, l := range r.lists {
		l.sort()
	}
	for _, b := range r.all {
		b.sort()
	}
}

// due reports whether an entry is woken, or was refused and may now fit.
func (r *retries) due(e *entry, a access) bool {
	return e.list == &r.lists[atOnce] || r.mayFit(e, a)
}

// decided files an entry that stays in the queue after its turn. A refusal was with the
// given access, on a snapshot that may have a hold.
func (r *retries) decided(e *entry, d *Decision, a access, on *snapshot.Snapshot) {
	if e.needs == nil {
		e.needs = needsOf(e.Group)
		r.members.add(e)
	}
	e.presence = presenceOf(e.Group, r.snap)
	switch plan, verdict := d.Result.Plan, d.Result.Verdict; {
	case e.scheduler == nil:
		r.file(e, onMembers)
	case e.line != nil && d.Err == nil && verdict != gang.Scheduled && !e.ticket.Idle:
		e.unfile() // its line knows when it is due
	case len(d.Result.Explanation.Quotas) > 0 && verdict == gang.Waiting: // for a cap
		r.file(e, onRoom)
	case verdict == gang.Unschedulable || verdict == gang.Undecided:
		if b := r.refused(e, a, on); b != nil {
			b.refusal.with = max(b.refusal.with, a)
		}
	case d.Err != nil && !errors.Is(d.Err, snapshot.ErrUnsupported):
		r.file(e, onRoom)
	case e.scheduler.Settings().opaque():
		r.file(e, onAnything)
	case verdict == gang.Waiting && d.Result.Explanation.Need == 0 && admit.Applies(e.Group): // a cap may be missing or on hold
		r.file(e, onAnything)
	case d.Err != nil || verdict == gang.Waiting && e.needs.claims: // a class or a claim may be the cause
		r.file(e, onObjects)
	case verdict == gang.Waiting:
		r.file(e, onMembers)
	case len(plan.WaitFor) > 0 && allBound(r.snap, plan) && !e.needs.ordered && a == anywhere: // the end of a hold frees no room that counts
		r.file(e, onRoom)
		e.plan = plan
	default:
		r.file(e, onAnything)
	}
}

// tracking reports whether there is anything to update.
func (r *retries) tracking() bool {
	return len(r.members) > 0 || len(r.all) > 0 || r.lines != nil && r.lines.entries > 0
}

// update follows the changes to a cluster.
func (r *retries) update(snap *snapshot.Snapshot, c *changes, all list) {
	r.snap = snap
	r.buckets.update(c)
	if c.none() {
		return
	}
	r.wakeMembers(c, all)
	r.wakeAll(onAnything)
	if c.unknown || c.objects {
		r.wakeAll(onObjects)
	}
	if c.frees() {
		r.wakeAll(onRoom)
	}
	for _, e := range slices.Clone(r.lists[onRoom]) {
		if c.objects && (e.plan.Group == nil || e.needs.readsObjects(snap)) || snap.Verify(e.plan) != nil {
			r.wake(e)
		}
	}
}

func (r *retries) wakeAll(kind wakeKind) {
	for _, e := range slices.Clone(r.lists[kind]) {
		r.wake(e)
	}
}

// wakeMembers wakes the entries whose own pods have changed.
func (r *retries) wakeMembers(c *changes, all list) {
	if c.unknown && r.tracking() {
		for _, e := range all {
			if e.needs != nil && (e.presence != presence{} || presenceOf(e.Group, r.snap) != presence{}) {
				r.forget(e)
			}
		}
	}
	for _, p := range c.pods {
		for _, e := range r.members.of(p) {
			if ownPlan := e.plan.Group != nil && !takesRoom(p.before) && isNominated(p.after); !ownPlan {
				r.forget(e)
			}
		}
	}
}
