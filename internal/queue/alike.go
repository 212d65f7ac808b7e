package queue

import "time"

// alike has the refusals of a line's entries since the last change, by shape. One stands for the
// others of its shape that have no more rights, so a backlog of equal groups takes one decision.
type alike struct {
	changes  int
	refusals map[bucketKey]rights
}

// rights are what, beside its shape, decides whether an entry of a line can start.
type rights struct {
	access    access
	priority  int32
	submitted time.Time
}

func rightsOf(e *entry, a access) rights {
	return rights{min(a, anywhere), e.Group.PriorityInQueue(), e.Group.Submitted}
}

// within reports whether r allows nothing that other does not. A group without a time of submission
// is newer than all.
func (r rights) within(other rights) bool {
	newer := r.submitted.IsZero() || !other.submitted.IsZero() && !r.submitted.Before(other.submitted)
	return r.access <= other.access && (r.priority < other.priority || r.priority == other.priority && newer)
}

func (q *Queue) shareRefusal(e *entry, a access) {
	known := &e.line.alike
	if known.refusals == nil || known.changes != q.lines.changes {
		*known = alike{q.lines.changes, map[bucketKey]rights{}}
	}
	on := q.retries.snap
	if a < anywhere {
		on = q.hold.on(on)
	}
	known.refusals[shapeKey(e, repelled(e.Group, on))] = rightsOf(e, a)
}

// refusedAlike reports whether the refusal of another entry stands for one that has had a turn.
func (q *Queue) refusedAlike(e *entry) bool {
	known := &e.line.alike
	if known.changes != q.lines.changes || len(known.refusals) == 0 {
		return false
	}
	for _, labelled := range [...]bool{false, true} {
		if other, ok := known.refusals[shapeKey(e, labelled)]; ok && rightsOf(e, q.lineAccess(e)).within(other) {
			return true
		}
	}
	return false
}
