package snapshot_test

import (
	"testing"

	"github.com/muster/muster/snapshot"
)

// blocks has two blocks, in each of which a rack is named 1.
func blocks() nodes {
	return nodes{
		node("a", "block=1 rack=1"), node("b", "block=1 rack=1"), node("c", "block=1 rack=2"),
		node("d", "block=2 rack=1"), node("e", "rack=1"), node("f", ""),
	}
}

// A groupCase expects a conflict that mentions why, or none if why is empty.
type groupCase struct {
	name     string
	present  pods
	group    *group
	bindings string
	why      string
}

func runGroupCases(t *testing.T, cases []groupCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			requireConflict(t, build(t, blocks(), c.present).Verify(plan(c.group, c.bindings)), c.why)
		})
	}
}

// gang has four pods, named after it.
func gang(name string, minCount int, topology snapshot.Topology) *group {
	return &group{
		Namespace: home, Name: name, MinCount: minCount, Topology: topology,
		Replicas: []snapshot.Replicas{{Template: snapshot.Pod{Name: name}, Count: 4}},
	}
}

func tree(name string, minCount int, topology snapshot.Topology, subgroups ...*group) *group {
	return &group{Namespace: home, Name: name, MinCount: minCount, Topology: topology, Subgroups: subgroups}
}

func TestCheckQuorum(t *testing.T) {
	var anywhere snapshot.Topology
	three, member := gang("p", 3, anywhere), pod(on("a"), memberOf("p"))
	unnamed := pair(pod(), pod())
	unnamed.Name, unnamed.MinCount = "", 2
	runGroupCases(t, []groupCase{
		{"met", nil, three, "p-0:a p-1:a p-3:b", ""},
		{"short", nil, three, "p-0:a p-1:a", `group "home/p": MinCount: is 3 and only 2 would run`},
		{"an empty plan", nil, three, "", ""},
		{"the basic policy", nil, gang("p", 0, anywhere), "p-2:a", ""},
		{"bound members count", pods{member, member}, three, "p-0:a", ""},
		{"terminating ones too", pods{member, pod(on("a"), memberOf("p"), terminating)}, three, "p-0:a", ""},
		{"once, though listed", pods{pod(named("p-1"), on("a"), memberOf("p"))}, three, "p-0:a", "only 2"},
		{"pending ones do not", pods{member, pod(memberOf("p"))}, three, "p-0:a", "only 2"},
		{"nor do other namespaces", pods{member, pod(on("a"), memberOf("p"), in("away"))}, three, "p-0:a", "only 2"},
		{"an unnamed group has none", pods{pod(on("a"))}, unnamed, "x:a", "only 1"},
	})
}

func TestCheckSubgroups(t *testing.T) {
	var anywhere snapshot.Topology
	p, q, r := gang("p", 2, anywhere), gang("q", 1, anywhere), gang("r", 0, anywhere)
	twoOfThree := tree("root", 2, anywhere, p, q, r)
	nested := tree("root", 2, anywhere, r, tree("outer", 1, anywhere, tree("inner", 2, anywhere, p, q)))
	member := pod(on("a"), memberOf("p"))
	runGroupCases(t, []groupCase{
		{"two of three", nil, twoOfThree, "q-0:a r-0:a", ""},
		{"subgroups count, not pods", nil, twoOfThree, "p-0:a p-1:a p-2:a", `"home/root": MinCount: is 2 and only 1`},
		{"no part of a subgroup", nil, twoOfThree, "q-0:a r-0:a p-0:a", `"home/p": MinCount`},
		{"a running subgroup counts", pods{member, member}, twoOfThree, "q-0:a", ""},
		{"one below its quorum does not", pods{member}, twoOfThree, "q-0:a", `"home/root": MinCount`},
		{"but may stay as it is", pods{member}, twoOfThree, "q-0:a r-0:a", ""},
		{"pods of a composite group do not count", pods{pod(on("a"), memberOf("root"))}, twoOfThree, "q-0:a", `"home/root": MinCount`},
		{"four deep", nil, nested, "r-0:a p-0:a p-1:a q-0:a", ""},
		{"four deep and short", nil, nested, "r-0:a q-0:a", `"home/inner": MinCount`},
	})
}

