package move

import (
	"cmp"
	"context"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// MakeRoom returns the fewest moves that it finds after which a group reaches its quorum, and the plan that then starts the
// group. Extra pods take what room is left. Only pods of no higher priority than the group's move, and none does unless it is
// proved that the group does not fit as the cluster is. It never writes snap.
//
// Quota is not decided: pass one of the alternatives from quota.Admit. Errors and deadlines are as for [gang.Solver.Solve].
func MakeRoom(ctx context.Context, snap *snapshot.Snapshot, group *snapshot.PodGroup, options Options) (Result, error) {
	prepared, err := gang.Prepare(group)
	if err != nil {
		return Result{}, err
	}
	s, err := newSearch(ctx, snap, options)
	if err != nil {
		return Result{}, err
	}
	asIs, err := (*gang.Solver)(s.engine).Solve(ctx, snap, prepared)
	if err != nil {
		return Result{}, err
	}
	result := Result{Verdict: asIs.Verdict, Group: asIs}
	switch asIs.Verdict {
	case gang.Scheduled:
	case gang.Unschedulable:
		result = (&roomSearch{search: s, group: prepared}).run(asIs)
	default:
		result.Refusal.Message = asIs.Explanation.Message
	}
	if result.Verdict == gang.Scheduled {
		result.Plan.Group = result.Group.Plan
	}
	s.meter.Charge(asIs.Work.Steps)
	result, err = s.conclude(result)
	result.Interrupted = result.Interrupted || result.Group.Interrupted
	result.Group.Interrupted, result.Group.Work.Steps = result.Interrupted, result.Steps
	return result, err
}

// A roomSearch is one call of MakeRoom, for a group that does not fit.
type roomSearch struct {
	*search
	group *gang.Prepared
	// frozen is the group with the shapes that it has among all running pods.
	frozen *solve.Prepared

	// best leaves room for the group, which plan takes.
	best  *draft
	plan  snapshot.Plan
	bound int
	// refusal is what the first attempt ran into.
	refusal *Refusal
}

const (
	// findShare is what the steps that are left are divided by for each search for the group's room.
	findShare = 8
	// roomAttempts is how many of those are tried at each depth.
	roomAttempts = 8
)

func (s *roomSearch) run(asIs gang.Result) Result {
	s.ceiling = s.group.Group().Priority
	var helped bool
	s.with(s.engine.Open, s.snap, (*solve.Prepared)(s.group), func(compiled *solve.Search) {
		s.frozen, s.needed = compiled.Prepared(), compiled.Needs
		helped = s.mayBeHelped(compiled)
	})
	p := &policy{draft: s.newDraft(nil), explains: true}
	first := p.find(s.group, p, findShare)
	proved := first.Verdict == gang.Unschedulable && !helped
	if proved {
		s.refusal = s.explain(p, &first)
	} else {
		if s.bound = 1; !helped {
			s.bound = max(int(first.Bound[room.Pods]), 1)
		}
		s.meter.Within(s.meter.Left()/2, func() { s.displaceGreedily(first) })
		proved = s.solved() || s.searchExactly()
	}
	if s.best == nil {
		result := refused(proved, s.refusal)
		result.Group = asIs
		result.Group.Verdict = result.Verdict
		result.Group.Explanation.Message += "; " + result.Refusal.Message
		return result
	}
	if proved {
		s.bound = len(s.best.movers)
	}
	return Result{
		Verdict: gang.Scheduled, Plan: Plan{Waves: s.best.waves()}, Group: s.startWhole(asIs),
		Cost: Cost{Moves: len(s.best.movers)}, LowerBound: Cost{Moves: s.bound},
	}
}

// mayBeHelped reports whether the group's affinity or spread counts a pod that may move. Such a pod can open a node to the group by
// coming, and the search for room, which knows only that pods go, then proves nothing.
func (s *roomSearch) mayBeHelped(compiled *solve.Search) bool {
	if !compiled.Ordered() {
		return false
	}
	for running := range ledger.Read(s.snap).Pods() {
		for shape := range compiled.Shapes {
			if compiled.Evictions().CountedBy(running.Pod, shape) && running.Pod.Node != "" && s.pin(running.Pod) == "" {
				return true
			}
		}
	}
	return false
}

func (s *roomSearch) solved() bool { return s.best != nil && len(s.best.movers) <= s.bound }

// displaceGreedily takes the fewest pods that would make room, and if some find no place, the fewest without those. It
// does so first with no other moves, and then lets them displace others.
func (s *roomSearch) displaceGreedily(first room.Outcome) {
	for _, depth := range []int{0, chainDepth} {
		p, found := &policy{}, first
		for range roomAttempts {
			if found.Verdict != gang.Scheduled || s.best != nil && int(found.Cost[room.Pods]) >= len(s.best.movers) {
				break
			}
			p.draft = s.newDraft(nil)
			if p.displace(&found, p, depth, func(plan snapshot.Plan) bool { return p.now.Apply(plan) == nil }) {
				s.consider(p.draft, found.Plan)
				break
			}
			if s.refusal == nil {
				s.refusal = s.homeless(&found)
			}
			if s.meter.Spent() {
				return
			}
			found = p.find(s.group, p, findShare)
		}
	}
}

// consider keeps a draft if it is the best. The draft has the group bound by a plan, before its own placements.
func (s *roomSearch) consider(d *draft, plan snapshot.Plan) {
	if d, _ = d.inOrder(); d == nil {
		return
	}
	withGroup := func(d *draft) bool { return d.now.Verify(plan) == nil }
	if d = d.withoutNeedless(withGroup); d != nil && (s.best == nil || len(d.movers) < len(s.best.movers)) {
		s.best, s.plan = d, plan
	}
}

// homeless names a victim of an outcome that finds no place beside the group, or returns nil.
func (s *roomSearch) homeless(found *room.Outcome) *Refusal {
	d := s.newDraft(nil)
	movers := d.evict(d.withUnits(victimsOf(found)))
	if d.now.Apply(found.Plan) != nil {
		return nil
	}
	if movers = d.settle(movers, 0); movers == nil {
		return nil
	}
	refusal := d.nowhere(movers)
	refusal.Message = "if the fewest pods made way, " + refusal.Message
	return refusal
}

// explain says why no pods that may move make room.
func (s *roomSearch) explain(p *policy, refused *room.Outcome) *Refusal {
	if len(p.totals) > 0 {
		soft := &policy{draft: p.draft, overdraws: true}
		if found := p.find(s.group, soft, findShare); found.Verdict == gang.Scheduled {
			if refusal := p.overBudget(victimsOf(&found)); refusal != nil {
				return refusal
			}
		}
	}
	refusal := &Refusal{Message: "no pods that may move, of its priority or lower, would make room"}
	if why := refused.Explanation.Message; why != "" {
		refusal.Message = "with every pod gone that may move, " + why
	}
	if p.pinned != nil {
		pin := pinned(p.pinned, s.pin(p.pinned))
		refusal.Message, refusal.Namespace, refusal.Pod = refusal.Message+"; "+pin.Message, pin.Namespace, pin.Pod
	}
	return refusal
}

// searchExactly tries the group in each of its domains, and reports whether no plan is better than the best.
func (s *roomSearch) searchExactly() (proved bool) {
	v := s.newDraft(nil).survey()
	if v == nil {
		return false
	}
	s.with(s.engine.OpenUnordered, v.vacated, s.frozen, func(compiled *solve.Search) {
		domains, err := compiled.Domains()
		if err != nil {
			s.fail(err)
			return
		}
		// A first round with a small share each mostly finds the best, which ends the others early.
		open := domains.All()
		for _, share := range []int64{4, 1} {
			rest := open
			for open = nil; len(rest) > 0 && !s.solved(); rest = rest[1:] {
				s.meter.Within(s.meter.Left()/share/int64(len(rest)), func() {
					if !s.searchDomain(v, compiled, rest[0]) {
						open = append(open, rest[0])
					}
				})
			}
		}
		proved = len(open) == 0
	})
	return proved && !s.stopped() || s.solved()
}

func (s *roomSearch) searchDomain(v *survey, compiled *solve.Search, d *domain) (proved bool) {
	outline := compiled.Outline(d, d.Nodes())
	if outline == nil {
		return !s.meter.Spent() && compiled.Devices.Sure()
	}
	p := newProgram(v, outline.Model)
	p.addPending(compiled, outline)
	p.accept = func(wave *draft) (answer budget.Answer) {
		answer = budget.Unknown
		s.with(s.engine.Open, wave.now, (*solve.Prepared)(s.group), func(c *solve.Search) {
			if answer = c.Start(d.In(c.Table)); answer != budget.Yes {
				return
			}
			plan, ok := c.Plan()
			if ok && wave.now.Verify(plan) == nil {
				s.best, s.plan = wave, plan
			} else {
				answer = budget.Unknown
			}
		})
		return answer
	}
	most := len(v.movable)
	if s.best != nil {
		most = len(s.best.movers) - 1
	}
	return p.build() && p.minimizeMoves(s.bound, most)
}

// startWhole has the solver place the whole group in the room of the best draft. It falls back on the
// plan that the room was made for.
func (s *roomSearch) startWhole(asIs gang.Result) gang.Result {
	result, err := (*gang.Solver)(s.engine).Solve(s.meter.Context(), s.best.now, s.group)
	s.meter.Charge(result.Work.Steps)
	s.err = cmp.Or(s.err, err)
	if result.Verdict != gang.Scheduled || s.best.now.Verify(result.Plan) != nil {
		result = gang.Result{Verdict: gang.Scheduled, Plan: s.plan, Enforced: asIs.Enforced, Interrupted: result.Interrupted}
		result.Explanation = gang.Explanation{Group: s.plan.Group.Name, Message: counted(len(s.plan.Bindings), "pod") + " for the quorum"}
	}
	result.Explanation.Message += ", after moving " + counted(len(s.best.movers), "pod")
	return result
}
