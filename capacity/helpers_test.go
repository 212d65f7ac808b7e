package capacity_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/capacity"
	"github.com/muster/muster/snapshot"
)

const (
	hostname = "kubernetes.io/hostname"
	rack     = "rack"
	zone     = "zone"
	gpu      = "gpu"
)

func cluster(t *testing.T, nodes ...snapshot.Node) *snapshot.Snapshot {
	t.Helper()
	snap, err := snapshot.New(nodes, nil)
	require.NoError(t, err)
	return snap
}

// node returns one with some CPUs, and labels as keys and values in turn.
func node(name string, cpus int64, labels ...string) snapshot.Node {
	n := snapshot.Node{Name: name, Labels: map[string]string{hostname: name}, Allocatable: snapshot.Resources{snapshot.CPU: cpus, snapshot.Pods: 110}}
	for i := 0; i < len(labels); i += 2 {
		n.Labels[labels[i]] = labels[i+1]
	}
	return n
}

func offer(name string, price float64, cpus int64, labels ...string) capacity.Offer {
	return capacity.Offer{Name: name, Price: price, Template: node("", cpus, labels...)}
}

func pod(name string, cpus int64) snapshot.Pod {
	return snapshot.Pod{Name: name, Labels: map[string]string{"app": name}, Requests: snapshot.Resources{snapshot.CPU: cpus}}
}

func gangOf(template snapshot.Pod, pods int) *snapshot.PodGroup {
	return &snapshot.PodGroup{Name: template.Name, MinCount: pods, Replicas: []snapshot.Replicas{{Template: template, Count: pods}}}
}

// lone returns a group for each of some copies of a pod.
func lone(template snapshot.Pod, pods int) (groups []*snapshot.PodGroup) {
	for i := range pods {
		each := template
		each.Name = fmt.Sprint(template.Name, "-", i)
		groups = append(groups, &snapshot.PodGroup{Namespace: template.Namespace, Pods: []snapshot.Pod{each}})
	}
	return groups
}

// grow also verifies the result.
func grow(t *testing.T, snap *snapshot.Snapshot, groups []*snapshot.PodGroup, offers []capacity.Offer, options capacity.Options) capacity.Result {
	t.Helper()
	result, err := capacity.Grow(context.Background(), snap, groups, offers, options)
	require.NoError(t, err)
	require.NoError(t, result.Verify(snap))
	return result
}

// added returns the units of each offer.
func added(result capacity.Result) map[string]int {
	units := map[string]int{}
	for _, p := range result.Added {
		units[p.Offer.Name] = p.Units
	}
	return units
}
