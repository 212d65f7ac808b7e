package allocate

import "encoding/binary"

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

func (k key) column(values [][]string) key {
	k = k.number(len(values))
	for _, texts := range values {
		k = k.number(len(texts))
		for _, text := range texts {
			k = k.text(text)
		}
	}
	return k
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
