package room

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// An Outcome is what a search found.
type Outcome struct {
	// Result is Scheduled, Unschedulable or Undecided, unless the group is Idle. Its plan
	// waits for no pod that it can do without. Its Explanation, if it has one, is the
	// solver's: with the victims gone or, for a refusal, with every unit gone that may go.
	gang.Result
	// Idle is set if the group has no pod to place. The rest is then zero.
	Idle bool

	Victims []Unit
	Cost    Cost
	// Bound is at most the cost of any victims that would do. BoundRank is the ceiling of
	// its tier.
	Bound     Cost
	BoundRank int64
	// For has, for each victim, the pods that it was in the way of.
	For map[*snapshot.Pod][]string
}

// Least reports whether no victims cost less than those of o.
func (o *Outcome) Least() bool { return !o.Bound.cheaper(&o.Cost) }

// A Finder searches for room, and keeps scratch memory from one search to the next. The
// zero value is ready, and is safe for concurrent use.
type Finder struct {
	memory sync.Pool // of *memory
}

// Find chooses the victims, if any, for which a group starts. It places pods as the
// solver does, within the solver's budget, and never writes snap. Errors and deadlines
// are as for [gang.Solver.Solve].
func (f *Finder) Find(ctx context.Context, solver *gang.Solver, snap *snapshot.Snapshot, group *gang.Prepared, policy Policy) (Outcome, error) {
	engine := (*solve.Engine)(solver)
	meter := engine.Meter(ctx)
	s := &search{snap: snap, whatIf: &whatIf{engine: engine, meter: meter, base: snap, group: (*solve.Prepared)(group)}}
	compiled, err := s.compile()
	if err != nil {
		return Outcome{}, err
	}
	if compiled.Root == nil {
		compiled.Close()
		return Outcome{Idle: true}, nil
	}
	if len(compiled.Shortfalls) > 0 { // nobody gives way for a floor
		compiled.Close()
		return Outcome{Result: gang.Result{Verdict: gang.Unschedulable}}, nil
	}
	domains, err := compiled.Domains()
	if err != nil {
		compiled.Close()
		return Outcome{}, err
	}
	s.domains = usable(compiled.Problem, domains.All())
	m, ok := f.memory.Get().(*memory)
	if !ok {
		m = new(memory)
	}
	s.prepare(newGroup(compiled.Problem), policy, m)
	bound := s.exploreTiers()
	outcome := Outcome{Result: gang.Result{Verdict: gang.Undecided}}
	switch {
	case s.best.found() && s.whatIf.err == nil && !meter.Cancelled():
		outcome = s.finish(ctx, solver, group, bound)
	case meter.Err() == nil && !s.terms.allow(bound):
		outcome.Verdict, outcome.Explanation = gang.Unschedulable, s.explainRefusal(ctx, solver, group)
	}
	err = cmp.Or(s.whatIf.err, compiled.Devices.Failure())
	if err == nil && s.whatIf.meter.Cancelled() {
		err = s.whatIf.meter.Err()
	}
	// None of this is deferred: a hook's panic leaves the memory half written.
	compiled.Close()
	m.release()
	f.memory.Put(m)
	outcome.Work = outcome.Work.Add(gang.Work(meter.Tally()))
	outcome.Interrupted = outcome.Interrupted || meter.Err() != nil
	return outcome, err
}

// usable leaves out of some domains the nodes that no pod names, if each pod names its own.
func usable(p *problem.Problem, domains []*ledger.Domain) []*ledger.Domain {
	domains = together(p, domains)
	if !p.Confined() {
		return domains
	}
	var parts []*ledger.Domain
	for _, d := range domains {
		if nodes := p.NamedIn(d); len(nodes) > 0 {
			parts = append(parts, d.Only(nodes))
		}
	}
	return parts
}

// together divides some domains by each affinity that all pods have for each other and for no running
// pod. The first pod may go anywhere, and the rest must then join it.
func together(p *problem.Problem, domains []*ledger.Domain) []*ledger.Domain {
	for _, a := range p.Affinities {
		if !a.Empty() || slices.Contains(a.Owners, false) || slices.Contains(a.Providers, false) {
			continue
		}
		var parts []*ledger.Domain
		for _, d := range domains {
			parts = append(parts, d.Split(a.Keys...)...)
		}
		domains = parts
	}
	return domains
}

// A search is one call of Find. It chooses the tiers to explore, and makes the outcome.
type search struct {
	snap        *snapshot.Snapshot
	terminating []*Unit // the pods that snap has and whatIf.base has not
	domains     []*ledger.Domain

	policy Policy
	terms  *Terms
	memory *memory

	whatIf  *whatIf
	group   *group
	units   *unitTable
	devices *deviceCheck
	best    *incumbent
}

// compile takes away the terminating pods and compiles the group on what is left. Those
// that the group needs stay, as its own count for its quorum while they are there.
func (s *search) compile() (*solve.Search, error) {
	w := s.whatIf
	compiled, err := w.engine.Open(s.snap, w.group, w.meter)
	if err != nil {
		return nil, err
	}
	w.group = compiled.Prepared()
	for _, pod := range terminatingPods(s.snap, compiled.Problem) {
		if !compiled.Needs(pod) {
			reaches := anyShape(compiled.Problem, pod, compiled.Evictions().Reaches)
			s.terminating = append(s.terminating, &Unit{Pods: []*snapshot.Pod{pod}, hasDevices: compiled.Evictions().HasDevices(pod), reaches: reaches})
		}
	}
	if len(s.terminating) == 0 || len(compiled.Shortfalls) > 0 {
		return compiled, nil
	}
	compiled.Close()
	w.base = w.without(s.terminating)
	return w.engine.Open(w.base, w.group, w.meter)
}

