package arena_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/internal/arena"
)

func TestItemsAreZeroAndApart(t *testing.T) {
	var a arena.Arena[int]
	for range 3 {
		var taken [][]int
		for n := range 40 {
			items := a.Take(n)
			assert.Equal(t, make([]int, n), append([]int{}, items...))
			for i := range items {
				items[i] = n
			}
			taken = append(taken, items)
		}
		for n, items := range taken {
			for _, item := range append(items, n) {
				assert.Equal(t, n, item)
			}
		}
		a.Reset()
	}
}

func TestSteadyWorkAllocatesNothing(t *testing.T) {
	var a arena.Arena[int]
	source := []int{1, 2, 3}
	work := func() {
		a.Reset()
		for range 1000 {
			*a.New() = a.Clone(source)[2]
		}
	}
	work()
	assert.Zero(t, testing.AllocsPerRun(5, work))
}
