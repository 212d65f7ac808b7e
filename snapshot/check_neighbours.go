package snapshot

import (
	"fmt"
	"math"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
)

// A termCount has the number of pods that one term selects in each domain, placed ones included.
type termCount struct {
	term
	column *ledger.Column
	bound  *ledger.Counts
	placed map[ledger.Label]int
	// holders has the domains of the placed pods that have the term.
	holders map[ledger.Label]bool
}

func (n *termCount) add(s *store, pod *Pod, node *target) {
	if domain := n.column.Of(node.slot); domain != ledger.NoLabel && n.Selects(s, pod, node.Node) {
		n.placed = with(n.placed, domain, n.placed[domain]+1)
	}
}

func (n *termCount) in(domain ledger.Label) int { return n.bound.In(domain) + n.placed[domain] }

// around returns the count in the domain of a node, which may be in none.
func (n *termCount) around(node *target) (count int, labelled bool) {
	domain := n.column.Of(node.slot)
	return n.in(domain), domain != ledger.NoLabel
}

// neighbours is the checker's state for the rules between pods. The pods of a plan mostly
// share their constraints and labels, so what follows from those is looked up once.
type neighbours struct {
	termCounts []*termCount
	byID       map[string]*termCount
	byPlace    map[termPlace]*termCount

	// selecting has the terms of bound pods that select the labels of selected.
	selected  *Pod
	selecting []*ledger.HeldTerm[Node, Pod]
}

// A termPlace is where a term stands in some constraints.
type termPlace struct {
	constraints *Constraints
	kind        ledger.TermKind
	index       int
}

// termCount returns that of term i of a pod.
func (c *checker) termCount(pod *Pod, kind ledger.TermKind, i int) *termCount {
	all, place := &c.neighbours, termPlace{pod.Constraints, kind, i}
	if n := all.byPlace[place]; n != nil {
		return n
	}
	t, store := indexer{}.Term(pod, kind, i), c.snap.read()
	n := all.byID[t.ID]
	if n == nil {
		n = &termCount{term: t, column: store.Column(t.Key), bound: store.Selected(&t, nil)}
		for _, p := range c.placed {
			n.add(store, p.pod, p.on)
		}
		all.termCounts, all.byID = append(all.termCounts, n), with(all.byID, t.ID, n)
	}
	all.byPlace = with(all.byPlace, place, n)
	return n
}

// count makes a pod that was just placed visible to the pods after it.
func (c *checker) count(pod *Pod, node *target) {
	for _, n := range c.neighbours.termCounts {
		n.add(c.snap.read(), pod, node)
	}
	for i := range pod.constraints().AntiAffinity {
		n := c.termCount(pod, ledger.AntiAffinity, i)
		if domain := n.column.Of(node.slot); domain != ledger.NoLabel {
			n.holders = with(n.holders, domain, true)
		}
	}
}

func (c *checker) antiAffinity(pod *Pod, node *target) string {
	for i, term := range pod.constraints().AntiAffinity {
		if count, _ := c.termCount(pod, ledger.AntiAffinity, i).around(node); count > 0 {
			return fmt.Sprintf("its anti-affinity selects a pod in the same %q", term.TopologyKey)
		}
	}
	if key, found := c.othersAntiAffinity(pod, node); found {
		return fmt.Sprintf("the anti-affinity of a pod in the same %q selects it", key)
	}
	excludes := func(owner, other *Pod) bool {
		return slices.ContainsFunc(owner.constraints().AntiAffinity, func(term PodTerm) bool {
			_, labelled := node.Labels[term.TopologyKey]
			return labelled && c.snap.Selects(term, owner.Namespace, other)
		})
	}
	for _, nominee := range c.nominees[node.Name] {
		if excludes(pod, nominee) || excludes(nominee, pod) {
			return "anti-affinity keeps it from a pod nominated to the node"
		}
	}
	return ""
}

// othersAntiAffinity returns the key of a term, of a bound or placed pod, that keeps a pod
// off a node.
func (c *checker) othersAntiAffinity(pod *Pod, node *target) (key string, found bool) {
	all, store := &c.neighbours, c.snap.read()
	if all.selected == nil || !fingerprint.SameMap(all.selected.Labels, pod.Labels) {
		all.selected, all.selecting = pod, store.TermsSelecting(pod)
	}
	for _, t := range all.selecting {
		if t.Kind == ledger.AntiAffinity && t.Holders.In(store.Column(t.Key).Of(node.slot)) > 0 {
			return t.Key, true
		}
	}
	for _, n := range all.termCounts {
		if n.holders[n.column.Of(node.slot)] && n.Selects(store, pod, node.Node) {
			return n.Key, true
		}
	}
	return "", false
}

func (c *checker) affinity(pod *Pod, node *target) string {
	met, first := true, true
	for i := range pod.constraints().Affinity {
		n := c.termCount(pod, ledger.Affinity, i)
		count, labelled := n.around(node)
		met = met && count > 0
		first = first && labelled && n.bound.Total()+len(n.placed) == 0 && n.Selects(c.snap.read(), pod, node.Node)
	}
	if !met && !first {
		return "no pod that its affinity selects is near"
	}
	return ""
}

func (c *checker) spread(pod *Pod, node *target) string {
	for i, s := range pod.constraints().Spread {
		if s.Soft {
			continue
		}
		n := c.termCount(pod, ledger.Spread, i)
		count, labelled := n.around(node)
		if !labelled {
			return fmt.Sprintf("the node lacks the spread key %q", s.TopologyKey)
		}
		// Nominees only raise the count of the node's own domain, so a pod that
		// passes with them also passes without.
		for _, nominee := range c.nominees[node.Name] {
			if n.Selects(c.snap.read(), nominee, node.Node) {
				count++
			}
		}
		skew := count
		if s.Selector.Matches(pod.Labels) {
			skew++
		}
		if skew <= s.MaxSkew {
			continue
		}
		if domains := c.eligibleDomains(pod.Constraints, i); len(domains) >= s.MinDomains {
			skew -= min(count, n.leastBeside(node, domains))
		}
		if skew > s.MaxSkew {
			return fmt.Sprintf("the skew over %q would be %d", s.TopologyKey, skew)
		}
	}
	return ""
}

// leastBeside returns the least count of some domains but a node's own.
func (n *termCount) leastBeside(node *target, domains []ledger.Label) int {
	least, own := math.MaxInt, n.column.Of(node.slot)
	for _, domain := range domains {
		if domain != own {
			least = min(least, n.in(domain))
		}
		if least == 0 { // so no more domains are read than have a selected pod
			break
		}
	}
	return least
}

// eligibleDomains returns those that spread i compares.
func (c *checker) eligibleDomains(rules *Constraints, i int) []ledger.Label {
	store, key := c.snap.read(), rules.Spread[i].TopologyKey
	id := rules.appendSpreadNodes(fingerprint.AppendString([]byte("checked spread"), key), i)
	return ledger.Derive(&store.Table, id, func() (domains []ledger.Label) {
		for domain, nodes := range store.Domains(key) {
			if slices.ContainsFunc(nodes, func(slot ledger.Slot) bool { return rules.spreadsOver(i, store.Node(slot)) }) {
				domains = append(domains, domain)
			}
		}
		return domains
	})
}
