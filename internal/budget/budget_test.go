package budget_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
)

func TestSpendAllowsExactlyTheLimit(t *testing.T) {
	m := budget.New(context.Background(), 10)
	assert.True(t, m.Spend(4))
	assert.EqualValues(t, 6, m.Left())
	assert.True(t, m.Spend(6))
	assert.False(t, m.Spent())

	assert.False(t, m.Spend(1))
	assert.True(t, m.Spent())
	assert.EqualValues(t, 11, m.Used())
	assert.Zero(t, m.Left())
	assert.NoError(t, m.Err(), "a spent budget is not an interruption")
}

func TestTickIgnoresTheLimit(t *testing.T) {
	m := budget.New(context.Background(), 0)
	assert.True(t, m.Tick(1<<20))
	assert.Zero(t, m.Used())
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	running := budget.New(ctx, 1<<40)
	cancel()

	assert.False(t, running.Spend(1<<20))
	assert.False(t, running.Tick(1))
	assert.True(t, running.Spent())
	require.ErrorIs(t, running.Err(), context.Canceled)

	assert.True(t, budget.New(ctx, 1<<40).Spent(), "a meter starts out spent if its context is done")
}

func TestShortenOutlastsWithin(t *testing.T) {
	m := budget.New(context.Background(), 100)
	m.Within(10, func() {
		m.Shorten(30)
		assert.False(t, m.Spend(20))
		assert.False(t, m.Ended())
	})
	assert.EqualValues(t, 10, m.Left())
	m.Shorten(50)
	assert.False(t, m.Spend(11))
	assert.True(t, m.Ended())
}

func TestWithin(t *testing.T) {
	m := budget.New(context.Background(), 100)
	m.Within(10, func() {
		assert.True(t, m.Spend(10))
		assert.False(t, m.Spend(5))
	})
	assert.False(t, m.Spent())
	assert.EqualValues(t, 85, m.Left())

	m.Within(1000, func() { assert.EqualValues(t, 85, m.Left(), "a share is never more than what is left") })
}
