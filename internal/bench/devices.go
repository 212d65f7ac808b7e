package bench

import (
	"fmt"
	"math/rand/v2"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// Each of these names a driver and the class of its devices.
const (
	gpuDriver = "gpu.example.com"
	nicDriver = "nic.example.com"
)

const (
	gibibyte = 1 << 30 * snapshot.Unit
	gigabit  = 1e9 * snapshot.Unit
)

// A DeviceScenario is one decision about devices, with its right verdict. Every pod
// of the group has a claim made from Spec.
type DeviceScenario struct {
	Name    string
	Spec    *snapshot.ClaimSpec
	Group   *snapshot.PodGroup
	Verdict gang.Verdict

	Nodes  []snapshot.Node
	Slices []snapshot.Slice
	// Claims are allocated, each to one running pod of its own name.
	Claims []snapshot.Claim
}

// Build returns a new snapshot, on whose devices no selector has run yet.
func (s *DeviceScenario) Build() (*snapshot.Snapshot, error) {
	var pods []snapshot.Pod
	for _, c := range s.Claims {
		pods = append(pods, snapshot.Pod{
			Name: c.Name, Node: c.Allocation.Devices[0].Pool, Requests: Requests(1, 4, 0),
			Claims: []snapshot.ClaimRef{{Name: "held", Claim: c.Name}},
		})
	}
	snap, err := snapshot.New(s.Nodes, pods)
	if err != nil {
		return nil, err
	}
	return snap, s.addDevices(snap)
}

// Devices returns gangs of 256 pods on partly used clusters. All fit but
// gpus-refuse, which needs 256 idle nodes where about one node in 256 is idle.
func Devices() []DeviceScenario {
	recent := []snapshot.DeviceSelector{dra.AttributeIs("model", snapshot.StringAttribute("h100")), dra.CapacityAtLeast("memory", 80*gibibyte)}
	const pods = 256
	gpus := gpuCluster(1000)
	return []DeviceScenario{
		gpus.asking("gpus", pods, claimOf(deviceRequest("gpu", gpuDriver, 2, recent...)), true),
		gpus.asking("gpus-refuse", pods, claimOf(deviceRequest("gpu", gpuDriver, 8, recent...)), false),
		pairedCluster(1000).asking("pairs", pods, pairsClaim(2), true),
		partitionedCluster(250).asking("partitions", pods, claimOf(partitionRequest("3g", 1)), true),
		sharedCluster(1000).asking("bandwidth", pods, claimOf(linkRequest("link", 25)), true),
	}
}

// asking returns a copy of s with a name and a group.
func (s *DeviceScenario) asking(name string, pods int, spec *snapshot.ClaimSpec, fits bool) DeviceScenario {
	asked := *s
	asked.Name, asked.Spec, asked.Verdict = name, spec, gang.Unschedulable
	if fits {
		asked.Verdict = gang.Scheduled
	}
	asked.Group = group(snapshot.Topology{}, role{name: "worker", count: pods, requests: Requests(1, 4, 0)})
	claims := []snapshot.ClaimRef{{Name: "devices", Spec: spec}}
	for i := range asked.Group.Pods {
		asked.Group.Pods[i].Claims = claims
	}
	return asked
}

func deviceHosts(count int) *DeviceScenario {
	s, allocatable := &DeviceScenario{}, Requests(128, 1024, 0)
	allocatable[snapshot.Pods] = 110
	for i := range count {
		name := fmt.Sprintf("n%06d", i)
		s.Nodes = append(s.Nodes, snapshot.Node{Name: name, Labels: map[string]string{Host: name}, Allocatable: allocatable})
	}
	return s
}

// publish gives a node one driver's devices, each with a UUID of its own.
func (s *DeviceScenario) publish(node, driver string, devices []snapshot.Device, counters map[string]snapshot.Quantities) {
	for _, d := range devices {
		d.Attributes["uuid"] = snapshot.StringAttribute(node + "-" + d.Name)
	}
	s.Slices = append(s.Slices, snapshot.Slice{
		Name: node + "-" + driver, Driver: driver, Pool: node, Reach: snapshot.Reach{Node: node}, Devices: devices, CounterSets: counters,
	})
}

// hold adds a claim on some devices of a node, or on the given share of each.
func (s *DeviceScenario) hold(node, driver string, devices []string, share snapshot.Quantities) {
	if len(devices) == 0 {
		return
	}
	name := node + "-" + devices[0]
	allocation := &snapshot.Allocation{Nodes: snapshot.NodeTerms{{Name: snapshot.Selector{{Operator: snapshot.In, Values: []string{node}}}}}}
	for _, device := range devices {
		allocation.Devices = append(allocation.Devices, snapshot.AllocatedDevice{
			Request: "held", DeviceID: snapshot.DeviceID{Driver: driver, Pool: node, Device: device}, Shared: share != nil, Consumed: share,
		})
	}
	s.Claims = append(s.Claims, snapshot.Claim{Name: name, Allocation: allocation, Pods: []string{name}})
}

// holdHalf takes exactly half of the devices of one kind, of which each node has 8.
func (s *DeviceScenario) holdHalf(driver, kind string, random *rand.Rand) {
	order := random.Perm(8 * len(s.Nodes))
	for n, node := range s.Nodes {
		var held []string
		for i := range 8 {
			if order[8*n+i] < len(order)/2 {
				held = append(held, fmt.Sprint(kind, "-", i))
			}
		}
		s.hold(node.Name, driver, held, nil)
	}
}

func indexedDevices(kind string, count int) []snapshot.Device {
	devices := make([]snapshot.Device, count)
	for i := range devices {
		devices[i] = snapshot.Device{Name: fmt.Sprint(kind, "-", i), Attributes: map[string]snapshot.Attribute{"index": snapshot.IntAttribute(int64(i))}}
	}
	return devices
}

// gpuCluster has 8 GPUs a node, half of them in use. Every fourth node has an older model.
func gpuCluster(nodes int) *DeviceScenario {
	s := deviceHosts(nodes)
	for n, node := range s.Nodes {
		model, memory := "h100", 80*gibibyte
		if n%4 == 3 {
			model, memory = "a100", 40*gibibyte
		}
		gpus := indexedDevices("gpu", 8)
		for i := range gpus {
			gpus[i].Attributes["model"] = snapshot.StringAttribute(model)
			gpus[i].Capacity = map[string]snapshot.Capacity{"memory": {Value: memory}}
		}
		s.publish(node.Name, gpuDriver, gpus, nil)
	}
	s.holdHalf(gpuDriver, "gpu", rand.New(rand.NewPCG(1, 0)))
	return s
}

// rootedDevices has two devices under each PCIe root.
func rootedDevices(kind string, count int) []snapshot.Device {
	devices := indexedDevices(kind, count)
	for i, d := range devices {
		d.Attributes[dra.PCIeRoot] = snapshot.StringAttribute(fmt.Sprintf("pci0000:%02x", i/2))
	}
	return devices
}

// pairedCluster has 4 PCIe roots a node, each with 2 GPUs and 2 NICs. Half of the
// GPUs are in use and, unrelated, half of the NICs.
func pairedCluster(nodes int) *DeviceScenario {
	s, random := deviceHosts(nodes), rand.New(rand.NewPCG(1, 0))
	for _, node := range s.Nodes {
		s.publish(node.Name, gpuDriver, rootedDevices("gpu", 8), nil)
		s.publish(node.Name, nicDriver, rootedDevices("nic", 8), nil)
	}
	s.holdHalf(gpuDriver, "gpu", random)
	s.holdHalf(nicDriver, "nic", random)
	return s
}

// partition publishes every partition that each of a node's GPUs could be cut into.
// A GPU has 7 compute units and 8 slices of memory.
func (s *DeviceScenario) partition(node string, gpus int) {
	counters := func(compute, start, size int) snapshot.Quantities {
		amounts := snapshot.Quantities{"compute": snapshot.Quantity(compute) * snapshot.Unit}
		for i := range size {
			amounts[fmt.Sprint("memory-", start+i)] = snapshot.Unit
		}
		return amounts
	}
	profiles := []struct {
		compute, size int
		starts        []int
	}{{1, 1, []int{0, 1, 2, 3, 4, 5, 6}}, {2, 2, []int{0, 2, 4}}, {3, 4, []int{0, 4}}, {4, 4, []int{0}}, {7, 8, []int{0}}}
	var devices []snapshot.Device
	sets := map[string]snapshot.Quantities{}
	for gpu := range gpus {
		set := fmt.Sprint("gpu-", gpu)
		sets[set] = counters(7, 0, 8)
		for _, p := range profiles {
			for _, start := range p.starts {
				profile := fmt.Sprint(p.compute, "g")
				devices = append(devices, snapshot.Device{
					Name:       fmt.Sprint(set, "-", profile, "-", start),
					Attributes: map[string]snapshot.Attribute{"profile": snapshot.StringAttribute(profile), "parent": snapshot.IntAttribute(int64(gpu))},
					Capacity:   map[string]snapshot.Capacity{"memory": {Value: snapshot.Quantity(10*p.size) * gibibyte}},
					Counters:   map[string]snapshot.Quantities{set: counters(p.compute, start, p.size)},
				})
			}
		}
	}
	s.publish(node, gpuDriver, devices, sets)
}

// partitionedCluster has 8 GPUs a node, each of which runs one of a few layouts.
func partitionedCluster(nodes int) *DeviceScenario {
	layouts := [][]string{{}, {"7g-0"}, {"4g-0"}, {"3g-4"}, {"1g-0", "1g-5"}, {"2g-0", "1g-2"}, {"3g-0", "2g-4"}}
	s, random := deviceHosts(nodes), rand.New(rand.NewPCG(1, 0))
	for _, node := range s.Nodes {
		var held []string
		for gpu := range 8 {
			for _, part := range layouts[random.IntN(len(layouts))] {
				held = append(held, fmt.Sprint("gpu-", gpu, "-", part))
			}
		}
		s.partition(node.Name, 8)
		s.hold(node.Name, gpuDriver, held, nil)
	}
	return s
}

// sharedNICs are 100G links that any number of claims may share.
func sharedNICs(count int) []snapshot.Device {
	nics, least := indexedDevices("nic", count), gigabit
	for i := range nics {
		nics[i].Shareable = true
		nics[i].Capacity = map[string]snapshot.Capacity{"bandwidth": {Value: 100 * gigabit, Default: &least, Min: least, Step: least}}
	}
	return nics
}

// sharedCluster has 4 shared NICs a node, each with 10G to 90G in use.
func sharedCluster(nodes int) *DeviceScenario {
	s, random := deviceHosts(nodes), rand.New(rand.NewPCG(1, 0))
	for _, node := range s.Nodes {
		nics := sharedNICs(4)
		s.publish(node.Name, nicDriver, nics, nil)
		for _, nic := range nics {
			s.hold(node.Name, nicDriver, []string{nic.Name}, snapshot.Quantities{"bandwidth": 10 * gigabit * snapshot.Quantity(1+random.IntN(9))})
		}
	}
	return s
}

func claimOf(requests ...snapshot.DeviceRequest) *snapshot.ClaimSpec {
	return &snapshot.ClaimSpec{Requests: requests}
}

func deviceRequest(name, class string, count int, selectors ...snapshot.DeviceSelector) snapshot.DeviceRequest {
	return snapshot.DeviceRequest{Name: name, Class: class, Count: count, Selectors: selectors}
}

func partitionRequest(profile string, count int) snapshot.DeviceRequest {
	return deviceRequest("mig-"+profile, gpuDriver, count, dra.AttributeIs("profile", snapshot.StringAttribute(profile)))
}

func linkRequest(name string, gigabits snapshot.Quantity) snapshot.DeviceRequest {
	return snapshot.DeviceRequest{Name: name, Class: nicDriver, Capacity: snapshot.Quantities{"bandwidth": gigabits * gigabit}}
}

// pairsClaim asks for pairs of a GPU and a NIC, each pair under one PCIe root.
func pairsClaim(count int) *snapshot.ClaimSpec {
	spec := claimOf()
	for i := range count {
		gpu, nic := fmt.Sprint("gpu-", i), fmt.Sprint("nic-", i)
		spec.Requests = append(spec.Requests, deviceRequest(gpu, gpuDriver, 1), deviceRequest(nic, nicDriver, 1))
		spec.Constraints = append(spec.Constraints, snapshot.DeviceConstraint{Requests: []string{gpu, nic}, Match: dra.PCIeRoot})
	}
	return spec
}
