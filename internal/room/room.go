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
	// KeepTerminating leaves terminating pods their room, so that no plan waits for them.
	KeepTerminating bool

	memory sync.Pool // of *memory
}

// Find chooses the victims, if any, for which a group starts. It places pods as the
// solver does, within the solver's budget, and never writes snap. Errors and deadlines
// are as for [gang.Solver.Solve].
func (f *Finder) Find(ctx context.Context, solver *gang.Solver, snap *snapshot.Snapshot, group *gang.Prepared, policy Policy) (Outcome, error) {
	engine := (*solve.Engine)(solver)
	meter := engine.Meter(ctx)
	s := &search{snap: snap, whatIf: &whatIf{engine: engine, meter: meter, base: snap, group: (*solve.Prepared)(group)}}
	compiled, err := s.compile(f.KeepTerminating)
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
func (s *search) compile(keepTerminating bool) (*solve.Search, error) {
	w := s.whatIf
	compiled, err := w.engine.Open(s.snap, w.group, w.meter)
	if err != nil {
		return nil, err
	}
	w.group = compiled.Prepared()
	if keepTerminating {
		return compiled, nil
	}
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
