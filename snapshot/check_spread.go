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

// spreads is the checker's state for topology spread.
type spreads struct {
	terms  termCache[termCount]
	counts []*termCount
}

// termCount returns that of spread i of a pod.
func (c *checker) termCount(pod *Pod, i int) *termCount {
	return c.spreads.terms.of(pod, ledger.Spread, i, func(t term) *termCount {
		store := c.snap.read()
		n := &termCount{term: t, column: store.Column(t.Key)}
		n.bound = store.Selected(&n.term, nil)
		for _, p := range c.placed {
			n.add(store, p.pod, p.on)
		}
		c.spreads.counts = append(c.spreads.counts, n)
		return n
	})
}

// noteSpreads makes a pod that was just placed visible to the spreads of the pods after it.
func (c *checker) noteSpreads(pod *Pod, node *target) {
	for _, n := range c.spreads.counts {
		n.add(c.snap.read(), pod, node)
	}
}

func (c *checker) spread(pod *Pod, node *target) string {
	for i, s := range pod.constraints().Spread {
		if s.Soft {
			continue
		}
		n := c.termCount(pod, i)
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
