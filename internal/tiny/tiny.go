// Package tiny makes scheduling problems that are small enough to solve by trying
// everything, and solves them that way. It is for tests, and shares no code with
// any search.
package tiny

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/snapshot"
)

// The labels and resources of the clusters.
const (
	Host  = "host"
	Rack  = "rack"
	Block = "block"
	GPU   = "gpu"
	Watts = "watts"
)

// The most nodes and pending pods of a case.
const (
	maxNodes = 5
	maxPods  = 6
)

// A Case is a cluster and a group.
type Case struct {
	Nodes   []snapshot.Node
	Pods    []snapshot.Pod
	Limits  []snapshot.Limit
	Budgets []snapshot.DisruptionBudget
	Classes []snapshot.DeviceClass
	Slices  []snapshot.Slice
	Claims  []snapshot.Claim
	Storage Storage
	Group   *snapshot.PodGroup
}

// Snapshot builds the cluster.
func (c Case) Snapshot() (*snapshot.Snapshot, error) {
	snap, err := snapshot.New(c.Nodes, c.Pods)
	if err != nil {
		return nil, err
	}
	for i, limit := range c.Limits {
		err = errors.Join(err, snap.SetLimit(fmt.Sprint("limit-", i), limit))
	}
	return snap, errors.Join(err, setAll(c.Budgets, snap.SetDisruptionBudget), setAll(c.Claims, snap.SetClaim), setAll(c.Slices, snap.SetSlice),
		setAll(c.Classes, snap.SetDeviceClass), c.Storage.record(snap))
}

func setAll[T any](items []T, set func(T) error) (err error) {
	for _, item := range items {
		err = errors.Join(err, set(item))
	}
	return err
}

// Features say what a case may have beside pods of several sizes.
type Features uint16

// The features.
const (
	Elastic Features = 1 << iota
	Selectors
	Neighbours // affinity, anti-affinity, spread, ports and volumes
	Required
	Preferred
	Subgroups
	Segments
	Limits
	Bound
	Nominated
	Preferences
	Gates
	Devices
	// Victims makes the cluster smaller and fills it with pods that can be evicted.
	Victims
	// Exclusive gives sets of pods a domain each, by the rules of a JobSet.
	Exclusive
	Volumes
)

// Seeded returns the bytes of a case with the given features.
func Seeded(features Features, seed uint64) []byte {
	data := make([]byte, 512)
	random := rand.New(rand.NewPCG(uint64(features), seed))
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	data[0], data[1] = byte(features), byte(features>>8)
	return data
}

// Decode turns any bytes into a valid case.
func Decode(data []byte) Case {
	d := &decoder{data: data, podsLeft: maxPods}
	d.features = Features(d.pick(256) | d.pick(256)<<8)
	nodes := 2 + d.pick(maxNodes-1)
	if d.features&Victims != 0 {
		nodes, d.podsLeft = min(nodes, 3), 4
	}
	for i := range nodes {
		d.Nodes = append(d.Nodes, d.node(i))
	}
	if d.features&Devices != 0 {
		d.podsLeft = min(d.podsLeft, 5)
		d.addDevices()
	}
	if d.features&Volumes != 0 {
		d.podsLeft = min(d.podsLeft, 5)
		d.addStorage()
	}
	for i := range d.pick(3) {
		d.Pods = append(d.Pods, d.outsider(i))
	}
	if d.features&Victims != 0 {
		d.addVictims()
	}
	for _, pod := range d.Pods {
		if pod.Node != "" && d.features&Devices != 0 && d.pick(4) > 0 {
			d.hold(pod)
		}
	}
	for d.sometimes(Limits, 2) && len(d.Limits) < 2 {
		limit := snapshot.Limit{Keys: oneOf(d, []string{Rack}, []string{Block, Rack}, []string{Block}), Resource: oneOf(d, Watts, GPU), Max: int64(2 + d.pick(6))}
		d.Limits = append(d.Limits, limit)
	}
	d.Group = d.group("g", 1)
	d.Group.Priority = 3
	if d.features&Exclusive != 0 {
		d.addExclusiveSets()
	}
	return d.Case
}

