package cow

import (
	"iter"

	"github.com/google/btree"
)

// A Set is an ordered set. Two items are the same if neither is less. A write
// copies the O(log n) tree nodes on its path.
type Set[T interface{ Less(T) bool }] struct {
	owner *Owner
	tree  *btree.BTreeG[T]
}

const degree = 16

func (s *Set[T]) write(o *Owner) *btree.BTreeG[T] {
	switch {
	case s.tree == nil:
		s.tree = btree.NewG(degree, T.Less)
	case s.owner != o:
		// Clone writes to its receiver, which other goroutines may be reading,
		// so it is given a copy. All it would do to the original is stop later
		// writes in place, and owners see to that.
		original := *s.tree
		s.tree = original.Clone()
	}
	s.owner = o
	return s.tree
}

// Put adds item, or replaces the one that is the same.
func (s *Set[T]) Put(o *Owner, item T) { s.write(o).ReplaceOrInsert(item) }

// Delete removes the item that is the same as key, if there is one.
func (s *Set[T]) Delete(o *Owner, key T) { s.write(o).Delete(key) }

// Len returns the number of items.
func (s *Set[T]) Len() int {
	if s.tree == nil {
		return 0
	}
	return s.tree.Len()
}

// Get returns the item that is the same as key.
func (s *Set[T]) Get(key T) (item T, ok bool) {
	if s.tree == nil {
		return item, false
	}
	return s.tree.Get(key)
}

// From yields, in order, the items that are not less than key.
func (s *Set[T]) From(key T) iter.Seq[T] {
	return func(yield func(T) bool) {
		if s.tree != nil {
			s.tree.AscendGreaterOrEqual(key, yield)
		}
	}
}

// Ceil returns the least item that is not less than key.
func (s *Set[T]) Ceil(key T) (item T, ok bool) {
	for item := range s.From(key) {
		return item, true
	}
	return item, false
}
