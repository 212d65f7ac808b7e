// Package bench builds the scenarios on which muster's speed is measured.
package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/snapshot"
)

// The labels and the accelerator of the nodes.
const (
	Host  = "kubernetes.io/hostname"
	Rack  = "topology.kubernetes.io/rack"
	Block = "topology.kubernetes.io/block"
	Zone  = "topology.kubernetes.io/zone"
	GPU   = "nvidia.com/gpu"
)

// A Cluster describes nodes of 8 GPUs, 128 CPUs and 1 TiB.
type Cluster struct {
	Nodes, RackNodes, BlockRacks int
	// Idle is the share of nodes that run nothing. Each of the others runs pods of
	// 1, 2, 4 or 8 GPUs on any number of its GPUs.
	Idle float64
	// Full makes those pods use all 8.
	Full bool
	// Tangled puts half of the pods in units of 2 to 64 that are evicted whole, and
	// a tenth under disruption budgets.
	Tangled bool
	// Pods, if it is more, is reached by adding small ones of a high priority to all
	// nodes in turn.
	Pods int
	Seed uint64
}

// Busy returns a cluster in racks of 40 and blocks of 25 racks, 30% of it idle.
func Busy(nodes int) Cluster {
	return Cluster{Nodes: nodes, RackNodes: 40, BlockRacks: 25, Idle: 0.3, Seed: 1}
}

// Requests returns whole CPUs, GiB of memory and GPUs as resources.
func Requests(cpus, gibibytes, gpus int64) snapshot.Resources {
	return snapshot.Resources{snapshot.CPU: cpus * 1000, snapshot.Memory: gibibytes << 30, GPU: gpus}
}

// Crowded is Busy with ten pods for each node.
func Crowded(nodes int) Cluster {
	c := Busy(nodes)
	c.Pods = 10 * nodes
	return c
}

// Objects returns the nodes and the running pods.
func (c Cluster) Objects() (nodes []snapshot.Node, pods []snapshot.Pod) {
	allocatable := Requests(128, 1024, 8)
	allocatable[snapshot.Pods] = 110
	random := rand.New(rand.NewPCG(c.Seed, 0))
	for i := range c.Nodes {
		name, rack := nodeName(i), i/c.RackNodes
		labels := map[string]string{Host: name, Rack: fmt.Sprintf("r%04d", rack), Block: fmt.Sprintf("b%03d", rack/c.BlockRacks)}
		nodes = append(nodes, snapshot.Node{Name: name, Labels: labels, Allocatable: allocatable})
		if random.Float64() >= c.Idle {
			pods = append(pods, c.running(name, random)...)
		}
	}
	for i := 0; len(pods) < c.Pods; i++ {
		node := nodes[i%len(nodes)].Name
		requests := snapshot.Resources{snapshot.CPU: 50 + random.Int64N(100), snapshot.Memory: 128 << 20}
		pods = append(pods, snapshot.Pod{Name: fmt.Sprint("agent-", i), Node: node, Priority: 1000, Requests: requests})
	}
	return nodes, pods
}

func nodeName(i int) string { return fmt.Sprintf("n%06d", i) }

// Build returns the cluster's snapshot.
func (c Cluster) Build() (*snapshot.Snapshot, error) {
	nodes, pods := c.Objects()
	var budgets []snapshot.DisruptionBudget
	if c.Tangled {
		budgets = tangle(pods, rand.New(rand.NewPCG(c.Seed, 1)))
	}
	return build(nodes, pods, budgets)
}

func build(nodes []snapshot.Node, pods []snapshot.Pod, budgets []snapshot.DisruptionBudget) (*snapshot.Snapshot, error) {
	snap, err := snapshot.New(nodes, pods)
	for i := 0; err == nil && i < len(budgets); i++ {
		err = snap.SetDisruptionBudget(budgets[i])
	}
	return snap, err
}

// tangle makes units of pods that are within a few racks of each other, as a job's
// are, and returns budgets that each cover 20 pods from anywhere.
func tangle(pods []snapshot.Pod, random *rand.Rand) (budgets []snapshot.DisruptionBudget) {
	const neighbourhood, covered = 1024, 20
	for near := range slices.Chunk(pods, neighbourhood) {
		for members := random.Perm(len(near))[:len(near)/2]; len(members) > 0; {
			size, first := min(2<<random.IntN(6), len(members)), near[members[0]]
			for _, i := range members[:size] {
				near[i].EvictedWith, near[i].Priority = first.Name, first.Priority
			}
			members = members[size:]
		}
	}
	for members := range slices.Chunk(random.Perm(len(pods))[:len(pods)/10], covered) {
		labels := map[string]string{"app": fmt.Sprint("service-", len(budgets))}
		budgets = append(budgets, snapshot.DisruptionBudget{Name: labels["app"], Selector: snapshot.MatchLabels(labels), Allowed: random.IntN(3)})
		for _, i := range members {
			pods[i].Labels = labels
		}
	}
	return budgets
}

func (c Cluster) running(node string, random *rand.Rand) (pods []snapshot.Pod) {
	left := int64(8)
	if !c.Full {
		left = 1 + random.Int64N(8)
	}
	for left > 0 {
		if gpus := int64(1) << random.IntN(4); gpus <= left {
			pods = append(pods, snapshot.Pod{
				Name: fmt.Sprint(node, "-", left), Node: node, Priority: 10 * random.Int32N(3),
				Requests: Requests(gpus*(6+random.Int64N(9)), gpus*(48+random.Int64N(73)), gpus),
			})
			left -= gpus
		}
	}
	return pods
}
