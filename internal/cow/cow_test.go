package cow_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/cow"
)

type entry struct{ key, value int }

func (a entry) Less(b entry) bool { return a.key < b.key }

// A version has one of each container, beside plain ones that are copied whole.
type version struct {
	owner *cow.Owner
	slice cow.Slice[int]
	vec   cow.Vec[int]
	set   cow.Set[entry]

	written []int
	values  map[int]int
}

func (v *version) fork() *version {
	fork := *v
	v.owner, fork.owner = new(cow.Owner), new(cow.Owner)
	fork.written, fork.values = slices.Clone(v.written), maps.Clone(v.values)
	return &fork
}

// write sets a key, or clears it if the value is zero.
func (v *version) write(key, value int) {
	items := v.slice.Write(v.owner)
	*items, v.written = append(*items, key), append(v.written, key)
	*v.vec.Ref(v.owner, key) = value
	if value == 0 {
		v.set.Delete(v.owner, entry{key: key})
		delete(v.values, key)
	} else {
		v.set.Put(v.owner, entry{key, value})
		v.values[key] = value
	}
}

func TestCopiesStayApart(t *testing.T) {
	const keys = 1500
	rng := rand.New(rand.NewPCG(0, 0))
	versions := []*version{{owner: new(cow.Owner), values: map[int]int{}}}
	for range 20000 {
		if v := versions[rng.IntN(len(versions))]; rng.IntN(1000) == 0 {
			versions = append(versions, v.fork())
		} else {
			v.write(rng.IntN(keys), rng.IntN(4))
		}
	}
	require.Greater(t, len(versions), 5)
	for _, v := range versions {
		require.Equal(t, v.written, v.slice.Read())
		var want, inVec []entry
		for key := range 2 * keys {
			if value := v.values[key]; value != 0 {
				want = append(want, entry{key, value})
			}
			if value := v.vec.Get(key); value != 0 {
				inVec = append(inVec, entry{key, value})
			}
		}
		require.Equal(t, want, inVec)
		require.Equal(t, want, slices.Collect(v.set.From(entry{})))
	}
}

func TestVecIsZeroWhereItWasNotWritten(t *testing.T) {
	var v cow.Vec[int]
	*v.Ref(new(cow.Owner), 1000) = 7
	assert.Equal(t, []int{0, 0, 0, 7, 0}, []int{v.Get(-1), v.Get(0), v.Get(999), v.Get(1000), v.Get(1 << 20)})
}

func TestSetLookups(t *testing.T) {
	var s cow.Set[entry]
	// lookups returns the keys that a lookup finds for 0 to 4, or -1.
	lookups := func(lookup func(entry) (entry, bool)) (found []int) {
		for key := range 5 {
			e, ok := lookup(entry{key: key})
			if !ok {
				e.key = -1
			}
			found = append(found, e.key)
		}
		return found
	}
	for _, lookup := range []func(entry) (entry, bool){s.Get, s.Ceil} {
		assert.Equal(t, []int{-1, -1, -1, -1, -1}, lookups(lookup))
	}

	owner := new(cow.Owner)
	s.Put(owner, entry{key: 1})
	s.Put(owner, entry{key: 3})
	assert.Equal(t, []int{-1, 1, -1, 3, -1}, lookups(s.Get))
	assert.Equal(t, []int{1, 1, 3, 3, -1}, lookups(s.Ceil))
}

func TestAnOwnerWritesInPlace(t *testing.T) {
	var v cow.Vec[int]
	owner := new(cow.Owner)
	assert.Zero(t, testing.AllocsPerRun(10, func() { *v.Ref(owner, 5)++ }))
}