func TestCheckRequiredDomain(t *testing.T) {
	const apart = "Topology.Required"
	levels := []string{"block", "rack"}
	byName, byLevels := gang("p", 0, snapshot.Topology{Required: "rack"}), gang("p", 0, snapshot.Topology{Levels: levels, Required: "rack"})
	memberOn := func(node string) snapshot.Pod { return pod(on(node), memberOf("p")) }
	racksInABlock := tree("root", 0, snapshot.Topology{Required: "block"}, byName, gang("q", 0, snapshot.Topology{Required: "rack"}))
	runGroupCases(t, []groupCase{
		{"one rack", nil, byName, "p-0:a p-1:b", ""},
		{"two racks", nil, byName, "p-0:a p-1:c", apart},
		{"no rack", nil, byName, "p-0:f", apart},
		{"without levels a name is one rack", nil, byName, "p-0:a p-1:d p-2:e", ""},
		{"with levels it is two", nil, byLevels, "p-0:a p-1:d", apart},
		{"and needs the levels above", nil, byLevels, "p-0:e", apart},
		{"but not those below", nil, gang("p", 0, snapshot.Topology{Levels: levels, Required: "block"}), "p-0:a p-1:c", ""},
		{"levels are inherited", nil, tree("root", 0, snapshot.Topology{Levels: levels}, byName), "p-0:a p-1:d", apart},
		{"a preference is no rule", nil, gang("p", 0, snapshot.Topology{Preferred: "rack", Balanced: true}), "p-0:a p-1:c p-2:f", ""},

		{"beside a bound member", pods{memberOn("a")}, byName, "p-0:b", ""},
		{"away from it", pods{memberOn("a")}, byName, "p-0:c", apart},
		{"members in two racks", pods{memberOn("a"), memberOn("c")}, byName, "p-0:a", apart},
		{"a member on a missing node", pods{memberOn("gone")}, byName, "p-0:a", apart},

		{"a rack each, in one block", nil, racksInABlock, "p-0:a p-1:b q-0:c", ""},
		{"a rack each, in two blocks", nil, racksInABlock, "p-0:a q-0:d", `"home/root": ` + apart},
		{"a subgroup in two racks", nil, racksInABlock, "q-0:a q-1:c", `"home/q": ` + apart},
		{"a sibling's member pins the block", pods{memberOn("a")}, racksInABlock, "q-0:d", `"home/root": ` + apart},
	})
}

func TestCheckSegments(t *testing.T) {
	twoToARack := []snapshot.Segment{{Key: "rack", Size: 2}}
	pairs := gang("p", 0, snapshot.Topology{Levels: []string{"block", "rack"}, Segments: twoToARack})
	nested := gang("p", 0, snapshot.Topology{Segments: []snapshot.Segment{{Key: "block", Size: 4}, {Key: "host", Size: 2}}})
	listed := func(x, y snapshot.Pod) *group {
		g := pair(x, y)
		g.Topology.Segments = twoToARack
		return g
	}
	running := func(name string, rank int, node string) snapshot.Pod {
		return pod(named(name), ranked(rank), on(node), memberOf("p"))
	}
	runGroupCases(t, []groupCase{
		{"a rack each", nil, pairs, "p-0:a p-1:b p-2:c p-3:c", ""},
		{"a shared rack", nil, pairs, "p-0:a p-1:b p-2:a p-3:b", ""},
		{"one of the two", nil, pairs, "p-2:a p-3:b", ""},
		{"split", nil, pairs, "p-0:a p-1:b p-2:a p-3:c", `Topology.Segments[0]: the segment from rank 2`},
		{"split between racks of one name", nil, pairs, "p-0:a p-1:d", "from rank 0"},
		{"half of one", nil, pairs, "p-0:a p-1:a p-2:a", "from rank 2"},
		{"outside any rack", nil, pairs, "p-0:f p-1:f", "from rank 0"},
		{"nested", nil, nested, "p-0:a p-1:a p-2:c p-3:c", ""},
		{"the outer one split", nil, nested, "p-0:a p-1:a p-2:d p-3:d", "Segments[0]"},
		{"an inner one split", nil, nested, "p-0:a p-1:b p-2:c p-3:c", "Segments[1]"},

		{"repaired in place", pods{running("p-0", 0, "a"), running("p-3", 3, "c")}, pairs, "p-1:b p-2:c", ""},
		{"repaired elsewhere", pods{running("p-0", 0, "a")}, pairs, "p-1:c", "from rank 0"},
		{"one that gains nothing may be split", pods{running("p-0", 0, "a"), running("p-1", 1, "c")}, pairs, "p-2:d p-3:d", ""},
		{"a member without a rank", pods{pod(on("a"), memberOf("p"))}, pairs, "p-0:a p-1:a", "has no rank"},

		{"ranks cut, not positions", nil, listed(pod(ranked(1)), pod(ranked(2))), "x:a y:c", ""},
		{"a gated pod holds its segment back", nil, listed(pod(ranked(0)), pod(ranked(1), with(rules{Gates: []string{"quota"}}))), "x:a", "from rank 0"},
		{"a terminating one does not", nil, listed(pod(ranked(0)), pod(ranked(1), terminating)), "x:a", ""},
	})
}
