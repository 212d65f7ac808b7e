package admit

import (
	"cmp"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// evict looks for victims for an option that has been refused.
func (d *decision) evict(a *attempt) error {
	verdict := a.result.Verdict
	if verdict == gang.Waiting {
		verdict = gang.Unschedulable // a shortage of quota is as sure as one of room
	}
	switch {
	case !d.MayPreempt(verdict):
		return nil
	case d.node == nil && a.result.Verdict == gang.Waiting: // nobody is evicted for a cap
		return nil
	case d.node == nil:
		result, err := d.search(a, least, nil)
		a.result = result
		return err
	}
	if a.result.Verdict == gang.Waiting && !d.mayEvict() {
		return nil
	}
	if anyNeed(a.needs, (*need).short) && d.queue.Evicts.Borrowers != snapshot.EvictNone && len(a.needs) > 1 {
		solved, err := d.solveWithin(d.snap, a.option, d.allowances(a.option, most))
		if err != nil {
			return err
		}
		a.roomLacks = solved.Verdict == gang.Unschedulable
	}
	if !anyNeed(a.needs, func(n *need) bool { return n.least < n.most }) {
		return d.evictFor(a, most)
	}
	return d.evictForUneven(a)
}

// mayEvict reports whether the group and its queue allow any victim.
func (r *request) mayEvict() bool {
	evicts := r.queue.Evicts
	return !r.group.NeverPreempts && !r.hasQuorum() && (evicts.Own != snapshot.EvictNone || evicts.Borrowers != snapshot.EvictNone)
}

func (d *decision) mayEvict() bool { return !d.terms.NoVictims && d.request.mayEvict() }

// evictForUneven serves a group whose quorum can be made up of pods that take different amounts.
// It tries the lightest and the heaviest, and so proves nothing of those between.
func (d *decision) evictForUneven(a *attempt) error {
	refusal := a.result
	for _, part := range []func(span) int64{least, most} {
		a.result = refusal
		if err := d.evictFor(a, part); err != nil {
			return err
		}
		if a.result.Verdict == gang.Scheduled {
			if report := a.result.Preemption; report != nil {
				report.Least, report.LowerBound = false, preempt.Cost{HighestPriority: minPriority}
			}
			return nil
		}
	}
	if anyNeed(a.needs, (*need).mayBeShort) && d.mayEvict() && slices.ContainsFunc(d.claims(a, least), func(c *claim) bool { return len(c.workloads) > 0 }) {
		a.result.Verdict = gang.Undecided
		a.result.Explanation.Message += "; victims were sought only for its lightest and its heaviest quorum"
	}
	return nil
}

const minPriority = -1 << 31

// evictFor makes each claim that the queue's policy gives for one part of an option's needs, and
// takes the plan that costs least.
func (d *decision) evictFor(a *attempt, part func(span) int64) error {
	var plans []preempt.Result
	var doubt bool
	refusal := a.result
	for _, c := range d.claims(a, part) {
		if c.lastResort && len(plans) > 0 {
			break
		}
		result, err := d.search(a, part, c.rights())
		switch {
		case err != nil:
			return err
		case result.Verdict == gang.Scheduled:
			plans = append(plans, result)
		case result.Verdict == gang.Undecided:
			refusal, doubt = result, true
		case !doubt && (a.result.Verdict != gang.Waiting || c.couldFreeQuota()):
			refusal = result
		}
	}
	if len(plans) == 0 {
		a.result = refusal
		return nil
	}
	a.result = cheapest(plans, doubt)
	return d.addExtras(a, part)
}

// search hands an option to the search for room, with rights that are nil for a group of no queue.
func (d *decision) search(a *attempt, part func(span) int64, rights *room.Rights) (preempt.Result, error) {
	terminating := ledger.Read(d.snap).AnyTagged(ledger.Tag{Kind: ledger.Terminating, Text: ledger.Yes}, nil)
	if rights != nil && len(rights.Priorities) == 0 && !terminating {
		return a.result, nil
	}
	group, err := d.within(a.option, d.allowances(a.option, part))
	if err != nil {
		return preempt.Result{}, err
	}
	if rights != nil {
		group = group.WithTerms(rights)
	}
	refusal := a.result.Result
	if refusal.Verdict == gang.Waiting {
		refusal.Verdict = gang.Unschedulable
	}
	result, err := d.Preempt(d.ctx, d.snap, (*gang.Prepared)(group), refusal)
	d.count(&result.Result)
	return result, err
}

// cheapest returns the best of some plans, with a bound that holds for them all. Doubt is set if
// another search ended without an answer.
func cheapest(plans []preempt.Result, doubt bool) preempt.Result {
	if i := slices.IndexFunc(plans, func(r preempt.Result) bool { return r.Preemption == nil }); i >= 0 {
		return plans[i]
	}
	best := slices.MinFunc(plans, func(a, b preempt.Result) int { return compareCosts(a.Preemption.Cost, b.Preemption.Cost) })
	report := best.Preemption
	for _, other := range plans {
		if bound := other.Preemption.LowerBound; compareCosts(bound, report.LowerBound) < 0 {
			report.LowerBound, report.Least = bound, false
		}
	}
	if doubt {
		report.LowerBound, report.Least = preempt.Cost{HighestPriority: minPriority}, false
	}
	return best
}

func compareCosts(a, b preempt.Cost) int {
	return cmp.Or(a.Violations-b.Violations, cmp.Compare(a.Custom, b.Custom), cmp.Compare(a.HighestPriority, b.HighestPriority),
		a.Pods-b.Pods, cmp.Compare(a.PrioritySum, b.PrioritySum))
}

// addExtras lets an elastic group have the quota that its victims free beyond what its quorum takes.
func (d *decision) addExtras(a *attempt, part func(span) int64) error {
	plan := &a.result.Plan
	if len(plan.Victims) == 0 || len(d.allowances(a.option, part)) == 0 || d.terms.QuorumOnly {
		return nil
	}
	fork := d.snap.Fork()
	for _, e := range plan.WaitFor {
		fork.Release(e.Namespace, e.Pod)
	}
	var solved gang.Result
	var err error
	d.without(d.victimsOf(plan), func() { solved, err = d.solveWithin(fork, a.option, d.allowances(a.option, nil)) })
	if err != nil {
		return err
	}
	if len(solved.Plan.Bindings) > len(plan.Bindings) {
		solved.Plan.Victims, solved.Plan.WaitFor = plan.Victims, plan.WaitFor
		solved.Explanation.Message += ", after evictions"
		a.result.Result = solved
	}
	a.result.Optimal = solved.Optimal
	return nil
}

// without calls f while some pods are charged to no queue.
func (r *request) without(pods []*snapshot.Pod, f func()) {
	charge := func(sign int64) {
		for _, pod := range pods {
			r.view.Node(pod.Queue()).ChargeAll(appendAmounts(nil, r.view, pod, pod.Charge.Flavors), sign)
		}
	}
	charge(-1)
	f()
	charge(1)
}
