package profile

import (
	"errors"
	"maps"
	"slices"

	"github.com/muster/muster/fleet"
	"github.com/muster/muster/snapshot"
)

// cost makes a [fleet.Cost] from {"prices": {cluster: {resource: price}}}.
func cost(settings func(any) error) (Policy, error) {
	var s struct {
		Prices fleet.Cost `json:"prices"`
	}
	if err := settings(&s); err != nil {
		return Policy{}, err
	}
	if len(s.Prices) == 0 {
		return Policy{}, errors.New("prices is empty")
	}
	return Policy{Cluster: s.Prices}, nil
}

// locality makes a [fleet.Locality] from {"label": ..., "datasets": {name: dataset}}.
// A group reads the datasets that its pods name in that label.
func locality(settings func(any) error) (Policy, error) {
	var s struct {
		Label    string                   `json:"label"`
		Datasets map[string]fleet.Dataset `json:"datasets"`
	}
	if err := settings(&s); err != nil {
		return Policy{}, err
	}
	if s.Label == "" {
		return Policy{}, errors.New("label is empty")
	}
	reads := func(group *snapshot.PodGroup) (datasets []fleet.Dataset) {
		names := map[string]bool{}
		addValues(names, group, s.Label)
		for _, name := range slices.Sorted(maps.Keys(names)) {
			datasets = append(datasets, s.Datasets[name])
		}
		return datasets
	}
	return Policy{Cluster: fleet.Locality(reads)}, nil
}

// addValues adds those that the pods of a tree have for a label.
func addValues(values map[string]bool, group *snapshot.PodGroup, label string) {
	for pod := range group.Members() {
		if value, ok := pod.Labels[label]; ok {
			values[value] = true
		}
	}
	for _, sub := range group.Subgroups {
		addValues(values, sub, label)
	}
}
