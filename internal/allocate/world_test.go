package allocate_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

const driver = "d.io"

// A world is a tiny cluster and some claims to serve in it.
type world struct {
	nodes   []snapshot.Node
	slices  []snapshot.Slice
	held    []snapshot.AllocatedDevice
	demands []dra.Demand
}

// dice turn each feature on for only some worlds, so that all are met alone as well
// as together.
type dice struct {
	*rand.Rand
	rates map[string]float64
}

func (d dice) has(feature string) bool {
	if _, ok := d.rates[feature]; !ok {
		d.rates[feature] = []float64{0, 0, 0.25, 0.8}[d.IntN(4)]
	}
	return d.Float64() < d.rates[feature]
}

func (d dice) quantity(least, most int) snapshot.Quantity {
	return snapshot.Quantity(least + d.IntN(most-least+1))
}

func newWorld(seed uint64) *world {
	d, w := dice{rand.New(rand.NewPCG(seed, 1)), map[string]float64{}}, &world{}
	for i := range 3 {
		w.nodes = append(w.nodes, snapshot.Node{
			Name: fmt.Sprint("n", i), Labels: map[string]string{"rack": strconv.Itoa(i / 2)}, Allocatable: snapshot.Resources{snapshot.Pods: 100},
		})
	}
	for p := range 1 + d.IntN(2) {
		w.addPool(d, fmt.Sprint("p", p))
	}
	if d.IntN(2) == 0 {
		w.mirror(d)
	}
	for i := range 1 + d.IntN(3) {
		demand := dra.Demand{Name: fmt.Sprint("c", i), Spec: d.spec(), Nodes: []string{"n0"}}
		if i > 0 && d.IntN(2) == 0 {
			demand.Spec = w.demands[i-1].Spec
		}
		if d.has("elsewhere") {
			demand.Nodes[0] = w.nodes[d.IntN(3)].Name
		}
		if d.has("shared claim") && d.rates["far"] > 0 {
			demand.Nodes = append(demand.Nodes, w.nodes[d.IntN(3)].Name)
		}
		w.demands = append(w.demands, demand)
	}
	return w
}

func (w *world) addPool(d dice, name string) {
	slice := snapshot.Slice{Name: name, Driver: driver, Pool: name, Generation: 1}
	slice.CounterSets = map[string]snapshot.Quantities{"s0": {"x": d.quantity(2, 5), "y": 2}, "s1": {"x": d.quantity(2, 4), "y": 2}}
	for i := range 2 + d.IntN(4) {
		device := d.device(fmt.Sprint("g", i))
		slice.Devices = append(slice.Devices, device)
		if d.has("held") && d.IntN(2) == 0 {
			held := snapshot.AllocatedDevice{DeviceID: snapshot.DeviceID{Driver: driver, Pool: name, Device: device.Name}, AdminAccess: d.IntN(8) == 0}
			if held.Shared = device.Shareable != (d.IntN(8) == 0); held.Shared {
				held.Consumed = snapshot.Quantities{"bw": d.quantity(0, 7)}
			}
			w.held = append(w.held, held)
		}
	}
	if d.has("generations") {
		other := slice
		other.Name, other.Generation, other.CounterSets = name+"-other", []int64{0, 0, 0, 1, 2}[d.IntN(5)], nil
		other.Devices = []snapshot.Device{d.device("g" + strconv.Itoa(4+d.IntN(3)))}
		other.SliceCount = d.IntN(3)
		w.slices = append(w.slices, other)
	}
	w.slices = append(w.slices, slice)
}

// mirror gives n1 a copy of each pool's devices on n0, in another order and now and
// then with a change, so that the two are often of one kind.
func (w *world) mirror(d dice) {
	for _, slice := range slices.Clone(w.slices) {
		slice.Name, slice.Pool = "m"+slice.Name, "m"+slice.Pool
		slice.Devices = slices.DeleteFunc(slices.Clone(slice.Devices), func(device snapshot.Device) bool { return device.Reach.Node != "n0" })
		for i := range slice.Devices {
			device := &slice.Devices[i]
			if other := d.device(""); d.IntN(6) == 0 {
				device.Attributes = other.Attributes
			} else if d.IntN(6) == 0 {
				device.Counters = other.Counters
			}
			device.Name, device.Reach.Node = fmt.Sprint(d.IntN(10), device.Name), "n1"
		}
		w.slices = append(w.slices, slice)
	}
}

