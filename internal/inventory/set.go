package inventory

import (
	"iter"
	"math/bits"
)

// A Set has one bit for each of some devices. Sets that are combined must have
// the same length.
type Set []uint64

// Words returns the length of a Set of n devices.
func Words(n int) int { return (n + 63) / 64 }

// NewSet returns an empty Set of n devices.
func NewSet(n int) Set { return make(Set, Words(n)) }

// Has reports whether i is in s.
func (s Set) Has(i int) bool { return s[i>>6]>>(i&63)&1 != 0 }

// Add puts i in s.
func (s Set) Add(i int) { s[i>>6] |= 1 << (i & 63) }

// Remove takes i out of s.
func (s Set) Remove(i int) { s[i>>6] &^= 1 << (i & 63) }

// Keep takes out of s what is not in t.
func (s Set) Keep(t Set) {
	for w := range s {
		s[w] &= t[w]
	}
}

// Drop takes out of s what is in t.
func (s Set) Drop(t Set) {
	for w := range s {
		s[w] &^= t[w]
	}
}

// Join adds all of t to s.
func (s Set) Join(t Set) {
	for w := range s {
		s[w] |= t[w]
	}
}

// Len returns the number of members.
func (s Set) Len() int { return s.Common(s) }

// Common returns the number of members that are also in t.
func (s Set) Common(t Set) (n int) {
	for w, word := range s {
		n += bits.OnesCount64(word & t[w])
	}
	return n
}

// Within reports whether t has every member of s.
func (s Set) Within(t Set) bool {
	for w, word := range s {
		if word&^t[w] != 0 {
			return false
		}
	}
	return true
}

// All yields the members in rising order. The loop may remove those it has seen.
func (s Set) All() iter.Seq[int] { return s.And(s) }

// And is like All, for the members that are also in t.
func (s Set) And(t Set) iter.Seq[int] {
	return func(yield func(int) bool) {
		for w, word := range s {
			for word &= t[w]; word != 0; word &= word - 1 {
				if !yield(w<<6 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// A Partition divides the numbers below its length into groups.
type Partition []int

// NewPartition returns n groups of one.
func NewPartition(n int) Partition {
	p := make(Partition, n)
	for i := range p {
		p[i] = i
	}
	return p
}

// Find returns the least member of the group of i.
func (p Partition) Find(i int) int {
	for p[i] != i {
		p[i], i = p[p[i]], p[i]
	}
	return i
}

// Merge makes one group of those of i and j.
func (p Partition) Merge(i, j int) {
	i, j = p.Find(i), p.Find(j)
	p[max(i, j)] = min(i, j)
}

// Groups returns the groups in order of their least members, each in rising order.
func (p Partition) Groups() (groups [][]int) {
	place := make([]int, len(p))
	for i := range p {
		if least := p.Find(i); least == i {
			place[i], groups = len(groups), append(groups, []int{i})
		} else {
			groups[place[least]] = append(groups[place[least]], i)
		}
	}
	return groups
}
