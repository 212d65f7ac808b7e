package profile_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

func TestGPUPoliciesByName(t *testing.T) {
	var nodes []snapshot.Node
	for name, gpus := range map[string]int64{"four": 4, "three": 3, "two": 2} {
		nodes = append(nodes, snapshot.Node{Name: name, Allocatable: snapshot.Resources{"gpu": gpus, snapshot.Pods: 9}})
	}
	snap, err := snapshot.New(nodes, nil)
	require.NoError(t, err)
	group := &snapshot.PodGroup{Pods: []snapshot.Pod{{Name: "p", Requests: snapshot.Resources{"gpu": 1}}}}

	for scorer, want := range map[string]string{
		`{"name": "best-fit", "settings": {"resource": "gpu", "fullGPUs": 4}}`:                "two",
		`{"name": "fragmentation", "settings": {"resource": "gpu", "shapes": [{"gpus": 2}]}}`: "three",
	} {
		set, err := loadScorer(scorer)
		require.NoError(t, err)
		result, err := set.Schedule(context.Background(), snap, group)
		require.NoError(t, err)
		assert.Equal(t, want, result.Plan.Bindings[0].Node, scorer)
	}
}

func TestBadGPUSettingsAreNamed(t *testing.T) {
	for scorer, want := range map[string]string{
		`{"name": "best-fit", "settings": {"fullCPU": -1}}`:               "fullCPU",
		`{"name": "best-fit", "settings": {"shapes": []}}`:                `unknown field "shapes"`,
		`{"name": "fragmentation"}`:                                       "none wants a GPU",
		`{"name": "fragmentation", "settings": {"shapes": [{"gpu": 1}]}}`: `unknown field "gpu"`,
	} {
		_, err := loadScorer(scorer)
		require.ErrorIs(t, err, snapshot.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}