func (d dice) device(name string) snapshot.Device {
	device := snapshot.Device{Name: name, Reach: snapshot.Reach{Node: "n0"}, Delayed: d.has("delayed") && d.IntN(2) == 0}
	device.Attributes = map[string]snapshot.Attribute{
		"size": snapshot.IntAttribute(d.Int64N(3)), "a": d.attribute(), driver + "/b": d.attribute(), dra.PCIeRoot: d.attribute(),
	}
	if d.has("bare") && d.IntN(3) == 0 {
		delete(device.Attributes, "a")
	}
	if d.has("far") {
		rack := snapshot.NodeTerm{Labels: snapshot.MatchLabels(map[string]string{"rack": "0"})}
		notFirst := snapshot.NodeTerm{Name: snapshot.Selector{{Operator: snapshot.NotIn, Values: []string{"n0"}}}}
		device.Reach = []snapshot.Reach{{}, {}, {Nodes: rack}, {Nodes: rack}, {Nodes: notFirst}, {Node: "n1"}}[d.IntN(6)]
		device.BindsToNode = d.IntN(8) == 0
	}
	if d.has("counters") {
		device.Counters = map[string]snapshot.Quantities{fmt.Sprint("s", d.IntN(2)): {"x": d.quantity(0, 3), "y": d.quantity(0, 1)}}
		if d.IntN(6) == 0 {
			device.Counters["s0"] = snapshot.Quantities{"x": 1}
		}
	}
	if device.Shareable = d.has("shareable"); d.IntN(8) > 0 {
		device.Capacity = map[string]snapshot.Capacity{"bw": d.capacity()}
		if d.has("two capacities") {
			device.Capacity["queues"] = snapshot.Capacity{Value: d.quantity(1, 4), Default: &[]snapshot.Quantity{1}[0]}
		}
	}
	if d.has("taints") && d.IntN(2) == 0 {
		device.Taints = []snapshot.Taint{{Key: "sick", Effect: []snapshot.Effect{snapshot.NoSchedule, snapshot.NoExecute, "None"}[d.IntN(3)]}}
	}
	return device
}

func (d dice) attribute() snapshot.Attribute {
	a := snapshot.IntAttribute(d.Int64N(2) + d.Int64N(2))
	if d.has("lists") {
		a.List, a.Values = true, append(a.Values, strconv.Itoa(d.IntN(5)))
	}
	if d.has("types") && d.IntN(3) == 0 {
		a.Type = snapshot.StringType
	}
	return a
}

func (d dice) capacity() snapshot.Capacity {
	c := snapshot.Capacity{Value: 6 + 2*d.quantity(0, 2)}
	if d.has("policies") {
		usual, most := d.quantity(1, 4), d.quantity(3, 9)
		switch c.Default = &usual; d.IntN(3) {
		case 0:
			c.Valid = []snapshot.Quantity{2, 3, 5}
		case 1:
			c.Min, c.Step, c.Max = d.quantity(0, 2), d.quantity(0, 3), &most
		}
	}
	return c
}

func (d dice) spec() *snapshot.ClaimSpec {
	spec := &snapshot.ClaimSpec{}
	var names []string
	for i := range 1 + d.IntN(2) + d.IntN(2) {
		r := d.request(fmt.Sprint("r", i))
		r.AdminAccess = d.has("admin") && d.IntN(2) == 0
		if names = append(names, r.Name); d.has("alternatives") {
			r = snapshot.DeviceRequest{Name: r.Name}
			for _, name := range []string{"x", "y", "z"}[:2+d.IntN(2)] {
				r.FirstAvailable, names = append(r.FirstAvailable, d.request(name)), append(names, r.Name+"/"+name)
			}
		}
		spec.Requests = append(spec.Requests, r)
	}
	for _, kind := range []string{"match", "match", "distinct", "distinct"} {
		if !d.has(kind) || d.IntN(3) == 0 {
			continue
		}
		k := snapshot.DeviceConstraint{Match: driver + []string{"/a", "/b"}[d.IntN(2)]}
		if kind == "distinct" {
			k.Match, k.Distinct = "", k.Match
		}
		for range d.IntN(4) {
			k.Requests = append(k.Requests, names[d.IntN(len(names))])
		}
		spec.Constraints = append(spec.Constraints, k)
	}
	return spec
}

