package queue

import (
	"cmp"
	"slices"
)

// A list has entries in order of rank. Adding or removing one moves the pointers after it.
type list []*entry

// rankGap is the distance between ranks when they are given out.
const rankGap = 1 << 32

// index returns where the entries from a rank on begin.
func (l list) index(rank uint64) int {
	if len(l) == 0 || l[0].rank >= rank {
		return 0
	}
	i, _ := slices.BinarySearchFunc(l, rank, func(e *entry, rank uint64) int { return cmp.Compare(e.rank, rank) })
	return i
}

// first returns the first entry from a rank on, or nil.
func (l list) first(rank uint64) *entry {
	if i := l.index(rank); i < len(l) {
		return l[i]
	}
	return nil
}

func (l *list) add(e *entry) { *l = slices.Insert(*l, l.index(e.rank), e) }

// remove returns the index that the entry had.
func (l *list) remove(e *entry) int {
	i := l.index(e.rank)
	*l = slices.Delete(*l, i, i+1)
	return i
}

// sort puts l in order after the ranks have changed.
func (l list) sort() {
	slices.SortFunc(l, func(a, b *entry) int { return cmp.Compare(a.rank, b.rank) })
}

// insertAndRank adds an entry to the list of all, with a rank between its neighbours'. If
// there is none, all get new ranks, which leaves every other list in order.
func (l *list) insertAndRank(i int, e *entry) {
	var low uint64
	if i > 0 {
		low = (*l)[i-1].rank
	}
	high := low + 2*rankGap
	if i < len(*l) {
		high = (*l)[i].rank
	}
	e.rank = low + (high-low)/2
	*l = slices.Insert(*l, i, e)
	if e.rank == low || high < low {
		l.rankAll()
	}
}

func (l list) rankAll() {
	for i, e := range l {
		e.rank = uint64(i+1) * rankGap
	}
}
