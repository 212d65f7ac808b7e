package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// A Division says how many groups of a workload to run, and where.
type Division struct {
	// Replica i is stamped from the named template as "<workload>-<template>-<i>".
	Workload *snapshot.Workload
	Template string
	Replicas int
	// Shares are by the name of the cluster. One that has none gets no new replica.
	Shares map[string]Share
}

// A Share is one cluster's part of a Division.
type Share struct {
	// Count replicas go to this cluster or nowhere.
	Count int
	// Weight is its part of the replicas that no Count takes. What a cluster has no
	// room for goes to the others that have a weight.
	Weight uint32
}

// maxReplicas keeps a slip from exhausting memory, and the products of shares exact.
const maxReplicas = 1 << 20

// Divide returns a placement for each replica, in order. Apply them in that order.
//
// Replicas that already run stay where they are, count towards their cluster's share,
// and get a plan for any pods that they lack. So to scale up, or to replace those of a
// failed cluster, divide again. Weights are met by Sainte-Laguë's method, with ties by
// name: each replica goes where weight / (2 × replicas there + 1) is greatest. That
// order stands in for the scorers of [Fleet.Choose], so a replica goes to another cluster
// with a weight before it evicts anything.
func (f *Fleet) Divide(ctx context.Context, d Division) ([]Placement, error) {
	if err := f.validate(d); err != nil {
		return nil, err
	}
	f = f.fork()
	t := tally{shares: d.Shares, has: map[string]int{}}
	groups, homes := make([]*snapshot.PodGroup, d.Replicas), make([][]Cluster, d.Replicas)
	for i := range groups {
		var err error
		groups[i], err = d.Workload.Stamp(d.Template, fmt.Sprintf("%s-%s-%d", d.Workload.Name, d.Template, i))
		if err != nil {
			return nil, err
		}
		homes[i], err = f.homeOf(groups[i])
		if err != nil {
			return nil, err
		}
		for _, home := range homes[i] {
			t.has[home.Name]++
		}
	}

	placements := make([]Placement, d.Replicas)
	for i, group := range groups {
		prepared, err := gang.Prepare(group)
		if err != nil {
			return nil, err
		}
		if homes[i] != nil {
			placements[i], err = choose(ctx, homes[i], prepared)
		} else {
			placements[i], err = t.place(ctx, f.clusters, prepared)
		}
		if err != nil {
			return nil, err
		}
		if err := f.assume(placements[i]); err != nil {
			return nil, err
		}
	}
	return placements, nil
}

func (f *Fleet) validate(d Division) error {
	if d.Workload == nil {
		return invalid("division", "Workload", "is nil")
	}
	if d.Replicas < 0 || d.Replicas > maxReplicas {
		return invalid("division", "Replicas", "is %d, and must be from 0 to %d", d.Replicas, maxReplicas)
	}
	left, weighted := d.Replicas, false
	for _, name := range slices.Sorted(maps.Keys(d.Shares)) {
		share, field := d.Shares[name], fmt.Sprintf("Shares[%q]", name)
		if _, ok := f.cluster(name); !ok {
			return invalid("division", field, "is not for a cluster of the fleet")
		}
		if share.Count < 0 || share.Count > left {
			return invalid("division", field+".Count", "is %d, with %d replicas left to divide", share.Count, left)
		}
		left, weighted = left-share.Count, weighted || share.Weight > 0
	}
	if left > 0 && !weighted {
		return invalid("division", "Shares", "have no Weight, and their counts leave %d replicas over", left)
	}
	return nil
}

// A tally is how far a division has come.
type tally struct {
	shares map[string]Share
	// has counts a cluster's replicas, and those of its Count that it refused.
	has map[string]int
}

// place gives a new replica to the cluster whose turn it is.
func (t tally) place(ctx context.Context, clusters []Cluster, group *gang.Prepared) (Placement, error) {
	var weighted []Cluster
	for _, c := range clusters {
		if share := t.shares[c.Name]; t.has[c.Name] < share.Count {
			t.has[c.Name]++
			return choose(ctx, []Cluster{c}, group)
		} else if share.Weight > 0 {
			weighted = append(weighted, c)
		}
	}
	// The quotients are compared by multiplying across, which is exact.
	times := func(a, b Cluster) int64 {
		return int64(t.shares[a.Name].Weight) * int64(2*(t.has[b.Name]-t.shares[b.Name].Count)+1)
	}
	slices.SortStableFunc(weighted, func(a, b Cluster) int { return cmp.Compare(times(b, a), times(a, b)) })
	p, err := choose(ctx, weighted, group)
	if p.Cluster != "" {
		t.has[p.Cluster]++
	}
	return p, err
}
