package bench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/snapshot"
)

// The label of a node's pool, the pool that has GPUs, and the taint of the others that
// are set aside.
const (
	Pool      = "pool"
	GPUPool   = "h100"
	Dedicated = "dedicated"
)

const (
	cpuPools, openPools           = 12, 4
	rackNodes, blockRacks, zones  = 20, 10, 3
	nodeGPUs                      = 8
	mib, gib                      = 1 << 20, 1 << 30
	daemonPriority, exporterPort  = 2_000_001_000, 9100
	gpuNodeServices, nodeServices = 10, 24 // the pods of services that a node has on average
)

// Production describes a cluster like those in production, with about 23 pods to a
// node. Three nodes in five have 8 GPUs and a taint. The rest are in 12 pools, of which
// 8 are tainted. Every node runs 6 DaemonSets, and some services that have anti-affinity,
// spread and disruption budgets. The GPUs run gangs and lone pods.
type Production struct {
	Nodes int
	// Full leaves no GPU free. Otherwise 30% of the GPU nodes use none of theirs.
	Full bool
	// Movable keeps each pod to its pool, whose taint it tolerates. Each budget then allows a quarter of its
	// pods, and no anti-affinity claims more than half of a pool.
	Movable bool
	Seed    uint64
}

// Objects returns the nodes, the running pods and their budgets. The pods of one
// controller share their maps and constraints.
func (p Production) Objects() ([]snapshot.Node, []snapshot.Pod, []snapshot.DisruptionBudget) {
	g := generator{movable: p.Movable, random: rand.New(rand.NewPCG(p.Seed, 2)), pods: make([]snapshot.Pod, 0, 24*p.Nodes)}
	nodes, hosts := make([]snapshot.Node, p.Nodes), make([]*host, p.Nodes)
	pools := make([][]*host, cpuPools)
	gpuNodes := p.Nodes * 3 / 5
	for i := range nodes {
		nodes[i] = g.node(i, i < gpuNodes)
		hosts[i] = &host{nodes[i].Name, nodes[i].Allocatable[snapshot.CPU], nodes[i].Allocatable[snapshot.Memory]}
		if i >= gpuNodes {
			pools[i%cpuPools] = append(pools[i%cpuPools], hosts[i])
		}
	}
	g.addDaemons(hosts)
	g.addJobs(hosts[:gpuNodes], p.Full)
	g.addServices(hosts[:gpuNodes], gpuNodeServices, []int64{100, 250, 500}, []int64{128, 256, 512, 1024, 2048, 4096})
	for _, pool := range pools {
		g.addServices(pool, nodeServices, []int64{100, 250, 500, 1000, 2000, 4000}, []int64{128, 256, 512, 1024, 2048, 4096, 8192, 16384})
	}
	if p.Movable {
		keepToPools(nodes, g.pods)
	}
	return nodes, g.pods, g.budgets
}

func keepToPools(nodes []snapshot.Node, pods []snapshot.Pod) {
	poolOf := map[string]string{}
	for _, node := range nodes {
		poolOf[node.Name] = node.Labels[Pool]
	}
	confined := map[*snapshot.Constraints]*snapshot.Constraints{} // only the pods of one pool share any
	for i := range pods {
		pod := &pods[i]
		if pod.NeverEvicted = pod.Permanent; pod.Permanent {
			continue
		}
		if confined[pod.Constraints] == nil {
			c := *cmp.Or(pod.Constraints, &snapshot.Constraints{})
			c.NodeSelector = map[string]string{Pool: poolOf[pod.Node]}
			c.Tolerations = []snapshot.Toleration{{Key: GPU, Operator: snapshot.Exists}, {Key: Dedicated, Operator: snapshot.Exists}}
			confined[pod.Constraints] = &c
		}
		pod.Constraints = confined[pod.Constraints]
	}
}

// Build returns the cluster's snapshot.
func (p Production) Build() (*snapshot.Snapshot, error) { return build(p.Objects()) }

// A generator collects what runs in a production cluster.
type generator struct {
	random         *rand.Rand
	pods           []snapshot.Pod
	budgets        []snapshot.DisruptionBudget
	jobs, services int
	movable        bool
}

