package gang

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// Prepared is a group that is ready for any number of decisions, on any
// snapshots and from any goroutines.
type Prepared struct{ group *problem.Group }

// Prepare validates a group and gathers its pods into shapes, in O(n log n) for n
// pods. The group must not be modified afterwards, except for its Conditions.
func Prepare(group *snapshot.PodGroup) (*Prepared, error) {
	g, err := problem.Prepare(group)
	if err != nil {
		return nil, err
	}
	return &Prepared{g}, nil
}

// Group returns the group that p was prepared from.
func (p *Prepared) Group() *snapshot.PodGroup { return p.group.Source }

// A Solver places groups on the room that is free. It is safe for concurrent
// use, and keeps scratch memory from one decision to the next.
type Solver struct {
	options Options
	scratch sync.Pool // of *solve.Scratch
}

// New returns a solver.
func New(options Options) *Solver { return &Solver{options: options} }

// Solve decides where the pending members of a group go. It never writes snap.
//
// A group that does not fit is a result. An error is for a group that cannot be
// judged (a [*snapshot.Error]) or a cancelled context. A context that reaches
// its deadline gives the best result so far, marked as interrupted.
func (s *Solver) Solve(ctx context.Context, snap *snapshot.Snapshot, group *Prepared) (Result, error) {
	if snap == nil || group == nil || group.group == nil {
		return Result{}, &snapshot.Error{Code: snapshot.ErrInvalid, Object: "decision", Detail: "needs a snapshot and a prepared group"}
	}
	scratch, ok := s.scratch.Get().(*solve.Scratch)
	if !ok {
		scratch = new(solve.Scratch)
	}
	options := problem.Options{Scratch: &scratch.Problem}
	if filter := s.options.Filter; filter != nil {
		options.Filter, options.FilterLabels = filter.Allows, filter.Labels()
	}
	p, err := group.group.Compile(snap, options)
	if err != nil {
		return Result{}, err
	}
	result, err := s.decide(ctx, p, scratch)
	// Not deferred: scratch that a hook's panic left half written must be dropped.
	p.Release()
	s.scratch.Put(scratch)
	return result, err
}

func (s *Solver) decide(ctx context.Context, p *problem.Problem, scratch *solve.Scratch) (Result, error) {
	enforced, err := s.enforced(p)
	if err != nil {
		return Result{}, err
	}
	result := Result{Plan: snapshot.Plan{Group: p.Source}, Enforced: enforced}
	meter := budget.New(ctx, max(cmp.Or(s.options.Budget, DefaultBudget), 0))
	if p.Root == nil {
		result.Verdict, result.Explanation = explainAbsence(p)
		result.Optimal = result.Verdict == Scheduled
	} else if err := s.place(solve.New(p, s.policy(), meter, scratch), meter, &result); err != nil {
		return Result{}, err
	}
	if err := meter.Err(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return Result{}, err
	}
	return result, nil
}

func (s *Solver) place(search *solve.Search, meter *budget.Meter, result *Result) error {
	domains, err := s.domains(search)
	if err != nil {
		return err
	}
	outcome := search.Decide(domains)
	result.Steps = meter.Used()
	if outcome.Domain != nil {
		result.Verdict, result.Optimal, result.Plan.Bindings = Scheduled, outcome.Proved, search.Bindings()
		result.Explanation = explainPlacement(search.Problem, outcome)
	} else {
		if result.Verdict = Undecided; outcome.Proved {
			result.Verdict = Unschedulable
		}
		result.Explanation = explainRefusal(search, domains, result.Verdict, meter)
	}
	result.Interrupted = meter.Err() != nil
	return nil
}

// enforced returns the constraints that are left to the caller, or an error if
// there is one that the caller has not taken on.
func (s *Solver) enforced(p *problem.Problem) (names []string, err error) {
	for _, u := range p.Unsupported {
		if !slices.Contains(s.options.Enforced, u.Constraint) {
			return nil, &snapshot.Error{
				Code: snapshot.ErrUnsupported, Object: p.Object("pod", u.Pod),
				Detail: fmt.Sprintf("the constraint %q is not supported", u.Constraint),
			}
		}
		names = append(names, u.Constraint)
	}
	slices.Sort(names)
	return names, nil
}

// policy turns the scorers into a policy, in which the built-in ones need no calls.
func (s *Solver) policy() (policy solve.Policy) {
	switch scorer := s.options.NodeScorer.(type) {
	case nil, score.Pack:
	case score.Spread:
		policy.Roomiest = true
	default:
		policy.ScoreNode = func(pod *snapshot.Pod, before, after solve.View) int64 {
			return scorer.ScoreNode(pod, score.Node(before), score.Node(after))
		}
	}
	switch scorer := s.options.DomainScorer.(type) {
	case nil, score.Pack:
	default:
		policy.ScoreDomain = func(before, after *ledger.Domain) int64 {
			return scorer.ScoreDomain((*topology.Domain)(before), (*topology.Domain)(after))
		}
	}
	return policy
}

func (s *Solver) domains(search *solve.Search) ([]*ledger.Domain, error) {
	root := search.Root
	if s.options.Domains == nil {
		return search.DomainsOf(root, search.Cluster), nil
	}
	var domains []*ledger.Domain
	for _, listed := range s.options.Domains.Domains((*topology.Domain)(search.Cluster), search.Source, slices.Clone(root.Required)) {
		d := (*ledger.Domain)(listed)
		if d == nil || d.Table() != search.Table || slices.ContainsFunc(root.Required, func(key string) bool { return !d.Fixes(key) }) {
			return nil, &snapshot.Error{
				Code: snapshot.ErrInvalid, Object: search.Object("group", root.Group),
				Detail: "the DomainEnumerator returned a domain that was not split from the given cluster by the given keys",
			}
		}
		domains = append(domains, d)
	}
	return search.Pinned(domains), nil
}
