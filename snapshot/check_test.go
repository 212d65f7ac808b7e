package snapshot_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

func cpus(n int64) option { return asking(resources{cpu: n}) }

func TestCheckResources(t *testing.T) {
	machines := nodes{
		{Name: "a", Allocatable: resources{cpu: 4, gpu: 1, snapshot.Pods: 3}},
		{Name: "b", Allocatable: resources{cpu: 4, snapshot.Pods: 1}},
		{Name: "no-slots", Allocatable: resources{cpu: 4}},
	}
	runFitCases(t, machines, []fitCase{
		{"exactly what is left", pods{pod(on("a"), cpus(1))}, pod(cpus(3)), "a b"},
		{"one more than is left", pods{pod(on("a"), cpus(1))}, pod(cpus(4)), "b"},
		{"an unlisted resource is zero", nil, pod(asking(resources{gpu: 1})), "a"},
		{"a pod that asks for nothing needs a slot", pods{pod(on("b"))}, pod(), "a"},
		{"zero passes on an overcommitted node", pods{pod(on("a"), cpus(9))}, pod(cpus(0)), "a b"},
		{"a terminating pod keeps its room", pods{pod(on("a"), cpus(1), terminating)}, pod(cpus(4)), "b"},
		{"a pending pod takes none", pods{pod(cpus(4))}, pod(cpus(4)), "a b"},
		{"draws take none", pods{pod(on("a"), drawing(resources{cpu: 4}))}, pod(cpus(4), drawing(resources{gpu: 9})), "a b"},
		{"sums do not wrap", pods{pod(on("a"), cpus(math.MaxInt64)), pod(on("a"), cpus(math.MaxInt64))}, pod(cpus(1)), "b"},
	})
}

func TestCheckNodeSelection(t *testing.T) {
	machines := nodes{node("a", "disk=ssd gen=3"), node("b", "disk=hdd gen=10"), node("c", "gen=new blank=")}
	machines[1].Features = []string{"resize", "swap"}
	machines[2].Features = []string{"swap"}
	affinity := func(terms ...snapshot.NodeTerm) snapshot.Pod { return pod(with(rules{NodeAffinity: terms})) }
	label := func(key string, op snapshot.Operator, values ...string) snapshot.NodeTerm {
		return snapshot.NodeTerm{Labels: requirement(key, op, values...)}
	}
	ssd, hdd, hasDisk := label("disk", snapshot.In, "ssd"), label("disk", snapshot.In, "hdd"), label("disk", snapshot.Exists)
	notA := requirement("", snapshot.NotIn, "a")
	runFitCases(t, machines, []fitCase{
		{"no constraints", nil, pod(with(rules{})), "a b c"},
		{"selector", nil, pod(with(rules{NodeSelector: labels("disk=ssd gen=3")})), "a"},
		{"selector needs every pair", nil, pod(with(rules{NodeSelector: labels("disk=ssd gen=10")})), ""},
		{"an empty value is not a missing label", nil, pod(with(rules{NodeSelector: labels("blank=")})), "c"},
		{"In", nil, affinity(label("disk", snapshot.In, "ssd", "hdd", "")), "a b"},
		{"In without values", nil, affinity(label("disk", snapshot.In)), ""},
		{"NotIn holds for a missing label", nil, affinity(label("disk", snapshot.NotIn, "ssd", "")), "b c"},
		{"Exists", nil, affinity(hasDisk), "a b"},
		{"DoesNotExist", nil, affinity(label("disk", snapshot.DoesNotExist)), "c"},
		{"Gt is strict and numeric", nil, affinity(label("gen", snapshot.GreaterThan, "3")), "b"},
		{"Lt is strict and numeric", nil, affinity(label("gen", snapshot.LessThan, "10")), "a"},
		{"Lt of a missing label", nil, affinity(label("age", snapshot.LessThan, "10")), ""},
		{"a term that does not parse spares the others", nil, affinity(label("gen", snapshot.GreaterThan, "x"), ssd), "a"},
		{"terms are alternatives", nil, affinity(ssd, hdd), "a b"},
		{"name", nil, affinity(snapshot.NodeTerm{Name: requirement("", snapshot.In, "c")}), "c"},
		{"a term needs name and labels", nil, affinity(snapshot.NodeTerm{Name: notA, Labels: hasDisk.Labels}), "b"},
		{"a term needs every requirement", nil, affinity(snapshot.NodeTerm{Labels: selector("disk=ssd gen=10")}), ""},
		{"selector and affinity both hold", nil, pod(with(rules{NodeSelector: labels("gen=3"), NodeAffinity: snapshot.NodeTerms{hdd}})), ""},
		{"features", nil, pod(with(rules{Features: []string{"swap", "resize"}})), "b"},
		{"every volume is reached", nil, pod(with(rules{VolumeAffinity: []snapshot.NodeTerms{{ssd, hdd}, {{Name: notA}}, nil}})), "b"},
		{"preferences rule nothing out", nil, pod(with(rules{PreferredNodes: []snapshot.NodePreference{{Weight: 9, Term: ssd}}})), "a b c"},
		{"unsupported constraints are the caller's", nil, pod(with(rules{Unsupported: []string{"csi"}})), "a b c"},
	})
}

