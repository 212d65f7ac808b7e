package cow

import (
	"iter"
	"math/bits"
	"slices"
)

// A Sparse is an unbounded array that keeps only the items that are not zero: a trie in
// which a bitmap says which branches exist (Bagwell, "Ideal Hash Trees", 2001). A read
// takes a few nanoseconds, and a write copies the few nodes on its path.
type Sparse[T comparable] struct {
	root *trie[T]
	// shift is the number of an index's bits that the levels below the root go by.
	shift uint
}

const trieBits = 6

// A trie has one value or one child for each bit of present, in order.
type trie[T any] struct {
	owner    *Owner
	present  uint64
	values   []T
	children []*trie[T]
}

// seek returns the bit for index i at the level of a shift, and the place of its entry.
func (t *trie[T]) seek(i, shift uint) (bit uint64, at int) {
	bit = 1 << (i >> shift % (1 << trieBits))
	return bit, bits.OnesCount64(t.present & (bit - 1))
}

// Get returns item i.
func (s *Sparse[T]) Get(i int) (item T) {
	if s.root == nil || uint(i)>>s.shift>>trieBits != 0 {
		return item
	}
	for t, shift := s.root, s.shift; ; shift -= trieBits {
		bit, at := t.seek(uint(i), shift)
		if t.present&bit == 0 {
			return item
		}
		if shift == 0 {
			return t.values[at]
		}
		t = t.children[at]
	}
}

// Set sets item i, which must not be negative.
func (s *Sparse[T]) Set(o *Owner, i int, item T) {
	for ; uint(i)>>s.shift>>trieBits != 0; s.shift += trieBits {
		if s.root != nil {
			s.root = &trie[T]{owner: o, present: 1, children: []*trie[T]{s.root}}
		}
	}
	s.root = setIn(s.root, o, uint(i), s.shift, item)
}

// setIn returns t with an item set. Nil is the empty trie.
func setIn[T comparable](t *trie[T], o *Owner, i, shift uint, item T) *trie[T] {
	if t == nil {
		t = &trie[T]{owner: o}
	} else if t.owner != o {
		t = &trie[T]{o, t.present, slices.Clone(t.values), slices.Clone(t.children)}
	}
	bit, at := t.seek(i, shift)
	if shift == 0 {
		t.values = setEntry(t.values, &t.present, bit, at, item)
	} else {
		var child *trie[T]
		if t.present&bit != 0 {
			child = t.children[at]
		}
		t.children = setEntry(t.children, &t.present, bit, at, setIn(child, o, i, shift-trieBits, item))
	}
	if t.present == 0 {
		return nil
	}
	return t
}

// setEntry inserts, replaces or, if it is zero, deletes the entry for a bit.
func setEntry[E comparable](entries []E, present *uint64, bit uint64, at int, entry E) []E {
	var zero E
	switch had := *present&bit != 0; {
	case had && entry != zero:
		entries[at] = entry
	case had:
		*present &^= bit
		entries = slices.Delete(entries, at, at+1)
	case entry != zero:
		*present |= bit
		entries = slices.Insert(entries, at, entry)
	}
	return entries
}

// All yields the items that are not zero, in order.
func (s *Sparse[T]) All() iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		if s.root != nil {
			s.root.walk(0, s.shift, yield)
		}
	}
}

func (t *trie[T]) walk(first int, shift uint, yield func(int, T) bool) bool {
	for at, left := 0, t.present; left != 0; at, left = at+1, left&(left-1) {
		i := first + bits.TrailingZeros64(left)<<shift
		if shift == 0 && !yield(i, t.values[at]) || shift > 0 && !t.children[at].walk(i, shift-trieBits, yield) {
			return false
		}
	}
	return true
}
