// Package bench builds the scenarios on which muster's speed is measured.
package bench

import (
	"fmt"
	"math/rand/v2"

	"github.com/muster/muster/snapshot"
)

// The labels and the accelerator of the nodes.
const (
	Host  = "kubernetes.io/hostname"
	Rack  = "topology.kubernetes.io/rack"
	Block = "topology.kubernetes.io/block"
	GPU   = "nvidia.com/gpu"
)

// A Cluster describes nodes of 8 GPUs, 128 CPUs and 1 TiB.
type Cluster struct {
	Nodes, RackNodes, BlockRacks int
	// Idle is the share of nodes that run nothing. Each of the others runs pods of
	// 1, 2, 4 or 8 GPUs on any number of its GPUs.
	Idle float64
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

// Build returns the cluster's snapshot.
func (c Cluster) Build() (*snapshot.Snapshot, error) {
	allocatable := Requests(128, 1024, 8)
	allocatable[snapshot.Pods] = 110
	random := rand.New(rand.NewPCG(c.Seed, 0))
	var nodes []snapshot.Node
	var pods []snapshot.Pod
	for i := range c.Nodes {
		name, rack := fmt.Sprintf("n%06d", i), i/c.RackNodes
		labels := map[string]string{Host: name, Rack: fmt.Sprintf("r%04d", rack), Block: fmt.Sprintf("b%03d", rack/c.BlockRacks)}
		nodes = append(nodes, snapshot.Node{Name: name, Labels: labels, Allocatable: allocatable})
		if random.Float64() >= c.Idle {
			pods = append(pods, running(name, random)...)
		}
	}
	return snapshot.New(nodes, pods)
}

func running(node string, random *rand.Rand) (pods []snapshot.Pod) {
	for left := 1 + random.Int64N(8); left > 0; {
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
