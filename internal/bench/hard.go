package bench

import (
	"fmt"
	"maps"
	"math/rand/v2"

	"github.com/muster/muster/snapshot"
)

// Jigsaw returns racks that are hard to decide, and a group that needs one. The pods
// are of the given number of shapes and were cut from one rack with nothing to spare.
// Every rack has the same totals, but only the last is that rack: in the others some
// room has been moved from node to node.
func Jigsaw(racks, rackNodes, shapes int, seed uint64) (*snapshot.Snapshot, *snapshot.PodGroup, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	roles := make([]role, shapes)
	for i := range roles {
		roles[i] = role{name: fmt.Sprint("role", i), requests: Requests(5+random.Int64N(30), 20+random.Int64N(200), 0)}
	}
	cut := make([]snapshot.Resources, rackNodes)
	for i := range cut {
		cut[i] = snapshot.Resources{snapshot.Pods: 110}
		for range 3 + random.IntN(3) {
			r := &roles[random.IntN(shapes)]
			r.count++
			for name, amount := range r.requests {
				cut[i][name] += amount
			}
		}
	}
	var nodes []snapshot.Node
	for rack := range racks {
		for i := range rackNodes {
			nodes = append(nodes, snapshot.Node{
				Name: fmt.Sprintf("n%04d-%04d", rack, i), Labels: map[string]string{Rack: fmt.Sprintf("r%04d", rack)}, Allocatable: maps.Clone(cut[i]),
			})
		}
		for i := 0; rack < racks-1 && i < rackNodes/2; i++ {
			moved := 1000 * (1 + random.Int64N(3))
			nodes[len(nodes)-1-2*i].Allocatable[snapshot.CPU] += moved
			nodes[len(nodes)-2-2*i].Allocatable[snapshot.CPU] -= moved
		}
	}
	snap, err := snapshot.New(nodes, nil)
	return snap, group(snapshot.Topology{Required: Rack}, roles...), err
}
