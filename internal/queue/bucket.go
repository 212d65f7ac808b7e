package queue

import (
	"time"

	"github.com/muster/muster/internal/headroom"
)

// A bucket has the entries that were refused for one reason. Mostly that is a count: each
// needs more pods of one demand than any domain has room for. Otherwise they have one
// shape, and share the refusal of whichever was decided last.
type bucket struct {
	key     bucketKey
	entries list
	idle    int  // changes since an entry left, or a gate read it
	dropped bool // it is no longer kept up to date

	cluster  *headroom.Cluster
	demand   *headroom.Demand
	view     headroom.View               // that of anywhere
	counters [accesses]*headroom.Counter // nil until they are read
	refusal  *refusal                    // nil if the count is the reason

	// ahead and behind save looking again at the entries that were too large, in the two
	// parts of a round: up to the head and after it.
	ahead, behind ruledOut
}

// A limit lets in the entries that need at most pods, or at most shortPods if they end
// within the window.
type limit struct {
	pods, shortPods int64
	window          time.Duration
}

func (l limit) admits(e *entry) bool {
	return e.pods <= l.pods || e.pods <= l.shortPods && e.endsWithin(l.window)
}

// A ruledOut says that a limit admits none of the first entries of a bucket.
type ruledOut struct {
	limit
	entries int
}

func (b *bucket) add(e *entry, pods int64, level int) {
	if e.bucket != b {
		e.unfile()
		b.entries.add(e)
	}
	e.bucket, e.pods, e.level = b, pods, level
	b.changedFrom(b.entries.index(e.rank))
}

func (b *bucket) remove(e *entry) {
	b.changedFrom(b.entries.remove(e))
	b.idle = 0
	if len(b.entries) == 0 && b.refusal != nil { // it would not hear of a Wake, or of a member's change
		b.refusal.forget()
	}
}

func (b *bucket) sort() {
	b.entries.sort()
	b.changedFrom(0)
}

func (b *bucket) changedFrom(i int) {
	b.ahead.entries, b.behind.entries = min(b.ahead.entries, i), min(b.behind.entries, i)
}

// first returns the first entry from a rank on that may fit with an access, or with backfill
// if it ends within the window, or nil.
func (b *bucket) first(rank uint64, a access, window time.Duration) *entry {
	l, known := limit{b.most(a), -1, window}, &b.behind
	if window > 0 {
		l.shortPods = b.most(backfill)
	}
	if a == eventually {
		known = &b.ahead
	}
	if l.pods > known.pods || l.shortPods > known.shortPods || l.window > known.window {
		*known = ruledOut{l, 0}
	}
	for known.entries < len(b.entries) && !l.admits(b.entries[known.entries]) {
		*known = ruledOut{l, known.entries + 1}
	}
	rest := b.entries[known.entries:]
	for _, e := range rest[rest.index(rank):] {
		if l.admits(e) {
			return e
		}
	}
	return nil
}

// most returns the most pods with which an entry of b may start, given an access. It is
// negative if the refusal of their shape stands.
func (b *bucket) most(a access) int64 {
	r := b.refusal
	switch {
	case r != nil && a <= r.with:
		return -1
	case a == eventually && r != nil && r.hopeless:
		return b.most(anywhere)
	case a == eventually || a == backfill: // these views lack the room that evictions make
		return max(b.count(a), b.most(a-1))
	default:
		return b.count(a)
	}
}

func (b *bucket) count(a access) int64 {
	if b.counters[a] == nil {
		v := b.view
		v.Held = a == outsideHold
		if a == backfill { // only a plan that need not wait may use the held room
			v.Gone = headroom.None
		}
		if a == eventually {
			v.Gone = headroom.Ending
		}
		b.counters[a] = b.cluster.Count(b.demand, v)
	}
	return b.counters[a].Most()
}

func (b *bucket) recount(nodes []headroom.Change) {
	for _, c := range b.counters {
		if c != nil {
			c.Update(nodes)
		}
	}
}
