package problem

import (
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// RuleSpread keeps the numbers of certain pods level across domains.
const RuleSpread Rule = "topology spread"

// A Spread is a hard topology spread constraint. A pod of Owners may go to a
// domain if its count then exceeds the least count by at most MaxSkew. Counted
// are the shapes that add to the counts.
type Spread struct {
	// Partition has only the eligible nodes.
	Partition
	Owners, Counted ShapeSet
	MaxSkew         int64
	// Domains returns the eligible ones, in order of their first node's name.
	Domains func() []Part
	// TooFew is set if there are fewer than minDomains, so that the least count
	// is taken to be zero.
	TooFew bool
	// Nominees puts together the nodes with equally many counted nominees, which
	// are seen from that node alone.
	Nominees Partition

	pods     *counter
	nominees *counter
	minimum  *minimum // of pods
}

// Count returns the number of counted pods in a domain.
func (s *Spread) Count(domain Part) int64 { return s.pods.in(domain) }

// Empty reports whether no domain has a counted pod.
func (s *Spread) Empty() bool { return s.pods.total == 0 }

func (s *Spread) allows(shape int, slot ledger.Slot) bool {
	count, nominees := s.pods.at(slot), s.nominees.at(slot)
	least := s.minimum.least
	switch {
	case s.TooFew:
		least = 0
	case nominees > 0 && count == least && s.minimum.domainsWith(least) == 1:
		// The nominees lift the emptiest domain, perhaps past the next.
		least++
		for least < count+nominees && s.minimum.domainsWith(least) == 0 {
			least++
		}
	}
	return count+nominees+int64(oneIf(s.Counted[shape]))-least <= s.MaxSkew
}

// A spreadRule is a constraint with the nodes that it counts.
type spreadRule struct {
	snapshot.Spread
	nodes spreadNodes
}

// spreadNodes is all of a pod that decides which nodes one of its constraints counts.
type spreadNodes struct {
	key          string
	keys         []string // of the pod's constraints that are as hard, or as soft
	nodeSelector map[string]string
	nodeAffinity snapshot.NodeTerms
	honorTaints  bool
	tolerations  []snapshot.Toleration
}

func spreadRules(s *Shape) (all []spreadRule) {
	c := s.Pod.Constraints
	for _, spread := range c.Spread {
		nodes := spreadNodes{key: spread.TopologyKey, honorTaints: spread.HonorTaints}
		for _, other := range c.Spread {
			if other.Soft == spread.Soft {
				nodes.keys = append(nodes.keys, other.TopologyKey)
			}
		}
		slices.Sort(nodes.keys)
		nodes.keys = slices.Compact(nodes.keys)
		if !spread.IgnoreNodeAffinity {
			nodes.nodeSelector, nodes.nodeAffinity = c.NodeSelector, c.NodeAffinity
		}
		if spread.HonorTaints {
			nodes.tolerations = c.Tolerations
		}
		all = append(all, spreadRule{spread, nodes})
	}
	return all
}

// eligibility has the nodes that a spread counts, and their domains.
type eligibility struct {
	nodes   []bool // by slot
	domains []Part
}

func (e *eligibility) has(slot ledger.Slot) bool { return e.nodes[slot] }

// eligible visits the nodes only the first time that any group asks since they changed.
func eligible(c *compiler, n *spreadNodes) *eligibility {
	return ledger.Derive(c.Table, fingerprint.Append([]byte("spread"), n), func() *eligibility {
		all, selected := ByKey(c.Table, n.key), c.selectedNodes(n.nodeSelector, n.nodeAffinity)
		var keys []Partition
		for _, key := range n.keys {
			keys = append(keys, ByKey(c.Table, key))
		}
		tolerant := &snapshot.Constraints{Tolerations: n.tolerations}
		e, seen := &eligibility{nodes: make([]bool, c.Table.Slots())}, map[Part]bool{}
		for _, slot := range c.Cluster.Nodes() {
			if slices.ContainsFunc(keys, func(k Partition) bool { return !k.has(slot) }) || !selected(slot) {
				continue
			}
			if n.honorTaints {
				if _, tainted := untolerated(tolerant, c.Node(slot)); tainted {
					continue
				}
			}
			e.nodes[slot] = true
			if part := all.Of(slot); !seen[part] {
				seen[part], e.domains = true, append(e.domains, part)
			}
		}
		return e
	})
}

// newSpread returns a spread with its domains, and their number.
func newSpread(c *compiler, n *spreadNodes) (s *Spread, domains int) {
	s = &Spread{Partition: ByKey(c.Table, n.key), Domains: func() []Part { return eligible(c, n).domains }}
	onSome := func(key string) bool { return key != n.key && !c.Table.OnAll(c.Table.Column(key)) }
	if len(n.nodeSelector)+len(n.nodeAffinity) == 0 && !n.honorTaints && !slices.ContainsFunc(n.keys, onSome) {
		return s, c.Table.Column(n.key).Len() // every node with the key is eligible
	}
	e := eligible(c, n)
	s.Partition = s.only(e.has)
	return s, len(e.domains)
}

func compileSpread(c *compiler) {
	for _, o := range distinct(c, spreadRules) {
		counts := func(pod *snapshot.Pod) bool {
			return pod.Namespace == c.Source.Namespace && !pod.Terminating && o.rule.Selector.Matches(pod.Labels)
		}
		s, domains := newSpread(c, &o.rule.nodes)
		s.Owners, s.Counted, s.MaxSkew = o.owners, c.shapesMatching(counts), int64(min(o.rule.MaxSkew, 1<<30))
		s.pods = c.counting(c.selected(s.Partition, o.pod, ledger.Spread, o.index), s.Counted)
		if o.rule.Soft {
			preferEven(c, s, domains)
			continue
		}
		s.TooFew, s.minimum = domains < o.rule.MinDomains, followMinimum(s.pods, domains)
		s.nominees = c.nominated(ByNode(), counts)
		s.Nominees = Partition{Of: func(slot ledger.Slot) Part { return Part(s.nominees.at(slot)) }}
		reason := Reason{RuleSpread, o.rule.TopologyKey}
		c.requireOf(o.owners, reason, s.has)
		if c.couple(reason, o.owners, s.Counted, []Partition{s.Partition, s.Nominees}, s.allows) {
			c.Spreads = append(c.Spreads, s)
		}
	}
}

// preferEven is a soft spread. A node outside its domains has no points for pods, which is
// above the bound, but it loses more than that for being outside.
func preferEven(c *compiler, spread *Spread, domains int) {
	c.prefer(spread.Owners, perPod(spread.pods, domains, min(pointsPerSkew/spread.MaxSkew, -1)))
	c.prefer(spread.Owners, forNodes(func(slot ledger.Slot) bool { return !spread.has(slot) }, pointsWithoutKey))
}

func hasHardSpread(c *snapshot.Constraints) bool {
	return slices.ContainsFunc(c.Spread, func(s snapshot.Spread) bool { return !s.Soft })
}

func spreadSelectors(all []snapshot.Selector, c *snapshot.Constraints) []snapshot.Selector {
	for i := range c.Spread {
		all = append(all, c.Spread[i].Selector)
	}
	return all
}

func spreadCounts(p pair) bool {
	return slices.ContainsFunc(p.pending.Constraints.Spread, func(s snapshot.Spread) bool {
		return !s.Soft && p.other.Namespace == p.pending.Namespace && s.Selector.Matches(p.other.Labels)
	})
}
