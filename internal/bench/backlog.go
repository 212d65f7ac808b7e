package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// A Backlog is an endless series of groups of one kind.
type Backlog struct {
	Name string
	// Group returns the group of a number. No two have a pod's name in common.
	Group func(i int) *snapshot.PodGroup
	// Running is how many of the groups may run at once. Up to that, each gets Verdict.
	Running int
	Verdict gang.Verdict
}

const backlogNamespace = "backlog"

// ProductionBacklogs returns the replicas of Deployments, and jobs of 2 to 18 pods with
// GPUs, for a Production cluster of at least 2,000 nodes that is not full.
func ProductionBacklogs() []Backlog {
	web := snapshot.MatchLabels(map[string]string{"app": "web"})
	rack := snapshot.Topology{Required: Rack}
	return []Backlog{
		deployment("plain", snapshot.Constraints{}),
		sparing(deployment("sparing", snapshot.Constraints{})),
		deployment("anti", snapshot.Constraints{AntiAffinity: onePerHost(web)}),
		deployment("spread", snapshot.Constraints{Spread: spreadOverZones(web)}),
		deployment("soft", snapshot.Constraints{PreferredPods: preferOnePerHost(web)}),
		jobs("jobs", snapshot.Topology{}, gang.Scheduled, []int{2, 2, 4, 8, 16}, []int64{1, 2, 4, 8}),
		jobs("jobs-rack", rack, gang.Scheduled, []int{2, 2, 4, 8}, []int64{1, 2, 4, 8}),
		jobs("jobs-near", snapshot.Topology{Preferred: Rack}, gang.Scheduled, []int{2, 2, 4, 8}, []int64{1, 2, 4, 8}),
		jobs("jobs-refuse", rack, gang.Unschedulable, []int{rackNodes - 2}, []int64{nodeGPUs}),
	}
}

// deployment returns lone pods of one template, which tolerate every pool.
func deployment(name string, rules snapshot.Constraints) Backlog {
	rules.Tolerations = []snapshot.Toleration{{Key: Dedicated, Operator: snapshot.Exists}, {Key: GPU, Operator: snapshot.Exists}}
	template := snapshot.Pod{
		Namespace: backlogNamespace, Labels: map[string]string{"app": "web"}, Constraints: &rules,
		Requests: snapshot.Resources{snapshot.CPU: 250, snapshot.Memory: 256 * mib},
	}
	return Backlog{Name: name, Running: 1000, Verdict: gang.Scheduled, Group: func(i int) *snapshot.PodGroup {
		pod := template
		pod.Name = fmt.Sprint("web-", i)
		return &snapshot.PodGroup{Namespace: backlogNamespace, Pods: []snapshot.Pod{pod}}
	}}
}

// jobs returns gangs with one of the given numbers of pods, and of GPUs for each pod.
// Each job has a template of its own.
func jobs(name string, t snapshot.Topology, verdict gang.Verdict, sizes []int, gpus []int64) Backlog {
	return Backlog{Name: name, Running: 32, Verdict: verdict, Group: func(i int) *snapshot.PodGroup {
		random := rand.New(rand.NewPCG(uint64(i), 3))
		size, each := pick(random, sizes...), pick(random, gpus...)
		worker := role{name: "worker", count: size, requests: Requests(16*each, 160*each, each)}
		tolerant := snapshot.Constraints{Tolerations: []snapshot.Toleration{{Key: GPU, Operator: snapshot.Exists}}}
		return numbered(group(t, worker.with(tolerant)), i)
	}}
}

// CleanBacklogs returns the groups of [Gangs] over and over, and some lone pods, for a Busy
// cluster of at least 2,000 nodes.
func CleanBacklogs() (all []Backlog) {
	for _, s := range Gangs(0) {
		// Together they have few enough pods to leave room for the next.
		running := max(1, 256/len(s.Group.Pods))
		all = append(all, Backlog{s.Name, func(i int) *snapshot.PodGroup { return numbered(s.Group, i) }, running, s.Verdict})
	}
	idleNodes := group(snapshot.Topology{}, workers(1, nodeGPUs)) // on which it ties with 30% of all
	return append(all, sparing(Backlog{"sparing", func(i int) *snapshot.PodGroup { return numbered(idleNodes, i) }, 256, gang.Scheduled}),
		daemons("daemons", Requests(1, 1, 0), gang.Scheduled), daemons("daemons-refuse", Requests(129, 1, 0), gang.Unschedulable))
}

// sparing makes the lone pods of a backlog leave whole racks and blocks to gangs.
func sparing(b Backlog) Backlog {
	plain, levels := b.Group, []string{Block, Rack, Host}
	b.Group = func(i int) *snapshot.PodGroup {
		g := plain(i)
		g.Topology.Spared = levels
		return g
	}
	return b
}

// daemons returns the pods of a new DaemonSet, each for one of the first nodes of a [Cluster].
// Their priority lets them evict any other.
func daemons(name string, requests snapshot.Resources, verdict gang.Verdict) Backlog {
	const nodes = 2000
	return Backlog{Name: name, Running: nodes, Verdict: verdict, Group: func(i int) *snapshot.PodGroup {
		node := snapshot.Selector{{Key: "metadata.name", Operator: snapshot.In, Values: []string{nodeName(i % nodes)}}}
		pod := snapshot.Pod{Name: fmt.Sprint("daemon-", i), Requests: requests, Constraints: &snapshot.Constraints{NodeAffinity: snapshot.NodeTerms{{Name: node}}}}
		return &snapshot.PodGroup{Namespace: backlogNamespace, Priority: daemonPriority, Pods: []snapshot.Pod{pod}}
	}}
}

// numbered returns a copy of a group in which it and its pods have other names.
func numbered(template *snapshot.PodGroup, number int) *snapshot.PodGroup {
	g := *template
	g.Namespace, g.Name, g.Pods = backlogNamespace, fmt.Sprint(g.Name, "-", number), slices.Clone(g.Pods)
	for i := range g.Pods {
		g.Pods[i].Name = g.Name + "-" + g.Pods[i].Name
	}
	return &g
}
