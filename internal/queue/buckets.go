package queue

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/headroom"
	"github.com/muster/muster/snapshot"
)

// buckets has the entries that were refused. A change costs time for each bucket and none
// for each entry, so entries go to the most widely shared bucket that rules them out.
type buckets struct {
	snap    *snapshot.Snapshot // of the current call of Next
	cluster headroom.Cluster
	hold    *heldRoom // the one that cluster has

	all         []*bucket
	byKey       map[bucketKey]*bucket
	relaxations relaxations
}

type bucketKey struct {
	// For a count:
	demand string
	view   headroom.View
	// For a shape, or for an entry that shares its refusal with no other:
	shape     digest
	scheduler Scheduler
	only      *entry
}

// keptEmpty is for how many changes, to the cluster or by the removal of an entry, an empty
// bucket stays. Groups that are alike often come soon after, and its counts each took a pass
// over the nodes.
const keptEmpty = 128

// first returns the first entry from a rank on that is woken or may fit with an access, or
// nil. Those that end within the window have backfill too.
func (r *retries) first(rank uint64, a access, window time.Duration) *entry {
	best := r.lists[atOnce].first(rank)
	for _, b := range r.all {
		if len(b.entries) == 0 || best != nil && b.entries[0].rank > best.rank {
			continue
		}
		if e := b.first(rank, a, window); e != nil && (best == nil || e.rank < best.rank) {
			best = e
		}
	}
	return best
}

// mayFit reports whether an entry was refused, and may now start with an access.
func (*buckets) mayFit(e *entry, a access) bool { return e.bucket != nil && e.pods <= e.bucket.most(a) }

// refine moves an entry that may fit by its bucket to one that rules it out, if there is
// one. Unless mayCount is set, it goes only by what other groups' refusals have left.
func (s *buckets) refine(e *entry, a access, mayCount bool) {
	if !s.mayFit(e, a) || s.fileByCount(e, a, mayCount) {
		return
	}
	for _, labelled := range [...]bool{false, true} {
		if b := s.byKey[shapeKey(e, labelled)]; b != nil && b.most(a) < 0 {
			s.fileByShape(e, b)
			return
		}
	}
}

// refused files an entry under what it is short of. If no count explains the refusal, it
// returns the bucket of the entry's shape, for the caller to record it.
func (s *buckets) refused(e *entry, a access, on *snapshot.Snapshot) *bucket {
	if s.fileByCount(e, a, true) {
		return nil
	}
	// What holds for a group that no other pod repels holds whatever its labels.
	labelled := repelled(e.Group, on)
	key := shapeKey(e, labelled)
	b := s.byKey[key]
	if b == nil {
		b = s.add(key, e.needs.smallest, s.viewOf(e))
		b.refusal = &refusal{needs: e.needs, settings: e.scheduler.Settings(), priority: e.Group.Priority}
	}
	b.refusal.repelled = b.refusal.repelled || labelled
	b.refusal.devices = b.refusal.devices || e.needs.devices(s.snap)
	b.refusal.nominated = e.presence.nominated
	s.fileByShape(e, b)
	return b
}

// foundNoRoom files a refused entry for which no room could be held.
func (s *buckets) foundNoRoom(e *entry, proved bool) {
	if b := s.refused(e, eventually, s.snap); b != nil {
		b.refusal.with, b.refusal.hopeless = eventually, proved
	}
}

// fileByCount moves an entry to the first bucket of its minimums that rules it out, and
// reports whether there is one.
func (s *buckets) fileByCount(e *entry, a access, mayCount bool) bool {
	b, pods, level := s.ruleOut(e, e.needs, e.level, a, mayCount)
	if b != nil {
		b.add(e, pods, level)
	}
	return b != nil
}

// ruleOut returns the first bucket, of some needs' minimums from a level on, that has too little for
// an entry, with the pods that the entry needs of it and that level. It is nil if there is none.
func (s *buckets) ruleOut(e *entry, n *needs, from int, a access, mayCount bool) (*bucket, int64, int) {
	view, level := s.viewOf(e), -1
	for i := range n.minimums {
		pods := n.minimums[i].pending(e.presence)
		for _, r := range s.relaxations.of(&n.minimums[i]) {
			level++
			if level < from {
				continue
			}
			key := bucketKey{demand: r.key, view: view}
			b := s.byKey[key]
			if b == nil && mayCount {
				b = s.add(key, r.demand, view)
			}
			if b != nil && pods > b.most(a) {
				return b, pods, level
			}
		}
	}
	return nil, 0, 0
}

func (*buckets) fileByShape(e *entry, b *bucket) {
	b.add(e, e.needs.minimums[len(e.needs.minimums)-1].pending(e.presence), pastLevels)
}

func (s *buckets) viewOf(e *entry) headroom.View {
	return s.cluster.View(e.Group.Priority, e.scheduler.Settings().gone(e.Group))
}

func (s *buckets) add(key bucketKey, d *headroom.Demand, v headroom.View) *bucket {
	if s.byKey == nil {
		s.byKey = map[bucketKey]*bucket{}
	}
	b := &bucket{key: key, cluster: &s.cluster, demand: d, view: v}
	s.all, s.byKey[key] = append(s.all, b), b
	return b
}

// setHold says which room is held from the entries that are asked about next.
func (s *buckets) setHold(h *heldRoom) {
	if s.hold == h {
		return
	}
	s.hold = h
	nodes := s.cluster.Hold(h.pods)
	for _, b := range s.all {
		b.recount(nodes)
		if b.refusal != nil && b.refusal.with < anywhere {
			b.refusal.with = noAccess
		}
	}
}

// update follows the changes to the cluster, which may be none.
func (s *buckets) update(c *changes) {
	nodes := s.cluster.Update(s.snap, c.slots, c.nominations())
	if c.none() {
		return
	}
	s.dropIdle()
	if c.unknown || len(s.all) == 0 {
		s.cluster.Forget()
	}
	for _, b := range s.all {
		for a, counter := range b.counters {
			if c.unknown || c.objects && counter != nil && counter.Reclassified(s.snap) {
				b.counters[a] = nil
			}
		}
		b.recount(nodes)
		if b.refusal != nil {
			b.refusal.update(s.snap, c, nodes, b.view)
		}
	}
}

// dropIdle counts one more change, and drops the buckets that have been empty for too many.
func (s *buckets) dropIdle() {
	s.all = slices.DeleteFunc(s.all, func(b *bucket) bool {
		b.idle++
		b.dropped = len(b.entries) == 0 && b.idle > keptEmpty
		if b.dropped {
			delete(s.byKey, b.key)
			s.relaxations = nil // which may have been kept for its sake alone
		}
		return b.dropped
	})
}
