package dra_test

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/snapshot"
)

// FuzzAllocate holds the public allocator against a search of every allocation, in
// which only [snapshot.Snapshot.Check] says what is valid.
func FuzzAllocate(f *testing.F) {
	for seed := range uint64(200) {
		random, data := rand.New(rand.NewPCG(seed, 0)), make([]byte, 128)
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c := decode(t, data)
		before := c.allocate(t, dra.Options{})
		require.Equal(t, c.exists(nil), before.Verdict == dra.Allocated, before.Conflict.Message)
		require.NotEqual(t, dra.Undecided, before.Verdict)

		contrary := c.allocate(t, dra.Options{Preference: func(c dra.Candidate) int64 { return -dra.DefaultPreference(c) }})
		require.Equal(t, before.Verdict, contrary.Verdict, "a preference only ranks")
		hasty := c.allocate(t, dra.Options{Budget: -1})
		require.Contains(t, []dra.Verdict{before.Verdict, dra.Undecided}, hasty.Verdict)
		if before.Verdict == dra.Refused {
			require.NotEmpty(t, before.Conflict.Requests)
			return
		}

		plan := c.plan(c.snap, before.Allocations)
		require.NoError(t, c.snap.Apply(plan))
		require.Equal(t, c.renamed().exists(nil), c.renamed().allocate(t, dra.Options{}).Verdict == dra.Allocated, "beside the first")
		for _, b := range plan.Bindings {
			require.True(t, c.snap.Release("", b.Pod))
		}
		require.Equal(t, before, c.allocate(t, dra.Options{}), "once they are released")
	})
}

// A fuzzCase is some demands on the devices of one pool. In a plan, each demand is a
// claim that a pod on each of its nodes shares.
type fuzzCase struct {
	snap    *snapshot.Snapshot
	devices []snapshot.Device
	demands []dra.Demand
}

// A tape turns any bytes into choices, and gives the first once they are used up.
type tape []byte

func pick[T any](t *tape, choices ...T) T {
	if len(*t) == 0 {
		return choices[0]
	}
	choice := choices[int((*t)[0])%len(choices)]
	*t = (*t)[1:]
	return choice
}

func decode(t *testing.T, data tape) fuzzCase {
	t.Helper()
	var devices, held []string
	for i := range pick(&data, 2, 3, 4, 4) {
		name := fmt.Sprint("d", i)
		kind := pick(&data, "", "", "shareable bw:4", "shareable bw:6 s.x:1", "s.x:1", "s.x:2", "s.y:1 t.x:1")
		flaw := pick(&data, "", "", "", "", "", "", "delayed", "!NoSchedule")
		devices = append(devices, strings.Join([]string{name, pick(&data, "k=0", "k=1"), pick(&data, "m=0", "m=1", "m=2", "m=a,b", ""), kind, flaw}, " "))
		held = append(held, pick(&data, "", "", "", "", "", "", name, name+":2"))
	}
	slice := pool(strings.Join(devices, ";"))
	slice.Reach = snapshot.Reach{}
	inRack := snapshot.Reach{Nodes: snapshot.NodeTerm{Labels: snapshot.MatchLabels(map[string]string{"rack": "r1"})}}
	for i := range slice.Devices {
		slice.Devices[i].Reach = pick(&data, snapshot.Reach{Node: "n1"}, snapshot.Reach{}, inRack)
	}
	c := fuzzCase{snap: build(t, strings.Join(held, " "), slice), devices: slice.Devices}
	for _, node := range slices.Collect(c.snap.Nodes()) {
		require.NoError(t, c.snap.SetNode(snapshot.Node{Name: node.Name, Labels: node.Labels, Allocatable: snapshot.Resources{snapshot.Pods: 99}}))
	}
	for i := range pick(&data, 1, 2, 2, 3) {
		nodes := strings.Fields(pick(&data, "n1", "n1", "n1", "n1", "n2", "n1 n2", "n1 n3"))
		c.demands = append(c.demands, dra.Demand{Name: fmt.Sprint("c", i), Spec: decodeSpec(&data), Nodes: nodes})
	}
	return c
}

func decodeSpec(data *tape) *snapshot.ClaimSpec {
	plain := func(name string) request {
		return pick(data, some(name, 1), some(name, 1), some(name, 2), some(name, 1, "k=0"), some(name, 1, "k=1"), share(name, 2), share(name, 3))
	}
	spec := claim()
	for i := range pick(data, 1, 1, 2) {
		r := plain(fmt.Sprint("r", i))
		switch pick(data, "", "", "", "", "either", "admin", "tolerant", "all") {
		case "either":
			r = either(r.Name, plain("x"), plain("y"))
		case "admin":
			r.AdminAccess = true
		case "tolerant":
			r.Tolerations = []snapshot.Toleration{{Operator: snapshot.Exists}}
		case "all":
			r.Count, r.All = 0, true
			return claim(r) // under a constraint it can be an error
		}
		spec.Requests = append(spec.Requests, r)
	}
	if constrain := pick(data, nil, nil, matching, distinct); constrain != nil {
		return constrain(spec, "m")
	}
	return spec
}

