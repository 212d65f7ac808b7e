package ledger

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cow"
)

// An Ordinal stands for the name of a present node in comparisons, which then need
// no trip to the text. Their order is that of the names; their values depend on
// history, and are never zero.
type Ordinal uint64

// Ordinal returns that of a present node.
func (x *roomIndex) Ordinal(slot Slot) Ordinal { return Ordinal(x.ranks.Get(int(slot)).Minor) }

// ByName orders present nodes by name.
func (x *roomIndex) ByName(a, b Slot) int { return cmp.Compare(x.Ordinal(a), x.Ordinal(b)) }

// position returns where a node that has its ordinal is, or belongs, among others in
// order of name.
func (x *roomIndex) position(nodes []Slot, slot Slot) int {
	if last := len(nodes) - 1; last < 0 || x.ByName(nodes[last], slot) < 0 {
		return len(nodes) // a snapshot is built in order of name
	}
	i, _ := slices.BinarySearchFunc(nodes, slot, x.ByName)
	return i
}

// widestGap leaves room for 32 halvings after each node that joins at the end.
const widestGap = 1 << 32

// number gives an ordinal to a node that is about to be present. If there is none
// between its neighbours, it spreads out those around it, asking for wider gaps the
// more it has to move. That is O(log n) moves for each node in the long run (Bender
// and others, "Two Simplified Algorithms for Maintaining Order in a List", 2002).
func (t *Table) number(slot Slot) {
	nodes, name := t.members(everywhere), t.Name(slot)
	at := len(nodes)
	if at > 0 && t.Name(nodes[at-1]) > name {
		at, _ = slices.BinarySearchFunc(nodes, name, func(s Slot, name string) int { return strings.Compare(t.Name(s), name) })
	}
	for reach := 0; ; reach = 2*reach + 1 {
		first, end := max(at-reach, 0), min(at+reach, len(nodes))
		low, high := Ordinal(0), Ordinal(math.MaxUint64)
		if first > 0 {
			low = t.Ordinal(nodes[first-1])
		}
		if end < len(nodes) {
			high = t.Ordinal(nodes[end])
		}
		gap := min((high-low)/Ordinal(end-first+2), widestGap)
		if gap > Ordinal(end-first) {
			t.renumber(slices.Concat(nodes[first:at], []Slot{slot}, nodes[at:end]), low, gap)
			return
		}
	}
}

// renumber gives nodes the ordinals after low, a gap apart.
func (t *Table) renumber(nodes []Slot, low, gap Ordinal) {
	for _, slot := range nodes { // all first, as a new key may be another's old one
		if t.Present(slot) {
			t.rooms.Delete(t.owner, t.ranks.Get(int(slot)))
			t.history.add(NodeChanged, slot)
		}
	}
	for i, slot := range nodes {
		rank := t.ranks.Ref(t.owner, int(slot))
		*rank = cow.Key{Major: rank.Major, Minor: uint64(low + Ordinal(i+1)*gap)}
		t.rooms.Put(t.owner, *rank, slot)
	}
}