func (d dice) request(name string) snapshot.DeviceRequest {
	r := snapshot.DeviceRequest{Name: name, Class: "any", Count: d.IntN(2)}
	if d.has("counts") {
		r.Count += d.IntN(2)
	}
	if d.has("selectors") {
		r.Selectors = []snapshot.DeviceSelector{[]snapshot.DeviceSelector{dra.AttributeAtLeast("size", 1), dra.AttributeAtMost("size", 1), dra.AttributeAtLeast("size", 2)}[d.IntN(3)]}
	}
	if d.has("all") && d.IntN(3) == 0 {
		r.Count, r.All = 0, true
	}
	if d.rates["shareable"] > 0 && d.IntN(5) > 0 || d.has("sized") {
		r.Capacity = snapshot.Quantities{"bw": d.quantity(0, 7)}
	}
	if d.has("tolerations") {
		r.Tolerations = []snapshot.Toleration{{Key: "sick", Effect: []snapshot.Effect{"", snapshot.NoSchedule}[d.IntN(2)]}}
	}
	return r
}

// events returns what builds the world's snapshot, in any order.
func (w *world) events() (events []func(*snapshot.Snapshot) error) {
	for _, node := range w.nodes {
		events = append(events, func(s *snapshot.Snapshot) error { return s.SetNode(node) })
	}
	for _, slice := range w.slices {
		events = append(events, func(s *snapshot.Snapshot) error { return s.SetSlice(slice) })
	}
	for i := range w.held {
		claim := snapshot.Claim{Name: fmt.Sprint("held", i), Allocation: &snapshot.Allocation{Devices: w.held[i : i+1]}}
		events = append(events, func(s *snapshot.Snapshot) error { return s.SetClaim(claim) })
	}
	class := snapshot.DeviceClass{Name: "any", Selectors: []snapshot.DeviceSelector{dra.Driver(driver)}}
	return append(events, func(s *snapshot.Snapshot) error { return s.SetDeviceClass(class) })
}

func (w *world) build(t *testing.T) *snapshot.Snapshot {
	t.Helper()
	snap := new(snapshot.Snapshot)
	for _, event := range w.events() {
		require.NoError(t, event(snap))
	}
	return snap
}

// A trial is an allocator with some demands compiled.
type trial struct {
	*allocate.Allocator
	snap  *snapshot.Snapshot
	meter *budget.Meter
	wants []allocate.Want
}

func newTrial(tb testing.TB, snap *snapshot.Snapshot, demands ...dra.Demand) *trial {
	tb.Helper()
	meter := budget.New(context.Background(), 1e8)
	tr := &trial{Allocator: allocate.New(snap, meter, allocate.Options{Recurring: true}), snap: snap, meter: meter}
	claims := map[*snapshot.ClaimSpec]*allocate.Claim{}
	for _, d := range demands {
		if claims[d.Spec] == nil {
			claim, err := tr.Compile(d.Spec, "claim")
			require.NoError(tb, err)
			claims[d.Spec] = claim
		}
		want := allocate.Want{Claim: claims[d.Spec]}
		for _, node := range d.Nodes {
			want.Nodes = append(want.Nodes, tr.slot(node))
		}
		tr.wants = append(tr.wants, want)
	}
	return tr
}

func (tr *trial) slot(node string) ledger.Slot {
	slot, _ := ledger.Read(tr.snap).Slot(node)
	return slot
}

// planFor returns a fork with a claim for each demand, and a plan that binds a pod
// to each of its nodes.
func planFor(t *testing.T, snap *snapshot.Snapshot, demands []dra.Demand, allocations []snapshot.Allocation) (*snapshot.Snapshot, snapshot.Plan) {
	t.Helper()
	snap, plan := snap.Fork(), snapshot.Plan{Group: &snapshot.PodGroup{}}
	for i, d := range demands {
		claim := fmt.Sprint("claim", i)
		require.NoError(t, snap.SetClaim(snapshot.Claim{Name: claim, Spec: d.Spec}))
		for j, node := range d.Nodes {
			pod := snapshot.Pod{Name: fmt.Sprint("pod", i, "-", j), Claims: []snapshot.ClaimRef{{Name: "devices", Claim: claim}}}
			plan.Group.Pods, plan.Bindings = append(plan.Group.Pods, pod), append(plan.Bindings, snapshot.Binding{Pod: pod.Name, Node: node})
		}
		plan.Claims = append(plan.Claims, snapshot.ClaimBinding{Pod: fmt.Sprint("pod", i, "-0"), Name: "devices", Allocation: allocations[i]})
	}
	return snap, plan
}

func requireValid(t *testing.T, snap *snapshot.Snapshot, demands []dra.Demand, allocations []snapshot.Allocation) {
	t.Helper()
	snap, plan := planFor(t, snap, demands, allocations)
	require.NoError(t, snap.Verify(plan))
}
