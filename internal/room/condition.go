package room

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/snapshot"
)

// A Condition is what a policy asks of the victims as a whole, beside the room that they make.
// The search's bounds know nothing of it, and hold all the same.
type Condition interface {
	// Needs returns amounts that any victims which are enough must free, wherever they run.
	Needs() []Need
	// Enough reports whether some victims free all that they must. More are then enough too.
	Enough(victims []*Unit) bool
	// Allows reports whether some victims may go together. Fewer are then allowed too.
	Allows(victims []*Unit) bool
}

// A Need is a positive amount that victims must free together.
type Need struct {
	Amount int64
	// Pods are those that free some of it, in an order that depends only on the cluster.
	Pods  []*snapshot.Pod
	Frees func(*snapshot.Pod) int64
}

// A conditionCheck holds solutions to a Condition. The methods that the search calls do nothing
// if it is nil, as it is for a policy without one.
type conditionCheck struct {
	Condition
	needs []Need
	units *unitTable
	meter *budget.Meter

	// helpers are the units of the current tier that free some need, the cheapest first.
	helpers []helper
	// alone is what complete returned for no victims in that tier, if aloneKnown is set.
	alone      []*Unit
	aloneKnown bool
}

// A helper is a unit with what it frees of each need, up to that need's amount.
type helper struct {
	*Unit
	frees []int64
}

func newConditionCheck(c Condition, units *unitTable) *conditionCheck {
	if c == nil {
		return nil
	}
	return &conditionCheck{Condition: c, needs: c.Needs(), units: units, meter: units.whatIf.meter}
}

// startTier finds the helpers of a tier, and returns a bound on the cost of its solutions.
func (c *conditionCheck) startTier(t tier) (bound Cost) {
	if c == nil {
		return bound
	}
	c.helpers, c.alone, c.aloneKnown = c.helpers[:0], nil, false
	seen := map[*Unit]bool{nil: true}
	for _, need := range c.needs {
		c.meter.Tick(8 * len(need.Pods))
		for _, pod := range need.Pods {
			if c.units.policy.Rank(pod) > t.ceiling {
				continue
			}
			if u := c.units.of(pod); !seen[u] && u.Rank <= t.ceiling {
				seen[u], c.helpers = true, append(c.helpers, helper{u, c.freedBy(u)})
			}
		}
	}
	slices.SortFunc(c.helpers, func(a, b helper) int { return cmp.Or(compareCosts(a.alone(), b.alone()), byName(a.Unit, b.Unit)) })
	for i := range c.needs {
		if own := c.bound(i); bound.less(&own) {
			bound = own
		}
	}
	return bound
}

func (c *conditionCheck) freedBy(units ...*Unit) []int64 {
	frees := make([]int64, len(c.needs))
	for i, need := range c.needs {
		for _, u := range units {
			for _, pod := range u.Pods {
				frees[i] += min(need.Frees(pod), need.Amount-frees[i])
			}
		}
	}
	return frees
}

// bound lets units be cut into equal pods. No solution has fewer pods than the largest of those
// that make up a need, and one with just so many has none that is too small to be among them.
func (c *conditionCheck) bound(need int) Cost {
	type share struct{ frees, secondary int64 }
	var shares []share
	fewest := int64(unlimited)
	for _, h := range c.helpers {
		if pods := h.Cost[Pods]; h.frees[need] > 0 {
			fewest = min(fewest, pods)
			least := c.units.terms.MinSecondary // taken out, so that the division rounds down
			each := share{(h.frees[need]-1)/pods + 1, least + (h.Cost[Secondary]-pods*least)/pods}
			shares = append(shares, slices.Repeat([]share{each}, int(pods))...)
		}
	}
	slices.SortFunc(shares, func(a, b share) int { return cmp.Compare(b.frees, a.frees) })
	last, left := 0, c.needs[need].Amount
	for ; last < len(shares) && shares[last].frees < left; last++ {
		left -= shares[last].frees
	}
	switch {
	case last == len(shares):
		return impossible()
	case int64(last) < fewest-1:
		return Cost{Pods: fewest}.upTo(Pods, c.units.terms.MinSecondary)
	}
	shares = slices.DeleteFunc(shares, func(s share) bool { return s.frees < left })
	slices.SortFunc(shares, func(a, b share) int { return cmp.Compare(a.secondary, b.secondary) })
	bound := Cost{Pods: int64(last + 1)}
	for _, s := range shares[:last+1] {
		bound[Secondary] += s.secondary
	}
	return bound
}

// enough and allows are Enough and Allows, and count their steps.
func (c *conditionCheck) enough(victims []*Unit) bool {
	if c == nil {
		return true
	}
	c.meter.Tick(40 * (1 + len(victims)))
	return c.Enough(victims)
}

