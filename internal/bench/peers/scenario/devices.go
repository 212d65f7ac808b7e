package scenario

import (
	"fmt"
	"math/rand/v2"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/internal/bench/peers/object"
)

const pcieRoot = "resource.kubernetes.io/pcieRoot"

func devices() []Scenario {
	const recent = `device.attributes["gpu.example.com"].model == "h100" && ` +
		`device.capacity["gpu.example.com"].memory.compareTo(quantity("80Gi")) >= 0`
	partition := object.Request("mig-3g", object.GPUs, 1, `device.attributes["gpu.example.com"].profile == "3g"`)
	link := object.Request("link", object.NICs, 1)
	link.Exactly.Capacity = &resourcev1.CapacityRequirements{Requests: object.Amounts{"bandwidth": resource.MustParse("25G")}}
	only := func(r resourcev1.DeviceRequest) *resourcev1.DeviceClaim {
		return &resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{r}}
	}
	workers := []Role{{"worker", 256, object.Resources(1, 4, 0)}}
	return []Scenario{
		{Name: "gpus", Nodes: 1000, build: hosts(addGPUs), Roles: workers, Claim: only(object.Request("gpu", object.GPUs, 2, recent))},
		{Name: "gpus-refuse", Nodes: 1000, build: hosts(addGPUs), Roles: workers, Claim: only(object.Request("gpu", object.GPUs, 8, recent)), Refused: true},
		{Name: "pairs", Nodes: 1000, build: hosts(addPairs), Roles: workers, Claim: pairs(2)},
		{Name: "partitions", Nodes: 250, build: hosts(addPartitions), Roles: workers, Claim: only(partition)},
		{Name: "bandwidth", Nodes: 1000, build: hosts(addLinks), Roles: workers, Claim: only(link)},
	}
}

// pairs asks for pairs of a GPU and a NIC, each under one PCIe root.
func pairs(count int) *resourcev1.DeviceClaim {
	claim := &resourcev1.DeviceClaim{}
	for i := range count {
		gpu, nic := fmt.Sprint("gpu-", i), fmt.Sprint("nic-", i)
		claim.Requests = append(claim.Requests, object.Request(gpu, object.GPUs, 1), object.Request(nic, object.NICs, 1))
		claim.Constraints = append(claim.Constraints, resourcev1.DeviceConstraint{
			Requests: []string{gpu, nic}, MatchAttribute: new(resourcev1.FullyQualifiedName(pcieRoot)),
		})
	}
	return claim
}

// A host is a node that is being given its devices and their users.
type host struct {
	cluster *object.Cluster
	index   int
	name    string
	random  *rand.Rand
}

func hosts(equip func(host)) func(int, *rand.Rand) object.Cluster {
	return func(nodes int, random *rand.Rand) (c object.Cluster) {
		for i := range nodes {
			c.Nodes = append(c.Nodes, object.Node(nodeName(i), object.Resources(128, 1024, 0), nil))
			equip(host{&c, i, nodeName(i), random})
		}
		return c
	}
}

func (h host) publish(driver string, devices []resourcev1.Device, counters []resourcev1.CounterSet) {
	for _, slice := range object.Pool(h.name, driver, devices, counters) {
		h.cluster.Others = append(h.cluster.Others, slice)
	}
}

// run starts a pod that holds some devices or, if share is not nil, that much of each.
func (h host) run(driver string, devices []string, share object.Amounts) {
	if len(devices) == 0 {
		return
	}
	pod := object.Running(object.Pod(h.name+"-"+devices[0], object.Resources(1, 4, 0)), h.name)
	held := make([]resourcev1.DeviceRequestAllocationResult, len(devices))
	for i, device := range devices {
		held[i] = resourcev1.DeviceRequestAllocationResult{Driver: driver, Pool: h.name, Device: device, ConsumedCapacity: share}
		if share != nil {
			held[i].ShareID = new(object.UID(pod.Name + "/share"))
		}
	}
	h.cluster.Others = append(h.cluster.Others, object.Hold(pod, held))
	h.cluster.Pods = append(h.cluster.Pods, pod)
}

// halfUsed publishes 8 devices, each of which is in use at even odds.
func (h host) halfUsed(driver, kind string, describe func(i int, device *resourcev1.Device)) {
	devices := make([]resourcev1.Device, 8)
	var used []string
	for i := range devices {
		devices[i] = resourcev1.Device{Name: fmt.Sprint(kind, "-", i), Attributes: object.Attributes{"index": object.Int(i)}}
		describe(i, &devices[i])
		if h.random.IntN(2) == 0 {
			used = append(used, devices[i].Name)
		}
	}
	h.publish(driver, devices, nil)
	h.run(driver, used, nil)
}