func TestCheckTaints(t *testing.T) {
	tainted := func(name string, taints ...snapshot.Taint) snapshot.Node {
		n := node(name, "")
		n.Taints, n.Unschedulable = taints, name == "cordoned"
		return n
	}
	machines := nodes{
		tainted("both", snapshot.Taint{Key: "k", Value: "5", Effect: snapshot.NoSchedule}, snapshot.Taint{Key: "j", Effect: snapshot.NoSchedule}),
		tainted("cordoned"),
		tainted("execute", snapshot.Taint{Key: "k", Value: "7", Effect: snapshot.NoExecute}),
		tainted("prefer", snapshot.Taint{Key: "k", Effect: snapshot.PreferNoSchedule}),
		tainted("schedule", snapshot.Taint{Key: "k", Value: "5", Effect: snapshot.NoSchedule}),
	}
	type toleration = snapshot.Toleration
	tolerating := func(ts ...toleration) snapshot.Pod { return pod(with(rules{Tolerations: ts})) }
	const exists = snapshot.Exists
	runFitCases(t, machines, []fitCase{
		{"none", nil, pod(), "prefer"},
		{"equal value", nil, tolerating(toleration{Key: "k", Value: "5"}), "prefer schedule"},
		{"any value", nil, tolerating(toleration{Key: "k", Operator: exists}), "execute prefer schedule"},
		{"one effect", nil, tolerating(toleration{Key: "k", Operator: exists, Effect: snapshot.NoExecute}), "execute prefer"},
		{"everything", nil, tolerating(toleration{Operator: exists}), "both cordoned execute prefer schedule"},
		{"one for each taint", nil, tolerating(toleration{Key: "k", Value: "5"}, toleration{Key: "j"}), "both prefer schedule"},
		{"the taint's value is above", nil, tolerating(toleration{Key: "k", Operator: snapshot.GreaterThan, Value: "5"}), "execute prefer"},
		{"the taint's value is below", nil, tolerating(toleration{Key: "k", Operator: snapshot.LessThan, Value: "7"}), "prefer schedule"},
		{"a cordon", nil, tolerating(toleration{Key: snapshot.UnschedulableTaint, Effect: snapshot.NoSchedule}), "cordoned prefer"},
		{"a cordon is NoSchedule", nil, tolerating(toleration{Key: snapshot.UnschedulableTaint, Effect: snapshot.NoExecute}), "prefer"},
	})
}

func listening(port uint16, protocol, ip string) option {
	return with(rules{HostPorts: []snapshot.HostPort{{Port: port, Protocol: protocol, IP: ip}}})
}

func mounting(claim string) option { return with(rules{ExclusiveVolumes: []string{claim}}) }

