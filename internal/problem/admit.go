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
}

type predicate func(ledger.Slot) bool

type verdict uint8

const (
	untested verdict = iota
	admitted
	rejected
)

func (s *Shape) require(reason Reason, passes predicate) {
	s.tests, s.Restricted = append(s.tests, test{reason, passes}), true
}

func (p *Problem) admits(s *Shape, slot ledger.Slot) bool {
	if s.verdicts == nil {
		s.verdicts = make([]verdict, p.Table.Slots())
	}
	if s.verdicts[slot] == untested {
		s.verdicts[slot] = admitted
		if _, fails := s.failedTest(slot); fails {
			s.verdicts[slot] = rejected
		}
	}
	return s.verdicts[slot] == admitted
}

func (s *Shape) failedTest(slot ledger.Slot) (Reason, bool) {
	for i := range s.tests {
		if !s.tests[i].passes(slot) {
			return s.tests[i].Reason, true
		}
	}
	return Reason{}, false
}

func (p *Problem) compileAdmission(filter func(*snapshot.Pod, *snapshot.Node) bool) {
	for i := range p.Shapes {
		s := &p.Shapes[i]
		c := s.Pod.Constraints
		if len(c.NodeSelector)+len(c.NodeAffinity) > 0 {
			s.require(Reason{Rule: RuleNodeAffinity}, p.selectedNodes(c.NodeSelector, c.NodeAffinity))
		}
		p.requireTraits(s)
		for _, terms := range c.VolumeAffinity {
			s.require(Reason{Rule: RuleVolume}, p.selectedNodes(nil, terms))
		}
		if filter != nil {
			s.require(Reason{Rule: RuleFilter}, func(slot ledger.Slot) bool { return filter(s.Pod, p.Node(slot)) })
		}
	}
}

// requireTraits tests one node of each class with the same taints and features,
// and adds a test for each reason found. Mostly there is none.
func (p *Problem) requireTraits(s *Shape) {
	var reasons []Reason
	var failed map[ledger.Label]Reason
	for _, class := range p.traits {
		if reason, fails := unsuited(s.Pod.Constraints, p.Node(class.Slot)); fails {
			if failed == nil {
				failed = map[ledger.Label]Reason{}
			}
			failed[class.Label] = reason
			if len(reasons) < namedTraits && !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			} else if !slices.Contains(reasons, reason) {
				failed[class.Label] = Reason{Rule: RuleTaint}
			}
		}
	}
	if len(reasons) == namedTraits {
		reasons = append(reasons, Reason{Rule: RuleTaint})
	}
	for _, reason := range reasons {
		traits := p.Table.Column(ledger.TraitsKey)
		s.require(reason, func(slot ledger.Slot) bool { return failed[traits.Of(slot)] != reason })
	}
}

// namedTraits is the number of different taints that an explanation can name.
// It bounds the tests of a shape where each node has a taint of its own.
const namedTraits = 8

func unsuited(c *snapshot.Constraints, node *snapshot.Node) (Reason, bool) {
	if node.Unschedulable && !c.Tolerates(snapshot.Taint{Key: snapshot.UnschedulableTaint, Effect: snapshot.NoSchedule}) {
		return Reason{RuleTaint, snapshot.UnschedulableTaint}, true
	}
	if key, found := untolerated(c, node); found {
		return Reason{RuleTaint, key}, true
	}
	for _, feature := range c.Features {
		if !slices.Contains(node.Features, feature) {
			return Reason{RuleFeature, feature}, true
		}
	}
	return Reason{}, false
}

func untolerated(c *snapshot.Constraints, node *snapshot.Node) (key string, found bool) {
	for _, taint := range node.Taints {
		if taint.Effect != snapshot.PreferNoSchedule && !c.Tolerates(taint) {
			return taint.Key, true
		}
	}
	return "", false
}

func (p *Problem) selectedNodes(labels map[string]string, terms snapshot.NodeTerms) predicate {
	required := p.matchingNodes(snapshot.NodeTerm{Labels: snapshot.MatchLabels(labels)})
	alternatives := make([]predicate, len(terms))
	for i, term := range terms {
		alternatives[i] = p.matchingNodes(term)
	}
	return func(slot ledger.Slot) bool {
		return required(slot) && (len(terms) == 0 || slices.ContainsFunc(alternatives, func(matches predicate) bool { return matches(slot) }))
	}
}

// matchingNodes compiles a term. The common requirements become comparisons of
// label numbers, and the rare ones read the node.
func (p *Problem) matchingNodes(term snapshot.NodeTerm) predicate {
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
	}
}
