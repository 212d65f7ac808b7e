package tiny

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/snapshot"
)

// Chips is an extended resource, which cards serve on the nodes that have none.
const Chips = "example.com/chips"

// The drivers, each with a class of its name.
const (
	cards  = "cards"  // in a node, some of them cut from one budget
	links  = "links"  // in a node, and shared
	fabric = "fabric" // reached from a rack or a block
)

type driver string

func (d driver) Selects(name string, _ *snapshot.Device) (bool, error) { return name == string(d), nil }
func (d driver) String() string                                        { return string(d) }

func (d *decoder) addDevices() {
	for _, name := range []string{cards, links, fabric} {
		d.Classes = append(d.Classes, snapshot.DeviceClass{Name: name, Selectors: []snapshot.DeviceSelector{driver(name)}})
	}
	d.Classes[0].Resource = Chips
	for _, node := range d.Nodes {
		node.Allocatable[snapshot.CPU] += 3
		if d.pick(4) == 3 {
			node.Allocatable[Chips] = int64(1 + d.pick(3))
		}
		d.Slices = append(d.Slices, d.cardsOf(node.Name), snapshot.Slice{
			Name: links + node.Name, Driver: links, Pool: node.Name, Reach: snapshot.Reach{Node: node.Name},
			Devices: []snapshot.Device{{Name: "link", Shareable: true, Attributes: d.side(), Capacity: map[string]snapshot.Capacity{"speed": {Value: 4}}}},
		})
	}
	far := snapshot.Slice{Name: fabric, Driver: fabric, Pool: fabric}
	for i := range 1 + d.pick(4) {
		labels := oneOf(d, map[string]string{Rack: "r0"}, map[string]string{Rack: "r1"}, map[string]string{Rack: "r2"}, map[string]string{Block: "b0"})
		reach := snapshot.Reach{Nodes: snapshot.NodeTerm{Labels: snapshot.MatchLabels(labels)}}
		far.Devices = append(far.Devices, snapshot.Device{Name: fmt.Sprint("port-", i), Reach: reach, Attributes: d.side(), BindsToNode: d.pick(12) == 11})
	}
	d.uneven = d.pick(4) == 3
	if d.uneven {
		// The port that is down keeps its rack from having all, unless a pod outside shares the claim.
		far.Devices[0].Reach.Nodes.Labels = snapshot.MatchLabels(map[string]string{Rack: d.Nodes[0].Labels[Rack]})
		far.Devices[0].Taints = []snapshot.Taint{{Key: "down", Effect: snapshot.NoSchedule}}
		far.Devices = append(far.Devices[:min(len(far.Devices), 2)], snapshot.Device{Name: "uplink", Attributes: d.side()})
	}
	d.Slices = append(d.Slices, far)
	d.Claims = append(d.Claims, snapshot.Claim{Name: "common", Spec: d.sharedSpec()})
}

func (d *decoder) side() map[string]snapshot.Attribute {
	return map[string]snapshot.Attribute{"example.com/side": snapshot.IntAttribute(int64(d.pick(2)))}
}

func (d *decoder) cardsOf(node string) snapshot.Slice {
	s := snapshot.Slice{Name: cards + node, Driver: cards, Pool: node, Reach: snapshot.Reach{Node: node}}
	s.CounterSets = map[string]snapshot.Quantities{"board": {"power": 3}}
	slot := snapshot.Quantity(1)
	for i := range 1 + d.pick(4) {
		card := snapshot.Device{Name: fmt.Sprint("card-", i), Attributes: d.side()}
		card.Shareable = d.pick(6) == 5
		if card.Shareable {
			card.Capacity = map[string]snapshot.Capacity{"time": {Value: 3, Default: &slot}}
		}
		if d.pick(3) == 2 {
			card.Counters = map[string]snapshot.Quantities{"board": {"power": snapshot.Quantity(1 + d.pick(3))}}
		}
		s.Devices = append(s.Devices, card)
	}
	return s
}

func (d *decoder) spec(classes ...string) *snapshot.ClaimSpec {
	spec := new(snapshot.ClaimSpec)
	for i := range oneOf(d, 1, 1, 2) {
		r := snapshot.DeviceRequest{Name: fmt.Sprint("r", i), Class: oneOf(d, classes...), Count: oneOf(d, 1, 1, 1, 2)}
		if r.Class == links {
			r.Count, r.Capacity = 1, snapshot.Quantities{"speed": snapshot.Quantity(1 + d.pick(3))}
		}
		spec.Requests = append(spec.Requests, r)
	}
	if d.pick(3) == 2 {
		spec.Constraints = []snapshot.DeviceConstraint{{Match: "example.com/side"}}
	}
	return spec
}

// sharedSpec at times asks for all of the fabric, of which racks and blocks see different parts.
func (d *decoder) sharedSpec() *snapshot.ClaimSpec {
	all := snapshot.DeviceRequest{Name: "all", Class: fabric, All: true}
	switch way := d.pick(8); {
	case way == 6 || way < 6 && d.uneven:
		return &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{all}}
	case way == 7:
		either := snapshot.DeviceRequest{Name: "either", FirstAvailable: []snapshot.DeviceRequest{all, {Name: "some", Class: cards, Count: 2}}}
		return &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{either}}
	default:
		return d.spec(fabric, fabric, fabric, cards)
	}
}

