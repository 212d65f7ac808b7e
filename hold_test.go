package muster

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// A hold keeps the plan of the last probe that succeeds, so that must be the earliest.
func TestGallopEndsOnTheLeastIndex(t *testing.T) {
	for n := range 20 {
		for least := range n + 1 {
			last := n
			gallop(n, func(i int) bool {
				require.Less(t, i, n)
				if i >= least {
					last = i
				}
				return i >= least
			})
			require.Equal(t, least, last, "of %d", n)
		}
	}
}
