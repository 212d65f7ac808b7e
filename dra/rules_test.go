package dra_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/snapshot"
)

func numbered(count int, words string) string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("g%02d %s", i, words)
	}
	return strings.Join(names, ";")
}

func allOf(name string, attributes ...string) request {
	r := some(name, 0, attributes...)
	r.All = true
	return r
}

func TestRequests(t *testing.T) {
	all, watch := request{Name: "r", All: true}, request{Name: "watch", AdminAccess: true}
	tolerant := request{Name: "r", Tolerations: []snapshot.Toleration{{Operator: snapshot.Exists, Effect: snapshot.NoSchedule}}}
	runNodeCases(t, []nodeCase{
		{"no requests", "a", "", specs{claim()}, ""},
		{"an early request leaves what a later one needs", "a size=big; b", "", specs{claim(some("any", 1), some("big", 1, "size=big"))}, "any=b big=a"},
		{"so does an early claim", "a size=big; b", "", specs{claim(some("any", 1)), claim(some("big", 1, "size=big"))}, "any=b; big=a"},
		{"a chain of moves", "a k=p,q; b k=q,r; c k=r,s; d k=t", "", specs{claim(some("x", 1, "k=q"), some("y", 1, "k=p,s"), some("z", 1, "k=p,r"))}, "x=a y=c z=b"},
		{"in use", "a; b; c !NoExecute", "a", specs{claim(some("r", 2))}, `the request "r" needs 2 devices and 1 is available (1 in use, 1 tainted)`},
		{"only the requests that conflict", "a k=1; b k=2", "", specs{claim(some("x", 1, "k=1"), some("y", 1, "k=2"), some("z", 1, "k=1"))},
			`the requests "x" and "z" need 2 devices and 1 is available`},
		{"too many for any claim", "a", "", specs{claim(some("x", 20), some("y", 13))}, `error: demand "0": Requests: ask for more than 32 devices`},
		{"a missing class in any alternative", "a", "", specs{claim(either("r", some("x", 1), request{Name: "y", Class: "gone"}))},
			`the request "r/y" needs the device class "gone", which does not exist`},

		{"all", "a; b", "", specs{claim(all)}, "r=a r=b"},
		{"all with one in use", "a; b", "b", specs{claim(all)}, `the request "r" needs 2 devices and 1 is available (1 in use)`},
		{"all of none", "a", "", specs{claim(request{Name: "r", All: true, Selectors: selectors{dra.Driver("other")}})},
			`the request "r" needs 1 device and 0 are available (the selectors reject every device)`},
		{"all of too many", numbered(33, ""), "", specs{claim(all)}, `error: demand "0": Requests: ask for 33 devices on the node "n1", and the limit is 32`},
		{"all that break a constraint", "a k=1; b k=2", "", specs{matching(claim(all), "k")},
			`error: demand "0": request "r": asks for all devices, and they break the constraint on "d.io/k"`},
		{"all as a later alternative that breaks one", "a k=1; b k=2", "", specs{matching(claim(either("r", some("x", 1), request{Name: "y", All: true})), "k")}, "r/x=a"},
		{"all with a full share", "a shareable bw:4; b shareable bw:4", "a:1", specs{claim(all)}, `the request "r" needs 2 devices and 1 is available (1 short of "bw")`},

		{"the first alternative", "a k=1; b k=2", "", specs{claim(either("r", some("x", 1, "k=2"), some("y", 1)))}, "r/x=b"},
		{"the first with which all else is met", "a k=1; b k=2", "", specs{claim(either("r", some("x", 1, "k=2"), some("y", 1)), some("s", 1, "k=2"))}, "r/y=a s=b"},
		{"earlier claims choose first", "a k=1; b k=2", "", specs{claim(either("r", some("x", 1, "k=2"), some("y", 1))), claim(either("s", some("x", 1, "k=2"), some("y", 1)))}, "r/x=b; s/y=a"},
		{"a better alternative under another value", "a n=1; b n=1; c n=2; d n=2 k=1", "", specs{matching(claim(either("r", some("x", 1, "k=1"), some("y", 1)), some("s", 1)), "n")}, "r/x=d s=c"},
		{"an alternative that passes the limit", numbered(40, ""), "", specs{claim(some("s", 1), either("r", some("x", 32), some("y", 1)))}, "s=g00 r/y=g01"},
		{"one that passes it beside all", "a k=1; b k=2", "", specs{claim(either("r", some("x", 32), some("y", 1)), allOf("s", "k=1"))}, "r/y=b s=a"},
		{"one for all that passes it", numbered(33, ""), "", specs{claim(either("r", allOf("x"), some("y", 1)))}, "r/y=g00"},
		{"one for all that breaks a constraint", "a k=1; b k=2", "", specs{matching(claim(either("r", some("x", 3), allOf("y"), some("z", 1))), "k")}, "r/z=a"},

		{"taints without effect", "a !NoSchedule; b !None !PreferNoSchedule", "", specs{claim(some("r", 1))}, "r=b"},
		{"each taint needs a toleration", "a !NoSchedule !NoExecute; b !NoSchedule", "", specs{claim(tolerant)}, "r=b"},
		{"admin access takes what is in use", "a", "a", specs{claim(watch)}, "watch=a"},
		{"and does not use it up", "a", "", specs{claim(watch), claim(some("r", 1))}, "watch=a; r=a"},
		{"but no claim has a device twice", "a", "", specs{claim(watch, some("r", 1))}, `the requests "watch" and "r" cannot be met in any combination`},
	})
}

