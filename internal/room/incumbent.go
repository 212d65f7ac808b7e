package room

import (
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// A solution is some victims that are enough.
type solution struct {
	victims []*Unit
	cost    Cost
	domain  *ledger.Domain
	// placement reaches the quorum once they are gone. A simple group may have steps in place of a plan.
	placement placement
	steps     []problem.Step
	plan      snapshot.Plan
}

// An incumbent keeps the best solution so far.
type incumbent struct {
	solution // zero until one is found
	terms    *Terms
	group    *group
	whatIf   *whatIf
	// condition is nil if the policy has none.
	condition *conditionCheck
	first     func() // or nil
}

func (b *incumbent) found() bool { return b.domain != nil }

func (b *incumbent) tier() int { return int(b.cost[Tier]) }

// mayLoseTo reports whether a solution within a bound could be better.
func (b *incumbent) mayLoseTo(bound Cost) bool {
	return b.terms.allow(bound) && (!b.found() || bound.less(&b.cost))
}

// mayBeCheaper is mayLoseTo without the terms that break ties.
func (b *incumbent) mayBeCheaper(bound Cost) bool {
	return b.terms.allow(bound) && (!b.found() || bound.cheaper(&b.cost))
}

// onFirst calls f as soon as there is a solution.
func (b *incumbent) onFirst(f func()) {
	if b.found() {
		f()
	} else {
		b.first = f
	}
}

// consider reprieves the victims that a solution can do without, and keeps it if it is
// then the best. It works out the cost, and the placement if there is only a plan.
func (b *incumbent) consider(s solution) {
	if s.placement == nil {
		s.placement = b.group.placementOf(s.plan)
	}
	fresh := func() *reprieve {
		return newReprieve(b.group, b.whatIf.meter, b.whatIf.base, s.plan, s.placement).under(b.condition)
	}
	victims, allowed := b.condition.complete(s.victims)
	if allowed {
		victims, allowed = neededWithGangs(victims, fresh)
	}
	if !allowed || !b.condition.allows(victims) || b.whatIf.stopped() { // which may have cut the reprieve short
		return
	}
	s.victims, s.cost = victims, b.terms.costOf(victims)
	if b.mayLoseTo(s.cost) {
		if !b.found() && b.first != nil {
			b.first()
		}
		b.solution = s
	}
}
