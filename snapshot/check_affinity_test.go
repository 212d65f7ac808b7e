package snapshot_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/snapshot"
)

func term(labelText, key string) snapshot.PodTerm {
	return snapshot.PodTerm{Selector: selector(labelText), TopologyKey: key}
}

func near(terms ...snapshot.PodTerm) option  { return with(rules{Affinity: terms}) }
func apart(terms ...snapshot.PodTerm) option { return with(rules{AntiAffinity: terms}) }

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

// scanAllows is the rules of affinity and anti-affinity, by a scan of all pods.
func scanAllows(snap *snapshot.Snapshot, pod *snapshot.Pod, others []*snapshot.Pod) bool {
	valueOf := func(p *snapshot.Pod, key string) string {
		node, _ := snap.Node(p.Node)
		return node.Labels[key]
	}
	together := func(other *snapshot.Pod, key string) bool {
		return valueOf(pod, key) != "" && valueOf(pod, key) == valueOf(other, key)
	}
	repels := func(owner, target, other *snapshot.Pod) bool {
		return slices.ContainsFunc(owner.Constraints.AntiAffinity, func(t snapshot.PodTerm) bool { return together(other, t.TopologyKey) && snap.Selects(t, "", target) })
	}
	if slices.ContainsFunc(others, func(other *snapshot.Pod) bool { return repels(pod, other, other) || repels(other, pod, other) }) {
		return false
	}
	draws := func(p *snapshot.Pod) bool {
		return !slices.ContainsFunc(pod.Constraints.Affinity, func(t snapshot.PodTerm) bool { return !snap.Selects(t, "", p) })
	}
	met, first := true, draws(pod)
	for _, t := range pod.Constraints.Affinity {
		met = met && slices.ContainsFunc(others, func(p *snapshot.Pod) bool { return draws(p) && together(p, t.TopologyKey) })
		first = first && valueOf(pod, t.TopologyKey) != "" &&
			!slices.ContainsFunc(others, func(p *snapshot.Pod) bool { return draws(p) && valueOf(p, t.TopologyKey) != "" })
	}
	return met || first
}

func TestCheckAffinitiesAgainstScan(t *testing.T) {
	verdicts := map[bool]int{}
	for seed := range uint64(500) {
		c, random := tiny.Decode(tiny.Seeded(tiny.Exclusive|tiny.Neighbours, seed)), rand.New(rand.NewPCG(seed, 0))
		for _, all := range []pods{c.Pods, c.Group.Pods} { // leave no other rule
			for i, p := range all {
				all[i].Requests, all[i].Constraints = nil, &rules{Affinity: p.Constraints.Affinity, AntiAffinity: p.Constraints.AntiAffinity}
			}
		}
		for _, node := range c.Nodes {
			node.Allocatable[snapshot.Pods] = 100
		}
		snap, err := c.Snapshot()
		require.NoError(t, err)
		var present []*snapshot.Pod
		for _, p := range c.Pods {
			present = append(present, &p)
		}
		plan := snapshot.Plan{Group: &snapshot.PodGroup{Pods: c.Group.Pods}}
		for _, p := range c.Group.Pods {
			p.Node = c.Nodes[random.IntN(len(c.Nodes))].Name
			longer := plan
			longer.Bindings = append(slices.Clip(plan.Bindings), snapshot.Binding{Pod: p.Name, Node: p.Node})
			allowed := scanAllows(snap, &p, present)
			require.Equal(t, allowed, snap.Verify(longer) == nil, "seed %d, %v", seed, longer.Bindings)
			verdicts[allowed]++
			if allowed {
				plan, present = longer, append(present, &p)
			}
		}
	}
	assert.Greater(t, min(verdicts[true], verdicts[false]), 300)
}