func TestConstraints(t *testing.T) {
	two := func() *snapshot.ClaimSpec { return claim(some("r", 2)) }
	runNodeCases(t, []nodeCase{
		{"match within a request", "a k=1; b k=2; c k=2", "", specs{matching(two(), "k")}, "r=b r=c"},
		{"the full name and the bare id", "a d.io/k=1; b k=1", "", specs{matching(two(), "k")}, "r=a r=b"},
		{"types differ", "a k=1; b k='1'", "", specs{matching(two(), "k")}, `the request "r" cannot have enough devices that agree on "d.io/k"`},
		{"and so are distinct", "a k=1; b k='1'", "", specs{distinct(two(), "k")}, "r=a r=b"},
		{"the attribute is needed", "a; b k=1", "", specs{distinct(two(), "k")}, `the request "r" cannot have enough devices that differ in "d.io/k"`},
		{"lists match by a value common to all", "a k=p,q; b k=q,r; c k=r,p; d k=r", "", specs{matching(claim(some("r", 3)), "k")}, "r=b r=c r=d"},
		{"lists are distinct if disjoint", "a k=p,q; b k=q,r; c k=p,s", "", specs{distinct(two(), "k")}, "r=b r=c"},
		{"claims are not tied", "a k=1; b k=2", "", specs{matching(claim(some("r", 1)), "k"), matching(claim(some("r", 1)), "k")}, "r=a; r=b"},
		{"an entry is covered only if chosen", "a k=1; b k=2", "", specs{matching(claim(some("s", 1, "k=1"), either("r", some("x", 1), some("y", 1))), "k", "s", "r/x")}, "s=a r/y=b"},
		{"overlapping matches", "a t=g m=1 n=1; b t=g m=2 n=2; c t=h m=1; d t=h m=2; e t=i n=2", "",
			specs{matching(matching(claim(some("g", 1, "t=g"), some("h", 1, "t=h"), some("i", 1, "t=i")), "m", "g", "h"), "n", "g", "i")}, "g=b h=d i=e"},
	})
}

