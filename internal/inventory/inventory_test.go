package inventory_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/inventory"
)

type (
	listing = inventory.Listing[string, string]
	reach   = inventory.Reach[string]
)

func id() inventory.ID { return inventory.ID{Driver: "d", Name: "p"} }

// newPool has, by number: a and b on node n with a counter between them, c on node
// m with a counter that far d also draws on, e far on its own, and shareable f on n.
func newPool() *inventory.Pool[string, string] {
	draw := func(set string) []inventory.Amount { return []inventory.Amount{{Set: set, Name: "x", Value: 1}} }
	text := "text"
	return inventory.NewPool(id(), slices.Concat(draw("s"), draw("t")), []listing{
		{Name: "f", Reach: reach{Node: "n"}, Shareable: true, Capacities: []inventory.Amount{{Name: "bw", Value: 10}}},
		{Name: "e", Source: &text},
		{Name: "d", Counters: draw("t")},
		{Name: "c", Reach: reach{Node: "m"}, Counters: draw("t")},
		{Name: "b", Reach: reach{Node: "n"}, Counters: draw("s")},
		{Name: "a", Reach: reach{Node: "n"}, Counters: draw("s")},
	})
}

func members(s inventory.Set) []int { return slices.Collect(s.All()) }

func TestPool(t *testing.T) {
	p := newPool()
	assert.Equal(t, [][]int{{0, 1}, {2, 3}}, p.CounterGroups)
	assert.Equal(t, []int{0, 1, 5}, members(p.Local))
	assert.Equal(t, []int{4}, members(p.Far))
	assert.Equal(t, []int{3, 4}, members(p.AreasOf("")[0].Devices))
	assert.Empty(t, p.AreasOf("other"))
}

func TestHoldAndRelease(t *testing.T) {
	var v inventory.Inventory[string, string]
	owner := new(cow.Owner)
	share := inventory.Hold{Pool: id(), Device: "f", Shared: true, Consumed: []inventory.Amount{{Name: "bw", Value: math.MaxInt64}}}
	holds := []inventory.Hold{{Pool: id(), Device: "a"}, share, share}
	assert.Empty(t, v.Hold(owner, holds)[0].Nodes, "the pool is not published yet")
	assert.Equal(t, []string{"m", "n"}, v.Publish(owner, newPool()))
	assert.Equal(t, []int{2, 3, 4, 5}, members(v.State(id()).Free))
	assert.Equal(t, []int64{0, 1, 10 - math.MaxInt64}, v.State(id()).Left, "the sum is cut off and does not wrap")
	assert.Equal(t, 1, v.IndexNode(owner, "n", 7))
	assert.Same(t, v.State(id()), v.PoolsOf(7)[0])

	fork, forker := v, new(cow.Owner)
	changed := fork.Release(forker, holds)
	assert.Equal(t, []int64{1, 1, 10}, fork.State(id()).Left)
	assert.Equal(t, 3, fork.Refresh(forker, "n", 7, changed[0]))
	assert.Equal(t, []int{0, 5}, members(v.PoolsOf(7)[0].Used))

	fork.Publish(forker, inventory.Unusable(id(), "a flaw", []listing{{}}))
	assert.Len(t, slices.Collect(fork.MultiNode(anyDriver)), 1)
	assert.Zero(t, fork.IndexNode(forker, "n", 7))
	assert.Nil(t, fork.OfNode(7))
	fork.Publish(forker, inventory.NewPool[string, string](id(), nil, nil))
	assert.Empty(t, slices.Collect(fork.Pools(anyDriver)))
	assert.Empty(t, fork.AreaLabels())
}

func anyDriver(string) bool { return true }

func TestPoolsAreFoundByDriverAndByLabel(t *testing.T) {
	var v inventory.Inventory[string, string]
	owner := new(cow.Owner)
	for i, driver := range []string{"a", "a", "a.b", "c", "c"} {
		rack := reach{Text: fmt.Sprint(i), Label: "rack", Values: []string{fmt.Sprint(i), fmt.Sprint(i + 1)}}
		v.Publish(owner, inventory.NewPool(inventory.ID{Driver: driver, Name: fmt.Sprint(i)}, nil, []listing{{Reach: rack}}))
	}
	var asked, found []string
	for pool := range v.Pools(func(driver string) bool { asked = append(asked, driver); return driver != "a" }) {
		found = append(found, pool.Name)
	}
	assert.Equal(t, []string{"a", "a.b", "c"}, asked)
	assert.Equal(t, []string{"2", "3", "4"}, found)

	assert.Equal(t, []string{"rack"}, v.AreaLabels())
	found = nil
	for pool := range v.AreasWith("rack", "2") {
		found = append(found, pool.Name)
	}
	assert.Equal(t, []string{"1", "2"}, found)
}

func TestSelectKeepsAnswers(t *testing.T) {
	p, asked, broken := newPool(), 0, errors.New("broken")
	run := func(name string, among uint64) ([]int, error) {
		set := inventory.Set{among}
		_, err := p.Select(name, set, func(devices inventory.Set) *inventory.Selection {
			asked += devices.Len()
			s := &inventory.Selection{Asked: slices.Clone(devices), Passed: inventory.Set{devices[0] &^ 0b1010}}
			if devices.Has(5) {
				s.Failed = map[int]error{5: broken}
			}
			return s
		})
		return members(set), err
	}
	_, err := run("even", 0b100011)
	require.ErrorIs(t, err, broken)
	passed, err := run("even", 0b000111)
	require.NoError(t, err, "an error counts only while its device is asked about")
	assert.Equal(t, []int{0, 2}, passed)
	assert.Equal(t, 4, asked)

	for i := range 100 {
		_, err = run(fmt.Sprint(i), 0)
		require.NoError(t, err)
	}
	passed, _ = run("even", 0b000111)
	assert.Equal(t, []int{0, 2}, passed)
	assert.Equal(t, 7, asked, "the memo is bounded")
}

func TestColumnKeepsValues(t *testing.T) {
	p := newPool()
	column := &inventory.Column{Key: "text"}
	assert.Same(t, column, p.Column("k", func() *inventory.Column { return column }))
	assert.Same(t, column, p.Column("k", nil))
}

func TestSetAcrossWords(t *testing.T) {
	s, other := inventory.NewSet(130), inventory.NewSet(130)
	for _, i := range []int{0, 63, 64, 129} {
		s.Add(i)
	}
	other.Add(64)
	assert.True(t, other.Within(s))
	assert.False(t, s.Within(other))
	assert.Equal(t, []int{64}, slices.Collect(s.And(other)))
	s.Drop(other)
	s.Remove(0)
	assert.Equal(t, []int{63, 129}, members(s))
}
