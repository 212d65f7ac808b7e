package inventory_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/inventory"
)

func withLibrary() *inventory.Inventory[string, string] {
	v := new(inventory.Inventory[string, string])
	v.Publish(new(cow.Owner), inventory.NewPool[string, string](inventory.ID{}, nil, nil))
	return v
}

func TestAFullAlmanacStartsAfresh(t *testing.T) {
	v, subject := withLibrary(), []byte("s")
	old := v.Almanac(subject, 1000)
	var tags inventory.Tags
	tags.Set(old, 7)
	first, second := inventory.Entry{State: 1}, inventory.Entry{State: 2}
	old.Record(first, "large", 1000)
	old.Record(second, "too late", 0)
	assert.Equal(t, "large", old.Answer(first))
	assert.Nil(t, old.Answer(second))

	fresh := v.Almanac(subject, 1000)
	assert.Nil(t, fresh.Answer(first))
	_, ok := tags.Get(fresh)
	assert.False(t, ok, "a number of the old one means nothing in the new")
}

func TestTheAlmanacThatIsIdleTheLongestGoes(t *testing.T) {
	v := withLibrary()
	busy, idle := v.Almanac([]byte("busy"), 0), v.Almanac([]byte("idle"), 0)
	for i := range 20 {
		v.Almanac([]byte(strconv.Itoa(i)), 0)
		assert.Same(t, busy, v.Almanac([]byte("busy"), 0))
	}
	assert.NotSame(t, idle, v.Almanac([]byte("idle"), 0))
}
