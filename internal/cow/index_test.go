package cow_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/cow"
)

// An indexed is an Index beside an array that has been through the same writes.
type indexed struct {
	owner  *cow.Owner
	index  cow.Index[int]
	values []int // by number; zero is none
}

// keyOf keeps the order of numbers, and needs both halves of a key and their top bits.
func keyOf(number int) cow.Key {
	return cow.Key{Major: math.MaxUint64/2 - 9 + uint64(number/4), Minor: uint64(number%4) << 62}
}

func (x *indexed) write(number, value int) {
	if x.values[number] = value; value == 0 {
		x.index.Delete(x.owner, keyOf(number))
	} else {
		x.index.Put(x.owner, keyOf(number), value)
	}
}

func (x *indexed) check(t *testing.T, number int) {
	t.Helper()
	var keys, gotKeys []cow.Key
	var values, gotValues []int
	var before cow.Key
	for i, value := range x.values {
		if value != 0 && i < number {
			before = keyOf(i)
		} else if value != 0 {
			keys, values = append(keys, keyOf(i)), append(values, value)
		}
	}
	for keys, values := range x.index.From(keyOf(number)) {
		gotKeys, gotValues = append(gotKeys, keys...), append(gotValues, values...)
	}
	require.True(t, slices.Equal(keys, gotKeys) && slices.Equal(values, gotValues), "From(%d)", number)

	key, value := x.index.Ceil(keyOf(number))
	if require.Equal(t, len(keys) == 0, value == nil); value != nil {
		require.Equal(t, []any{keys[0], values[0]}, []any{key, *value})
	}
	key, found := x.index.Before(keyOf(number))
	require.Equal(t, []any{before, before != cow.Key{}}, []any{key, found})
}

func TestIndexAgreesWithAnArray(t *testing.T) {
	const numbers = 4000 // for three levels
	rng := rand.New(rand.NewPCG(0, 0))
	versions := []*indexed{{owner: new(cow.Owner), values: make([]int, numbers)}}
	for round := range 600 {
		x := versions[rng.IntN(len(versions))]
		if round%100 == 99 {
			versions = append(versions, &indexed{new(cow.Owner), x.index, slices.Clone(x.values)})
			x.owner = new(cow.Owner)
		}
		// Whole stretches come and go, so that branches fill and empty at each level.
		first, length, fill := rng.IntN(numbers), 1<<rng.IntN(14), rng.IntN(3)
		for _, i := range rng.Perm(min(length, numbers)) {
			x.write((first+i)%numbers, rng.IntN(1+fill*fill))
		}
		for _, number := range []int{0, first, rng.IntN(numbers), numbers} {
			versions[rng.IntN(len(versions))].check(t, number)
		}
	}
}
