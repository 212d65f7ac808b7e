package bench

import (
	"fmt"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// A Scenario is one decision with its right verdict.
type Scenario struct {
	Name    string
	Cluster Cluster
	Group   *snapshot.PodGroup
	Verdict gang.Verdict
}

// A role is some pods that differ only in their name and rank.
type role struct {
	name        string
	count       int
	requests    snapshot.Resources
	constraints *snapshot.Constraints
}

func workers(count int, gpus int64) role {
	return role{name: "worker", count: count, requests: Requests(12*gpus, 96*gpus, gpus)}
}

func (r role) with(c snapshot.Constraints) role {
	r.constraints = &c
	return r
}

// group lists each pod, as a scheduler that watches pods has them.
func group(t snapshot.Topology, roles ...role) *snapshot.PodGroup {
	g := &snapshot.PodGroup{Name: "train", Topology: t}
	for _, r := range roles {
		labels := map[string]string{"job": g.Name}
		for i := range r.count {
			rank := len(g.Pods)
			g.Pods = append(g.Pods, snapshot.Pod{
				Name: fmt.Sprintf("%s-%04d", r.name, i), Labels: labels, Rank: &rank, Requests: r.requests, Constraints: r.constraints,
			})
		}
	}
	g.MinCount = len(g.Pods)
	return g
}

// indexed gives each pod a label of its own, as an indexed Job does.
func indexed(g *snapshot.PodGroup) *snapshot.PodGroup {
	for i := range g.Pods {
		g.Pods[i].Labels = map[string]string{"job": g.Name, "batch.kubernetes.io/job-completion-index": fmt.Sprint(i)}
	}
	return g
}

func mixed(t snapshot.Topology) *snapshot.PodGroup {
	launcher := role{name: "launcher", count: 1, requests: Requests(8, 32, 0)}
	servers := role{name: "server", count: 15, requests: Requests(64, 512, 0)}
	return group(t, launcher, servers, workers(240, 4))
}

// Gangs returns the plain gangs, for a cluster of at least 2,000 nodes.
func Gangs(nodes int) []Scenario {
	c, anywhere, rack, block := Busy(nodes), snapshot.Topology{}, snapshot.Topology{Required: Rack}, snapshot.Topology{Required: Block}
	return []Scenario{
		{"single", c, group(anywhere, workers(1, 1)), gang.Scheduled},
		{"flat", c, group(anywhere, workers(1000, 4)), gang.Scheduled},
		{"flat-indexed", c, indexed(group(anywhere, workers(1000, 4))), gang.Scheduled},
		{"rack", c, group(rack, workers(128, 1)), gang.Scheduled},
		{"block", c, group(block, workers(256, 8)), gang.Scheduled},
		{"mixed", c, mixed(block), gang.Scheduled},
		{"refuse", c, group(rack, workers(32, 8)), gang.Unschedulable},
	}
}

// Segments returns a group with a segment of 16 whole nodes for each of some
// empty racks of 18, and the same with one segment too many.
func Segments(racks int) []Scenario {
	c := Cluster{Nodes: 18 * racks, RackNodes: 18, BlockRacks: 8, Idle: 1}
	t := snapshot.Topology{Segments: []snapshot.Segment{{Key: Rack, Size: 16}}}
	levels := t
	levels.Levels = []string{Block, Rack, Host}
	return []Scenario{
		{fmt.Sprint("segments-", racks), c, group(t, workers(16*racks, 8)), gang.Scheduled},
		{fmt.Sprint("segments-", racks, "-refuse"), c, group(t, workers(16*(racks+1), 8)), gang.Unschedulable},
		{fmt.Sprint("segments-", racks, "-levels"), c, group(levels, workers(16*racks, 8)), gang.Scheduled},
	}
}

// Rules returns groups with preferences and with rules between their pods, for a
// cluster of at least 2,000 nodes.
func Rules(nodes int) []Scenario {
	c, anywhere, levels := Busy(nodes), snapshot.Topology{}, []string{Block, Rack, Host}
	job := snapshot.MatchLabels(map[string]string{"job": "train"})
	apart := snapshot.Constraints{AntiAffinity: []snapshot.PodTerm{{Selector: job, TopologyKey: Rack}}}
	together := snapshot.Constraints{Affinity: []snapshot.PodTerm{{Selector: job, TopologyKey: Rack}}}
	spread := snapshot.Constraints{Spread: []snapshot.Spread{{Selector: job, TopologyKey: Rack, MaxSkew: 1}}}
	racks := nodes / c.RackNodes
	return []Scenario{
		{"preferred", c, group(snapshot.Topology{Levels: levels, Preferred: Rack}, workers(128, 8)), gang.Scheduled},
		{"preferred-mixed", c, mixed(snapshot.Topology{Levels: levels, Preferred: Rack}), gang.Scheduled},
		{"balanced", c, group(snapshot.Topology{Levels: levels, Preferred: Rack, Balanced: true}, workers(100, 8)), gang.Scheduled},
		{"apart", c, group(anywhere, workers(racks, 4).with(apart)), gang.Scheduled},
		{"apart-refuse", c, group(anywhere, workers(racks+1, 4).with(apart)), gang.Unschedulable},
		{"together", c, group(anywhere, workers(200, 1).with(together)), gang.Scheduled},
		{"together-refuse", c, group(anywhere, workers(32, 8).with(together)), gang.Unschedulable},
		{"spread", c, group(anywhere, workers(8*racks, 4).with(spread)), gang.Scheduled},
		{"spread-refuse", c, group(anywhere, workers(10*racks, 8).with(spread)), gang.Unschedulable},
	}
}

// Preemptions returns groups of a high priority on a cluster that has no GPU free.
func Preemptions(nodes int) []Scenario {
	full := Busy(nodes)
	full.Idle, full.Full = 0, true
	tangled := full
	tangled.Tangled = true
	anywhere, rack, block := snapshot.Topology{}, snapshot.Topology{Required: Rack}, snapshot.Topology{Required: Block}
	segments := snapshot.Topology{Segments: []snapshot.Segment{{Key: Rack, Size: 8}}}
	all := []Scenario{
		{"preempt", full, group(anywhere, workers(64, 8)), gang.Scheduled},
		{"preempt-rack", full, group(rack, workers(16, 8)), gang.Scheduled},
		{"preempt-tangled", tangled, group(anywhere, workers(64, 8)), gang.Scheduled},
		{"preempt-short", full, group(anywhere, workers(nodes+1, 8)), gang.Unschedulable},
		{"preempt-small-pods", full, group(anywhere, workers(256, 1)), gang.Scheduled},
		{"preempt-tangled-rack", tangled, group(rack, workers(16, 8)), gang.Scheduled},
		{"preempt-tangled-large", tangled, group(anywhere, workers(nodes/8, 8)), gang.Scheduled},
		{"preempt-mixed", full, mixed(block), gang.Scheduled},
		{"preempt-segments", full, group(segments, workers(64, 8)), gang.Scheduled},
	}
	for _, s := range all {
		s.Group.Priority = 100
	}
	return all
}

// Large returns the gangs and two preemptions on crowded clusters of at least 10,000
// nodes.
func Large(nodes int) []Scenario {
	all := append(Gangs(nodes), Scenario{"flat-10000", Cluster{}, group(snapshot.Topology{}, workers(10_000, 2)), gang.Scheduled})
	for i := range all {
		all[i].Cluster = Crowded(nodes)
	}
	full := Crowded(nodes)
	full.Idle, full.Full = 0, true
	for _, s := range []Scenario{
		{"preempt-1000", full, group(snapshot.Topology{}, workers(1000, 8)), gang.Scheduled},
		{"preempt-rack", full, group(snapshot.Topology{Required: Rack}, workers(16, 8)), gang.Scheduled},
	} {
		s.Group.Priority = 100
		all = append(all, s)
	}
	return all
}
