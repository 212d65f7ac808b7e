package ledger

import (
	"iter"
	"sort"
	"strings"

	"github.com/muster/muster/internal/cow"
)

// A Key is a hash of a name. Indexes that need no order of their own are sorted by
// it, as comparing two takes no trip to the names in memory. Equal names have equal
// keys on every machine.
type Key uint64

const fnvBasis, fnvPrime = 14695981039346656037, 1099511628211

// hash continues an FNV-1a hash.
func hash(h Key, text string) Key {
	for i := range len(text) {
		h = (h ^ Key(text[i])) * fnvPrime
	}
	return h
}

// fold returns a hash of text that has the given number of bits.
func fold(text string, bits uint) uint64 {
	const mixer = 0x9e3779b97f4a7c15 // FNV's own high bits hardly depend on the last bytes
	return uint64(hash(fnvBasis, text)) * mixer >> (64 - bits)
}

const podNamespaceBits = 12

// PodKey returns the key of a pod: hashes of its namespace, of its name up to the last
// dash, and of the rest. So the pods of a namespace are next to each other, as are those of
// one job, and one lookup shows that a snapshot has none of them.
func PodKey(namespace, name string) Key {
	cut := max(strings.LastIndexByte(name, '-'), 0)
	return Key(fold(namespace, podNamespaceBits)<<(64-podNamespaceBits) | fold(name[:cut], 32-podNamespaceBits)<<32 | fold(name[cut:], 32))
}

// find returns the value that is sought in an index by hash, and its key. If there
// is none, the key is one under which to put it. Values of equal hash are numbered.
func find[V any](index *cow.Index[V], hash Key, sought func(*V) bool) (cow.Key, *V) {
	for free := (cow.Key{Major: uint64(hash)}); ; {
		key, value := index.Ceil(free)
		if value == nil || key.Major != free.Major {
			return free, nil
		}
		if sought(value) {
			return key, value
		}
		free.Minor = key.Minor + 1
	}
}

// A span is the keys of an index whose Major is from first to last.
type span struct{ first, last uint64 }

// spanAround returns the span that agrees with major in all but some low bits.
func spanAround(major uint64, bits uint) span {
	low := uint64(1)<<bits - 1
	return span{major &^ low, major | low}
}

// within yields the entries of a span.
func within[V any](index *cow.Index[V], sp span) iter.Seq2[cow.Key, V] {
	return func(yield func(cow.Key, V) bool) {
		for keys, values := range index.From(cow.Key{Major: sp.first}) {
			for i, key := range keys {
				if key.Major > sp.last || !yield(key, values[i]) {
					return
				}
			}
		}
	}
}

// countWithin returns the number of entries in a span, or most if that is less.
func countWithin[V any](index *cow.Index[V], sp span, most int) (n int) {
	for keys := range index.From(cow.Key{Major: sp.first}) {
		in := sort.Search(len(keys), func(i int) bool { return keys[i].Major > sp.last })
		n += in
		if in < len(keys) || n >= most {
			break
		}
	}
	return min(n, most)
}