func TestCountersAndShares(t *testing.T) {
	const gpu = "half0 k=half s.x:1 s.y:1; half1 k=half s.x:1 s.z:1; whole k=whole s.x:2 s.y:1 s.z:1"
	runNodeCases(t, []nodeCase{
		{"partitions", gpu, "", specs{claim(some("r", 2))}, "r=half0 r=half1"},
		{"a partition in use blocks the whole", gpu, "half1", specs{claim(some("r", 1, "k=whole"))}, `the request "r" needs 1 device and 0 are available (1 short of "x")`},
		{"so does one that is wanted", gpu, "", specs{claim(some("h", 1, "k=half"), some("w", 1, "k=whole"))}, `the requests "h" and "w" need 3 of the counter "x" and 2 is left`},
		{"an unpublished device draws nothing", gpu, "gone", specs{claim(some("r", 1, "k=whole"))}, "r=whole"},
		{"an overdrawn counter blocks only its own devices", "a s.y:1; b s.y:1; c s.x:1", "a b", specs{claim(some("r", 1))}, "r=c"},
		{"shares draw counters once", "a shareable s.x:2", "", specs{claim(some("r", 1), some("s", 1))}, "r=a s=a"},

		{"capacity filters an ordinary device", "a bw:1; b bw:4", "", specs{claim(share("r", 2))}, "r=b"},
		{"a capacity that the device lacks", "a shareable", "", specs{claim(share("r", 0))},
			`the request "r" needs 1 device and 0 are available (no selected device has the capacity)`},
		{"no amount takes it all", "a shareable bw:4", "", specs{claim(some("r", 1))}, "r=a:4"},
		{"one request needs different devices", "a shareable", "", specs{claim(some("r", 2))}, `the request "r" needs 2 devices and 1 is available`},
		{"a whole hold excludes shares", "a shareable bw:4", "a", specs{claim(share("r", 1))}, `the request "r" needs 1 device and 0 are available (1 in use)`},
		{"namesakes", "a; b", "", specs{claim(some("r", 1)), claim(some("r", 2))}, `the requests "r" of 2 claims need 3 devices and 2 are available`},
		{"too little in all", "a shareable bw:4", "a:1", specs{claim(share("r", 2), share("s", 2))}, `the requests "r" and "s" need 4 of the capacity "bw" and 3 is left`},
		{"enough, but in pieces", "a shareable bw:5; b shareable bw:5", "", specs{claim(share("r", 3), share("s", 3), share("t", 3))},
			`the requests "r", "s" and "t" cannot be packed into what is left of the capacity "bw"`},
		{"nothing points to the counter or the capacity", "a s.x:1; b; c shareable bw:4", "", slices.Repeat(specs{claim(some("r", 1))}, 4),
			`the requests "r" of 4 claims cannot be met in any combination`},
	})
}

func TestDefaultPreference(t *testing.T) {
	one := specs{claim(some("r", 1))}
	runNodeCases(t, []nodeCase{
		{"delayed devices last", "a delayed; b", "", one, "r=b"},
		{"but if no other will do", "a delayed; b", "b", one, "r=a"},
		{"even if another request must move", "a k=p,q; b k=q,r; c k=p delayed; d k=s,t; e k=q", "e", specs{claim(some("x", 1, "k=q"), some("y", 1, "k=p,s")), claim(some("z", 1, "k=s,r"))}, "x=a y=d; z=b"},
		{"a broken PCIe root", "a root=p; b root=q; c root=q; d root=q", "d", one, "r=b"},
		{"one root for two claims", "a root=p; b root=q; c root=p; d root=q", "", append(one, one...), "r=a; r=c"},
		{"a GPU that is cut already", "a s.x:1; b t.x:1; c t.x:1", "c", one, "r=b"},
		{"the partition that blocks the fewest", "a k=1 s.y:1; b k=1 s.z:1; c s.y:1", "", specs{claim(some("r", 1, "k=1"))}, "r=b"},
		{"the fullest shared device", "a shareable bw:10; b shareable bw:10; c shareable bw:10; d shareable bw:10", "b:3 c:6 d:9", specs{claim(share("r", 2))}, "r=c:2"},
	})
}