type decoder struct {
	Case
	data     []byte
	features Features
	podsLeft int
	uneven   bool           // most pods share a claim for all of a fabric that is down in one rack
	roles    []snapshot.Pod // so far; reusing one makes twins
	requests []*snapshot.VolumeRequest
}

// pick returns a number below n, or zero once the data is used up.
func (d *decoder) pick(n int) int {
	if len(d.data) == 0 {
		return 0
	}
	b := d.data[0]
	d.data = d.data[1:]
	return int(b) % n
}

// sometimes is true one time in n, if the case has the feature.
func (d *decoder) sometimes(feature Features, n int) bool {
	return d.features&feature != 0 && d.pick(n) == n-1
}

func oneOf[T any](d *decoder, choices ...T) T { return choices[d.pick(len(choices))] }

func (d *decoder) someNode() string { return oneOf(d, d.Nodes...).Name }

func (d *decoder) node(i int) snapshot.Node {
	name := fmt.Sprint("n", i)
	node := snapshot.Node{
		Name:        name,
		Labels:      map[string]string{Host: name, Rack: oneOf(d, "r0", "r1", "r2"), Block: oneOf(d, "b0", "b0", "b1"), "kind": oneOf(d, "x", "y")},
		Allocatable: snapshot.Resources{snapshot.CPU: int64(3 + d.pick(6)), GPU: int64(d.pick(5)), snapshot.Pods: int64(2 + d.pick(4))},
	}
	if d.pick(10) == 9 {
		delete(node.Labels, oneOf(d, Rack, Block, Host))
	}
	if d.sometimes(Selectors, 5) {
		node.Taints = []snapshot.Taint{{Key: "reserved", Effect: oneOf(d, snapshot.NoSchedule, snapshot.PreferNoSchedule)}}
	}
	return node
}

func (d *decoder) outsider(i int) snapshot.Pod {
	pod := d.role()
	pod.Name, pod.Requests = fmt.Sprint("other-", i), snapshot.Resources{snapshot.CPU: 1}
	if d.sometimes(Nominated, 2) {
		pod.NominatedNode, pod.Priority = d.someNode(), int32(2+d.pick(3))
		if d.sometimes(Volumes, 2) {
			pod.Constraints.NominatedVolumes = []string{"volume-0"}
		}
	} else {
		pod.Node, pod.Terminating = d.someNode(), d.pick(8) == 7
	}
	return pod
}

func (d *decoder) addVictims() {
	elastic := d.pick(4) // how many members a gang needs, if there is one
	for i := range 4 + d.pick(3) {
		pod := d.role()
		pod.Name, pod.Node, pod.Priority = fmt.Sprint("victim-", i), d.someNode(), oneOf[int32](d, -1, 0, 0, 1, 1, 2, 3)
		pod.Requests[snapshot.CPU]++
		pod.Terminating = d.pick(12) == 11
		if d.pick(3) == 2 {
			pod.Priority = int32(d.pick(2))
			pod.EvictedWith = fmt.Sprint("unit-", pod.Priority)
		} else if elastic > 0 && d.pick(3) > 0 {
			pod.EvictedWith, pod.EvictedBelow = "elastic", elastic
		}
		pod.NeverEvicted = d.pick(16) == 15
		d.Pods = append(d.Pods, pod)
	}
	for i := range d.pick(3) {
		d.Budgets = append(d.Budgets, snapshot.DisruptionBudget{Name: fmt.Sprint("budget-", i), Selector: d.selector(), Allowed: d.pick(3)})
	}
}

