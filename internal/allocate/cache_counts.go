package allocate

import (
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
)

// A countRange says that a node serves at least some pods and at most some. Each is -1
// for not even the base, and many if the pods take nothing.
type countRange struct{ least, most int32 }

// A latestCount is the range that a node gave for a query. A refusal passes over the nodes
// several times with one query.
type latestCount struct {
	query int32
	countRange
}

// mostAttempted is how far a range's least goes. A range is for any number of pods
// that may be asked about, and a shareable device can serve them without end.
const mostAttempted = 64

// capacity is [Allocator.Capacity], if the range of the node's state settles it.
func (c *answerCache) capacity(slot ledger.Slot, base []Load, each []*Claim, most int) (pods int, settled bool) {
	if !c.states.open() {
		return 0, false
	}
	q := c.query(countText, base, each)
	if c.tooFewFree(slot, q) {
		return 0, true
	}
	count := c.counts.at(slot)
	if count.query != q.number {
		*count = latestCount{q.number, c.count(slot, q)}
	}
	pods = max(min(most, int(count.most)), 0)
	return pods, pods == 0 || int(count.least) >= pods
}

func (c *answerCache) count(slot ledger.Slot, q *query) countRange {
	found, ok := c.answer(slot, q, func(at *location) (any, int) { return c.solver.count(at, q, c.solver.meter), 0 }).(countRange)
	if !ok {
		return countRange{-1, many}
	}
	if found.least >= 0 && found.most > 0 {
		c.solutions.keepLater(slot, q)
	}
	return found
}

// count bounds and then attempts, and leaves the picks in the question.
func (s *solver) count(at *location, q *query, meter *budget.Meter) countRange {
	grows, ok := s.loadRounds(at, q.base, q.each)
	if !ok {
		return countRange{-1, -1}
	}
	found := countRange{least: -1, most: int32(s.bounds.rounds(many))}
	switch {
	case found.most < 0:
	case grows:
		found.least = int32(s.matcher.attempt(min(int(found.most), mostAttempted), meter))
	case s.matcher.attempt(0, meter) == 0:
		found.least = many
	}
	return found
}
