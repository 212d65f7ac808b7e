package mapkey_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/mapkey"
)

func TestDifferentListsHaveDifferentKeys(t *testing.T) {
	lists := [][]int64{nil}
	for i := 0; len(lists[i]) < 3; i++ {
		for _, n := range []int64{0, 1, -1, 127, 128, 1 << 14, math.MinInt64, math.MaxInt64} {
			lists = append(lists, append(slices.Clone(lists[i]), n))
		}
	}
	seen := map[string][]int64{}
	for _, list := range lists {
		key := string(mapkey.Append(nil, list...))
		other, taken := seen[key]
		require.False(t, taken, "%v and %v", list, other)
		seen[key] = list
	}
}
