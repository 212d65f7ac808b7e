package admit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// Searches are those of a scheduler.
type Searches struct {
	Solve func(context.Context, *snapshot.Snapshot, *gang.Prepared) (gang.Result, error)
	// Preempt follows a refusal, if MayPreempt allows that after its verdict.
	Preempt    func(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared, refusal gang.Result) (preempt.Result, error)
	MayPreempt func(gang.Verdict) bool
}

// Terms are what a queue of waiting groups adds to one decision. The zero value adds nothing.
type Terms struct {
	// Behind, if not nil, is a group that keeps this one waiting in a strict queue.
	Behind *snapshot.PodGroup
	// QuorumOnly places no more pods than a quorum can take.
	QuorumOnly bool
	// NoVictims is set for a group that has started by evicting, and has been evicted in turn.
	NoVictims bool
	// StartedBy, unless it is zero, spares the pods of other queues that started later.
	StartedBy time.Time
	// Spared is set by the decision to the earliest start of a pod that it spared for that reason.
	Spared time.Time
}

// On returns a group that carries t to [Decide], through whatever scheduler lies between.
func (t *Terms) On(group *gang.Prepared) *gang.Prepared {
	return (*gang.Prepared)((*solve.Prepared)(group).WithTerms(t))
}

// A decision is one call of Decide.
type decision struct {
	*request
	Searches
	ctx   context.Context
	terms *Terms

	work        gang.Work
	interrupted bool
}

// An attempt is what has become of one option.
type attempt struct {
	*option
	// result is Waiting if quota keeps the group out, for which it has only the shortages.
	result preempt.Result
	// roomLacks is set if the solver has found no room for it, whatever its quota.
	roomLacks bool
}

// Decide chooses the flavors, the nodes and the victims of a group to which quota [Applies].
func Decide(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared, searches Searches) (preempt.Result, error) {
	r, err := open(snap, group)
	if err != nil {
		return preempt.Result{}, err
	}
	if r.tree.Root == nil { // the solver says why there is nothing to place
		solved, err := searches.Solve(ctx, snap, group)
		return preempt.Result{Result: solved}, err
	}
	terms, _ := (*solve.Prepared)(group).Terms().(*Terms)
	if terms != nil && terms.Behind != nil {
		return preempt.Result{Result: Behind(r.group, terms.Behind)}, nil
	}
	options, all, why := r.screen()
	if len(options) == 0 {
		return preempt.Result{Result: waiting(r.group, why)}, nil
	}
	d := &decision{request: r, Searches: searches, ctx: ctx, terms: cmp.Or(terms, &Terms{})}
	attempts := make([]*attempt, len(options))
	for i, o := range options {
		attempts[i] = &attempt{option: o}
	}
	best, err := d.walk(attempts)
	if err != nil {
		return preempt.Result{}, err
	}
	var result preempt.Result
	if best == nil {
		result.Result = d.refusal(attempts, all)
	} else {
		result = best.result
		result.Explanation.Message = join(", ", result.Explanation.Message, best.inFlavors())
		result.Optimal = result.Optimal && d.mostPods() == 0
	}
	result.Work, result.Interrupted = d.work, d.interrupted
	return result, nil
}

// walk tries the options as the queue prefers, and returns the one to take, or nil.
func (d *decision) walk(attempts []*attempt) (best *attempt, err error) {
	var prefers snapshot.FlavorPolicy
	if d.queue != nil {
		prefers = d.queue.Prefers
	}
	// Unless victims can beat free room, none are sought before every option has been tried without.
	steps := [][]func(*attempt) error{{d.solve}, {d.evict}}
	if prefers.StopAtVictims || prefers.VictimsOverBorrowing {
		steps = [][]func(*attempt) error{{d.solve, d.evict}}
	}
	var least standing
	for _, pass := range steps {
		for _, a := range attempts {
			for _, step := range pass {
				if err := step(a); err != nil {
					return nil, err
				}
			}
			if a.result.Verdict != gang.Scheduled {
				continue
			}
			s := d.standingOf(a)
			if (s.disruption == fits || prefers.StopAtVictims) && (s.distance == 0 || !prefers.LookPastBorrowing) {
				return a, nil
			}
			if best == nil || s.compare(least, prefers) < 0 {
				best, least = a, s
			}
		}
		if best != nil {
			break
		}
	}
	return best, nil
}

// A standing is how good the plan of an option is.
type standing struct {
	disruption disruption
	// distance is how many steps above the group's queue the quota is that it would use.
	distance int
}

type disruption int

const (
	fits     disruption = iota
	awaits              // pods that are terminating already
	reclaims            // all its victims are in other queues
	preempts
)

func (s standing) compare(other standing, prefers snapshot.FlavorPolicy) int {
	disruption, distance := cmp.Compare(s.disruption, other.disruption), cmp.Compare(s.distance, other.distance)
	if prefers.VictimsOverBorrowing {
		return cmp.Or(distance, disruption)
	}
	return cmp.Or(disruption, distance)
}

func (d *decision) standingOf(a *attempt) (s standing) {
	plan := &a.result.Plan
	if len(plan.WaitFor) > 0 {
		s.disruption = awaits
	}
	if d.node == nil {
		return s
	}
	victims := d.victimsOf(plan)
	for _, pod := range victims {
		s.disruption = max(s.disruption, reclaims)
		if pod.Queue() == d.queue.Name {
			s.disruption = preempts
		}
	}
	d.without(victims, func() {
		s.distance = d.node.Depth() - cmp.Or(d.node.Lender(a.demand(least)), d.node.Root()).Depth()
	})
	return s
}

