package profile_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fleet"
	"github.com/muster/muster/profile"
	"github.com/muster/muster/snapshot"
)

func TestClusterPoliciesByName(t *testing.T) {
	var clusters []fleet.Cluster
	for name, gpus := range map[string]int64{"a": 2, "b": 8, "c": 2, "d": 4} {
		snap, err := snapshot.New([]snapshot.Node{{Name: "n", Allocatable: snapshot.Resources{"gpu": gpus, snapshot.Pods: 9}}}, nil)
		require.NoError(t, err)
		clusters = append(clusters, fleet.Cluster{Name: name, Snapshot: snap})
	}
	set := new(profile.Set)
	require.NoError(t, set.Load([]byte(`{"version": 1, "profiles": [
		{"name": "roomy", "scorers": [{"name": "capacity"}, {"name": "spread"}]},
		{"name": "cheap", "scorers": [{"name": "cost", "settings": {"prices": {"b": {"gpu": 3}, "c": {"gpu": 2}}}}]},
		{"name": "near", "scorers": [
			{"name": "locality", "settings": {"label": "reads", "datasets": {"books": {"bytes": 9, "clusters": ["a", "d"]}}}},
			{"name": "capacity"}
		]}
	]}`)))
	for name, want := range map[string]string{"": "a", "roomy": "b", "cheap": "c", "near": "d"} {
		pod := snapshot.Pod{Name: "p", Labels: map[string]string{"reads": "books"}, Requests: snapshot.Resources{"gpu": 1}}
		group := &snapshot.PodGroup{Name: "job", Profile: name, Subgroups: []*snapshot.PodGroup{{Name: "workers", Pods: []snapshot.Pod{pod}}}}
		scorers, err := set.ClusterScorers(group)
		require.NoError(t, err)
		f, err := fleet.New(clusters, scorers...)
		require.NoError(t, err)
		placement, err := f.Choose(context.Background(), group)
		require.NoError(t, err)
		assert.Equal(t, want, placement.Cluster, name)
	}
	_, err := set.ClusterScorers(&snapshot.PodGroup{Profile: "other"})
	require.ErrorContains(t, err, `profile "other"`)

	for scorer, want := range map[string]string{
		`{"name": "capacity", "weight": 2}`: "takes no weight",
		`{"name": "cost"}`:                  "prices is empty",
		`{"name": "locality"}`:              "label is empty",
	} {
		assert.ErrorContains(t, set.Load([]byte(`{"version": 1, "profiles": [{"name": "p", "scorers": [`+scorer+`]}]}`)), want)
	}
}
