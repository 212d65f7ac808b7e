package bench_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/capacity"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/snapshot"
)

func allocatable(cpus, gib, gpus int64) snapshot.Resources {
	return snapshot.Resources{snapshot.CPU: 1000 * cpus, snapshot.Memory: gib << 30, bench.GPU: gpus, snapshot.Pods: 110}
}

// fullCluster has every GPU in use, and a few CPUs free on each node.
func fullCluster(b *testing.B, rng *rand.Rand, size int) *snapshot.Snapshot {
	b.Helper()
	var nodes []snapshot.Node
	var pods []snapshot.Pod
	for i := range size {
		name := fmt.Sprintf("n%04d", i)
		labels := map[string]string{bench.Host: name, bench.Rack: fmt.Sprint("r", i/40), bench.Zone: fmt.Sprint("z", i/40%3)}
		nodes = append(nodes, snapshot.Node{Name: name, Labels: labels, Allocatable: allocatable(96, 1024, 8)})
		pods = append(pods, snapshot.Pod{Name: name, Node: name, Requests: bench.Requests(88+rng.Int64N(9), 960+rng.Int64N(65), 8)})
	}
	snap, err := snapshot.New(nodes, pods)
	require.NoError(b, err)
	return snap
}

// rackGangs are of 2 to 32 workers, half of them with a launcher. The offers are racks of four sizes, and
// a few more nodes in each of twenty racks that exist.
func rackGangs(rng *rand.Rand) (groups []*snapshot.PodGroup, offers []capacity.Offer) {
	for i := range 200 {
		gpus, name := int64(1)<<rng.IntN(4), fmt.Sprint("job", i)
		worker := snapshot.Pod{Name: name, Requests: bench.Requests(gpus*(4+2*rng.Int64N(5)), gpus*32*(1+rng.Int64N(4)), gpus)}
		g := &snapshot.PodGroup{Name: name, MinCount: 2 + rng.IntN(31), Topology: snapshot.Topology{Required: bench.Rack}}
		g.Replicas = []snapshot.Replicas{{Template: worker, Count: g.MinCount}}
		if rng.IntN(2) == 0 {
			g.MinCount, g.Pods = g.MinCount+1, []snapshot.Pod{{Name: name + "-launcher", Requests: bench.Requests(4, 8, 0)}}
		}
		groups = append(groups, g)
	}
	for _, o := range [][2]int{{4, 230}, {9, 500}, {18, 970}, {32, 1700}} {
		offers = append(offers, capacity.Offer{
			Name: fmt.Sprint("rack", o[0]), Price: float64(o[1]), Nodes: o[0], OwnDomains: []string{bench.Rack},
			Template: snapshot.Node{Allocatable: allocatable(96, 1024, 8)},
		})
	}
	for i := range 20 {
		node := snapshot.Node{Labels: map[string]string{bench.Rack: fmt.Sprint("r", i)}, Allocatable: allocatable(96, 1024, 8)}
		offers = append(offers, capacity.Offer{Name: fmt.Sprint("in-r", i), Price: 52, Max: 4, Template: node})
	}
	return groups, offers
}

// zonalOffers are three families in six sizes, in each of three zones.
func zonalOffers() (offers []capacity.Offer) {
	for zone := range 3 {
		for family, gib := range []int64{2, 4, 8} {
			for cpus := int64(2); cpus <= 64; cpus *= 2 {
				node := snapshot.Node{Labels: map[string]string{bench.Zone: fmt.Sprint("z", zone)}, Allocatable: allocatable(cpus, cpus*gib, 0)}
				offers = append(offers, capacity.Offer{
					Name: fmt.Sprintf("f%d.%d.z%d", family, cpus, zone), Price: float64(cpus*(34+4*gib+int64(zone))) / 1000, Template: node,
					Daemons: []snapshot.Pod{{Name: "agent", Requests: snapshot.Resources{snapshot.CPU: 200, snapshot.Memory: 512 << 20}}},
				})
			}
		}
	}
	return offers
}

// services are Deployments of 30 lone pods. A third are spread over zones, and a third keep one to a node.
func services(rng *rand.Rand) (groups []*snapshot.PodGroup, _ []capacity.Offer) {
	for i := range 60 {
		labels, rules := map[string]string{"app": fmt.Sprint("app", i)}, new(snapshot.Constraints)
		switch i % 3 {
		case 0:
			rules.Spread = []snapshot.Spread{{Selector: snapshot.MatchLabels(labels), TopologyKey: bench.Zone, MaxSkew: 1}}
		case 1:
			rules.AntiAffinity = []snapshot.PodTerm{{Selector: snapshot.MatchLabels(labels), TopologyKey: bench.Host}}
		}
		requests := bench.Requests(1+rng.Int64N(12), 1+rng.Int64N(48), 0)
		for replica := range 30 {
			pod := snapshot.Pod{Name: fmt.Sprint(labels["app"], "-", replica), Labels: labels, Requests: requests, Constraints: rules}
			groups = append(groups, &snapshot.PodGroup{Pods: []snapshot.Pod{pod}})
		}
	}
	return groups, zonalOffers()
}

// unlikePods are 2,000 of which hardly two ask for the same.
func unlikePods(rng *rand.Rand) (groups []*snapshot.PodGroup, _ []capacity.Offer) {
	for i := range 2000 {
		requests := snapshot.Resources{snapshot.CPU: 100 + rng.Int64N(12000), snapshot.Memory: (100 + rng.Int64N(48000)) << 20}
		groups = append(groups, &snapshot.PodGroup{Pods: []snapshot.Pod{{Name: fmt.Sprint("p", i), Requests: requests}}})
	}
	return groups, zonalOffers()
}

// BenchmarkGrow reports, beside the time, by how many percent the price is above the proved bound.
func BenchmarkGrow(b *testing.B) {
	for _, c := range []struct {
		name  string
		nodes int
		make  func(*rand.Rand) ([]*snapshot.PodGroup, []capacity.Offer)
	}{{"racks", 5000, rackGangs}, {"services", 300, services}, {"unlike", 0, unlikePods}} {
		b.Run(c.name, func(b *testing.B) {
			rng := rand.New(rand.NewPCG(1, 0))
			snap := fullCluster(b, rng, c.nodes)
			groups, offers := c.make(rng)
			var result capacity.Result
			var err error
			b.ResetTimer()
			for range b.N {
				result, err = capacity.Grow(context.Background(), snap, groups, offers, capacity.Options{})
			}
			b.StopTimer()
			require.NoError(b, err)
			require.Equal(b, gang.Scheduled, result.Verdict)
			require.NoError(b, result.Verify(snap))
			b.ReportMetric(result.Price, "price")
			b.ReportMetric(100*(result.Price/result.LowerBound-1), "%above")
			b.ReportMetric(float64(result.Steps), "steps/op")
		})
	}
}