func (d *decision) victimsOf(plan *snapshot.Plan) (pods []*snapshot.Pod) {
	for _, e := range plan.Victims {
		if pod, ok := d.snap.Pod(e.Namespace, e.Pod); ok && pod.Queue() != "" {
			pods = append(pods, pod)
		}
	}
	return pods
}

// solve looks for free room for an option that has quota.
func (d *decision) solve(a *attempt) error {
	if !anyNeed(a.needs, (*need).short) {
		solved, err := d.solveWithin(d.snap, a.option, d.allowances(a.option, nil))
		a.result.Result, a.roomLacks = solved, solved.Verdict == gang.Unschedulable
		if err != nil || !a.roomLacks || !anyNeed(slices.Concat(a.needs, d.caps), (*need).mayBeShort) {
			return err
		}
		// Quota may have been the cause, by leaving it only the pods that do not fit.
		solved, err = d.solveWithin(d.snap, a.option, nil)
		if err != nil || solved.Verdict != gang.Scheduled {
			return err
		}
	}
	a.result.Result, a.roomLacks = d.shortOfQuota(a.option), false
	return nil
}

func (d *decision) shortOfQuota(o *option) gang.Result {
	return waiting(d.group, explainShortages(d.group, d.shortages(slices.Concat(o.needs, d.caps))))
}

// allowances returns what a plan may take of each need that could run out: what is available or,
// if part is not nil, that part of a need of the queue if it is more.
func (d *decision) allowances(o *option, part func(span) int64) (allowances []problem.Allowance) {
	for i, n := range slices.Concat(o.needs, d.caps) {
		allowed := max(n.node.Available(n.id), 0)
		if i < len(o.needs) {
			n.amount = charged(d.view.Pair(n.id))
		}
		if part != nil && i < len(o.needs) {
			allowed = max(allowed, part(n.span))
		}
		if n.all > allowed {
			allowances = append(allowances, problem.Allowance{Resource: d.view.Pair(n.id).Resource, Max: allowed, Amount: n.amount})
		}
	}
	if most := d.mostPods(); most > 0 {
		allowances = append(allowances, podsAllowance(most))
	}
	return allowances
}

// charged returns what a pod of a confined group takes of a pair.
func charged(pair forest.Pair) func(*snapshot.Pod) int64 {
	return func(pod *snapshot.Pod) int64 {
		if cmp.Or(pod.Charge, &snapshot.Charge{}).Flavors[pair.Resource] != pair.Flavor {
			return 0
		}
		return pod.Consumes(pair.Resource)
	}
}

// mostPods returns the number that the terms hold the group to, or zero if they leave it all.
func (d *decision) mostPods() int64 {
	if d.terms.QuorumOnly {
		if pods := spanOf(d.tree.Root, one); pods.all > pods.most {
			return pods.most
		}
	}
	return 0
}

func podsAllowance(most int64) problem.Allowance {
	return problem.Allowance{Resource: snapshot.Pods, Max: most, Amount: one}
}

func one(*snapshot.Pod) int64 { return 1 }

func (d *decision) within(o *option, allowances []problem.Allowance) (*solve.Prepared, error) {
	confined, err := d.confined(o)
	if err != nil {
		return nil, err
	}
	return (*solve.Prepared)(confined).Within(allowances), nil
}

func (d *decision) solveWithin(snap *snapshot.Snapshot, o *option, allowances []problem.Allowance) (gang.Result, error) {
	group, err := d.within(o, allowances)
	if err != nil {
		return gang.Result{}, err
	}
	result, err := d.Solve(d.ctx, snap, (*gang.Prepared)(group))
	d.count(&result)
	return result, err
}

// count moves the work of a search to the decision.
func (d *decision) count(result *gang.Result) {
	d.work, d.interrupted = d.work.Add(result.Work), d.interrupted || result.Interrupted
	result.Work = gang.Work{}
}

// refusal sums up attempts of which none has a plan. It leads with the one that came nearest.
func (d *decision) refusal(attempts []*attempt, all bool) gang.Result {
	nearness := []gang.Verdict{gang.Waiting, gang.Unschedulable, gang.Undecided}
	nearest := slices.MaxFunc(attempts, func(a, b *attempt) int {
		return slices.Index(nearness, a.result.Verdict) - slices.Index(nearness, b.result.Verdict)
	})
	var shortages []gang.QuotaShortage
	for _, a := range attempts {
		shortages = append(shortages, a.result.Explanation.Quotas...)
	}
	result, short := nearest.result.Result, explainShortages(d.group, shortages)
	e := &result.Explanation
	switch {
	case result.Verdict == gang.Waiting:
		*e = short
	case len(e.Quotas) > 0: // its message has them
	default:
		e.Message, e.Quotas = join("; ", join(": ", nearest.inFlavors(), e.Message), short.Message), short.Quotas
	}
	if d.terms.NoVictims && d.request.mayEvict() {
		e.Message += "; it has evicted pods and been evicted in turn, so it evicts no more until some other pod ends"
	}
	if !all {
		result.Verdict = gang.Undecided
		e.Message += fmt.Sprintf("; its pods could take more than %d combinations of flavors, and not all were tried", mostOptions)
	}
	result.Plan = snapshot.Plan{Group: d.group}
	return result
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
