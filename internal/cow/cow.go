// Package cow has containers that are copied by assignment, in constant time,
// and share their memory until it is written.
//
// Every write names an [Owner]. Memory that another owner allocated is copied
// first. So two copies of a container stay apart as long as neither is written
// again with an owner that was used before they were copied. The zero value of
// each container is empty and ready to use.
package cow

import "slices"

// An Owner is the right to write in place. Only its address matters.
type Owner struct{ _ byte }

// A Slice is copied whole by its first write. It suits short lists and lists
// that are read far more often than written.
type Slice[T any] struct {
	owner *Owner
	items []T
}

// Read returns the items, which must not be modified.
func (s *Slice[T]) Read() []T { return s.items }

// Write returns the items for o to modify, grow or shrink.
func (s *Slice[T]) Write(o *Owner) *[]T {
	if s.owner != o {
		s.owner, s.items = o, slices.Clone(s.items)
	}
	return &s.items
}

// chunkLen balances the two costs of a first write: the chunk, and the list of
// all chunks.
const chunkLen = 256

// A Vec is an unbounded array, zero wherever it was not written. A first write
// copies one chunk and one pointer for each of the others.
type Vec[T any] struct {
	chunks Slice[chunk[T]]
}

type chunk[T any] struct {
	owner *Owner
	items *[chunkLen]T // nil if all zero
}

// Get returns item i.
func (v *Vec[T]) Get(i int) (item T) {
	if c := uint(i) / chunkLen; c < uint(len(v.chunks.items)) {
		if items := v.chunks.items[c].items; items != nil {
			return items[uint(i)%chunkLen]
		}
	}
	return item
}

// Ref returns the address of item i for o to write.
func (v *Vec[T]) Ref(o *Owner, i int) *T {
	chunks := v.chunks.Write(o)
	for len(*chunks) <= i/chunkLen {
		*chunks = append(*chunks, chunk[T]{})
	}
	c := &(*chunks)[i/chunkLen]
	if c.owner != o {
		items := new([chunkLen]T)
		if c.items != nil {
			*items = *c.items
		}
		c.owner, c.items = o, items
	}
	return &c.items[i%chunkLen]
}

// Forget frees the chunk that has item i, all of whose items are then zero.
func (v *Vec[T]) Forget(o *Owner, i int) {
	if c := i / chunkLen; c < len(v.chunks.items) && v.chunks.items[c].items != nil {
		(*v.chunks.Write(o))[c] = chunk[T]{}
	}
}
