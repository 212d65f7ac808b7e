package topology_test

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// FuzzDomainsAgainstBruteForce builds a cluster event by event, splits it again and
// again, and compares each part with what a look at every node and pod gives.
func FuzzDomainsAgainstBruteForce(f *testing.F) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		data := make([]byte, 300)
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		in, snap := choices(data), new(snapshot.Snapshot)
		w := world{map[string]snapshot.Node{}, map[string]snapshot.Pod{}}
		for range in.below(40) {
			w.step(t, &in, snap)
		}
		got, want := topology.Cluster(snap), part{nodes: slices.Sorted(maps.Keys(w.nodes))}
		w.check(t, want, got, in.resources())
		for range 3 {
			keys := make([]string, in.below(3))
			for i := range keys {
				keys[i] = pick(&in, labelKeys)
			}
			gotParts, wantParts := got.Split(keys...), w.split(want, keys)
			require.Len(t, gotParts, len(wantParts), "%v by %v", want.path, keys)
			if len(wantParts) == 0 {
				return
			}
			next := in.below(len(wantParts))
			got, want = gotParts[next], wantParts[next]
			for i := range wantParts {
				w.check(t, wantParts[i], gotParts[i], in.resources())
				require.Equal(t, slices.Compare(w.room(want), w.room(wantParts[i])), topology.Tightest(got, gotParts[i]))
			}
		}
	})
}

var (
	labelKeys   = []string{"block", "rack", "model"}
	labelValues = []string{"", "10", "9"}
	// byRank has the resources in the order in which room is compared.
	byRank = []string{gpu, cpu, snapshot.Memory}
	// The large amounts are about the ends of 16 bits and of an int64.
	amounts = []int64{0, 1, 2, 3, 8, 1<<16 - 1, 1 << 16, 1<<16 + 1, math.MaxInt64 / 2, math.MaxInt64}
)

// choices are the bytes of a case that are yet to be read. Zeros follow them.
type choices []byte

func (c *choices) below(n int) (choice int) {
	if len(*c) > 0 {
		choice, *c = int((*c)[0])%n, (*c)[1:]
	}
	return choice
}

func pick[T any](c *choices, from []T) T { return from[c.below(len(from))] }

func (c *choices) resources() resources {
	chosen := resources{}
	for _, name := range byRank {
		if c.below(3) > 0 {
			chosen[name] = pick(c, amounts)
		}
	}
	return chosen
}

// A world is a cluster with no index and no totals.
type world struct {
	nodes map[string]snapshot.Node
	pods  map[string]snapshot.Pod
}

// step makes one change to both w and snap. A pod may overcommit its node or outlive it.
func (w world) step(t *testing.T, in *choices, snap *snapshot.Snapshot) {
	t.Helper()
	nodeName, podName := fmt.Sprint("n", in.below(12)), fmt.Sprint("p", in.below(6))
	switch in.below(8) {
	case 0:
		delete(w.nodes, nodeName)
		snap.RemoveNode(nodeName)
	case 1:
		delete(w.pods, podName)
		snap.RemovePod("", podName)
	case 2, 3:
		w.pods[podName] = snapshot.Pod{Name: podName, Node: nodeName, Requests: in.resources()}
		require.NoError(t, snap.SetPod(w.pods[podName]))
	default:
		n := snapshot.Node{Name: nodeName, Labels: map[string]string{}, Allocatable: in.resources()}
		n.Allocatable[snapshot.Pods] = int64(in.below(5))
		for _, key := range labelKeys {
			if in.below(5) > 0 {
				n.Labels[key] = pick(in, labelValues)
			}
		}
		w.nodes[nodeName] = n
		require.NoError(t, snap.SetNode(n))
	}
}

type part struct {
	path  topology.Path
	nodes []string
}

// split tries every value of each key.
func (w world) split(whole part, keys []string) (parts []part) {
	if len(keys) == 0 {
		return []part{whole}
	}
	if slices.ContainsFunc(whole.path, func(l topology.Label) bool { return l.Key == keys[0] }) {
		return w.split(whole, keys[1:])
	}
	for _, value := range slices.Sorted(slices.Values(labelValues)) {
		p := part{path: append(slices.Clone(whole.path), topology.Label{Key: keys[0], Value: value})}
		for _, name := range whole.nodes {
			if own, labelled := w.nodes[name].Labels[keys[0]]; labelled && own == value {
				p.nodes = append(p.nodes, name)
			}
		}
		if len(p.nodes) > 0 {
			parts = append(parts, w.split(p, keys[1:])...)
		}
	}
	return parts
}

func (w world) free(resource string, nodes ...string) int64 {
	total := new(big.Int)
	for _, name := range nodes {
		left := w.nodes[name].Allocatable[resource]
		for _, pod := range w.pods {
			switch {
			case pod.Node != name:
			case resource == snapshot.Pods:
				left = max(left-1, 0)
			default:
				left = max(left-pod.Requests[resource], 0)
			}
		}
		total.Add(total, big.NewInt(left))
	}
	if !total.IsInt64() {
		return math.MaxInt64
	}
	return total.Int64()
}

// room returns the free totals by rank, each cut to 16 significant bits.
func (w world) room(p part) (totals []int64) {
	for _, resource := range byRank {
		free := w.free(resource, p.nodes...)
		dropped := max(bits.Len64(uint64(free))-16, 0)
		totals = append(totals, free>>dropped<<dropped)
	}
	return totals
}

// holds returns how many pods fit in the free totals of some nodes. With exact
// false, a total that may have been cut off sets no bound.
func (w world) holds(requests resources, exact bool, nodes ...string) int {
	most := w.free(snapshot.Pods, nodes...)
	for resource, request := range requests {
		if free := w.free(resource, nodes...); request > 0 && (exact || free < math.MaxInt64) {
			most = min(most, free/request)
		}
	}
	return int(most)
}

func (w world) check(t *testing.T, want part, got *topology.Domain, requests resources) {
	t.Helper()
	require.Equal(t, want, part{got.Path(), slices.Collect(got.Nodes())})
	require.Equal(t, len(want.nodes), got.Len())
	for _, resource := range append([]string{snapshot.Pods, "unknown"}, byRank...) {
		require.Equal(t, w.free(resource, want.nodes...), got.Free(resource), "%s in %v", resource, want.path)
	}
	fit := 0
	for _, name := range want.nodes {
		fit += w.holds(requests, true, name)
	}
	require.GreaterOrEqual(t, got.AtMost(requests), fit, "%v in %v", requests, want.path)
	require.Equal(t, w.holds(requests, false, want.nodes...), got.AtMost(requests), "%v in %v", requests, want.path)
}