// renamed returns the same demands for other pods.
func (c fuzzCase) renamed() fuzzCase {
	c.demands = slices.Clone(c.demands)
	for i := range c.demands {
		c.demands[i].Name += "-again"
	}
	return c
}

// allocate also checks what is allocated.
func (c fuzzCase) allocate(t *testing.T, options dra.Options) dra.Result {
	t.Helper()
	result, err := dra.New(options).Allocate(context.Background(), c.snap, c.demands)
	require.NoError(t, err)
	if result.Verdict == dra.Allocated {
		snap := c.snap.Fork()
		require.NoError(t, snap.Verify(c.plan(snap, result.Allocations)))
	}
	return result
}

// plan gives snap a claim for each of the first demands, and binds its pods.
func (c fuzzCase) plan(snap *snapshot.Snapshot, allocations []snapshot.Allocation) snapshot.Plan {
	plan := snapshot.Plan{Group: &snapshot.PodGroup{}}
	for i, allocation := range allocations {
		d := c.demands[i]
		if err := snap.SetClaim(snapshot.Claim{Name: d.Name, Spec: d.Spec}); err != nil {
			panic(err)
		}
		for _, node := range d.Nodes {
			pod := snapshot.Pod{Name: d.Name + node, Claims: []snapshot.ClaimRef{{Name: "e", Claim: d.Name}}}
			plan.Group.Pods, plan.Bindings = append(plan.Group.Pods, pod), append(plan.Bindings, snapshot.Binding{Pod: pod.Name, Node: node})
		}
		plan.Claims = append(plan.Claims, snapshot.ClaimBinding{Pod: d.Name + d.Nodes[0], Name: "e", Allocation: allocation})
	}
	return plan
}

// exists reports whether the allocations of the first demands can be completed.
func (c fuzzCase) exists(done []snapshot.Allocation) bool {
	if snap := c.snap.Fork(); snap.Verify(c.plan(snap, done)) != nil {
		return false
	}
	if len(done) == len(c.demands) {
		return true
	}
	d := c.demands[len(done)]
	return slices.ContainsFunc(c.ways(d.Spec.Requests), func(devices []snapshot.AllocatedDevice) bool {
		return c.exists(append(slices.Clip(done), snapshot.Allocation{Devices: devices, Nodes: narrowest(d.Nodes)}))
	})
}

// narrowest returns terms that admit some nodes, and no node that lacks a device which
// they all reach.
func narrowest(nodes []string) snapshot.NodeTerms {
	switch nodes[len(nodes)-1] {
	case nodes[0]:
		return snapshot.NodeTerms{{Name: snapshot.Selector{{Operator: snapshot.In, Values: nodes}}}}
	case "n2":
		return snapshot.NodeTerms{{Labels: snapshot.MatchLabels(map[string]string{"rack": "r1"})}}
	default:
		return nil
	}
}

// ways returns each way to give some requests as many devices as they ask for.
func (c fuzzCase) ways(requests []request) (ways [][]snapshot.AllocatedDevice) {
	if len(requests) == 0 {
		return [][]snapshot.AllocatedDevice{nil}
	}
	options, prefix := requests[:1], ""
	if top := requests[0]; len(top.FirstAvailable) > 0 {
		options, prefix = top.FirstAvailable, top.Name+"/"
	}
	rest := c.ways(requests[1:])
	for _, r := range options {
		for subset := uint(1); subset < 1<<len(c.devices); subset++ {
			if !r.All && bits.OnesCount(subset) != max(r.Count, 1) {
				continue
			}
			for _, others := range rest {
				ways = append(ways, append(c.given(prefix, r, subset), others...))
			}
		}
	}
	return ways
}

func (c fuzzCase) given(prefix string, r request, subset uint) (given []snapshot.AllocatedDevice) {
	for i, d := range c.devices {
		if subset>>i&1 == 0 {
			continue
		}
		id := snapshot.DeviceID{Driver: driver, Pool: "p", Device: d.Name}
		g := snapshot.AllocatedDevice{Request: prefix + r.Name, DeviceID: id, AdminAccess: r.AdminAccess, Shared: d.Shareable}
		if d.Shareable {
			g.Consumed = snapshot.Quantities{"bw": cmp.Or(r.Capacity["bw"], d.Capacity["bw"].Value)}
		}
		given = append(given, g)
	}
	return given
}
