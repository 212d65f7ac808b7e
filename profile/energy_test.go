package profile_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/profile"
	"github.com/muster/muster/snapshot"
)

func loadScorer(scorer string) (*profile.Set, error) {
	set := profile.New(muster.Options{}, nil)
	return set, set.Load([]byte(`{"version": 1, "profiles": [{"name": "default", "scorers": [` + scorer + `]}]}`))
}

func TestEnergyPoliciesByName(t *testing.T) {
	var nodes []snapshot.Node
	for name, gpus := range map[string]int64{"small": 2, "clean": 8, "frugal": 8, "working": 8} {
		nodes = append(nodes, snapshot.Node{
			Name: name, Labels: map[string]string{"is": name}, Allocatable: snapshot.Resources{"gpu": gpus, snapshot.Pods: 9},
		})
	}
	snap, err := snapshot.New(nodes, []snapshot.Pod{{Name: "running", Node: "working"}})
	require.NoError(t, err)
	group := &snapshot.PodGroup{Pods: []snapshot.Pod{{Name: "p", Requests: snapshot.Resources{"gpu": 1}}}}

	for scorer, want := range map[string]string{
		`{"name": "cleanest", "settings": {"key": "is", "intensity": {"clean": 50, "working": 400}}}`: "clean",
		`{"name": "efficient", "settings": {"key": "is", "workPerJoule": {"frugal": 2, "clean": 1}}}`: "frugal",
		`{"name": "consolidate"}`: "working",
		`{"name": "consolidate", "settings": {"resource": "gpu", "agents": 1}}`: "small",
	} {
		set, err := loadScorer(scorer)
		require.NoError(t, err)
		result, err := set.Schedule(context.Background(), snap, group)
		require.NoError(t, err)
		assert.Equal(t, want, result.Plan.Bindings[0].Node, scorer)
	}
}

func TestBadEnergySettingsAreNamed(t *testing.T) {
	for scorer, want := range map[string]string{
		`{"name": "cleanest"}`: "key",
		`{"name": "cleanest", "settings": {"key": "k", "intensity": {"a": -1}}}`: `intensity["a"]`,
		`{"name": "cleanest", "settings": {"region": "k"}}`:                      "region",
		`{"name": "efficient", "settings": {"key": "k"}}`:                        "workPerJoule",
		`{"name": "efficient", "settings": {"watts": 1}}`:                        "watts",
		`{"name": "consolidate", "settings": {"agents": -1}}`:                    "agents",
	} {
		_, err := loadScorer(scorer)
		require.ErrorIs(t, err, snapshot.ErrInvalid, scorer)
		assert.ErrorContains(t, err, want)
	}
}
