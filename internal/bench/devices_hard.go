package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/snapshot"
)

// A HardFamily makes one pod with one claim on one node, built to defeat a search
// that tries devices in order and backtracks.
type HardFamily struct {
	Name string
	// Size is the usual one. Any even size from 4 to Largest has the same verdicts.
	Size, Largest int
	// build publishes the devices of the node. Short is 1 if they are not to be
	// enough, and otherwise 0.
	build func(s *DeviceScenario, node string, size, short int) *snapshot.ClaimSpec
}

// HardFamilies returns the seven families.
func HardFamilies() []HardFamily {
	return []HardFamily{
		{"count", 32, 32, hardCount},
		{"overlap", 4, 8, hardOverlap},
		{"match", 16, 30, hardMatch},
		{"pairs", 12, 16, hardPairs},
		{"distinct", 8, 30, hardDistinct},
		{"counters", 4, 6, hardCounters},
		{"capacity", 8, 14, hardCapacity},
	}
}

// Scenarios returns the case of one size that just fits, and the one that is just short.
func (f HardFamily) Scenarios(size int) (scenarios []DeviceScenario) {
	for short, verdict := range []string{"fits", "short"} {
		s := deviceHosts(1)
		spec := f.build(s, s.Nodes[0].Name, size, short)
		scenarios = append(scenarios, s.asking("hard-"+f.Name+"-"+verdict, 1, spec, short == 0))
	}
	return scenarios
}

// HardDevices returns both cases of each family, at its usual size.
func HardDevices() (scenarios []DeviceScenario) {
	for _, f := range HardFamilies() {
		scenarios = append(scenarios, f.Scenarios(f.Size)...)
	}
	return scenarios
}

// Scrambled returns s, which must have no Claims, with its devices, requests and
// constraints shuffled, and its devices and requests renamed.
func (s *DeviceScenario) Scrambled(random *rand.Rand) DeviceScenario {
	scrambled := *s
	scrambled.Slices = slices.Clone(s.Slices)
	for i := range scrambled.Slices {
		devices := shuffled(s.Slices[i].Devices, random)
		for d, number := range random.Perm(len(devices)) {
			devices[d].Name = fmt.Sprint("device-", number)
		}
		scrambled.Slices[i].Devices = devices
	}
	spec := &snapshot.ClaimSpec{Requests: shuffled(s.Spec.Requests, random), Constraints: shuffled(s.Spec.Constraints, random)}
	names := map[string]string{}
	for i, number := range random.Perm(len(spec.Requests)) {
		r := &spec.Requests[i]
		names[r.Name] = fmt.Sprint("request-", number)
		r.Name = names[r.Name]
	}
	for i := range spec.Constraints {
		covered := shuffled(spec.Constraints[i].Requests, random)
		for j, name := range covered {
			covered[j] = names[name]
		}
		spec.Constraints[i].Requests = covered
	}
	renamed := scrambled.asking(s.Name, len(s.Group.Pods), spec, true)
	renamed.Verdict = s.Verdict
	return renamed
}

func shuffled[T any](items []T, random *rand.Rand) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// hardCount asks for one GPU more than there are. It fits if a single GPU is its
// second choice.
func hardCount(s *DeviceScenario, node string, size, short int) *snapshot.ClaimSpec {
	s.publish(node, gpuDriver, indexedDevices("gpu", size-1), nil)
	if short == 1 {
		return claimOf(deviceRequest("gpu", gpuDriver, size))
	}
	choices := []snapshot.DeviceRequest{deviceRequest("many", gpuDriver, size), deviceRequest("one", gpuDriver, 1)}
	return claimOf(snapshot.DeviceRequest{Name: "gpu", FirstAvailable: choices})
}

// hardOverlap has requests for 4 GPUs each, of which the last accepts only the first
// four. It is short with one GPU fewer than they add up to.
func hardOverlap(s *DeviceScenario, node string, size, short int) *snapshot.ClaimSpec {
	s.publish(node, gpuDriver, indexedDevices("gpu", 4*size-short), nil)
	var requests []snapshot.DeviceRequest
	for i := range size - 1 {
		requests = append(requests, deviceRequest(fmt.Sprint("any-", i), gpuDriver, 4))
	}
	return claimOf(append(requests, deviceRequest("first-four", gpuDriver, 4, dra.AttributeAtMost("index", 3)))...)
}

// hardMatch asks for NICs and a GPU on one NUMA node. Node 0 has twice the NICs and
// no GPU, and node 1 has the GPU and just enough NICs, or one fewer.
func hardMatch(s *DeviceScenario, node string, size, short int) *snapshot.ClaimSpec {
	const numa = "example.com/numa"
	nics, gpu := indexedDevices("vf", 3*size-short), indexedDevices("gpu", 1)
	for i, nic := range nics {
		nic.Attributes[numa] = snapshot.IntAttribute(int64(i / (2 * size)))
	}
	gpu[0].Attributes[numa] = snapshot.IntAttribute(1)
	s.publish(node, nicDriver, nics, nil)
	s.publish(node, gpuDriver, gpu, nil)
	spec := claimOf(deviceRequest("nic", nicDriver, size), deviceRequest("gpu", gpuDriver, 1))
	spec.Constraints = []snapshot.DeviceConstraint{{Match: numa}}
	return spec
}

// hardPairs needs every GPU and NIC. It is short with the last NIC under the first
// root, which then has 3 NICs for its 2 GPUs.
func hardPairs(s *DeviceScenario, node string, size, short int) *snapshot.ClaimSpec {
	nics := rootedDevices("nic", size)
	if short == 1 {
		nics[size-1].Attributes[dra.PCIeRoot] = nics[0].Attributes[dra.PCIeRoot]
	}
	s.publish(node, gpuDriver, rootedDevices("gpu", size), nil)
	s.publish(node, nicDriver, nics, nil)
	return pairsClaim(size)
}

// hardDistinct wants each NIC on another card, and the last on card 0. It is short
// with one NIC more than there are cards.
func hardDistinct(s *DeviceScenario, node string, size, short int) *snapshot.ClaimSpec {
	nics := indexedDevices("vf", 8*size)
	for i, nic := range nics {
		nic.Attributes["card"] = snapshot.IntAttribute(int64(i / 8))
	}
	s.publish(node, nicDriver, nics, nil)
	spec := claimOf(deviceRequest("data", nicDriver, size-1+short), deviceRequest("control", nicDriver, 1, dra.AttributeAtMost("card", 0)))
	spec.Constraints = []snapshot.DeviceConstraint{{Distinct: nicDriver + "/card"}}
	return spec
}

// hardCounters cuts each GPU into four 1g partitions and one 3g, which takes all 7
// of its compute units. It is short with one more 1g.
func hardCounters(s *DeviceScenario, node string, size, short int) *snapshot.ClaimSpec {
	s.partition(node, size)
	return claimOf(partitionRequest("1g", 4*size+short), partitionRequest("3g", size))
}

// hardCapacity puts a share of 40G and one of 60G on each NIC, and no other packing
// works. It is short with one more 40G than two for each NIC, although the total
// bandwidth is enough.
func hardCapacity(s *DeviceScenario, node string, size, short int) *snapshot.ClaimSpec {
	s.publish(node, nicDriver, sharedNICs(size), nil)
	spec := claimOf()
	for i := range 2*size + short {
		share := snapshot.Quantity(40)
		if short == 0 && i >= size {
			share = 60
		}
		spec.Requests = append(spec.Requests, linkRequest(fmt.Sprint("link-", i), share))
	}
	return spec
}