func (c *conditionCheck) allows(victims []*Unit) bool {
	if c == nil {
		return true
	}
	c.meter.Tick(80 * (1 + len(victims)))
	return c.Allows(victims)
}

// complete adds helpers to some victims until they are enough, and reports whether it could.
func (c *conditionCheck) complete(victims []*Unit) ([]*Unit, bool) {
	switch {
	case c.enough(victims):
		return victims, true
	case len(victims) > 0:
		victims = c.addGreedily(victims)
		return victims, victims != nil
	case !c.aloneKnown: // every domain with free room asks for this
		c.alone, c.aloneKnown = c.addGreedily(nil), true
	}
	return slices.Clone(c.alone), c.alone != nil
}

// addGreedily takes the helper that frees the most of what is still needed for each of its pods,
// among those with the fewest violations, and so on. It returns nil if it runs out of them.
func (c *conditionCheck) addGreedily(victims []*Unit) []*Unit {
	if !c.allows(victims) {
		return nil
	}
	victims = slices.Clone(victims)
	taken := map[*Unit]bool{}
	for _, u := range victims {
		taken[u] = true
	}
	for !c.enough(victims) {
		added := false
		for _, u := range c.byWorth(victims, taken) {
			if c.units.whatIf.stopped() {
				return nil
			}
			taken[u] = true // one that is not allowed now never will be
			if more := withWholeGangs(append(slices.Clip(victims), u), tier{ceiling: unlimited}); c.allows(more) {
				victims, added = more, true
				break
			}
		}
		if !added {
			return nil
		}
		for _, u := range victims {
			taken[u] = true
		}
	}
	return victims
}

// byWorth returns the helpers that are not taken, in the order in which to try them after some victims.
func (c *conditionCheck) byWorth(victims []*Unit, taken map[*Unit]bool) []*Unit {
	type offer struct {
		*Unit
		violations int64
		worth      float64
	}
	// The units and totals count these victims, of which those of any draft are a part.
	for _, u := range victims {
		u.use(1)
	}
	freed := c.freedBy(victims...)
	offers := make([]offer, 0, len(c.helpers))
	for _, h := range c.helpers {
		if taken[h.Unit] {
			continue
		}
		adds := h.marginal()
		o := offer{Unit: h.Unit, violations: adds[Violations]}
		for i, need := range c.needs {
			o.worth += float64(min(h.frees[i], need.Amount-freed[i])) / float64(need.Amount)
		}
		o.worth /= float64(max(adds[Pods]+adds[Custom], 1))
		offers = append(offers, o)
	}
	for _, u := range victims {
		u.use(-1)
	}
	c.meter.Tick(32 * len(offers))
	slices.SortStableFunc(offers, func(a, b offer) int {
		return cmp.Or(cmp.Compare(a.violations, b.violations), cmp.Compare(b.worth, a.worth))
	})
	units := make([]*Unit, len(offers))
	for i, o := range offers {
		units[i] = o.Unit
	}
	return units
}

// mostHelpers is the most that join the units of an integer program.
const mostHelpers = 256

// withHelpers adds the helpers to some units, or the most promising, and reports whether it added all.
func (c *conditionCheck) withHelpers(units []*Unit) ([]*Unit, bool) {
	if c == nil {
		return units, true
	}
	listed := map[*Unit]bool{}
	for _, u := range units {
		listed[u] = true
	}
	others := c.byWorth(nil, listed)
	return append(units, others[:min(len(others), mostHelpers)]...), len(others) <= mostHelpers
}

// addNeeds has a row for each need of the condition.
func (p *program) addNeeds() {
	c := p.best.condition
	if c == nil {
		return
	}
	rows := make([]ilp.Expr, len(c.needs))
	for _, u := range p.units {
		for i, amount := range c.freedBy(u) {
			rows[i] = append(rows[i], p.gone[u].Times(amount)...)
		}
	}
	for i, row := range rows {
		p.AtLeast(row, c.needs[i].Amount)
	}
}

// meetsCondition reports whether the victims of a point do, and otherwise cuts the point off.
func (p *program) meetsCondition(victims []*Unit) bool {
	c := p.best.condition
	var row ilp.Expr
	switch {
	case !c.allows(victims):
		// The fewer victims the cut names, the more sets it rules out.
		for i := len(victims) - 1; i >= 0; i-- {
			if fewer := slices.Delete(slices.Clone(victims), i, i+1); !c.allows(fewer) {
				victims = fewer
			}
		}
		for _, u := range victims {
			row = append(row, p.gone[u]...)
		}
		p.AtMost(row, int64(len(victims)-1))
	case !c.enough(victims):
		for _, u := range p.units {
			if !slices.Contains(victims, u) && slices.Max(c.freedBy(u)) > 0 {
				row = append(row, p.gone[u]...)
			}
		}
		p.AtLeast(row, 1)
	default:
		return true
	}
	return false
}
