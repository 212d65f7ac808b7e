package cow

import (
	"iter"
	"math/bits"
	"slices"
)

// A Key orders the entries of an Index: by Major, and then by Minor.
type Key struct{ Major, Minor uint64 }

// An Index is a map in order of its keys: a B+ tree, whose writes copy the O(log n)
// branches on their path.
//
// It does what a Set could, for the indexes that every event and decision reads.
// Those are too large for the processor's caches, so their cost is in waiting for
// memory. A Set's binary search waits at each probe. Here a branch's keys are
// compared all at once, which waits only once. BenchmarkSnapshot shows the gain.
type Index[V any] struct{ root *branch[V] }

const fanout = 32

// A branch has from 1 to fanout-1 values, or as many children. Thin ones are not
// merged, only dropped when empty, so the height goes by the number of Puts.
type branch[V any] struct {
	owner    *Owner
	values   []V
	children []*branch[V]
	// keys[i] is that of values[i], or parts the keys of children[i] from the lesser
	// ones before it. That of the first child is not read.
	keys [fanout]Key
}

// below counts the keys that are less than key, with no jump that depends on them.
func below(keys []Key, key Key) (n int) {
	for _, k := range keys {
		_, less := bits.Sub64(k.Minor, key.Minor, 0)
		_, less = bits.Sub64(k.Major, key.Major, less)
		n += int(less)
	}
	return n
}

func (b *branch[V]) len() int { return len(b.values) + len(b.children) }

// seek returns the index of the value or the child at which key belongs.
func (b *branch[V]) seek(key Key) int {
	if b.children == nil {
		return below(b.keys[:len(b.values)], key)
	}
	i := below(b.keys[1:len(b.children)], key)
	if i+1 < len(b.children) && b.keys[i+1] == key {
		i++
	}
	return i
}

// part returns a new branch with the entries of b from i on.
func (b *branch[V]) part(o *Owner, i int) *branch[V] {
	part := &branch[V]{owner: o}
	copy(part.keys[:], b.keys[i:b.len()])
	if b.children == nil {
		part.values = append(make([]V, 0, fanout), b.values[i:]...)
	} else {
		part.children = append(make([]*branch[V], 0, fanout), b.children[i:]...)
	}
	return part
}

func (b *branch[V]) ownedBy(o *Owner) *branch[V] {
	if b.owner == o {
		return b
	}
	return b.part(o, 0)
}

// Put adds a value, or replaces the one with the same key.
func (x *Index[V]) Put(o *Owner, key Key, value V) {
	if x.root == nil {
		x.root = new(branch[V])
	}
	x.root = x.root.ownedBy(o)
	if upper := x.root.put(key, value); upper != nil {
		x.root = &branch[V]{owner: o, children: []*branch[V]{x.root, upper}, keys: [fanout]Key{1: upper.keys[0]}}
	}
}

// put returns the upper half of b if it has to be split.
func (b *branch[V]) put(key Key, value V) (upper *branch[V]) {
	i, n := b.seek(key), b.len()
	switch {
	case b.children != nil:
		b.children[i] = b.children[i].ownedBy(b.owner)
		split := b.children[i].put(key, value)
		if split == nil {
			return nil
		}
		i, key = i+1, split.keys[0]
		b.children = slices.Insert(b.children, i, split)
	case i < n && b.keys[i] == key:
		b.values[i] = value
		return nil
	default:
		b.values = slices.Insert(b.values, i, value)
	}
	copy(b.keys[i+1:], b.keys[i:n])
	b.keys[i] = key
	if n+1 == fanout {
		upper = b.part(b.owner, fanout/2)
		b.cut(fanout/2, fanout)
	}
	return upper
}

// cut removes the entries from i up to j.
func (b *branch[V]) cut(i, j int) {
	copy(b.keys[i:], b.keys[j:b.len()])
	if b.children == nil {
		b.values = slices.Delete(b.values, i, j)
	} else {
		b.children = slices.Delete(b.children, i, j)
	}
}

// Delete removes the value with the given key, if there is one.
func (x *Index[V]) Delete(o *Owner, key Key) {
	if x.root == nil {
		return
	}
	x.root = x.root.ownedBy(o)
	x.root.delete(key)
	if x.root.len() == 0 {
		x.root = nil
	}
}

func (b *branch[V]) delete(key Key) {
	i := b.seek(key)
	if b.children != nil {
		b.children[i] = b.children[i].ownedBy(b.owner)
		b.children[i].delete(key)
		if b.children[i].len() == 0 {
			b.cut(i, i+1)
		}
	} else if i < len(b.values) && b.keys[i] == key {
		b.cut(i, i+1)
	}
}

// Ceil returns the least key that is not less than the given one, and its value,
// which must not be modified. That is nil if there is none.
func (x *Index[V]) Ceil(key Key) (Key, *V) {
	var next *branch[V] // the nearest to the right of the path
	for b := x.root; b != nil; {
		switch i := b.seek(key); {
		case i < len(b.values):
			return b.keys[i], &b.values[i]
		case b.children == nil:
			b, next = next, nil
		case i+1 < len(b.children):
			b, next = b.children[i], b.children[i+1]
		default:
			b = b.children[i]
		}
	}
	return Key{}, nil
}

// Before returns the greatest key that is less than the given one.
func (x *Index[V]) Before(key Key) (Key, bool) {
	var previous *branch[V] // the nearest to the left of the path
	for b := x.root; b != nil; {
		switch i := b.seek(key); {
		case b.children == nil && i > 0:
			return b.keys[i-1], true
		case b.children == nil:
			b, previous = previous, nil
		case i > 0:
			b, previous = b.children[i], b.children[i-1]
		default:
			b = b.children[i]
		}
	}
	return Key{}, false
}

// From yields the keys that are not less than key, with their values, in order and
// several at a time. Neither may be modified.
func (x *Index[V]) From(key Key) iter.Seq2[[]Key, []V] {
	return func(yield func([]Key, []V) bool) {
		if x.root != nil {
			x.root.walk(key, yield)
		}
	}
}

func (b *branch[V]) walk(from Key, yield func([]Key, []V) bool) bool {
	var i int
	if from != (Key{}) {
		i = b.seek(from)
	}
	if b.children == nil {
		return i == len(b.values) || yield(b.keys[i:len(b.values)], b.values[i:])
	}
	for _, child := range b.children[i:] {
		if !child.walk(from, yield) {
			return false
		}
		from = Key{}
	}
	return true
}