func (d *decoder) group(name string, depth int) *snapshot.PodGroup {
	g := &snapshot.PodGroup{Name: name, Topology: d.topology(depth)}
	var members int
	if depth < 5 && d.podsLeft > 1 && (depth == 1 && d.features&Subgroups != 0 || d.sometimes(Subgroups, 3)) {
		for want := 1 + d.pick(3); members < want && d.podsLeft > 0; members++ {
			g.Subgroups = append(g.Subgroups, d.subgroup(g, fmt.Sprint(name, members), depth))
		}
	} else {
		members = d.populate(g, depth)
	}
	g.MinCount = members
	if d.features&Elastic != 0 {
		g.MinCount = d.pick(members + 1)
	}
	for _, sub := range g.Subgroups[:max(len(g.Subgroups)-max(g.MinCount, 1), 0)] {
		sub.Optional = d.pick(2) == 1
	}
	return g
}

// subgroup is often a copy of the one before it, since twins take paths of their own.
func (d *decoder) subgroup(parent *snapshot.PodGroup, name string, depth int) *snapshot.PodGroup {
	if n := len(parent.Subgroups); n > 0 && d.pick(2) == 1 {
		workload := snapshot.Workload{Templates: parent.Subgroups}
		if twin, err := workload.Stamp(parent.Subgroups[n-1].Name, name); err == nil && size(twin) <= d.podsLeft {
			d.podsLeft -= size(twin)
			return twin
		}
	}
	return d.group(name, depth+1)
}

func size(g *snapshot.PodGroup) int {
	n := len(g.Pods)
	for _, sub := range g.Subgroups {
		n += size(sub)
	}
	return n
}

func (d *decoder) topology(depth int) (t snapshot.Topology) {
	if d.sometimes(Required|Preferred|Segments, 2*depth) {
		t.Levels = oneOf(d, []string{Block, Rack}, []string{Block, Rack, Host})
	}
	if d.sometimes(Required, 2) {
		t.Required = oneOf(d, Rack, Block, Rack, Host)
	}
	if d.features&Preferred != 0 && d.pick(2*depth) < 2 && (t.Required == "" || t.Required == Block) {
		t.Preferred, t.Balanced = oneOf(d, Rack, Rack, Host), d.pick(3) == 2
	}
	return t
}

// populate gives g its pods, binds some, and returns how many there are.
func (d *decoder) populate(g *snapshot.PodGroup, depth int) (members int) {
	if d.features&Segments != 0 && d.pick(depth) == 0 {
		g.Topology.Segments = oneOf(d,
			[]snapshot.Segment{{Key: Rack, Size: 2}}, []snapshot.Segment{{Key: Rack, Size: 3}}, []snapshot.Segment{{Key: Host, Size: 2}},
			[]snapshot.Segment{{Key: Block, Size: 4}, {Key: Rack, Size: 2}}, []snapshot.Segment{{Key: Block, Size: 2}, {Key: Rack, Size: 1}})
	}
	want := min(1+d.pick(6), d.podsLeft)
	if depth == 1 {
		want = min(2+d.pick(maxPods-1), d.podsLeft)
	} else if want > 3 {
		want -= 2
	}
	if d.features&Devices != 0 {
		g.Claims = []snapshot.ClaimRef{{Name: "group", Spec: d.sharedSpec()}}
	}
	home := d.someNode()
	var role snapshot.Pod
	for ; members < want; members++ {
		if members == 0 || d.pick(5) < 2 {
			role = d.memberRole()
		}
		pod := d.member(role, g.Name, members)
		if d.sometimes(Bound, 5) {
			if d.pick(3) == 2 {
				home = d.someNode()
			}
			pod.Node, pod.Group = home, g.Name
			d.Pods = append(d.Pods, pod)
			continue
		}
		g.Pods, d.podsLeft = append(g.Pods, pod), d.podsLeft-1
	}
	return members
}

func (d *decoder) memberRole() snapshot.Pod {
	if len(d.roles) < 3 && (len(d.roles) == 0 || d.pick(3) > 0) {
		role := d.role()
		if d.features&Devices != 0 {
			d.claim(&role)
		}
		d.roles = append(d.roles, role)
		return role
	}
	return oneOf(d, d.roles...)
}

