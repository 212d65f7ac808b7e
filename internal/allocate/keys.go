package allocate

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/muster/muster/internal/ledger"
)

// A key is a sequence of values, written so that two of one layout are equal only
// if their values are. Its methods append.
type key []byte

func (k key) number(n int) key  { return binary.AppendVarint(k, int64(n)) }
func (k key) text(s string) key { return append(k.number(len(s)), s...) }

func (k key) flag(on bool) key {
	if on {
		return append(k, 1)
	}
	return append(k, 0)
}

func (k key) amounts(amounts ...int64) key {
	k = k.number(len(amounts))
	for _, amount := range amounts {
		k = binary.AppendVarint(k, amount)
	}
	return k
}

func (k key) set(devices set) key {
	k = k.number(len(devices))
	for _, word := range devices {
		k = binary.AppendUvarint(k, word)
	}
	return k
}

func (k key) slots(slots []ledger.Slot) key {
	for _, slot := range slots {
		k = k.number(int(slot))
	}
	return k
}

// loads must come last.
func (k key) loads(base []Load, each []*Claim) key {
	k = k.number(len(base))
	for _, load := range base {
		k = k.number(load.Claim.id).number(load.Count)
	}
	for _, claim := range each {
		k = k.number(claim.id)
	}
	return k
}

// put sets an entry of a map that may be nil, and returns the map.
func put[K comparable, V any](m map[K]V, k K, v V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[k] = v
	return m
}

// A numbering numbers things in order of first appearance.
type numbering[T comparable] map[T]int

func (n *numbering[T]) of(thing T) int {
	number, ok := (*n)[thing]
	if !ok {
		if *n == nil {
			*n = numbering[T]{}
		}
		number = len(*n)
		(*n)[thing] = number
	}
	return number
}

// A smallNumbering is a numbering of texts that is used again and again, mostly for so
// few that a scan beats a map.
type smallNumbering struct {
	texts []string
	index numbering[string] // of those past the first mostScanned
}

const mostScanned = 8

func (n *smallNumbering) of(text string) int32 {
	number := slices.Index(n.texts[:min(len(n.texts), mostScanned)], text)
	switch {
	case number >= 0:
		return int32(number)
	case len(n.texts) < mostScanned:
		number = len(n.texts)
	default:
		number = mostScanned + n.index.of(text)
	}
	if number == len(n.texts) {
		n.texts = append(n.texts, text)
	}
	return int32(number)
}

func (n *smallNumbering) reset() {
	n.texts = n.texts[:0]
	clear(n.index)
}

// A bySlot has a value for each node, in memory that grows only with the nodes that are
// asked about. It is a hash table with linear probing, since a refusal looks up every
// node several times and a map takes thrice as long.
type bySlot[V any] struct {
	entries []slotEntry[V] // none or a power of two, and at most half are used
	used    int
}

type slotEntry[V any] struct {
	key   uint32 // 1 more than the slot, or 0
	value V
}

// at returns the value of a node, which starts as zero. It is valid until the next call.
func (t *bySlot[V]) at(slot ledger.Slot) *V {
	if 2*t.used >= len(t.entries) {
		old := t.entries
		t.entries = make([]slotEntry[V], max(16, 4*len(old)))
		for _, e := range old {
			if e.key != 0 {
				*t.find(e.key) = e
			}
		}
	}
	e := t.find(uint32(slot) + 1)
	if e.key == 0 {
		e.key, t.used = uint32(slot)+1, t.used+1
	}
	return &e.value
}

func (t *bySlot[V]) find(key uint32) *slotEntry[V] {
	i, _ := bits.Mul32(key*0x9e3779b9, uint32(len(t.entries)))
	for t.entries[i].key != key && t.entries[i].key != 0 {
		i = (i + 1) & uint32(len(t.entries)-1)
	}
	return &t.entries[i]
}

// mix adds a value to a hash. Hashes only order or look up things that are then
// compared, so a collision costs time and no answer.
func mix(hash, value uint64) uint64 {
	hash = (hash ^ value ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15
	return hash ^ hash>>29
}

func mixText[T ~string | ~[]byte](hash uint64, text T) uint64 {
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * 0x100000001b3
	}
	return mix(hash, uint64(len(text)))
}
