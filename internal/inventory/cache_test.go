package inventory_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/inventory"
)

// withPools returns an inventory of n pools, whose names are their numbers.
func withPools(n int) *inventory.Inventory[string, string] {
	v, owner := new(inventory.Inventory[string, string]), new(cow.Owner)
	for i := range n {
		v.Publish(owner, inventory.NewPool(inventory.ID{Name: strconv.Itoa(i)}, nil, []listing{{}}))
	}
	return v
}

func TestAFullCacheStartsAfresh(t *testing.T) {
	v, subject := withPools(1), []byte("s")
	old := v.AnswerCache(subject)
	var tags inventory.Tags
	tags.Set(old, 7)
	first, second := inventory.Entry{State: 1}, inventory.Entry{State: 2}
	old.Record(first, "large", 2<<20)
	old.Record(second, "too late", 0)
	assert.Equal(t, "large", old.Answer(first))
	assert.Nil(t, old.Answer(second))

	fresh := v.AnswerCache(subject)
	assert.Nil(t, fresh.Answer(first))
	_, ok := tags.Get(fresh)
	assert.False(t, ok, "a number of the old one means nothing in the new")
}

func TestTheCacheThatIsIdleTheLongestGoes(t *testing.T) {
	v := withPools(1)
	busy, idle := v.AnswerCache([]byte("busy")), v.AnswerCache([]byte("idle"))
	for i := range 20 {
		v.AnswerCache([]byte(strconv.Itoa(i)))
		assert.Same(t, busy, v.AnswerCache([]byte("busy")))
	}
	assert.NotSame(t, idle, v.AnswerCache([]byte("idle")))
}

func TestCachesShrinkWithTheCluster(t *testing.T) {
	v, owner := withPools(2000), new(cow.Owner)
	large, small := v.AnswerCache([]byte("large")), v.AnswerCache([]byte("small"))
	large.Record(inventory.Entry{}, "", 2<<20)
	assert.Same(t, large, v.AnswerCache([]byte("large")))
	for i := range 1500 {
		v.Publish(owner, inventory.NewPool[string, string](inventory.ID{Name: strconv.Itoa(i)}, nil, nil))
	}
	assert.NotSame(t, large, v.AnswerCache([]byte("large")))
	assert.Same(t, small, v.AnswerCache([]byte("small")))
}
