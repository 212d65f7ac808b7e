package snapshot_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

func TestUpdateWritesAllOrNothing(t *testing.T) {
	snap := new(snapshot.Snapshot)
	add := func(names ...string) error {
		return snap.Update(func(fork *snapshot.Snapshot) (err error) {
			for _, name := range names {
				err = errors.Join(err, fork.SetNode(snapshot.Node{Name: name}))
			}
			return err
		})
	}
	require.NoError(t, add("a", "b"))
	require.ErrorIs(t, add("c", ""), snapshot.ErrInvalid)
	assert.Len(t, slices.Collect(snap.Nodes()), 2)
}
