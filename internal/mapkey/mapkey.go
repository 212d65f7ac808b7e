// Package mapkey writes numbers as bytes, so that a list of them can be the key of a map.
package mapkey

import (
	"encoding/binary"

	"golang.org/x/exp/constraints"
)

// Append appends numbers to a key. Two lists of one type give the same bytes only if they
// are equal. Where one list ends and the next begins is not written.
func Append[T constraints.Integer](key []byte, numbers ...T) []byte {
	for _, n := range numbers {
		key = binary.AppendUvarint(key, uint64(n))
	}
	return key
}
