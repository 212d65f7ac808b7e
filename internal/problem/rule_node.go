package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// The rules that choose nodes by label or name, or by the caller's filter.
const (
	RuleNodeAffinity Rule = "node affinity"
	RuleFilter       Rule = "filter"
)

func compileNodeAffinity(c *compiler) {
	for i := range c.Shapes {
		s := &c.Shapes[i]
		if own := s.Pod.Constraints; len(own.NodeSelector)+len(own.NodeAffinity) > 0 {
			c.require(s, Reason{Rule: RuleNodeAffinity}, c.selectedNodes(own.NodeSelector, own.NodeAffinity))
			s.named, s.Confined = namedNodes(c.Table, own.NodeAffinity)
		}
	}
}

// namedNodes returns, in order of name, the nodes that some terms name, if every term names some.
// That is how a DaemonSet's pod chooses its node. No other node matches, so none need be visited.
func namedNodes(t *ledger.Table, terms snapshot.NodeTerms) (nodes []ledger.Slot, ok bool) {
	for _, term := range terms {
		i := slices.IndexFunc(term.Name, func(r snapshot.Requirement) bool { return r.Operator == snapshot.In })
		if i < 0 {
			return nil, false
		}
		for _, name := range term.Name[i].Values {
			if slot, present := t.Slot(name); present {
				nodes = append(nodes, slot)
			}
		}
	}
	slices.SortFunc(nodes, t.ByName)
	return slices.Compact(nodes), len(terms) > 0
}

func compileFilter(c *compiler) {
	if c.filter == nil {
		return
	}
	for i := range c.Shapes {
		s := &c.Shapes[i]
		c.require(s, Reason{Rule: RuleFilter}, func(slot ledger.Slot) bool { return c.filter(s.Pod, c.Node(slot)) })
	}
}

func (c *compiler) selectedNodes(labels map[string]string, terms snapshot.NodeTerms) predicate {
	required, _ := c.matchingNodes(snapshot.NodeTerm{Labels: snapshot.MatchLabels(labels)})
	alternatives := make([]predicate, len(terms))
	for i, term := range terms {
		alternatives[i], _ = c.matchingNodes(term)
	}
	return func(slot ledger.Slot) bool {
		return required(slot) && (len(terms) == 0 || slices.ContainsFunc(alternatives, func(matches predicate) bool { return matches(slot) }))
	}
}

// matchingNodes compiles a term. The common requirements become comparisons of
// label numbers, and the rare ones read the node. Possible is false if the term asks
// for a label that no node has.
func (c *compiler) matchingNodes(term snapshot.NodeTerm) (_ predicate, possible bool) {
	possible = true
	var all []predicate
	rare := snapshot.NodeTerm{Name: term.Name}
	for _, r := range term.Labels {
		if r.Operator != snapshot.In && r.Operator != snapshot.NotIn {
			rare.Labels = append(rare.Labels, r)
			continue
		}
		var listed []ledger.Label
		for _, value := range r.Values {
			if label := c.Table.Label(r.Key, value); label != ledger.NoLabel {
				listed = append(listed, label)
			}
		}
		slices.Sort(listed)
		column, want := c.Table.Column(r.Key), r.Operator == snapshot.In
		possible = possible && (len(listed) > 0 || !want)
		all = append(all, func(slot ledger.Slot) bool {
			_, found := slices.BinarySearch(listed, column.Of(slot))
			return found == want
		})
	}
	if len(rare.Labels)+len(rare.Name) > 0 {
		all = append(all, func(slot ledger.Slot) bool { return rare.Matches(c.Node(slot)) })
	}
	return func(slot ledger.Slot) bool {
		return !slices.ContainsFunc(all, func(holds predicate) bool { return !holds(slot) })
	}, possible
}
