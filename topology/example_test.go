package topology_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// Rank the racks, and rule out those that cannot hold two pods of 8 GPUs.
func Example() {
	const gpu = "nvidia.com/gpu"
	var nodes []snapshot.Node
	for i, rack := range []string{"r1", "r1", "r1", "r2", "r2", "r3"} {
		nodes = append(nodes, snapshot.Node{
			Name:        fmt.Sprint("n", i),
			Labels:      map[string]string{"rack": rack},
			Allocatable: snapshot.Resources{gpu: 8, snapshot.Pods: 110},
		})
	}
	snap, err := snapshot.New(nodes, nil)
	if err != nil {
		log.Fatal(err)
	}

	racks := topology.Cluster(snap).Split("rack")
	slices.SortStableFunc(racks, topology.Tightest)
	for _, rack := range racks {
		if rack.AtMost(snapshot.Resources{gpu: 8}) < 2 {
			fmt.Println(rack.Path(), "is too small, with", rack.Free(gpu), "GPUs free")
		} else {
			fmt.Println(rack.Path(), "may do:", slices.Collect(rack.Nodes()))
		}
	}
	// Output:
	// rack=r3 is too small, with 8 GPUs free
	// rack=r2 may do: [n3 n4]
	// rack=r1 may do: [n0 n1 n2]
}
