package scenario

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/bench/peers/object"
)

func gangs() []Scenario {
	const nodes = 5000
	workers := func(count, gpus int) []Role {
		return []Role{{"worker", count, object.Resources(12*gpus, 96*gpus, gpus)}}
	}
	mixed := append([]Role{{"launcher", 1, object.Resources(8, 32, 0)}, {"server", 15, object.Resources(64, 512, 0)}}, workers(240, 4)...)
	busy, full := racks{idle: 0.3, fill: 1}.build, racks{fill: 8}.build
	return []Scenario{
		{Name: "single", Nodes: nodes, build: busy, Roles: workers(1, 1)},
		{Name: "flat", Nodes: nodes, build: busy, Roles: workers(1000, 4)},
		{Name: "rack", Nodes: nodes, build: busy, Roles: workers(128, 1), Topology: object.Rack},
		{Name: "block", Nodes: nodes, build: busy, Roles: workers(256, 8), Topology: object.Block},
		{Name: "mixed", Nodes: nodes, build: busy, Roles: mixed, Topology: object.Block},
		{Name: "refuse", Nodes: nodes, build: busy, Roles: workers(32, 8), Topology: object.Rack, Refused: true},
		{Name: "preempt", Nodes: nodes, build: full, Roles: workers(64, 8), Preempts: true},
		{Name: "preempt-rack", Nodes: nodes, build: full, Roles: workers(16, 8), Topology: object.Rack, Preempts: true},
	}
}

// racks describes nodes of 8 GPUs, 128 CPUs and 1 TiB, 40 to a rack and 25 racks to a block.
type racks struct {
	idle float64 // the share of nodes that run nothing
	fill int     // the fewest GPUs in use on each of the others
}

func (r racks) build(nodes int, random *rand.Rand) (c object.Cluster) {
	for i := range nodes {
		name, rack := nodeName(i), i/40
		labels := map[string]string{object.Rack: fmt.Sprintf("r%04d", rack), object.Block: fmt.Sprintf("b%03d", rack/25)}
		c.Nodes = append(c.Nodes, object.Node(name, object.Resources(128, 1024, 8), labels))
		if random.Float64() < r.idle {
			continue
		}
		for left := r.fill + random.IntN(9-r.fill); left > 0; {
			if gpus := 1 << random.IntN(4); gpus <= left {
				c.Pods = append(c.Pods, gpuPod(fmt.Sprint(name, "-", left), name, gpus, random))
				left -= gpus
			}
		}
	}
	return c
}

// gpuPod returns a running pod that takes at most its GPUs' share of the node.
func gpuPod(name, node string, gpus int, random *rand.Rand) *corev1.Pod {
	pod := object.Pod(name, object.Resources(gpus*(6+random.IntN(9)), gpus*(48+random.IntN(73)), gpus))
	pod.Spec.Priority = new(10 * random.Int32N(3))
	return object.Running(pod, node)
}