// addGPUs gives every fourth node an older model.
func addGPUs(h host) {
	model, memory := "h100", "80Gi"
	if h.index%4 == 3 {
		model, memory = "a100", "40Gi"
	}
	h.halfUsed(object.GPUs, "gpu", func(_ int, device *resourcev1.Device) {
		device.Attributes["model"] = object.String(model)
		device.Capacity = object.Capacities{"memory": {Value: resource.MustParse(memory)}}
	})
}

// addPairs adds 4 PCIe roots, each with 2 GPUs and 2 NICs.
func addPairs(h host) {
	rooted := func(i int, device *resourcev1.Device) {
		device.Attributes[pcieRoot] = object.String(fmt.Sprintf("pci0000:%02x", i/2))
	}
	h.halfUsed(object.GPUs, "gpu", rooted)
	h.halfUsed(object.NICs, "nic", rooted)
}

// A GPU has 7 compute units and 8 memory slices, which it can be cut into in these ways.
var profiles = []struct {
	name            string
	compute, memory int
	starts          []int
}{
	{"1g", 1, 1, []int{0, 1, 2, 3, 4, 5, 6}},
	{"2g", 2, 2, []int{0, 2, 4}},
	{"3g", 3, 4, []int{0, 4}},
	{"4g", 4, 4, []int{0}},
	{"7g", 7, 8, []int{0}},
}

// addPartitions adds 8 GPUs as their 112 possible partitions. Each GPU runs one of a few layouts.
func addPartitions(h host) {
	layouts := [][]string{{}, {"7g-0"}, {"4g-0"}, {"3g-4"}, {"1g-0", "1g-5"}, {"2g-0", "1g-2"}, {"3g-0", "2g-4"}}
	var (
		devices []resourcev1.Device
		sets    []resourcev1.CounterSet
		used    []string
	)
	for i := range 8 {
		gpu := fmt.Sprint("gpu-", i)
		sets = append(sets, resourcev1.CounterSet{Name: gpu, Counters: counters(7, 0, 8)})
		for _, p := range profiles {
			for _, start := range p.starts {
				devices = append(devices, resourcev1.Device{
					Name:             fmt.Sprint(gpu, "-", p.name, "-", start),
					Attributes:       object.Attributes{"profile": object.String(p.name), "parent": object.Int(i)},
					Capacity:         object.Capacities{"memory": {Value: resource.MustParse(fmt.Sprint(10*p.memory, "Gi"))}},
					ConsumesCounters: []resourcev1.DeviceCounterConsumption{{CounterSet: gpu, Counters: counters(p.compute, start, p.memory)}},
				})
			}
		}
		for _, partition := range layouts[h.random.IntN(len(layouts))] {
			used = append(used, gpu+"-"+partition)
		}
	}
	h.publish(object.GPUs, devices, sets)
	h.run(object.GPUs, used, nil)
}

func counters(compute, start, memory int) object.Counters {
	counters := object.Counters{"compute": {Value: object.Count(compute)}}
	for i := range memory {
		counters[fmt.Sprint("memory-", start+i)] = resourcev1.Counter{Value: object.Count(1)}
	}
	return counters
}

// addLinks adds 4 shared NICs of 100G, each with 10G to 90G in use.
func addLinks(h host) {
	step := resource.MustParse("1G")
	bandwidth := resourcev1.DeviceCapacity{
		Value: resource.MustParse("100G"),
		RequestPolicy: &resourcev1.CapacityRequestPolicy{
			Default: &step, ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: &step, Step: &step},
		},
	}
	devices := make([]resourcev1.Device, 4)
	for i := range devices {
		devices[i] = resourcev1.Device{
			Name: fmt.Sprint("nic-", i), Attributes: object.Attributes{"index": object.Int(i)},
			AllowMultipleAllocations: new(true), Capacity: object.Capacities{"bandwidth": bandwidth},
		}
		used := resource.MustParse(fmt.Sprint(10*(1+h.random.IntN(9)), "G"))
		h.run(object.NICs, []string{devices[i].Name}, object.Amounts{"bandwidth": used})
	}
	h.publish(object.NICs, devices, nil)
}
