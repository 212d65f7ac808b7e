package fleet

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// A Scorer ranks clusters for a group, and never rules one out. The higher score wins.
// It must be pure, and NaN is an error.
type Scorer interface {
	ScoreCluster(cluster Cluster, group *snapshot.PodGroup) float64
}

// A ScorerFunc is a function that is a [Scorer].
type ScorerFunc func(cluster Cluster, group *snapshot.PodGroup) float64

// ScoreCluster calls f.
func (f ScorerFunc) ScoreCluster(cluster Cluster, group *snapshot.PodGroup) float64 {
	return f(cluster, group)
}

// Capacity prefers the cluster whose free totals hold the group's requests the most
// times over. Devices that are claimed, and not requested, do not count.
type Capacity struct{}

// ScoreCluster implements Scorer.
func (Capacity) ScoreCluster(cluster Cluster, group *snapshot.PodGroup) float64 {
	all, times := topology.Cluster(cluster.Snapshot), math.Inf(1)
	for resource, amount := range demand(group) {
		times = min(times, float64(all.Free(resource))/amount)
	}
	return times
}

// Cost prefers the cluster where the group's requests cost least. It has the price of
// one unit of each resource, by cluster: of a millicore, for CPU. A resource that is not
// listed is free, and a cluster that is not listed comes last.
type Cost map[string]map[string]float64

// ScoreCluster implements Scorer.
func (c Cost) ScoreCluster(cluster Cluster, group *snapshot.PodGroup) (score float64) {
	prices, ok := c[cluster.Name]
	if !ok {
		return math.Inf(-1)
	}
	// The order is fixed so that equal prices round alike, and tie.
	amounts := demand(group)
	for _, resource := range slices.Sorted(maps.Keys(amounts)) {
		score -= prices[resource] * amounts[resource]
	}
	return score
}

// Locality prefers the cluster to which the least data must be copied. The function
// returns what a group reads. If it is nil, groups read nothing.
type Locality func(group *snapshot.PodGroup) []Dataset

// A Dataset is some data, and the clusters that have a copy.
type Dataset struct {
	Bytes    uint64   `json:"bytes"`
	Clusters []string `json:"clusters"`
}

// ScoreCluster implements Scorer.
func (reads Locality) ScoreCluster(cluster Cluster, group *snapshot.PodGroup) (score float64) {
	if reads == nil {
		return 0
	}
	for _, d := range reads(group) {
		if !slices.Contains(d.Clusters, cluster.Name) {
			score -= float64(d.Bytes)
		}
	}
	return score
}

// demand returns the total of each resource of which a group takes any.
func demand(group *snapshot.PodGroup) map[string]float64 {
	total := map[string]float64{}
	if group == nil {
		return total
	}
	for pod := range pods(group) {
		total[snapshot.Pods]++
		for resource, amount := range pod.Requests {
			if amount > 0 {
				total[resource] += float64(amount)
			}
		}
	}
	return total
}

// ranked returns the clusters, the best for a group first.
func (f *Fleet) ranked(group *snapshot.PodGroup) ([]Cluster, error) {
	scores := make(map[string][]float64, len(f.clusters))
	for _, c := range f.clusters {
		for i, scorer := range f.scorers {
			score := scorer.ScoreCluster(c, group)
			if math.IsNaN(score) {
				return nil, invalid("fleet", fmt.Sprintf("scorers[%d]", i), "gives NaN for cluster %q", c.Name)
			}
			scores[c.Name] = append(scores[c.Name], score)
		}
	}
	return slices.SortedStableFunc(slices.Values(f.clusters), func(a, b Cluster) int {
		return slices.Compare(scores[b.Name], scores[a.Name])
	}), nil
}
