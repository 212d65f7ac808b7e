package problem

import (
	"slices"

	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// The rules that a node's taints are tolerated, and that it declares some features.
const (
	RuleTaint   Rule = "taint"
	RuleFeature Rule = "feature"
)

// A traitTable says what the taints and features of each class of nodes mean to some
// tolerations and required features. The classes are the labels of [ledger.TraitsKey].
type traitTable struct {
	reasons []Reason
	failed  cow.Sparse[uint8] // one more than the index of its reason
	points  cow.Sparse[int64]
	ranks   bool // whether any class has points
}

func compileTaints(c *compiler) {
	for i := range c.Shapes {
		compileTraits(c, &c.Shapes[i])
	}
}

// compileTraits gives a shape its test of taints and features, and its preference for
// fewer soft taints. Mostly it needs neither.
func compileTraits(c *compiler, s *Shape) {
	own := s.Pod.Constraints
	key := fingerprint.Append(fingerprint.Append(append(make([]byte, 0, 128), "traits"...), &own.Tolerations), &own.Features)
	table := ledger.Derive(c.Table, key, func() *traitTable { return newTraitTable(c, own) })
	if len(table.reasons) == 0 && !table.ranks {
		return
	}
	classes := c.Table.Column(ledger.TraitsKey)
	if len(table.reasons) > 0 {
		failed := func(slot ledger.Slot) uint8 { return table.failed.Get(int(classes.Of(slot))) }
		c.require(s, Reason{Rule: RuleTaint}, func(slot ledger.Slot) bool { return failed(slot) == 0 })
		s.tests[len(s.tests)-1].why = func(slot ledger.Slot) Reason { return table.reasons[failed(slot)-1] }
	}
	if table.ranks {
		s.preferences = append(s.preferences, preference{points: func(slot ledger.Slot) int64 { return table.points.Get(int(classes.Of(slot))) }})
	}
}

// newTraitTable tests one node of each class.
func newTraitTable(c *compiler, own *snapshot.Constraints) *traitTable {
	t, owner := new(traitTable), new(cow.Owner)
	for class, nodes := range c.Table.Domains(ledger.TraitsKey) {
		node := c.Node(nodes[0])
		if reason, fails := unsuited(own, node); fails {
			if len(t.reasons) >= namedTraits && !slices.Contains(t.reasons, reason) {
				reason = Reason{Rule: RuleTaint}
			}
			if !slices.Contains(t.reasons, reason) {
				t.reasons = append(t.reasons, reason)
			}
			t.failed.Set(owner, int(class), uint8(slices.Index(t.reasons, reason)+1))
		}
		for _, taint := range node.Taints {
			if taint.Effect == snapshot.PreferNoSchedule && !own.Tolerates(taint) {
				t.points.Set(owner, int(class), t.points.Get(int(class))+pointsPerTaint)
				t.ranks = true
			}
		}
	}
	return t
}

// namedTraits is the number of different taints that an explanation can name.
// It bounds the explanation where each node has a taint of its own.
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
