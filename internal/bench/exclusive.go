package bench

import (
	"fmt"
	"maps"
	"strconv"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// An ExclusiveScenario is one decision for a JobSet or a LeaderWorkerSet.
type ExclusiveScenario struct {
	Name    string
	Cluster interface {
		Build() (*snapshot.Snapshot, error)
	}
	// Running, if not nil, is scheduled first.
	Running, Group *snapshot.PodGroup
	Verdict        gang.Verdict
}

// A replicatedJob is some equal Jobs, each with a domain of exclusive to itself unless that is empty.
type replicatedJob struct {
	role
	jobs      int
	exclusive string
}

// jobSet returns a gang with the labels and rules that JobSet gives its pods.
func jobSet(name string, priority int32, replicated ...replicatedJob) *snapshot.PodGroup {
	const jobKey, priorityKey = "jobset.sigs.k8s.io/job-key", "jobset.sigs.k8s.io/priority"
	g := &snapshot.PodGroup{Name: name, Priority: priority}
	for _, r := range replicated {
		for index := range r.jobs {
			job := fmt.Sprintf("%s-%s-%d", name, r.name, index)
			labels := map[string]string{
				jobKey: job, priorityKey: fmt.Sprint(priority), "jobset.sigs.k8s.io/jobset-name": name, "jobset.sigs.k8s.io/replicatedjob-name": r.name,
				"jobset.sigs.k8s.io/job-index": strconv.Itoa(index), "batch.kubernetes.io/job-name": job, "batch.kubernetes.io/controller-uid": "uid-" + job,
			}
			c := &snapshot.Constraints{Tolerations: []snapshot.Toleration{{Operator: snapshot.Exists}}}
			if r.constraints != nil {
				c.NodeSelector = r.constraints.NodeSelector
			}
			if r.exclusive != "" {
				addExclusiveRules(c, jobKey, job, r.exclusive)
				repels := &c.AntiAffinity[0]
				repels.Selector = append(repels.Selector, snapshot.MatchLabels(map[string]string{priorityKey: labels[priorityKey]})...)
				repels.AllNamespaces, c.Affinity[0].AllNamespaces = true, true
			}
			for i := range r.count {
				addIndexed(g, snapshot.Pod{Name: fmt.Sprint(job, "-", i), Labels: labels, Requests: r.requests, Constraints: c}, i)
			}
		}
	}
	return g
}

// addExclusiveRules gives the pods with a label a domain of key to themselves.
func addExclusiveRules(c *snapshot.Constraints, label, value, key string) {
	others := snapshot.Selector{{Key: label, Operator: snapshot.Exists}, {Key: label, Operator: snapshot.NotIn, Values: []string{value}}}
	c.Affinity = append(c.Affinity, snapshot.PodTerm{Selector: snapshot.MatchLabels(map[string]string{label: value}), TopologyKey: key})
	c.AntiAffinity = append(c.AntiAffinity, snapshot.PodTerm{Selector: others, TopologyKey: key})
}

// addIndexed adds a pod to a gang, with the next rank and a label of its own.
func addIndexed(g *snapshot.PodGroup, pod snapshot.Pod, index int) {
	rank := len(g.Pods)
	pod.Rank, pod.Labels = &rank, maps.Clone(pod.Labels)
	pod.Labels["index"] = strconv.Itoa(index)
	g.Pods, g.MinCount = append(g.Pods, pod), g.MinCount+1
}

// bySubgroup moves the pods of a gang to a subgroup for each value of a label.
func bySubgroup(g *snapshot.PodGroup, label string) *snapshot.PodGroup {
	tree, subgroups := &snapshot.PodGroup{Name: g.Name, Priority: g.Priority}, map[string]*snapshot.PodGroup{}
	for _, pod := range g.Pods {
		sub := subgroups[pod.Labels[label]]
		if sub == nil {
			sub = &snapshot.PodGroup{Name: g.Name + "/" + pod.Labels[label]}
			subgroups[pod.Labels[label]], tree.Subgroups, tree.MinCount = sub, append(tree.Subgroups, sub), tree.MinCount+1
		}
		sub.Pods, sub.MinCount = append(sub.Pods, pod), sub.MinCount+1
	}
	return tree
}

// demoted gives a gang the lowest priority, and leaves the label by which it repels others.
func demoted(g *snapshot.PodGroup) *snapshot.PodGroup {
	g.Priority = 0
	return g
}

// leaderWorkerSet returns one group of a LeaderWorkerSet that has a block to itself, and a rack
// for each of its subgroups. The leader is a subgroup of the gang, and one of the first rack's pods.
func leaderWorkerSet(racks, size int) *snapshot.PodGroup {
	const groupKey, subgroupKey = "leaderworkerset.sigs.k8s.io/group-key", "leaderworkerset.sigs.k8s.io/subgroup-key"
	g := &snapshot.PodGroup{Name: "serve"}
	for rack := range racks {
		c := new(snapshot.Constraints)
		addExclusiveRules(c, groupKey, g.Name, Block)
		addExclusiveRules(c, subgroupKey, strconv.Itoa(rack), Rack)
		for i := rack * size; i < (rack+1)*size; i++ {
			labels := map[string]string{groupKey: g.Name, subgroupKey: strconv.Itoa(rack), "leader": strconv.FormatBool(i == 0)}
			addIndexed(g, snapshot.Pod{Name: fmt.Sprint("serve-", i), Labels: labels, Requests: Requests(96, 768, 8), Constraints: c}, i)
		}
	}
	g = bySubgroup(g, "leader")
	g.Topology.Required = Block
	return g
}

// Exclusive returns groups whose Jobs each want a domain to themselves, for a cluster of some
// racks of 20 nodes. The racks are a multiple of 50.
func Exclusive(racks int) []ExclusiveScenario {
	const rackNodes, high = 20, 10_000
	nodes := racks * rackNodes
	clean := Cluster{Nodes: nodes, RackNodes: rackNodes, BlockRacks: 25, Idle: 1}
	busy, full := Production{Nodes: nodes, Seed: 1}, Production{Nodes: nodes, Seed: 1, Full: true}
	gpuRacks := racks * 3 / 5

	slices := func(jobs int) replicatedJob { return replicatedJob{workers(15, 8), jobs, Rack} }
	driver := role{name: "driver", count: 1, requests: Requests(4, 16, 0)}
	small := replicatedJob{role{name: "small", count: 4, requests: Requests(12, 96, 1)}, racks / 5, Rack}
	loaders := replicatedJob{role{name: "loader", count: 10, requests: Requests(60, 64, 0)}, 10, ""} // they fill 3 racks
	// The larger Jobs go first, and would take the racks that these need.
	choosy := replicatedJob{role{name: "choosy", count: 8, requests: Requests(96, 768, 8)}.with(snapshot.Constraints{NodeSelector: map[string]string{Block: "b000"}}), 25, Rack}
	train := func(replicated ...replicatedJob) *snapshot.PodGroup { return jobSet("train", 0, replicated...) }
	urgent := func(replicated ...replicatedJob) *snapshot.PodGroup { return jobSet("urgent", high, replicated...) }
	const replicatedJobName = "jobset.sigs.k8s.io/replicatedjob-name"

	return []ExclusiveScenario{
		{"racks", clean, nil, train(slices(racks)), gang.Scheduled},
		{"racks-refuse", clean, nil, train(slices(racks + 1)), gang.Unschedulable},
		{"driver", clean, nil, bySubgroup(train(replicatedJob{driver, 1, Rack}, small, slices(racks-small.jobs-1)), replicatedJobName), gang.Scheduled},
		{"driver-refuse", clean, nil, bySubgroup(train(replicatedJob{driver, 1, Rack}, small, slices(racks-small.jobs)), replicatedJobName), gang.Unschedulable},
		{"choosy", clean, nil, train(choosy, slices(racks-choosy.jobs)), gang.Scheduled},
		{"shared", clean, nil, train(loaders, slices(racks-3)), gang.Scheduled},
		{"shared-refuse", clean, nil, train(loaders, slices(racks-2)), gang.Unschedulable},
		{"taken", clean, jobSet("first", 0, replicatedJob{workers(15, 1), racks / 2, Rack}), train(slices(racks / 2)), gang.Scheduled},
		{"taken-refuse", clean, jobSet("first", 0, replicatedJob{workers(15, 1), racks / 2, Rack}), train(slices(racks/2 + 1)), gang.Unschedulable},
		{"hosts", clean, nil, train(replicatedJob{workers(4, 2), nodes / 5, Host}), gang.Scheduled},
		{"hosts-refuse", clean, nil, train(replicatedJob{workers(1, 2), nodes + 1, Host}), gang.Unschedulable},
		{"nested", clean, nil, leaderWorkerSet(25, 16), gang.Scheduled},
		{"nested-refuse", clean, nil, leaderWorkerSet(26, 16), gang.Unschedulable},
		{"production", busy, nil, train(replicatedJob{workers(15, 1), gpuRacks, Rack}, replicatedJob{role{name: "cpu", count: 15, requests: Requests(1, 1, 0)}, racks - gpuRacks, Rack}), gang.Scheduled},
		{"production-refuse", busy, nil, train(replicatedJob{workers(15, 1), gpuRacks + 1, Rack}), gang.Unschedulable},
		{"preempt", full, nil, urgent(slices(gpuRacks)), gang.Scheduled},
		{"preempt-refuse", full, nil, urgent(slices(gpuRacks + 1)), gang.Unschedulable},
		{"preempt-jobset", clean, train(slices(racks)), urgent(slices(racks / 2)), gang.Scheduled},
		{"preempt-repelled", clean, demoted(jobSet("first", high, replicatedJob{workers(15, 1), racks, Rack})), urgent(slices(racks / 2)), gang.Scheduled},
	}
}
