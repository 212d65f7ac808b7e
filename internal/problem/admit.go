package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Rule is a kind of reason for which a pod cannot go on a node.
type Rule string

// The rules. Package gang gives their meanings.
const (
	RuleResource     Rule = "resource"
	RuleNodeAffinity Rule = "node affinity"
	RuleTaint        Rule = "taint"
	RuleFeature      Rule = "feature"
	RuleVolume       Rule = "volume"
	RuleFilter       Rule = "filter"
	RuleHostPort     Rule = "host port"
	RuleAntiAffinity Rule = "pod anti-affinity"
	RuleAffinity     Rule = "pod affinity"
	RuleSpread       Rule = "topology spread"
	RuleLimit        Rule = "limit"
	RuleClaim        Rule = "claim"
	RuleDevice       Rule = "device"
)

// A Reason is a rule and the resource, key or name that it is about.
type Reason struct {
	Rule    Rule
	Subject string
}

// A test is a rule whose outcome on a node does not depend on the placement.
// Tests are run on demand, so a decision pays only for the nodes that it visits.
type test struct {
	Reason
	passes predicate
	// why, if not nil, gives the reason for a node that fails in place of Reason.
	why func(ledger.Slot) Reason
}

type predicate func(ledger.Slot) bool

type verdict uint8

const (
	untested verdict = iota
	admitted
	rejected
)

func (s *Shape) require(reason Reason, passes predicate) {
	s.tests, s.Restricted = append(s.tests, test{Reason: reason, passes: passes}), true
}

func (p *Problem) admits(s *Shape, slot ledger.Slot) bool {
	if s.verdicts == nil {
		// Most decisions test a few nodes, and must not pay for a table of all.
		const slotsPerTest = 64
		s.tested++
		if s.tested*slotsPerTest < p.Table.Slots() {
			return s.failedTest(slot) == nil
		}
		s.verdicts = make([]verdict, p.Table.Slots())
	}
	if s.verdicts[slot] == untested {
		s.verdicts[slot] = admitted
		if s.failedTest(slot) != nil {
			s.verdicts[slot] = rejected
		}
	}
	return s.verdicts[slot] == admitted
}

// failedTest returns the first test that a node fails, or nil.
func (s *Shape) failedTest(slot ledger.Slot) *test {
	for i := range s.tests {
		if !s.tests[i].passes(slot) {
			return &s.tests[i]
		}
	}
	return nil
}

func (t *test) reason(slot ledger.Slot) Reason {
	if t.why != nil {
		return t.why(slot)
	}
	return t.Reason
}

func (p *Problem) compileAdmission(filter func(*snapshot.Pod, *snapshot.Node) bool) {
	for i := range p.Shapes {
		s := &p.Shapes[i]
		c := s.Pod.Constraints
		if len(c.NodeSelector)+len(c.NodeAffinity) > 0 {
			s.require(Reason{Rule: RuleNodeAffinity}, p.selectedNodes(c.NodeSelector, c.NodeAffinity))
		}
		p.compileTraits(s)
		for _, terms := range c.VolumeAffinity {
			s.require(Reason{Rule: RuleVolume}, p.selectedNodes(nil, terms))
		}
		if filter != nil {
			s.require(Reason{Rule: RuleFilter}, func(slot ledger.Slot) bool { return filter(s.Pod, p.Node(slot)) })
		}
	}
}

func (p *Problem) selectedNodes(labels map[string]string, terms snapshot.NodeTerms) predicate {
	required, _ := p.matchingNodes(snapshot.NodeTerm{Labels: snapshot.MatchLabels(labels)})
	alternatives := make([]predicate, len(terms))
	for i, term := range terms {
		alternatives[i], _ = p.matchingNodes(term)
	}
	return func(slot ledger.Slot) bool {
		return required(slot) && (len(terms) == 0 || slices.ContainsFunc(alternatives, func(matches predicate) bool { return matches(slot) }))
	}
}

// matchingNodes compiles a term. The common requirements become comparisons of
// label numbers, and the rare ones read the node. Possible is false if the term asks
// for a label that no node has.
func (p *Problem) matchingNodes(term snapshot.NodeTerm) (_ predicate, possible bool) {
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
			if label := p.Table.Label(r.Key, value); label != ledger.NoLabel {
				listed = append(listed, label)
			}
		}
		slices.Sort(listed)
		column, want := p.Table.Column(r.Key), r.Operator == snapshot.In
		possible = possible && (len(listed) > 0 || !want)
		all = append(all, func(slot ledger.Slot) bool {
			_, found := slices.BinarySearch(listed, column.Of(slot))
			return found == want
		})
	}
	if len(rare.Labels)+len(rare.Name) > 0 {
		all = append(all, func(slot ledger.Slot) bool { return rare.Matches(p.Node(slot)) })
	}
	return func(slot ledger.Slot) bool {
		return !slices.ContainsFunc(all, func(holds predicate) bool { return !holds(slot) })
	}, possible
}