// A host is a node and what is left of it.
type host struct {
	name        string
	cpu, memory int64
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (g *generator) node(i int, hasGPUs bool) snapshot.Node {
	node := snapshot.Node{
		Allocatable:   snapshot.Resources{snapshot.Pods: 110, "ephemeral-storage": 900 * gib},
		Unschedulable: g.random.IntN(100) == 0,
	}
	pool, cpu, memory := GPUPool, int64(191_450), int64(2000)
	if hasGPUs {
		node.Name, node.Allocatable[GPU] = fmt.Sprintf("gpu-%06d", i), nodeGPUs
		node.Taints = []snapshot.Taint{{Key: GPU, Value: "present", Effect: snapshot.NoSchedule}}
	} else {
		size := pick(g.random, [2]int64{31_850, 120}, [2]int64{63_770, 245})
		node.Name, pool, cpu, memory = fmt.Sprintf("cpu-%06d", i), fmt.Sprint("pool-", i%cpuPools), size[0], size[1]
		if i%cpuPools >= openPools {
			node.Taints = []snapshot.Taint{{Key: Dedicated, Value: pool, Effect: snapshot.NoSchedule}}
		}
	}
	// Machines of one model differ by some pages of memory, so few nodes are equal.
	node.Allocatable[snapshot.CPU], node.Allocatable[snapshot.Memory] = cpu, memory*gib-4096*g.random.Int64N(10_000)
	rack := i / rackNodes
	block := rack / blockRacks
	node.Labels = map[string]string{
		Host: node.Name, Rack: fmt.Sprintf("r%04d", rack), Block: fmt.Sprintf("b%03d", block), Zone: fmt.Sprint("z", block%zones),
		Pool: pool, "kubernetes.io/os": "linux",
	}
	return node
}

// run starts a copy of a template on a host, unless the host is too full.
func (g *generator) run(template snapshot.Pod, name string, h *host) {
	const start, month = 1_790_000_000, 28 * 24 * 3600 // in seconds
	cpu, memory := template.Requests[snapshot.CPU], template.Requests[snapshot.Memory]
	if cpu > h.cpu || memory > h.memory {
		return
	}
	h.cpu, h.memory = h.cpu-cpu, h.memory-memory
	template.Name, template.Node, template.Started = name, h.name, time.Unix(start+g.random.Int64N(month), 0).UTC()
	g.pods = append(g.pods, template)
}

func (g *generator) addDaemons(hosts []*host) {
	for i, name := range []string{"kube-proxy", "cni", "node-exporter", "fluent-bit", "csi", "agent"} {
		template := snapshot.Pod{
			Namespace: "kube-system", Labels: map[string]string{"app": name}, Priority: daemonPriority, Permanent: true,
			Requests: snapshot.Resources{snapshot.CPU: int64(50 + 25*i), snapshot.Memory: int64(i+1) * 64 * mib},
		}
		if name == "node-exporter" {
			template.Constraints = &snapshot.Constraints{HostPorts: []snapshot.HostPort{{Port: exporterPort}}}
		}
		for _, h := range hosts {
			g.run(template, name+"-"+h.name, h)
		}
	}
}

func (g *generator) priority(others ...int32) int32 {
	return pick(g.random, append(others, 0, 10, 20, 50, 100, 200, 300, 400, 500, 600, 700, 800)...)
}

// addJobs gives about a third of the busy hosts to gangs, and the rest to lone pods.
func (g *generator) addJobs(hosts []*host, full bool) {
	busy := slices.DeleteFunc(slices.Clone(hosts), func(*host) bool { return !full && g.random.Float64() < 0.3 })
	for len(busy) > 0 {
		g.jobs++
		name, size := fmt.Sprint("job-", g.jobs), 1
		template := snapshot.Pod{Namespace: fmt.Sprint("ml-", g.jobs%20), Labels: map[string]string{"job": name}}
		switch {
		case g.random.Float64() < 0.06:
			size = min(pick(g.random, 2, 4, 8, 16), len(busy))
			g.addGang(template, name, busy[:size])
		case full:
			g.addLonePods(template, name, busy[0], nodeGPUs)
		default:
			g.addLonePods(template, name, busy[0], 2+g.random.Int64N(nodeGPUs-1))
		}
		busy = busy[size:]
	}
}

// addGang runs a pod on all the GPUs of each host. The pods are evicted together.
func (g *generator) addGang(template snapshot.Pod, name string, hosts []*host) {
	template.Group, template.EvictedWith, template.GroupMinCount = name, name, len(hosts)
	template.Priority, template.Requests = g.priority(), Requests(150, 1500, nodeGPUs)
	for rank, h := range hosts {
		g.run(template, fmt.Sprint(name, "-", rank), h)
	}
}

// addLonePods runs pods of 1, 2 or 4 GPUs on a host until at least so many are in use.
func (g *generator) addLonePods(template snapshot.Pod, name string, h *host, atLeast int64) {
	for used := int64(0); used < atLeast; {
		if gpus := pick[int64](g.random, 1, 1, 2, 4); used+gpus <= nodeGPUs {
			template.Priority = g.priority()
			template.Requests = Requests(gpus*(8+g.random.Int64N(13)), gpus*(60+g.random.Int64N(141)), gpus)
			g.run(template, fmt.Sprint(name, "-", used), h)
			used += gpus
		}
	}
}

// addServices fills a pool with services, each on different hosts. Their pods request
// one of the given amounts of millicores and of MiB.
func (g *generator) addServices(pool []*host, podsPerHost int, cpus, memories []int64) {
	pool = slices.Clone(pool)
	for left := podsPerHost * len(pool); left > 0; {
		g.services++
		name, replicas := fmt.Sprint("service-", g.services), min(pick(g.random, 3, 5, 10, 20, 50, 100, 200), len(pool))
		selector := snapshot.MatchLabels(map[string]string{"app": name})
		template := snapshot.Pod{
			Namespace:   fmt.Sprint("team-", g.random.IntN(50)),
			Labels:      map[string]string{"app": name, "pod-template-hash": fmt.Sprintf("%x", g.services)},
			Priority:    g.priority(900, 950, 2000, 5000),
			Requests:    snapshot.Resources{snapshot.CPU: pick(g.random, cpus...), snapshot.Memory: pick(g.random, memories...) * mib},
			Constraints: g.serviceRules(selector),
		}
		if g.movable && replicas > len(pool)/2 {
			template.Constraints.AntiAffinity = nil
		}
		for i := range replicas {
			j := i + g.random.IntN(len(pool)-i)
			pool[i], pool[j] = pool[j], pool[i]
			g.run(template, fmt.Sprint(name, "-", i), pool[i])
		}
		if g.random.Float64() < 0.35 {
			allowed := pick(g.random, 0, 1, 1, 1, 2, 5)
			if g.movable {
				allowed = max(2, replicas/4)
			}
			g.budgets = append(g.budgets, snapshot.DisruptionBudget{Namespace: template.Namespace, Name: name, Selector: selector, Allowed: allowed})
		}
		left -= replicas
	}
}

// serviceRules gives 40% of services required anti-affinity and 30% preferred, and
// half of all a spread over zones.
func (g *generator) serviceRules(replicas snapshot.Selector) *snapshot.Constraints {
	var c snapshot.Constraints
	switch draw := g.random.Float64(); {
	case draw < 0.4:
		c.AntiAffinity = onePerHost(replicas)
	case draw < 0.7:
		c.PreferredPods = preferOnePerHost(replicas)
	}
	if g.random.IntN(2) == 0 {
		c.Spread = spreadOverZones(replicas)
	}
	return &c
}

func onePerHost(replicas snapshot.Selector) []snapshot.PodTerm {
	return []snapshot.PodTerm{{Selector: replicas, TopologyKey: Host}}
}

func preferOnePerHost(replicas snapshot.Selector) []snapshot.PodPreference {
	return []snapshot.PodPreference{{Weight: -100, Term: onePerHost(replicas)[0]}}
}

func spreadOverZones(replicas snapshot.Selector) []snapshot.Spread {
	return []snapshot.Spread{{Selector: replicas, TopologyKey: Zone, MaxSkew: 1}}
}
