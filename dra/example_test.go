package dra_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/snapshot"
)

// cluster has one node, with a GPU under each of three PCIe roots and a NIC under
// the last two.
func cluster() *snapshot.Snapshot {
	snap, err := snapshot.New([]snapshot.Node{{Name: "n1"}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	for kind, roots := range map[string][]string{"gpu": {"a", "b", "c"}, "nic": {"b", "c"}} {
		slice := snapshot.Slice{Name: "n1-" + kind, Driver: kind + ".example.com", Pool: "n1", Reach: snapshot.Reach{Node: "n1"}}
		for _, root := range roots {
			slice.Devices = append(slice.Devices, snapshot.Device{
				Name:       kind + "-" + root,
				Attributes: map[string]snapshot.Attribute{dra.PCIeRoot: snapshot.StringAttribute(root)},
			})
		}
		if err := snap.SetSlice(slice); err != nil {
			log.Fatal(err)
		}
	}
	return snap
}

// pair asks for a GPU and a NIC under one PCIe root.
func pair() *snapshot.ClaimSpec {
	return &snapshot.ClaimSpec{
		Requests: []snapshot.DeviceRequest{
			{Name: "gpu", Selectors: []snapshot.DeviceSelector{dra.Driver("gpu.example.com")}},
			{Name: "nic", Selectors: []snapshot.DeviceSelector{dra.Driver("nic.example.com")}},
		},
		Constraints: []snapshot.DeviceConstraint{{Match: dra.PCIeRoot}},
	}
}

func Example() {
	demand := dra.Demand{Spec: pair(), Nodes: []string{"n1"}}
	result, err := dra.New(dra.Options{}).Allocate(context.Background(), cluster(), []dra.Demand{demand, demand})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict)
	for _, allocation := range result.Allocations {
		fmt.Println(allocation.Devices[0].Device, allocation.Devices[1].Device)
	}
	// Output:
	// Allocated
	// gpu-b nic-b
	// gpu-c nic-c
}

func Example_refusal() {
	demand := dra.Demand{Spec: pair(), Nodes: []string{"n1"}}
	result, err := dra.New(dra.Options{}).Allocate(context.Background(), cluster(), []dra.Demand{demand, demand, demand})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict)
	fmt.Println(result.Conflict.Message)
	fmt.Println(result.Conflict.Cause, result.Conflict.Requests)
	// Output:
	// Refused
	// the requests "nic" of 3 claims need 3 devices and 2 are available
	// devices [{nic [0 1 2]}]
}

// This preference keeps off one root, and is otherwise the default.
func ExamplePreference() {
	avoid := func(c dra.Candidate) int64 {
		if root, _ := c.Device.Attribute(c.Driver, dra.PCIeRoot); root.Values[0] == "b" {
			return -1 << 56
		}
		return dra.DefaultPreference(c)
	}
	demands := []dra.Demand{{Spec: pair(), Nodes: []string{"n1"}}}
	result, err := dra.New(dra.Options{Preference: avoid}).Allocate(context.Background(), cluster(), demands)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Allocations[0].Devices[0].DeviceID)
	// Output: gpu.example.com/n1/gpu-c
}
