package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// RuleQuota bounds what the group's pods take together, wherever they run.
const RuleQuota Rule = "quota"

// An Allowance is the most that one plan may take of a resource.
type Allowance struct {
	Resource string
	Max      int64
	// Amount is what a pod takes. It must be the same for all the pods of a shape.
	Amount func(*snapshot.Pod) int64
}

// Within returns g for plans that keep to some allowances, in place of any that it had.
func (g *Group) Within(allowances []Allowance) *Group {
	within := *g
	within.allowances = allowances
	return &within
}

// On returns g as it applies to a snapshot, with a tree of only those pods that could be placed there.
func (g *Group) On(snap *snapshot.Snapshot) (*Group, error) {
	return g.in(snap, g.nominees(ledger.Read(snap)), &Options{})
}

// compileAllowances makes of each a limit whose one domain is the cluster. No running pod counts
// towards it.
func compileAllowances(c *compiler) {
	for _, a := range c.allowances {
		l := &Limit{Partition: allAsOne(), Amounts: make([]int64, len(c.Shapes)), room: map[Part]int64{1: max(a.Max, 0)}}
		consumers := c.shapesWhere(func(s *Shape) bool { return a.Amount(s.Pod) > 0 })
		c.each(consumers, func(shape int, s *Shape) { l.Amounts[shape] = a.Amount(s.Pod) })
		if slices.Contains(consumers, true) {
			addLimit(c, Reason{RuleQuota, a.Resource}, l, consumers)
		}
	}
}
