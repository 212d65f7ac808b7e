package mirror

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/snapshot"
)

func TestStartNamesTheOptionsThatItNeeds(t *testing.T) {
	_, err := Start(t.Context(), Options{})
	require.ErrorContains(t, err, "Options.Client and Options.Dynamic")
}

func TestTheZeroMirrorIsEmpty(t *testing.T) {
	var m Mirror
	reservations, err := m.Assume(snapshot.Plan{})
	require.NoError(t, err)
	assert.Empty(t, reservations)
	m.Forget("", "")

	snap, changes := m.Poll()
	assert.Empty(t, slices.Collect(snap.Nodes()))
	assert.Empty(t, changes)
	assert.Empty(t, m.Changed())
	_, watched := m.Resource(schema.GroupResource{})
	assert.False(t, watched)
}
