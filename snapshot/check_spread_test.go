package snapshot_test

import (
	"testing"

	"github.com/muster/muster/snapshot"
)

func spreading(spreads ...snapshot.Spread) option { return with(rules{Spread: spreads}) }

// over spreads the pods of app=web as evenly as can be.
func over(key string) snapshot.Spread {
	return snapshot.Spread{Selector: selector("app=web"), TopologyKey: key, MaxSkew: 1}
}

// webOn returns a pod of app=web on each node that a letter names.
func webOn(letters string, options ...option) (present pods) {
	for _, letter := range letters {
		present = append(present, pod(append(options, on(string(letter)), labelled("app=web"))...))
	}
	return present
}

func overZones(change func(*snapshot.Spread)) []snapshot.Spread {
	s := over("zone")
	change(&s)
	return []snapshot.Spread{s}
}

func TestCheckSpread(t *testing.T) {
	web, even := labelled("app=web"), spreading(over("zone"))
	changed := func(change func(*snapshot.Spread)) snapshot.Pod { return pod(web, spreading(overZones(change)...)) }
	runFitCases(t, nodes{node("a", "zone=1"), node("b", "zone=2"), node("c", "zone=3"), node("d", "")}, []fitCase{
		{"the key is needed", nil, pod(web, even), "a b c"},
		{"counts of 2, 2 and 1", webOn("aabbc"), pod(web, even), "c"},
		{"a wider skew", webOn("aaabbc"), changed(func(s *snapshot.Spread) { s.MaxSkew = 2 }), "b c"},
		{"enough domains", webOn("aabbc"), changed(func(s *snapshot.Spread) { s.MinDomains = 3 }), "c"},
		{"too few domains", webOn("aabbc"), changed(func(s *snapshot.Spread) { s.MinDomains = 4 }), ""},
		{"too few domains cap each at the skew", webOn("a"), changed(func(s *snapshot.Spread) { s.MinDomains = 4 }), "b c"},
		{"a pod that is not selected adds nothing", webOn("aab"), pod(even), "b c"},
		{"terminating pods are not counted", webOn("a", terminating), pod(web, even), "a b c"},
		{"nor are other namespaces", webOn("a", in("away")), pod(web, even), "a b c"},
		{"nor other labels", pods{pod(on("a"))}, pod(web, even), "a b c"},
		{"a full node holds the minimum down", append(webOn("ab"), pod(on("c"), cpus(4))), pod(web, even, cpus(1)), ""},
		{"a selector of nothing", webOn("aa"), changed(func(s *snapshot.Spread) { s.Selector = requirement("app", snapshot.In) }), "a b c"},
		{"soft", webOn("aa"), changed(func(s *snapshot.Spread) { s.Soft = true }), "a b c d"},
	})
}

func TestCheckSpreadEligibility(t *testing.T) {
	machines := nodes{node("a", "zone=1 rack=1 pool=x"), node("b", "zone=1"), node("c", "zone=2 rack=2 pool=x"), node("t", "zone=3")}
	machines[3].Taints = []snapshot.Taint{{Key: "k", Effect: snapshot.NoSchedule}}
	web, byDefault := labelled("app=web"), []snapshot.Spread{over("zone")}
	honorTaints := overZones(func(s *snapshot.Spread) { s.HonorTaints = true })
	ignoreAffinity := overZones(func(s *snapshot.Spread) { s.IgnoreNodeAffinity = true })
	pool, tolerant := labels("pool=x"), []snapshot.Toleration{{Key: "k"}}
	softRacks := over("rack")
	softRacks.Soft = true
	runFitCases(t, machines, []fitCase{
		{"a tainted zone holds the minimum down", webOn("ac"), pod(web, with(rules{Spread: byDefault})), ""},
		{"unless taints are honoured", webOn("ac"), pod(web, with(rules{Spread: honorTaints})), "a b c"},
		{"and not tolerated", webOn("ac"), pod(web, with(rules{Spread: honorTaints, Tolerations: tolerant})), "t"},
		{"a zone outside the selector does not", webOn("ac"), pod(web, with(rules{Spread: byDefault, NodeSelector: pool})), "a c"},
		{"unless the selector is ignored", webOn("ac"), pod(web, with(rules{Spread: ignoreAffinity, NodeSelector: pool})), ""},
		{"pods outside the selector are not counted", webOn("bb"), pod(web, with(rules{Spread: byDefault, NodeSelector: pool})), "a c"},
		{"only nodes with every key count", webOn("abbc"), pod(web, spreading(over("zone"), over("rack"))), "a c"},
		{"the keys of soft constraints are not needed", webOn("b"), pod(web, spreading(over("zone"), softRacks)), "c"},
	})
}