// claim gives a role one of the ways to ask for devices, or none.
func (d *decoder) claim(pod *snapshot.Pod) {
	if d.pick(3) > 0 {
		pod.Claims = []snapshot.ClaimRef{{Name: "own", Spec: d.spec(cards, cards, cards, links, links, fabric)}}
	}
	if d.uneven && d.pick(3) > 0 {
		pod.Claims = []snapshot.ClaimRef{{Name: "group"}}
		return
	}
	switch d.pick(8) {
	case 3:
		pod.Requests[Chips], pod.Portions = 3, map[string][]int64{Chips: oneOf(d, []int64{1, 1, 1}, []int64{1, 2}, []int64{1, 1}, nil)}
	case 4:
		pod.Requests[Chips] = oneOf[int64](d, 1, 1, 3)
	case 5:
		pod.Claims = append(pod.Claims, snapshot.ClaimRef{Name: "common", Claim: "common"})
	case 6, 7:
		pod.Claims = append(pod.Claims, snapshot.ClaimRef{Name: "group"})
	}
}

// hold gives a running pod a device, which another may have too.
func (d *decoder) hold(pod snapshot.Pod) {
	held := snapshot.AllocatedDevice{DeviceID: oneOf(d,
		snapshot.DeviceID{Driver: cards, Pool: pod.Node, Device: "card-0"}, snapshot.DeviceID{Driver: cards, Pool: pod.Node, Device: "card-1"},
		snapshot.DeviceID{Driver: links, Pool: pod.Node, Device: "link"}, snapshot.DeviceID{Driver: fabric, Pool: fabric, Device: "port-0"},
	)}
	if held.Driver == links {
		held.Shared, held.Consumed = true, snapshot.Quantities{"speed": 2}
	}
	claim := snapshot.Claim{Name: pod.Name, Allocation: &snapshot.Allocation{Devices: []snapshot.AllocatedDevice{held}}, Pods: []string{pod.Name}}
	claim.Kept = d.pick(8) == 7
	if last := len(d.Claims) - 1; last > 0 && d.Claims[last].Allocation.Devices[0].DeviceID == held.DeviceID {
		d.Claims[last].Pods = append(d.Claims[last].Pods, pod.Name)
		return
	}
	d.Claims = append(d.Claims, claim)
}

// withClaims gives devices to the claims of a plan, if there are any that do. The
// nodes are fixed by then, so this asks package dra, which has its own brute force.
func withClaims(snap *snapshot.Snapshot, plan snapshot.Plan) snapshot.Plan {
	var demands []dra.Demand
	walk(plan.Group, nil, 0, func(g *snapshot.PodGroup, _ snapshot.Topology, _ int) {
		for _, b := range plan.Bindings {
			for _, ref := range refsOf(snap, g, b) {
				use := snap.ClaimOf("", g, b.Pod, ref)
				if i := slices.IndexFunc(demands, func(d dra.Demand) bool { return d.Name == use.Name }); i >= 0 {
					demands[i].Nodes = append(demands[i].Nodes, b.Node)
				} else if use.Spec != nil {
					demands = append(demands, dra.Demand{Name: use.Name, Spec: use.Spec, Nodes: []string{b.Node}})
					plan.Claims = append(plan.Claims, snapshot.ClaimBinding{Pod: b.Pod, Name: ref.Name})
				}
			}
		}
	})
	if len(demands) == 0 {
		return plan
	}
	result, err := dra.New(dra.Options{}).Allocate(context.Background(), snap, demands)
	if err != nil || result.Verdict != dra.Allocated {
		plan.Claims = nil // which no check accepts
	}
	for i := range plan.Claims {
		plan.Claims[i].Allocation = result.Allocations[i]
	}
	return plan
}

// refsOf returns the claims of a binding's pod, if g lists it.
func refsOf(snap *snapshot.Snapshot, g *snapshot.PodGroup, b snapshot.Binding) []snapshot.ClaimRef {
	i := slices.IndexFunc(g.Pods, func(pod snapshot.Pod) bool { return pod.Name == b.Pod })
	if i < 0 {
		return nil
	}
	node, _ := snap.Node(b.Node)
	if spec := chipsOf(&g.Pods[i]); len(spec.Requests) > 0 && node.Allocatable[Chips] == 0 {
		return append(slices.Clip(g.Pods[i].Claims), snapshot.ClaimRef{Name: snapshot.ExtendedResources, Spec: spec})
	}
	return g.Pods[i].Claims
}

// chipsOf returns the claim by which cards serve a pod's chips.
func chipsOf(pod *snapshot.Pod) *snapshot.ClaimSpec {
	portions, divided := pod.Portions[Chips]
	if !divided && pod.Requests[Chips] > 0 {
		portions = []int64{pod.Requests[Chips]}
	}
	spec := new(snapshot.ClaimSpec)
	for i, portion := range portions {
		spec.Requests = append(spec.Requests, snapshot.DeviceRequest{Name: Chips + []string{"", "#2", "#3"}[i], Class: cards, Count: int(portion)})
	}
	return spec
}
