package cow_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/cow"
)

func TestSparseAgainstAMap(t *testing.T) {
	type pair struct {
		sparse cow.Sparse[int]
		plain  map[int]int
		owner  *cow.Owner
	}
	random := rand.New(rand.NewPCG(1, 1))
	pairs := []*pair{{plain: map[int]int{}, owner: new(cow.Owner)}}
	for range 5000 {
		p := pairs[random.IntN(len(pairs))]
		if random.IntN(500) == 0 {
			p.owner = new(cow.Owner)
			pairs = append(pairs, &pair{p.sparse, maps.Clone(p.plain), new(cow.Owner)})
		}
		i, item := random.IntN(40)<<(random.IntN(4)*7), random.IntN(2)*random.IntN(100)
		require.Equal(t, p.plain[i], p.sparse.Get(i))
		p.sparse.Set(p.owner, i, item)
		p.plain[i] = item
	}
	for _, p := range pairs {
		maps.DeleteFunc(p.plain, func(_, item int) bool { return item == 0 })
		var order []int
		for i, item := range p.sparse.All() {
			require.Equal(t, p.plain[i], item)
			order = append(order, i)
		}
		require.Equal(t, slices.Sorted(maps.Keys(p.plain)), order)
		require.Zero(t, p.sparse.Get(-1))
	}
}

func TestNumbersAreTheLeastThatAreFree(t *testing.T) {
	var numbers cow.Numbers
	owner := new(cow.Owner)
	for i := range 600 {
		require.Equal(t, i, numbers.Take(owner))
	}
	for i := 599; i > 512; i-- {
		require.False(t, numbers.Release(owner, i))
	}
	require.True(t, numbers.Release(owner, 512), "the last of its chunk")
	require.Equal(t, 512, numbers.Bound())

	numbers.Release(owner, 300)
	numbers.Release(owner, 7)
	require.Equal(t, []int{7, 300, 512}, []int{numbers.Take(owner), numbers.Take(owner), numbers.Take(owner)})
}
