package snapshot

import (
	"fmt"
	"math"
	"slices"

	"github.com/muster/muster/internal/ledger"
)

// A census counts certain pods in each domain of a key, placed ones included.
type census struct {
	key    string
	counts func(*Pod, *Node) bool
	pods   map[string]int // by domain
	total  int
	// eligible lists the domains that a spread constraint compares.
	eligible []string
}

func (n *census) add(pod *Pod, node *Node) {
	if domain, ok := node.Labels[n.key]; ok && n.counts(pod, node) {
		n.pods[domain]++
		n.total++
	}
}

// around returns the count in the domain of a node, which may be in none.
func (n *census) around(node *Node) (count int, labelled bool) {
	domain, labelled := node.Labels[n.key]
	if !labelled {
		return 0, false
	}
	return n.pods[domain], true
}

// census returns the census with the given identity. The first call for each
// visits every pod of the cluster.
func (c *checker) census(identity, key string, counts func(*Pod, *Node) bool) *census {
	if n, ok := c.censuses[identity]; ok {
		return n
	}
	n := &census{key: key, counts: counts, pods: map[string]int{}}
	for r := range c.snap.read().Running() {
		n.add(r.Pod, c.snap.read().Node(r.Slot))
	}
	for _, pod := range c.placed {
		node, _ := c.snap.Node(pod.Node)
		n.add(pod, node)
	}
	c.censuses[identity] = n
	return n
}

// A repeller is an anti-affinity term with the domains of the pods that have it.
type repeller struct {
	text      string
	term      PodTerm
	namespace string
	domains   map[string]bool
}

func (r *repeller) add(node *Node) {
	if domain, ok := node.Labels[r.term.TopologyKey]; ok {
		r.domains[domain] = true
	}
}

func (c *checker) findRepellers() {
	store := c.snap.read()
	for first := range store.Texts(ledger.Repeller) {
		r := &repeller{first.Text, first.Pod.Constraints.AntiAffinity[first.Index], first.Namespace, map[string]bool{}}
		for owner := range store.Tagged(ledger.Repeller, first.Text) {
			if store.Present(owner.Slot) {
				r.add(store.Node(owner.Slot))
			}
		}
		c.repellers = append(c.repellers, r)
	}
}

// record makes a pod that was just placed visible to the pods after it.
func (c *checker) record(pod *Pod, node *Node) {
	for _, n := range c.censuses {
		n.add(pod, node)
	}
	for _, term := range pod.constraints().AntiAffinity {
		text := term.text(pod.Namespace)
		i := slices.IndexFunc(c.repellers, func(r *repeller) bool { return r.text == text })
		if i < 0 {
			i = len(c.repellers)
			c.repellers = append(c.repellers, &repeller{text, term, pod.Namespace, map[string]bool{}})
		}
		c.repellers[i].add(node)
	}
}

func (c *checker) antiAffinity(pod *Pod, node *Node) string {
	for _, term := range pod.constraints().AntiAffinity {
		selected := func(other *Pod, _ *Node) bool { return c.snap.Selects(term, pod.Namespace, other) }
		if count, _ := c.census("apart"+term.text(pod.Namespace), term.TopologyKey, selected).around(node); count > 0 {
			return fmt.Sprintf("its anti-affinity selects a pod in the same %q", term.TopologyKey)
		}
	}
	for _, r := range c.repellers {
		if domain, ok := node.Labels[r.term.TopologyKey]; ok && r.domains[domain] && c.snap.Selects(r.term, r.namespace, pod) {
			return fmt.Sprintf("the anti-affinity of a pod in the same %q selects it", r.term.TopologyKey)
		}
	}
	repels := func(owner, other *Pod) bool {
		return slices.ContainsFunc(owner.constraints().AntiAffinity, func(term PodTerm) bool {
			_, labelled := node.Labels[term.TopologyKey]
			return labelled && c.snap.Selects(term, owner.Namespace, other)
		})
	}
	for _, nominee := range c.nominees[node.Name] {
		if repels(pod, nominee) || repels(nominee, pod) {
			return "anti-affinity keeps it from a pod nominated to the node"
		}
	}
	return ""
}

func (c *checker) affinity(pod *Pod, node *Node) string {
	terms := pod.constraints().Affinity
	selected := func(other *Pod, _ *Node) bool {
		return !slices.ContainsFunc(terms, func(t PodTerm) bool { return !c.snap.Selects(t, pod.Namespace, other) })
	}
	var identity string
	for _, term := range terms {
		identity += term.text(pod.Namespace)
	}
	met, first := true, selected(pod, node)
	for _, term := range terms {
		n := c.census("near"+identity+term.TopologyKey, term.TopologyKey, selected)
		count, labelled := n.around(node)
		met = met && count > 0
		first = first && labelled && n.total == 0
	}
	if !met && !first {
		return "no pod that its affinity selects is near"
	}
	return ""
}

func (c *checker) spread(pod *Pod, node *Node) string {
	for _, s := range pod.constraints().Spread {
		if s.Soft {
			continue
		}
		n := c.spreadCensus(pod, s)
		count, labelled := n.around(node)
		if !labelled {
			return fmt.Sprintf("the node lacks the spread key %q", s.TopologyKey)
		}
		// Nominees only raise the count of the node's own domain, so a pod that
		// passes with them also passes without.
		for _, nominee := range c.nominees[node.Name] {
			if n.counts(nominee, node) {
				count++
			}
		}
		skew := count
		if s.Selector.Matches(pod.Labels) {
			skew++
		}
		if skew > s.MaxSkew && len(n.eligible) >= s.MinDomains {
			skew -= min(count, n.leastBeside(node))
		}
		if skew > s.MaxSkew {
			return fmt.Sprintf("the skew over %q would be %d", s.TopologyKey, skew)
		}
	}
	return ""
}

// leastBeside returns the least count of the eligible domains but a node's own.
func (n *census) leastBeside(node *Node) int {
	least, own := math.MaxInt, node.Labels[n.key]
	for _, domain := range n.eligible {
		if domain != own {
			least = min(least, n.pods[domain])
		}
	}
	return least
}

func (c *checker) spreadCensus(pod *Pod, s Spread) *census {
	rules := pod.constraints()
	var keys []string
	for _, other := range rules.Spread {
		if !other.Soft {
			keys = append(keys, other.TopologyKey)
		}
	}
	eligible := func(node *Node) bool {
		_, labelled := labelValues(node, keys)
		_, tainted := rules.untolerated(node.Taints)
		return labelled && (s.IgnoreNodeAffinity || rules.selectsNode(node)) && (!s.HonorTaints || !tainted)
	}
	identity := fmt.Sprintf("spread%#v%q%q%q%q", s, keys, rules.NodeSelector, rules.NodeAffinity, rules.Tolerations)
	n := c.census(identity, s.TopologyKey, func(other *Pod, node *Node) bool {
		return other.Namespace == pod.Namespace && !other.Terminating && s.Selector.Matches(other.Labels) && eligible(node)
	})
	if n.eligible == nil {
		for node := range c.snap.Nodes() {
			if eligible(node) {
				n.eligible = append(n.eligible, node.Labels[s.TopologyKey])
			}
		}
		slices.Sort(n.eligible)
		n.eligible = slices.Compact(n.eligible)
	}
	return n
}