func (d *decoder) member(pod snapshot.Pod, group string, rank int) snapshot.Pod {
	pod.Name, pod.Rank = fmt.Sprint(group, "-", rank), &rank
	pod.Labels = map[string]string{"app": pod.Labels["app"], "index": fmt.Sprint(rank)}
	if d.sometimes(Nominated, 4) {
		pod.NominatedNode = d.someNode()
	}
	if d.sometimes(Gates, 8) {
		gated := *pod.Constraints
		gated.Gates, pod.Constraints = []string{"a gate"}, &gated
	}
	return pod
}

func (d *decoder) role() snapshot.Pod {
	c := new(snapshot.Constraints)
	if d.sometimes(Selectors, 4) {
		c.NodeSelector = map[string]string{"kind": oneOf(d, "x", "y")}
	}
	if d.sometimes(Selectors, 6) {
		for range 1 + d.pick(2) {
			names := []string{d.someNode(), oneOf(d, d.someNode(), "gone")}
			c.NodeAffinity = append(c.NodeAffinity, snapshot.NodeTerm{Name: snapshot.Selector{{Key: "metadata.name", Operator: oneOf(d, snapshot.In, snapshot.In, snapshot.NotIn), Values: names}}})
		}
	}
	if d.sometimes(Selectors, 2) {
		c.Tolerations = []snapshot.Toleration{{Operator: snapshot.Exists}}
	}
	for d.sometimes(Neighbours, 2) && len(c.Affinity)+len(c.AntiAffinity)+len(c.Spread) < 3 {
		d.neighbourRule(c)
	}
	if d.sometimes(Preferences, 2) {
		c.PreferredPods = []snapshot.PodPreference{{Weight: oneOf[int32](d, -10, 10), Term: d.term()}}
	}
	if d.sometimes(Preferences, 3) {
		c.Spread = append(c.Spread, snapshot.Spread{Selector: d.selector(), TopologyKey: oneOf(d, Rack, Host), MaxSkew: 1, Soft: true})
	}
	if d.features&Volumes != 0 {
		c.Mounts = d.mounts()
	}
	return snapshot.Pod{
		Labels:      map[string]string{"app": oneOf(d, "a", "b")},
		Requests:    snapshot.Resources{snapshot.CPU: int64(1 + d.pick(4)), GPU: oneOf[int64](d, 0, 0, 1, 1, 2)},
		Draws:       snapshot.Resources{Watts: int64(d.pick(3))},
		Constraints: c,
	}
}

func (d *decoder) neighbourRule(c *snapshot.Constraints) {
	switch d.pick(12) {
	case 0:
		c.HostPorts = []snapshot.HostPort{{Port: 80, IP: oneOf(d, "", "10.0.0.1", "10.0.0.2")}}
	case 1:
		c.ExclusiveVolumes = []string{oneOf(d, "v", "w")}
	case 2, 3:
		c.AntiAffinity = append(c.AntiAffinity, d.term())
	case 4, 5, 6, 7:
		c.Affinity = append(c.Affinity, d.term())
	default:
		spread := snapshot.Spread{
			Selector: d.selector(), TopologyKey: oneOf(d, Rack, Block, Host), MaxSkew: oneOf(d, 1, 1, 2), MinDomains: oneOf(d, 0, 0, 0, 3),
			IgnoreNodeAffinity: d.pick(4) == 3, HonorTaints: d.pick(4) == 3,
		}
		if !slices.ContainsFunc(c.Spread, func(s snapshot.Spread) bool { return s.TopologyKey == spread.TopologyKey }) {
			c.Spread = append(c.Spread, spread)
		}
	}
}

func (d *decoder) term() snapshot.PodTerm {
	return snapshot.PodTerm{Selector: d.selector(), TopologyKey: oneOf(d, Rack, Block, Host)}
}

func (d *decoder) selector() snapshot.Selector {
	return snapshot.MatchLabels(oneOf(d,
		map[string]string{"app": "a"}, map[string]string{"app": "b"}, nil,
		map[string]string{"app": "a"}, map[string]string{"app": "b"}, map[string]string{"index": "0"}))
}
