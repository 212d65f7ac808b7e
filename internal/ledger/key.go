package ledger

import (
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

// PodKey returns the key of a pod. Its high half leaves out what follows the name's
// last dash, so the pods of one job are next to each other, and one lookup shows
// that a snapshot has none of them.
func PodKey(namespace, name string) Key {
	cut := max(strings.LastIndexByte(name, '-'), 0)
	stem := hash(hash(fnvBasis, namespace), name[:cut])
	whole := hash(stem, name[cut:])
	return (stem^stem<<32)&^(1<<32-1) | (whole^whole>>32)&(1<<32-1)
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