func TestCheckPortsAndVolumes(t *testing.T) {
	wildcard, local := pods{pod(on("a"), listening(80, "", ""))}, pods{pod(on("a"), listening(80, "TCP", "10.0.0.1"))}
	runFitCases(t, nodes{node("a", ""), node("b", "")}, []fitCase{
		{"defaults", wildcard, pod(listening(80, "TCP", "0.0.0.0")), "b"},
		{"another port", wildcard, pod(listening(81, "", "")), "a b"},
		{"another protocol", wildcard, pod(listening(80, "UDP", "")), "a b"},
		{"an address under a wildcard", wildcard, pod(listening(80, "", "10.0.0.1")), "b"},
		{"a wildcard over an address", local, pod(listening(80, "", "")), "b"},
		{"the same address", local, pod(listening(80, "", "10.0.0.1")), "b"},
		{"another address", local, pod(listening(80, "", "10.0.0.2")), "a b"},
		{":: is no wildcard", local, pod(listening(80, "", "::")), "a b"},
		{"a terminating pod keeps its port", pods{pod(on("a"), listening(80, "", ""), terminating)}, pod(listening(80, "", "")), "b"},

		{"a claim in use", pods{pod(on("a"), mounting("data"), terminating)}, pod(mounting("data")), ""},
		{"another claim", pods{pod(on("a"), mounting("logs"))}, pod(mounting("data")), "a b"},
		{"a claim of another namespace", pods{pod(on("a"), in("away"), mounting("data"))}, pod(mounting("data")), "a b"},
		{"a claim of a pending pod", pods{pod(mounting("data"))}, pod(mounting("data")), "a b"},
	})
}

func TestCheckNominatedPods(t *testing.T) {
	web, gated := labelled("app=web"), with(rules{Gates: []string{"quota"}})
	nominee := func(options ...option) pods { return pods{pod(append(options, nominated("a", 0))...)} }
	runFitCases(t, nodes{node("a", "zone=1"), node("b", "zone=1"), node("c", "zone=2")}, []fitCase{
		{"equal priority holds room", nominee(cpus(2)), pod(cpus(3)), "b c"},
		{"and no more than it needs", nominee(cpus(2)), pod(cpus(2)), "a b c"},
		{"higher priority holds room", pods{pod(cpus(2), nominated("a", 1))}, pod(cpus(3)), "b c"},
		{"lower priority does not", pods{pod(cpus(2), nominated("a", -1))}, pod(cpus(3)), "a b c"},
		{"nor does the pod itself", nominee(named("incoming"), cpus(3)), pod(cpus(3)), "a b c"},
		{"but its namesake does", nominee(named("incoming"), in("away"), cpus(3)), pod(cpus(3)), "b c"},
		{"a gated one holds room too", nominee(cpus(2), gated), pod(cpus(3)), "b c"},
		{"a terminating one holds nothing", nominee(cpus(2), terminating), pod(cpus(3)), "a b c"},
		{"a bound one holds only its own node", nominee(cpus(2), on("b")), pod(cpus(3)), "a c"},
		{"slots", slices.Repeat(nominee(), 8), pod(), "b c"},
		{"ports", nominee(listening(80, "", "")), pod(listening(80, "", "")), "b c"},
		{"claims", nominee(mounting("data")), pod(mounting("data")), "b c"},
		{"anti-affinity to it stops at its node", nominee(web), pod(apart(term("app=web", "zone"))), "b c"},
		{"its anti-affinity stops at its node", nominee(apart(term("app=web", "zone"))), pod(web), "b c"},
		{"anti-affinity needs the key", nominee(web), pod(apart(term("app=web", "rack"))), "a b c"},
		{"it cannot meet affinity", nominee(web), pod(near(term("app=web", "zone"))), ""},
		{"nor stop the first of its kind", nominee(web), pod(web, near(term("app=web", "zone"))), "a b c"},
		{"it adds to the skew of its node", nominee(web), pod(web, spreading(over("zone"))), "b c"},
		{"it does not raise the minimum", append(nominee(web), pod(web, on("c"))), pod(web, spreading(over("zone"))), "a b"},
	})
}

