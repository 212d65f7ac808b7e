package solve

import "github.com/muster/muster/internal/ledger"

// A nodeOrder returns one node after another, the highest score first and equals by name.
type nodeOrder func() (entry, bool)

// untouched returns the untouched nodes of d that have room for a shape, until the next
// use of f. There are three ways to find them, which give the same order.
func (f *filler) untouched(shape int, d *domain, pods int) nodeOrder {
	switch {
	case f.guide != nil || !f.isLarge(d):
	case f.policy.ScoreNode == nil && len(d.Nodes()) >= leastIndexed:
		walk := f.walk(shape, d, pods, 1)
		return func() (entry, bool) {
			found, ok := walk.next()
			if !ok {
				return entry{}, false
			}
			return f.scored(shape, found.Slot), true
		}
	case f.policy.NodeInputs != nil:
		if cached := f.cachedScores(shape, d); cached != nil {
			return f.fitting(cached, shape, d)
		}
	}
	f.scanned.items = f.scanned.items[:0]
	for _, slot := range d.Nodes() {
		if f.meter.Tick(48) && !f.IsTouched(slot) && f.Capacity(shape, slot, 1) > 0 {
			f.scanned.push(f.scored(shape, slot))
		}
	}
	f.cursor.open(&f.scanned)
	return f.cursor.next
}

// scored returns the entry of a node that has room for a shape.
func (f *filler) scored(shape int, slot ledger.Slot) entry {
	switch {
	case f.guide != nil:
		return f.entry(slot, f.guide.Node(shape, slot, f.Pattern(slot)))
	case f.policy.ScoreNode != nil:
		before, after := f.Viewer().Views(shape, slot)
		return f.entry(slot, f.policy.ScoreNode(f.Shapes[shape].Pod, before, after))
	case f.policy.Roomiest:
		return f.entry(slot, int64(f.room(slot)))
	default:
		return f.entry(slot, -int64(f.room(slot)))
	}
}

func (f *filler) entry(slot ledger.Slot, score int64) entry {
	return entry{score, uint64(f.Table.Ordinal(slot)), int32(slot)}
}

// fitting reads a ranking that many groups share, and tests each node by this one's rules.
func (f *filler) fitting(cached *ranking, shape int, d *domain) nodeOrder {
	f.cursor.open(&cached.entries)
	return func() (entry, bool) {
		for {
			e, ok := f.cursor.next()
			if slot := ledger.Slot(e.item); !ok || !f.IsTouched(slot) && d.Contains(slot) && f.Capacity(shape, slot, 1) > 0 {
				return e, ok
			}
		}
	}
}
