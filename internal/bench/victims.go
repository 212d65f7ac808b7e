package bench

import (
	"errors"
	"fmt"
	"maps"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/snapshot"
)

// An UrgentGroup outranks the jobs and most services of a [Production] cluster.
type UrgentGroup struct {
	Name  string
	Group *snapshot.PodGroup
}

// UrgentGroups returns groups for which a full [Production] cluster of some size must evict. With
// devices their pods claim a GPU and a NIC under one PCIe root in place of each counted GPU.
func UrgentGroups(nodes int, devices bool) []UrgentGroup {
	gpus := func(name string, count int, each int64, c snapshot.Constraints) role {
		c.NodeSelector, c.Tolerations = map[string]string{Pool: GPUPool}, []snapshot.Toleration{{Key: GPU, Operator: snapshot.Exists}}
		return role{name, count, Requests(18*each, 180*each, each), &c}
	}
	var anywhere snapshot.Topology
	var none snapshot.Constraints
	own, launcher := snapshot.MatchLabels(map[string]string{"job": "train"}), role{name: "launcher", count: 1, requests: Requests(4, 16, 0)}
	all := []UrgentGroup{
		{"one", group(anywhere, gpus("worker", 1, 1, none))},
		{"plain", group(anywhere, gpus("worker", 64, 2, none))},
		{"rack", group(snapshot.Topology{Required: Rack}, gpus("worker", 8, 8, none))},
		{"mixed", group(anywhere, launcher, gpus("learner", 16, 8, none), gpus("actor", 32, 1, none))},
		{"spread", group(anywhere, gpus("worker", 48, 4, snapshot.Constraints{Spread: spreadOverZones(own)}))},
		{"apart", group(anywhere, gpus("worker", nodes/150, 8, snapshot.Constraints{AntiAffinity: []snapshot.PodTerm{{Selector: own, TopologyKey: Rack}}}))},
		{"large", group(anywhere, gpus("worker", nodes/10, 8, none))},
		{"segments", group(snapshot.Topology{Segments: []snapshot.Segment{{Key: Rack, Size: 4}}}, gpus("worker", nodes/10, 8, none))},
		{"budgets", group(anywhere, launcher, role{name: "worker", count: nodes / 50, requests: Requests(40, 128, 0)})},
	}
	for _, u := range all {
		u.Group.Priority = 1000
		claims := map[int64][]snapshot.ClaimRef{}
		for i := 0; devices && i < len(u.Group.Pods); i++ {
			pod := &u.Group.Pods[i]
			if n := takeGPUs(pod); n > 0 {
				if claims[n] == nil {
					claims[n] = []snapshot.ClaimRef{{Name: "devices", Spec: pairsClaim(int(n))}}
				}
				pod.Claims = claims[n]
			}
		}
	}
	return all
}

// takeGPUs takes the counted GPUs out of a pod's requests, and returns their number.
func takeGPUs(pod *snapshot.Pod) int64 {
	n := pod.Requests[GPU]
	if n > 0 {
		pod.Requests = maps.Clone(pod.Requests)
		delete(pod.Requests, GPU)
	}
	return n
}

// BuildWithDevices is Build with a GPU and a NIC as devices in place of each counted GPU.
func (p Production) BuildWithDevices() (*snapshot.Snapshot, error) {
	nodes, pods, budgets := p.Objects()
	var s DeviceScenario
	for _, node := range nodes {
		if node.Allocatable[GPU] > 0 {
			delete(node.Allocatable, GPU)
			s.publish(node.Name, gpuDriver, rootedDevices("gpu", nodeGPUs), nil)
			s.publish(node.Name, nicDriver, rootedDevices("nic", nodeGPUs), nil)
		}
	}
	used := map[string]int64{}
	for i := range pods {
		pod, held := &pods[i], new(snapshot.Allocation)
		for range takeGPUs(pod) {
			for _, kind := range [][2]string{{gpuDriver, "gpu"}, {nicDriver, "nic"}} {
				id := snapshot.DeviceID{Driver: kind[0], Pool: pod.Node, Device: fmt.Sprint(kind[1], "-", used[pod.Node])}
				held.Devices = append(held.Devices, snapshot.AllocatedDevice{Request: kind[1], DeviceID: id})
			}
			used[pod.Node]++
		}
		if len(held.Devices) > 0 {
			pod.Claims = []snapshot.ClaimRef{{Name: "held", Claim: pod.Name}}
			s.Claims = append(s.Claims, snapshot.Claim{Namespace: pod.Namespace, Name: pod.Name, Allocation: held, Pods: []string{pod.Name}})
		}
	}
	snap, err := build(nodes, pods, budgets)
	if err != nil {
		return nil, err
	}
	return snap, s.addDevices(snap)
}

// addDevices gives a snapshot the classes, and the slices and claims of s.
func (s *DeviceScenario) addDevices(snap *snapshot.Snapshot) error {
	var errs []error
	for _, driver := range []string{gpuDriver, nicDriver} {
		errs = append(errs, snap.SetDeviceClass(snapshot.DeviceClass{Name: driver, Selectors: []snapshot.DeviceSelector{dra.Driver(driver)}}))
	}
	for _, slice := range s.Slices {
		errs = append(errs, snap.SetSlice(slice))
	}
	for _, claim := range s.Claims {
		errs = append(errs, snap.SetClaim(claim))
	}
	return errors.Join(errs...)
}
