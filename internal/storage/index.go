package storage

import (
	"iter"
	"slices"

	"github.com/muster/muster/internal/cow"
)

// A Key is a path of names. The parts that an index does not use are empty.
type Key [4]string

// An Index holds values in order of key. Each operation takes O(log n).
type Index[T any] struct{ entries cow.Set[entry[T]] }

type entry[T any] struct {
	key   Key
	value T
}

func (a entry[T]) Less(b entry[T]) bool { return slices.Compare(a.key[:], b.key[:]) < 0 }

// Put adds a value, or replaces the one of the same key.
func (x *Index[T]) Put(o *cow.Owner, key Key, value T) { x.entries.Put(o, entry[T]{key, value}) }

// Delete removes the value of a key, if there is one.
func (x *Index[T]) Delete(o *cow.Owner, key Key) { x.entries.Delete(o, entry[T]{key: key}) }

// Get returns the value of a key.
func (x *Index[T]) Get(key Key) (T, bool) {
	found, ok := x.entries.Get(entry[T]{key: key})
	return found.value, ok
}

// Under yields, in order, the values whose keys begin with the given parts.
func (x *Index[T]) Under(prefix ...string) iter.Seq[T] {
	var from Key
	parts := copy(from[:], prefix)
	return func(yield func(T) bool) {
		for e := range x.entries.From(entry[T]{key: from}) {
			if !slices.Equal(e.key[:parts], from[:parts]) || !yield(e.value) {
				return
			}
		}
	}
}

// All yields the keys and their values, in order.
func (x *Index[T]) All() iter.Seq2[Key, T] {
	return func(yield func(Key, T) bool) {
		for e := range x.entries.From(entry[T]{}) {
			if !yield(e.key, e.value) {
				return
			}
		}
	}
}

// Empty reports whether x has no values.
func (x *Index[T]) Empty() bool { return x.entries.Len() == 0 }

// Has reports whether some key begins with the given parts.
func (x *Index[T]) Has(prefix ...string) bool {
	for range x.Under(prefix...) {
		return true
	}
	return false
}

// A Shelf is where the things of one class are filed that only nodes with one label can use.
// An empty Key stands for any node, and NodeName for the node named Value.
type Shelf struct{ Class, Key, Value string }

// NodeName is a Key that no label has.
const NodeName = "\x00name"

// Shelves hold things that only some nodes can use, so that those of one node are found
// without reading the rest. A thing may be on several.
type Shelves[T any] struct{ index Index[T] }

// Put files a thing on a shelf.
func (s *Shelves[T]) Put(o *cow.Owner, on Shelf, name string, thing T) {
	s.index.Put(o, Key{on.Class, on.Key, on.Value, name}, thing)
}

// Delete takes a thing off a shelf.
func (s *Shelves[T]) Delete(o *cow.Owner, on Shelf, name string) {
	s.index.Delete(o, Key{on.Class, on.Key, on.Value, name})
}

// On yields the things of a shelf, in order of name.
func (s *Shelves[T]) On(shelf Shelf) iter.Seq[T] {
	return s.index.Under(shelf.Class, shelf.Key, shelf.Value)
}

// OfClass yields the things of a class, each once for every shelf that it is on.
func (s *Shelves[T]) OfClass(class string) iter.Seq[T] { return s.index.Under(class) }

// HasClass reports whether there is any thing of a class.
func (s *Shelves[T]) HasClass(class string) bool { return s.index.Has(class) }

// For yields the shelves that have all the things of a class which a node can use, and
// perhaps others. It takes one lookup for each label key by which the class is filed.
func (s *Shelves[T]) For(class, node string, labels map[string]string) iter.Seq[Shelf] {
	return func(yield func(Shelf) bool) {
		for from := ""; ; {
			next, ok := s.index.entries.Ceil(entry[T]{key: Key{class, from}})
			if !ok || next.key[0] != class {
				return
			}
			key := next.key[1]
			value, labelled := labels[key]
			switch key {
			case "":
				value, labelled = "", true
			case NodeName:
				value, labelled = node, true
			}
			if labelled && !yield(Shelf{class, key, value}) {
				return
			}
			from = key + "\x00"
		}
	}
}