// terminatingPods returns, in order of name, those that may bear on a problem.
func terminatingPods(snap *snapshot.Snapshot, p *problem.Problem) (pods []*snapshot.Pod) {
	if p.Root == nil {
		return nil
	}
	store, tag := ledger.Read(snap), ledger.Tag{Kind: ledger.Terminating, Text: ledger.Yes}
	nodes, all := p.Evictions().Relevant()
	if all {
		for _, t := range store.Tagged(tag) {
			pods = append(pods, t.Pod)
		}
		return pods
	}
	for _, slot := range nodes {
		pods = slices.AppendSeq(pods, store.TaggedOn(tag, slot))
	}
	slices.SortFunc(pods, podsByName)
	return pods
}

func podsByName(a, b *snapshot.Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (s *search) prepare(g *group, policy Policy, m *memory) {
	terms := policy.Begin(s.whatIf.base)
	// Nobody gives way for extra pods. Without a MinCount each pod is its own quorum.
	if g.Root.Quorum == 0 && g.Source.MinCount > 0 {
		terms.Ceilings = nil
	}
	s.group, s.policy, s.terms, s.memory = g, policy, &terms, m
	s.units = &unitTable{&m.units, policy, s.terms, g, s.whatIf}
	s.devices = newDeviceCheck(g, s.whatIf, policy, s.terms)
	s.best = &incumbent{terms: s.terms, group: g, whatIf: s.whatIf, condition: newConditionCheck(terms.Condition, s.units)}
}

// finish lets the extra pods take what room the best solution leaves.
func (s *search) finish(ctx context.Context, solver *gang.Solver, group *gang.Prepared, bound Cost) Outcome {
	w, best := s.whatIf, s.best.solution
	var o Outcome
	victims, placed := s.placeAll(ctx, solver, group, &o.Result)
	// A plan is owed even after the deadline. The solution's own has had its reprieve.
	if w.meter.Cancelled() || w.err != nil {
		return Outcome{}
	}
	w.meter = w.meter.Overtime()
	if placed == nil {
		victims, placed = best.victims, best.placement
		o.Verdict, o.Optimal, o.Plan, o.Explanation = gang.Scheduled, false, best.plan, gang.Explanation{}
		if o.Plan.Group == nil {
			o.Plan = w.adopt(w.without(victims), best.steps)
		}
	}
	// Victims came first, so that none is reprieved on the strength of a pod that is terminating.
	awaited := newReprieve(s.group, w.meter, s.snap, o.Plan, placed).needed(s.terminating, victims)
	if best.cost.less(&bound) { // the bound may be only for solutions that are better
		bound = best.cost
	}
	o.Plan, o.For = withEvictions(o.Plan, slices.Concat(victims, awaited)), s.group.beneficiaries(o.Plan, victims)
	o.Cost, o.Bound, o.BoundRank = s.terms.costOf(victims), bound, s.terms.tier(int(bound[Tier])).ceiling
	for _, u := range victims {
		o.Victims = append(o.Victims, Unit{Pods: slices.Clone(u.Pods), Rank: u.Rank}) // u is in s.memory
	}
	return o
}

// placeAll has the solver place the whole group with the best victims gone, on a fresh budget. It returns
// those that this plan needs and its placement, or nil if the solver failed or the deadline came first.
func (s *search) placeAll(ctx context.Context, solver *gang.Solver, group *gang.Prepared, result *gang.Result) ([]*Unit, placement) {
	w := s.whatIf
	fork := w.without(s.best.victims)
	if w.stopped() {
		return nil, nil
	}
	*result, w.err = solver.Solve(ctx, fork, group)
	if result.Verdict != gang.Scheduled {
		return nil, nil
	}
	placed := s.group.placementOf(result.Plan)
	// The best solution has every member of a gang that goes whole, so this is allowed.
	victims, _ := neededWithGangs(s.best.victims, func() *reprieve {
		return newReprieve(s.group, w.meter, w.base, result.Plan, placed).under(s.best.condition)
	})
	if w.stopped() {
		return nil, nil
	}
	return victims, placed
}

// explainRefusal says what the group would still lack without every unit that may go, other than
// those that its rules count. It takes time in proportion to those on the nodes that suit the group.
func (s *search) explainRefusal(ctx context.Context, solver *gang.Solver, group *gang.Prepared) gang.Explanation {
	if !s.terms.ExplainRefusal || len(s.terms.Ceilings) == 0 {
		return gang.Explanation{}
	}
	w, top := s.whatIf, len(s.terms.Ceilings)
	units := slices.DeleteFunc(s.tierSearch(top, top).nodes.unitsThatMatter(), s.group.counts)
	if len(units) == 0 {
		return gang.Explanation{}
	}
	result, err := solver.Solve(ctx, w.without(units), group)
	if err != nil || w.stopped() || result.Verdict != gang.Unschedulable { // the refusal stands without its figures
		return gang.Explanation{}
	}
	return result.Explanation
}

// withEvictions returns a plan that waits for the units, in order of name.
func withEvictions(plan snapshot.Plan, units []*Unit) snapshot.Plan {
	var pods []*snapshot.Pod
	for _, u := range units {
		pods = append(pods, u.Pods...)
	}
	slices.SortFunc(pods, podsByName)
	for _, pod := range pods {
		e := snapshot.Eviction{Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, Node: pod.Node}
		plan.WaitFor = append(plan.WaitFor, e)
		if !pod.Terminating {
			plan.Victims = append(plan.Victims, e)
		}
	}
	return plan
}
