package problem

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Spread is a hard topology spread constraint. A pod of Owners may go to a
// domain if its count then exceeds the least count by at most MaxSkew. Counted
// are the shapes that add to the counts.
type Spread struct {
	// Partition has only the eligible nodes.
	Partition
	Owners, Counted ShapeSet
	MaxSkew         int64
	// Domains are the eligible ones, in order of their first node's name.
	Domains []Part
	// TooFew is set if there are fewer than minDomains, so that the least count
	// is taken to be zero.
	TooFew bool
	// Nominees puts together the nodes with equally many counted nominees, which
	// are seen from that node alone.
	Nominees Partition

	pods     *counter
	nominees *counter
	// withCount is the number of domains with each count, and least its first key.
	withCount map[int64]int
	least     int64
}

// Count returns the number of counted pods in a domain.
func (s *Spread) Count(domain Part) int64 { return s.pods.sums[domain] }

func (s *Spread) allows(shape int, slot ledger.Slot) bool {
	count, nominees := s.pods.at(slot), s.nominees.at(slot)
	least := s.least
	switch {
	case s.TooFew:
		least = 0
	case nominees > 0 && count == least && s.withCount[least] == 1:
		// The nominees lift the emptiest domain, perhaps past the next.
		for least++; least < count+nominees && s.withCount[least] == 0; {
			least++
		}
	}
	return count+nominees+int64(order(s.Counted[shape]))-least <= s.MaxSkew
}

func (s *Spread) moved(from, to int64) {
	s.withCount[from]--
	s.withCount[to]++
	for s.least = min(s.least, to); s.withCount[s.least] == 0; {
		s.least++
	}
}

// A spreadRule is a constraint with all else of its pod that decides which nodes
// are eligible.
type spreadRule struct {
	snapshot.Spread
	keys         []string // of the pod's constraints that are as hard, or as soft
	nodeSelector map[string]string
	nodeAffinity snapshot.NodeTerms
	tolerations  []snapshot.Toleration
}

func spreadRules(s *Shape) (rules []spreadRule) {
	c := s.Pod.Constraints
	for _, spread := range c.Spread {
		rule, keys := spreadRule{Spread: spread}, map[string]bool{}
		for _, other := range c.Spread {
			if other.Soft == spread.Soft {
				keys[other.TopologyKey] = true
			}
		}
		rule.keys = slices.Sorted(maps.Keys(keys))
		if !spread.IgnoreNodeAffinity {
			rule.nodeSelector, rule.nodeAffinity = c.NodeSelector, c.NodeAffinity
		}
		if spread.HonorTaints {
			rule.tolerations = c.Tolerations
		}
		rules = append(rules, rule)
	}
	return rules
}

// eligible returns the domains of a constraint, as a partition and as a list.
func (p *Problem) eligible(rule spreadRule) (Partition, []Part) {
	all, selected := p.byKey(rule.TopologyKey), p.selectedNodes(rule.nodeSelector, rule.nodeAffinity)
	var keys []Partition
	for _, key := range rule.keys {
		keys = append(keys, p.byKey(key))
	}
	tolerant := &snapshot.Constraints{Tolerations: rule.tolerations}
	parts, seen := make([]Part, p.Table.Slots()), map[Part]bool{}
	var domains []Part
	for _, slot := range p.Cluster.Nodes() {
		if slices.ContainsFunc(keys, func(k Partition) bool { return k.Of(slot) == NoPart }) || !selected(slot) {
			continue
		}
		if rule.HonorTaints {
			if _, tainted := untolerated(tolerant, p.Node(slot)); tainted {
				continue
			}
		}
		part := all.Of(slot)
		if parts[slot] = part; !seen[part] {
			seen[part], domains = true, append(domains, part)
		}
	}
	return Partition{func(slot ledger.Slot) Part { return parts[slot] }, all.PerNode}, domains
}

func (p *Problem) compileSpreads() {
	for _, o := range distinct(p, spreadRules) {
		counts := func(pod *snapshot.Pod) bool {
			return pod.Namespace == p.Source.Namespace && !pod.Terminating && o.rule.Selector.Matches(pod.Labels)
		}
		s := &Spread{Owners: o.owners, Counted: p.shapesMatching(counts), MaxSkew: int64(min(o.rule.MaxSkew, 1<<30))}
		s.Partition, s.Domains = p.eligible(o.rule)
		s.pods = p.counting(count(s.Partition, p.running(o.rule.Selector, counts)), s.Counted)
		if o.rule.Soft {
			p.leanTowardsEven(s)
			continue
		}
		s.TooFew = len(s.Domains) < o.rule.MinDomains
		s.nominees = count(ByNode(), p.nominated(counts))
		s.Nominees = Partition{Of: func(slot ledger.Slot) Part { return Part(s.nominees.at(slot)) }}
		s.withCount, s.pods.moved = map[int64]int{}, s.moved
		for i, domain := range s.Domains {
			if s.withCount[s.Count(domain)]++; i == 0 || s.Count(domain) < s.least {
				s.least = s.Count(domain)
			}
		}
		reason := Reason{RuleSpread, o.rule.TopologyKey}
		p.requireKey(reason, o.owners, s.Partition)
		if p.couple(reason, o.owners, s.Counted, []Partition{s.Partition, s.Nominees}, s.allows) {
			p.Spreads = append(p.Spreads, s)
		}
	}
}
