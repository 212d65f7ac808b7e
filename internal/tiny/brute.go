package tiny

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/snapshot"
)

// LargestPlans returns a valid plan for each way to give a node to as many of a
// group's pods as can have one. It tries every order, and only
// [snapshot.Snapshot.Verify] says what is valid.
func LargestPlans(snap *snapshot.Snapshot, group *snapshot.PodGroup) (plans []snapshot.Plan) {
	// The same pods without quorums, topology, devices or unbound claims, to judge a plan that is not whole.
	loose := &snapshot.PodGroup{Priority: group.Priority}
	var kinds [][]string // the names of the pods that can trade places
	index := map[string]int{}
	walk(group, nil, 0, func(g *snapshot.PodGroup, _ snapshot.Topology, _ int) {
		for _, pod := range g.Pods {
			alike := kind(g, pod) + settledVolumes(snap, pod)
			if _, ok := index[alike]; !ok {
				index[alike], kinds = len(kinds), append(kinds, nil)
			}
			pod.Constraints = withoutRequests(pod.Constraints, nil)
			pod.Claims, pod.Portions, pod.Requests = nil, nil, snapshot.Resources{snapshot.CPU: pod.Requests[snapshot.CPU], GPU: pod.Requests[GPU]}
			loose.Pods, kinds[index[alike]] = append(loose.Pods, pod), append(kinds[index[alike]], pod.Name)
		}
	})
	rounds := [][]partial{{{}}} // by number of bindings
	for len(rounds[len(rounds)-1]) > 0 {
		rounds = append(rounds, extend(snap, loose, kinds, rounds[len(rounds)-1]))
	}
	for size := len(rounds) - 1; size > 0 && len(plans) == 0; size-- {
		for _, p := range rounds[size] {
			plan := withClaims(snap, withVolumes(snap, snapshot.Plan{Group: group, Bindings: p.bindings}, loose))
			if snap.Verify(plan) == nil {
				plans = append(plans, plan)
			}
		}
	}
	return plans
}

// A partial is a valid order of bindings, and its outcome.
type partial struct {
	bindings []snapshot.Binding
	pods     tally
	placed   [maxPods]uint8 // by kind
}

// A tally has the pods of each kind on each node.
type tally [maxPods][maxNodes]uint8

// extend returns one order for each outcome of adding a binding to the given ones.
func extend(snap *snapshot.Snapshot, loose *snapshot.PodGroup, kinds [][]string, shorter []partial) (longer []partial) {
	nodes, seen := slices.Collect(snap.Nodes()), map[tally]bool{}
	for _, from := range shorter {
		for k, names := range kinds {
			for n := 0; n < len(nodes) && int(from.placed[k]) < len(names); n++ {
				to := from
				to.pods[k][n]++
				to.placed[k]++
				if seen[to.pods] {
					continue
				}
				to.bindings = append(slices.Clip(from.bindings), snapshot.Binding{Pod: names[from.placed[k]], Node: nodes[n].Name})
				if snap.Verify(snapshot.Plan{Group: loose, Bindings: to.bindings}) == nil {
					seen[to.pods], longer = true, append(longer, to)
				}
			}
		}
	}
	return longer
}

// kind is equal for pods of a decoded case that can trade places in any plan.
func kind(g *snapshot.PodGroup, pod snapshot.Pod) string {
	segment := 0
	if n := len(g.Topology.Segments); n > 0 {
		segment = *pod.Rank / g.Topology.Segments[n-1].Size
	}
	return fmt.Sprintf("%s %d %p %t", g.Name, segment, pod.Constraints, pod.Labels["index"] == "0")
}

// walk visits each group of a tree, with the levels that it inherits.
func walk(g *snapshot.PodGroup, levels []string, depth int, visit func(*snapshot.PodGroup, snapshot.Topology, int)) {
	t := g.Topology
	if len(t.Levels) == 0 {
		t.Levels = levels
	}
	visit(g, t, depth)
	for _, sub := range g.Subgroups {
		walk(sub, t.Levels, depth+1, visit)
	}
}

// MostPods returns the size of the LargestPlans, or zero if there are none.
func MostPods(plans []snapshot.Plan) int {
	if len(plans) == 0 {
		return 0
	}
	return len(plans[0].Bindings)
}

// Distance says how badly a plan meets the preferred topology of its groups. The
// lower of two, compared in order, is the better.
func Distance(snap *snapshot.Snapshot, plan snapshot.Plan) []int {
	const perDepth = 4
	distance := make([]int, 5*perDepth)
	walk(plan.Group, nil, 0, func(g *snapshot.PodGroup, t snapshot.Topology, depth int) {
		path, nodes := t.Path(t.Preferred), nodesOf(snap, plan, g)
		for i := range path {
			shares := map[string]int{}
			for _, node := range nodes {
				shares[domainName(node, path[:i+1])]++
			}
			distance[depth*perDepth+i] += max(len(shares)-1, 0)
			if counts := slices.Collect(maps.Values(shares)); t.Balanced && i == len(path)-1 && len(counts) > 0 {
				distance[depth*perDepth+i+1] += max(slices.Max(counts)-slices.Min(counts)-1, 0)
			}
		}
	})
	return distance
}

// nodesOf returns the node of each member of a group, bound or in the plan.
func nodesOf(snap *snapshot.Snapshot, plan snapshot.Plan, group *snapshot.PodGroup) (nodes []*snapshot.Node) {
	add := func(name string) {
		node, _ := snap.Node(name)
		nodes = append(nodes, node)
	}
	walk(group, nil, 0, func(g *snapshot.PodGroup, _ snapshot.Topology, _ int) {
		for pod := range snap.Members("", g.Name) {
			add(pod.Node)
		}
		for _, b := range plan.Bindings {
			if slices.ContainsFunc(g.Pods, func(pod snapshot.Pod) bool { return pod.Name == b.Pod }) {
				add(b.Node)
			}
		}
	})
	return nodes
}

func domainName(node *snapshot.Node, keys []string) (name string) {
	for _, key := range keys {
		value, ok := node.Labels[key]
		if !ok {
			return node.Name
		}
		name += "/" + value
	}
	return name
}