func TestCheckLimits(t *testing.T) {
	machines := nodes{node("a", "block=1 rack=1"), node("b", "block=1 rack=1"), node("c", "block=2 rack=1"), node("d", "block=2 rack=2"), node("e", "")}
	watts := func(n int64) option { return drawing(resources{"watts": n}) }
	racks := snapshot.Limit{Keys: []string{"block", "rack"}, Resource: "watts", Max: 10}
	for _, c := range []struct {
		fitCase
		limit snapshot.Limit
	}{
		{fitCase{"up to the limit", pods{pod(on("a"), watts(6))}, pod(watts(4)), "a b c d e"}, racks},
		{fitCase{"past it", pods{pod(on("a"), watts(6))}, pod(watts(5)), "c d e"}, racks},
		{fitCase{"a node in no domain is free", nil, pod(watts(11)), "e"}, racks},
		{fitCase{"a pod that adds nothing passes", pods{pod(on("a"), watts(99))}, pod(), "a b c d e"}, racks},
		{fitCase{"nominees count", pods{pod(nominated("a", 0), watts(6))}, pod(watts(5)), "c d e"}, racks},
		{fitCase{"sums do not wrap", pods{pod(on("a"), watts(math.MaxInt64)), pod(on("b"), watts(math.MaxInt64))}, pod(watts(1)), "c d e"}, racks},
		{
			fitCase{"one domain", nil, pod(watts(1)), "a b c e"},
			snapshot.Limit{Keys: []string{"rack"}, Values: []string{"2"}, Resource: "watts"},
		},
		{
			fitCase{"requests and draws add up", pods{pod(on("a"), cpus(1), drawing(resources{cpu: 1}))}, pod(cpus(1), drawing(resources{cpu: 1})), "d e"},
			snapshot.Limit{Keys: []string{"rack"}, Resource: cpu, Max: 3},
		},
		{
			fitCase{"pods", pods{pod(on("d"))}, pod(), "a b e"},
			snapshot.Limit{Keys: []string{"block"}, Resource: snapshot.Pods, Max: 1},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			snap := build(t, machines, c.present)
			require.NoError(t, snap.SetLimit("cap", c.limit))
			assert.Equal(t, c.want, fitting(t, snap, c.incoming))

			assert.True(t, snap.RemoveLimit("cap"))
			assert.False(t, snap.RemoveLimit("cap"))
			assert.Equal(t, "a b c d e", fitting(t, snap, c.incoming))
		})
	}
}

func TestCheckSeesThePodsEarlierInThePlan(t *testing.T) {
	snap := build(t, nodes{node("a", "zone=1"), node("b", "zone=1"), node("c", "zone=2")}, slices.Repeat(pods{pod(on("b"))}, 7))
	require.NoError(t, snap.SetLimit("power", snapshot.Limit{Keys: []string{"zone"}, Resource: "watts", Max: 10}))
	web, peers := labelled("app=web"), term("app=web", "zone")
	for _, c := range []struct {
		name                   string
		group                  *group
		accepted, refused, why string
	}{
		{"room", copies(3, cpus(2)), "p-0:a p-1:a p-2:c", "p-0:a p-1:a p-2:a", `it asks for 2 of "cpu" and 0 is free`},
		{"slots", copies(2), "p-0:b p-1:a", "p-0:b p-1:b", "no more pods"},
		{"ports", copies(2, listening(80, "", "")), "p-0:a p-1:b", "p-0:a p-1:a", "host port 80"},
		{"claims", copies(2, mounting("data")), "p-1:a", "p-0:a p-1:c", `claim "data"`},
		{"limits", copies(2, drawing(resources{"watts": 6})), "p-0:a p-1:c", "p-0:a p-1:b", `limit "power"`},
		{"anti-affinity", copies(2, web, apart(peers)), "p-0:a p-1:c", "p-0:a p-1:b", "anti-affinity"},
		{"affinity", copies(2, web, near(peers)), "p-0:a p-1:b", "p-0:a p-1:c", "its affinity"},
		{"spread", copies(3, web, spreading(over("zone"))), "p-0:a p-1:c p-2:b", "p-0:a p-2:b p-1:c", `skew over "zone" would be 2`},
		{"a later follower", pair(pod(web), pod(near(peers))), "x:a y:b", "y:b x:a", "its affinity"},
		{"an earlier repeller", pair(pod(apart(peers)), pod(web)), "x:a y:c", "x:a y:b", "the anti-affinity of a pod"},
		{
			"spreads that differ only in their nodes",
			pair(pod(web, with(rules{Spread: []snapshot.Spread{over("zone")}, NodeSelector: labels("zone=1")})), pod(web, spreading(over("zone")))),
			"y:a x:b", "x:b y:a", "skew",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			require.NoError(t, snap.Verify(plan(c.group, c.accepted)))
			requireConflict(t, snap.Verify(plan(c.group, c.refused)), c.why)
		})
	}
}

// pair returns a group of two pods named x and y.
func pair(x, y snapshot.Pod) *group {
	x.Name, y.Name = "x", "y"
	return &group{Namespace: home, Name: "g", Pods: pods{x, y}}
}
