package solve

import (
	"encoding/binary"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/problem"
)

// An item is the pods of one shape in one class.
type item struct {
	shape int
	class *nodeClass
	left  int // not yet in the order
	// rivals has, for each spread that counts the item, the items in its domain
	// that have the spread.
	rivals [][]*item
}

// items lists those that have pods. Coupled shapes come first: the others can
// go at any time, so it seldom helps to hurry them.
func (m *model) items(pods func(a *nodeClass, shape int) int) (items []*item) {
	for _, coupled := range []bool{true, false} {
		for _, a := range m.classes {
			for shape := range m.s.Shapes {
				if n := pods(a, shape); n > 0 && m.s.Shapes[shape].Coupled() == coupled {
					items = append(items, &item{shape: shape, class: a, left: n})
				}
			}
		}
	}
	m.s.meter.Spend(4*len(m.classes)*len(m.s.Shapes) + 16*len(items))
	return items
}

// A move places the next pod of an item.
type move = *item

// A sequencer searches for an order of placement, depth first.
type sequencer struct {
	*Search
	items  []*item
	pods   int
	moves  []move
	failed map[string]bool // by what is left, which is all that the rules see
}

// sequence returns an order in which each pod of the items passes its couplings.
func (s *Search) sequence(items []*item) ([]move, budget.Answer) {
	q := sequencer{Search: s, items: items, failed: map[string]bool{}}
	for _, it := range items {
		q.pods += it.left
	}
	q.findRivals()
	found := q.finish(0)
	moves := slices.Clone(q.moves)
	q.undo(0)
	switch {
	case found:
		return moves, budget.Yes
	case s.meter.Spent():
		return nil, budget.Unknown
	default:
		return nil, budget.No
	}
}

func (q *sequencer) findRivals() {
	for _, spread := range q.Spreads {
		owners := map[problem.Part][]*item{}
		for _, it := range q.items {
			if part := spread.Of(it.class.nodes[0]); spread.Owners[it.shape] {
				owners[part] = append(owners[part], it)
			}
		}
		for _, it := range q.items {
			if spread.Counted[it.shape] {
				it.rivals = append(it.rivals, owners[spread.Of(it.class.nodes[0])])
			}
		}
		q.meter.Spend(24 * len(q.items))
	}
}

// finish completes the order if it can, and otherwise leaves it as it was. It
// tries the items in turn from first on, which tends to keep spreads level.
func (q *sequencer) finish(first int) bool {
	mark := len(q.moves)
	q.takeHarmless()
	if len(q.moves) == q.pods {
		return true
	}
	var key []byte
	for _, it := range q.items {
		key = binary.AppendUvarint(key, uint64(it.left))
	}
	if q.meter.Spend(40+len(key)) && !q.failed[string(key)] {
		for i := range q.items {
			at, before := (first+i)%len(q.items), len(q.moves)
			if !q.allowed(q.items[at]) {
				continue
			}
			q.take(q.items[at])
			if q.finish(at + 1) {
				return true
			}
			q.undo(before)
		}
		q.failed[string(key)] = true
	}
	q.undo(mark)
	return false
}

// takeHarmless makes every move that can close no other. If there is an order,
// there is one that starts with such a move, so no branch is needed.
func (q *sequencer) takeHarmless() {
	for before := -1; before < len(q.moves); {
		before = len(q.moves)
		for _, it := range q.items {
			for it.left > 0 && q.harmless(it) && q.allowed(it) {
				q.take(it)
			}
		}
		q.meter.Spend(len(q.items))
	}
}

// harmless reports whether a pod of it can only open moves to others. A pod does
// harm in two ways: it ends the chance to found an affinity, or it raises the
// count of a domain that the owner of a spread has yet to enter.
func (q *sequencer) harmless(it *item) bool {
	q.meter.Spend(2 + 2*len(it.rivals))
	for _, a := range q.Affinities {
		if a.Providers[it.shape] && a.Empty() {
			return false
		}
	}
	waiting := func(rival *item) bool { return rival != it && rival.left > 0 }
	return !slices.ContainsFunc(it.rivals, func(rivals []*item) bool { return slices.ContainsFunc(rivals, waiting) })
}

func (q *sequencer) allowed(it *item) bool {
	if it.left == 0 || !q.meter.Spend(12) {
		return false
	}
	ok, _ := q.Shapes[it.shape].Allows(it.class.nodes[0])
	return ok
}

func (q *sequencer) take(it *item) {
	q.Note(it.shape, it.class.nodes[0], 1)
	q.meter.Spend(24)
	it.left, q.moves = it.left-1, append(q.moves, it)
}

func (q *sequencer) undo(mark int) {
	for _, it := range slices.Backward(q.moves[mark:]) {
		q.Note(it.shape, it.class.nodes[0], -1)
		it.left++
	}
	q.moves = q.moves[:mark]
}