func TestRequestPolicies(t *testing.T) {
	two, ten := units(2), units(10)
	stepped := snapshot.Capacity{Value: units(20), Default: &two, Min: two, Step: units(4), Max: &ten}
	listed := snapshot.Capacity{Value: units(20), Default: &two, Valid: []snapshot.Quantity{two, ten}}
	huge := snapshot.Capacity{Value: math.MaxInt64, Step: 1 << 62}
	const refused = `the request "r" needs 1 device and 0 are available (no selected device has the capacity)`
	for _, c := range []struct {
		capacity snapshot.Capacity
		request  request
		want     string
	}{
		{stepped, some("r", 1), "r=a:2"}, {stepped, share("r", 1), "r=a:2"}, {stepped, share("r", 3), "r=a:6"},
		{stepped, share("r", 10), "r=a:10"}, {stepped, share("r", 11), refused},
		{listed, share("r", 3), "r=a:10"}, {listed, share("r", 11), refused},
		{huge, request{Name: "r", Capacity: snapshot.Quantities{"bw": 1<<62 + 1}}, refused},
	} {
		slice := pool("a shareable")
		slice.Devices[0].Capacity["bw"] = c.capacity
		assert.Equal(t, c.want, outcome(build(t, "", slice), on("n1", claim(c.request))))
	}
}

func TestPools(t *testing.T) {
	slice := func(name string, generation int64, count int, devices string) snapshot.Slice {
		s := pool(devices)
		s.Name, s.Generation, s.SliceCount = name, generation, count
		return s
	}
	uncounted := slice("s", 1, 1, "a s.x:1")
	uncounted.CounterSets = nil
	const unusable = `the request "r" needs 1 device and 0 are available (the pool "d.io/p" is incomplete or invalid)`
	for flaw, slices := range map[string][]snapshot.Slice{
		"it has 1 of 2 slices":                       {slice("old", 1, 1, "a"), slice("new", 2, 2, "b")},
		`it has two devices named "a"`:               {slice("s", 1, 2, "a"), slice("t", 1, 2, "a")},
		`it has two counter sets named "s"`:          {slice("s", 1, 2, "a s.x:1"), slice("t", 1, 2, "b s.x:1")},
		`its device "a" draws on an unknown counter`: {uncounted},
	} {
		snap := build(t, "", slices...)
		assert.Equal(t, unusable, outcome(snap, on("n1", claim(some("r", 1)))))
		everything := claim(request{Name: "r", All: true, Selectors: selectors{dra.Driver("another")}})
		assert.Contains(t, outcome(snap, on("n1", everything)), "is unusable: "+flaw)
		assert.NotContains(t, outcome(snap, on("n2", everything)), "error", "the pool is not seen from there")
	}
	assert.Equal(t, "r=b", outcome(build(t, "", slice("old", 1, 1, "a"), slice("new", 2, 1, "b")), on("n1", claim(some("r", 1)))))
}

func TestReach(t *testing.T) {
	rack := snapshot.NodeTerm{Labels: snapshot.MatchLabels(map[string]string{"rack": "r1"})}
	slice := pool("any k=any; bound k=bound; own k=own s.x:2; rack k=rack s.x:1")
	slice.Reach, slice.Devices[1].BindsToNode, slice.Devices[2].Reach.Node, slice.Devices[3].Reach.Nodes = snapshot.Reach{}, true, "n1", rack
	snap := build(t, "", slice)
	kind := func(k string) *snapshot.ClaimSpec { return claim(some("r", 1, "k="+k)) }

	only := snapshot.NodeTerms{{Name: snapshot.Selector{{Key: "metadata.name", Operator: snapshot.In, Values: []string{"n1"}}}}}
	for k, want := range map[string]snapshot.NodeTerms{"any": nil, "bound": only, "own": only, "rack": {rack}} {
		result, err := dra.New(dra.Options{}).Allocate(context.Background(), snap, on("n1", kind(k)))
		require.NoError(t, err)
		assert.Equal(t, want, result.Allocations[0].Nodes, k)
	}
	const none = `the request "r" needs 1 device and 0 are available (the selectors reject every device)`
	assert.Equal(t, "r=rack", outcome(snap, on("n1 n2", kind("rack"))))
	assert.Equal(t, none, outcome(snap, on("n1 n3", kind("rack"))))
	assert.Equal(t, none, outcome(snap, on("n1 n2", kind("bound"))))
	far := kind("any")
	assert.Equal(t, `the requests "r" of 2 claims need 2 devices and 1 is available`, outcome(snap, append(on("n1", far), on("n3", far)...)))
	assert.Contains(t, outcome(snap, append(on("n1", kind("own")), on("n2", kind("rack"))...)), `need 3 of the counter "x" and 2 is left`)
}
