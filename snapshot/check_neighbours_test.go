package snapshot_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/snapshot"
)

func term(labelText, key string) snapshot.PodTerm {
	return snapshot.PodTerm{Selector: selector(labelText), TopologyKey: key}
}

func near(terms ...snapshot.PodTerm) option       { return with(rules{Affinity: terms}) }
func apart(terms ...snapshot.PodTerm) option      { return with(rules{AntiAffinity: terms}) }
func spreading(spreads ...snapshot.Spread) option { return with(rules{Spread: spreads}) }

// over spreads the pods of app=web as evenly as can be.
func over(key string) snapshot.Spread {
	return snapshot.Spread{Selector: selector("app=web"), TopologyKey: key, MaxSkew: 1}
}

func zones() nodes {
	return nodes{node("a", "zone=1"), node("b", "zone=1"), node("c", "zone=2"), node("d", "")}
}

func TestCheckAffinity(t *testing.T) {
	web, toWeb := labelled("app=web"), near(term("app=web", "zone"))
	toBoth := near(term("app=web", "zone"), term("tier=1", "zone"))
	twoKeys := near(term("app=web", "zone"), term("app=web", "host"))
	runFitCases(t, zones(), []fitCase{
		{"the domain of a match", pods{pod(on("a"), web)}, pod(toWeb), "a b"},
		{"no match", pods{pod(on("a"))}, pod(toWeb), ""},
		{"a terminating match", pods{pod(on("c"), web, terminating)}, pod(toWeb), "c"},
		{"a match in another namespace", pods{pod(on("a"), web, in("away"))}, pod(toWeb), ""},
		{"a match in no domain", pods{pod(on("d"), web)}, pod(toWeb), ""},
		{"two pods cannot share the terms out", pods{pod(on("a"), web), pod(on("a"), labelled("tier=1"))}, pod(toBoth), ""},
		{"one pod meets both terms", pods{pod(on("a"), labelled("app=web tier=1"))}, pod(toBoth), "a b"},
		{"each term has its own domain", pods{pod(on("a"), web)}, pod(twoKeys), "a"},
		{"affinity is not symmetric", pods{pod(on("a"), toWeb)}, pod(web), "a b c d"},

		{"the first of its kind needs only the key", nil, pod(web, toWeb), "a b c"},
		{"the first must meet all its terms", nil, pod(web, toBoth), ""},
		{"the second must join the first", pods{pod(on("c"), web, terminating)}, pod(web, toWeb), "c"},
		{"a match without the key leaves it first", pods{pod(on("d"), web)}, pod(web, toWeb), "a b c"},
		{"a match with one of the keys does not", pods{pod(on("d"), web)}, pod(web, twoKeys), ""},
		{"a match on a missing node leaves it first", pods{pod(on("gone"), web)}, pod(web, toWeb), "a b c"},
	})
}

func TestCheckAntiAffinity(t *testing.T) {
	web, fromWeb := labelled("app=web"), apart(term("app=web", "zone"))
	fromAllWeb := apart(snapshot.PodTerm{Selector: selector("app=web"), TopologyKey: "zone", AllNamespaces: true})
	twoTerms := apart(term("app=web", "host"), term("app=db", "zone"))
	dislike := with(rules{PreferredPods: []snapshot.PodPreference{{Weight: -100, Term: term("", "zone")}}})
	runFitCases(t, zones(), []fitCase{
		{"the domain of a match", pods{pod(on("a"), web)}, pod(fromWeb), "c d"},
		{"a terminating match", pods{pod(on("a"), web, terminating)}, pod(fromWeb), "c d"},
		{"a match in no domain", pods{pod(on("d"), web)}, pod(fromWeb), "a b c d"},
		{"each term on its own", pods{pod(on("a"), web), pod(on("c"), labelled("app=db"))}, pod(twoTerms), "b d"},
		{"an empty selector selects all", pods{pod(on("c"))}, pod(apart(term("", "zone"))), "a b d"},

		{"it is symmetric", pods{pod(on("a"), fromWeb, terminating)}, pod(web), "c d"},
		{"for every owner of a term", pods{pod(on("a"), fromWeb), pod(on("c"), fromWeb)}, pod(web), "d"},
		{"for every term of an owner", pods{pod(on("a"), twoTerms)}, pod(labelled("app=db")), "c d"},
		{"only against what it selects", pods{pod(on("a"), fromWeb)}, pod(), "a b c d"},
		{"in the namespace of the owner", pods{pod(on("a"), fromWeb, in("away")), pod(on("c"), fromWeb)}, pod(web), "a b d"},
		{"or in all", pods{pod(on("a"), fromAllWeb, in("away"))}, pod(web), "c d"},
		{"an owner in no domain", pods{pod(on("d"), fromWeb), pod(on("gone"), fromWeb)}, pod(web), "a b c d"},
		{"preferences rule nothing out", pods{pod(on("a"), dislike)}, pod(dislike), "a b c d"},
	})
	runFitCases(t, nodes{node("blank", "zone="), node("none", "")}, []fitCase{
		{"an empty value is a domain", pods{pod(on("blank"), web)}, pod(fromWeb), "none"},
		{"a missing label is not that domain", pods{pod(on("none"), fromWeb)}, pod(web), "blank none"},
	})
}

func TestSelectsNamespaces(t *testing.T) {
	var snap snapshot.Snapshot
	snap.SetNamespace("red", labels("team=ml"))
	snap.SetNamespace("blue", labels("team=ml"))
	snap.SetNamespace("blue", nil)
	for name, c := range map[string]struct {
		term snapshot.PodTerm
		want []string
	}{
		"the owner's":       {snapshot.PodTerm{}, []string{home}},
		"only those listed": {snapshot.PodTerm{Namespaces: []string{"blue"}}, []string{"blue"}},
		"all":               {snapshot.PodTerm{Namespaces: []string{"blue"}, AllNamespaces: true}, []string{home, "red", "blue"}},
		"selected":          {snapshot.PodTerm{NamespaceSelector: selector("team=ml")}, []string{"red"}},
		"listed or selected": {
			snapshot.PodTerm{Namespaces: []string{"blue"}, NamespaceSelector: selector("team=ml")}, []string{"red", "blue"},
		},
	} {
		var got []string
		for _, namespace := range []string{home, "red", "blue"} {
			if snap.Selects(c.term, home, &snapshot.Pod{Namespace: namespace}) {
				got = append(got, namespace)
			}
		}
		assert.Equal(t, c.want, got, name)
	}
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
