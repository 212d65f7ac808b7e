// Package natural orders names as a reader expects them.
package natural

import (
	"cmp"
	"strconv"
	"strings"
)

// Compare puts worker-9 before worker-10.
func Compare(a, b string) int {
	stemA, indexA := splitIndex(a)
	stemB, indexB := splitIndex(b)
	return cmp.Or(strings.Compare(stemA, stemB), cmp.Compare(indexA, indexB), strings.Compare(a, b))
}

// splitIndex cuts the number, if there is one, off the end of a name.
func splitIndex(name string) (stem string, index int) {
	stem = strings.TrimRight(name, "0123456789")
	index, _ = strconv.Atoi(name[len(stem):]) // zero if there is none
	return stem, index
}
