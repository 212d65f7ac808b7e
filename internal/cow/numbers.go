package cow

import (
	"math/bits"
	"slices"
)

// Numbers hands out small integers and takes them back. It gives the least that is free,
// so that the Vecs which they index stay dense.
type Numbers struct {
	taken Slice[uint64] // a bit for each; the last word is not zero
	full  int           // the words before this one have no bit free
}

const wordBits = 64

// Take returns a number that was free.
func (n *Numbers) Take(o *Owner) int {
	taken := n.taken.Write(o)
	for n.full < len(*taken) && ^(*taken)[n.full] == 0 {
		n.full++
	}
	if n.full == len(*taken) {
		*taken = append(*taken, 0)
	}
	bit := bits.TrailingZeros64(^(*taken)[n.full])
	(*taken)[n.full] |= 1 << bit
	return n.full*wordBits + bit
}

// Release frees a number. It reports whether all are then free that share its chunk of a
// Vec, which [Vec.Forget] can drop.
func (n *Numbers) Release(o *Owner, number int) (chunkFree bool) {
	taken := n.taken.Write(o)
	(*taken)[number/wordBits] &^= 1 << (number % wordBits)
	n.full = min(n.full, number/wordBits)

	const words = chunkLen / wordBits
	chunk := (*taken)[number/chunkLen*words:]
	chunkFree = slices.Max(chunk[:min(words, len(chunk))]) == 0
	for len(*taken) > 0 && (*taken)[len(*taken)-1] == 0 {
		*taken = (*taken)[:len(*taken)-1]
	}
	n.full = min(n.full, len(*taken))
	return chunkFree
}

// Bound returns one more than the greatest number that is taken.
func (n *Numbers) Bound() int {
	taken := n.taken.Read()
	if len(taken) == 0 {
		return 0
	}
	return len(taken)*wordBits - bits.LeadingZeros64(taken[len(taken)-1])
}
