package move

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// Drain returns the fewest moves that it finds which empty some nodes, in one wave. Pods on other nodes may move to make
// room. It never writes snap.
//
// An error is for a node that does not exist (a [*snapshot.Error]) or a cancelled context. A context that reaches its
// deadline gives the best result so far, marked as interrupted.
func Drain(ctx context.Context, snap *snapshot.Snapshot, nodes []string, options Options) (Result, error) {
	s, nodes, err := newDrain(ctx, snap, nodes, options)
	if err != nil {
		return Result{}, err
	}
	d := s.newDraft(nodes)
	forced := d.withUnits(d.leaving())
	if refusal := d.obstacle(forced); refusal != nil {
		return s.conclude(refused(true, refusal))
	}
	d.evict(forced)
	o := d.drain()
	if o.best == nil {
		return s.conclude(refused(o.proved || d.stranded(), o.refusal))
	}
	return s.conclude(Result{
		Verdict: gang.Scheduled, Plan: Plan{Drained: nodes, Waves: o.best.waves()}, Cost: Cost{Moves: len(o.best.movers)}, LowerBound: Cost{Moves: o.bound},
	})
}

// DrainInWaves is [Drain] for nodes whose pods the disruption budgets do not let go at once. Each wave takes as many as they
// allow, on the cluster as the one before leaves it. It does not look ahead, so a pod that finds no place after the first wave
// leaves it Undecided.
func DrainInWaves(ctx context.Context, snap *snapshot.Snapshot, nodes []string, options Options) (Result, error) {
	s, nodes, err := newDrain(ctx, snap, nodes, options)
	if err != nil {
		return Result{}, err
	}
	d := s.newDraft(nodes)
	for _, pod := range d.leaving() {
		if refusal := d.obstacle(d.withUnits([]*snapshot.Pod{pod})); refusal != nil {
			return s.conclude(refused(true, refusal))
		}
	}
	total := Result{Verdict: gang.Scheduled, Plan: Plan{Drained: nodes}, LowerBound: Cost{Moves: d.fewestInWaves()}}
	for len(d.leaving()) > 0 {
		for _, pod := range d.leaving() {
			if unit := d.withUnits([]*snapshot.Pod{pod}); d.obstacle(unit) == nil {
				d.evict(unit)
			}
		}
		o := d.drain()
		if o.best == nil {
			return s.conclude(refused(len(total.Plan.Waves) == 0 && (o.proved && !s.wavesMayHelp() || d.stranded()), o.refusal))
		}
		total.Plan.Waves, total.Cost.Moves = append(total.Plan.Waves, o.best.waves()...), total.Cost.Moves+len(o.best.movers)
		if o.proved && len(total.Plan.Waves) == 1 && o.bound > total.LowerBound.Moves && !s.wavesMayHelp() {
			total.LowerBound.Moves = o.bound
		}
		s.snap = o.best.now
		d = s.newDraft(nodes)
	}
	return s.conclude(total)
}

// newDrain also returns the nodes in order of name, each once.
func newDrain(ctx context.Context, snap *snapshot.Snapshot, nodes []string, options Options) (*search, []string, error) {
	s, err := newSearch(ctx, snap, options)
	if err != nil {
		return nil, nil, err
	}
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	for _, name := range nodes {
		if _, ok := snap.Node(name); !ok {
			return nil, nil, errNoNode(name)
		}
	}
	return s, nodes, nil
}

func errNoNode(name string) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: fmt.Sprintf("node %q", name), Detail: "does not exist"}
}

// leaving returns the pods that the closed nodes have in the caller's snapshot, and must lose.
func (d *draft) leaving() (pods []*snapshot.Pod) {
	for _, node := range d.closed {
		pods = append(pods, mustLeave(d.snap, node)...)
	}
	return pods
}

// fewestInWaves bounds the moves of any number of waves, in which a gang's extras can take turns.
func (d *draft) fewestInWaves() int {
	pods := map[*snapshot.Pod]bool{}
	for _, pod := range d.leaving() {
		for _, member := range d.withUnits([]*snapshot.Pod{pod}) {
			pods[member] = true
		}
	}
	return len(pods)
}

// wavesMayHelp reports whether several waves could do what one cannot: pass a budget, take turns within a gang, or
// change what an affinity or a spread counts.
func (s *search) wavesMayHelp() bool {
	for running := range ledger.Read(s.snap).Pods() {
		if pod := running.Pod; pod.EvictedBelow > 0 || problem.Ordered(constraintsOf(pod)) || len(s.budgets.Guarding(pod)) > 0 {
			return true
		}
	}
	return false
}

// A drainOutcome is the best wave that was found for some evicted pods, if any.
type drainOutcome struct {
	best *draft
	// No wave has fewer moves than bound. Proved is set if there is none better than the best, or none at all.
	bound  int
	proved bool
	// refusal is what the first attempt ran into.
	refusal *Refusal
}

// drain finds places for the pods that a draft has evicted, and leaves the draft as it is.
func (d *draft) drain() drainOutcome {
	o := drainOutcome{bound: len(d.movers)}
	d.meter.Within(d.meter.Left()/2, func() {
		wave := d.copy()
		if homeless := wave.settle(d.movers, chainDepth); homeless != nil {
			o.refusal = wave.nowhere(homeless)
		} else {
			o.best = wave.withoutNeedless(func(*draft) bool { return true })
		}
	})
	if o.proved = o.best != nil && len(o.best.movers) == o.bound; o.proved {
		return o
	}
	v := d.survey()
	if v == nil {
		return o
	}
	p, most := newProgram(v, ilp.New(d.meter)), o.bound+len(v.movable)
	if o.best != nil {
		most = len(o.best.movers) - 1
	}
	p.accept = func(wave *draft) budget.Answer {
		o.best = wave
		return budget.Yes
	}
	o.proved = p.build() && p.minimizeMoves(o.bound, most)
	if o.proved && o.best != nil {
		o.bound = len(o.best.movers)
	}
	return o
}

// stranded reports whether it is proved that the pods which a draft has evicted find no place, whatever else moves and in any number of
// waves. Either the open nodes lack some resource in all, or one pod fits none of them with every pod gone that may move.
func (d *draft) stranded() bool {
	needs := snapshot.Resources{snapshot.Pods: int64(len(d.movers))}
	for _, m := range d.movers {
		for resource, amount := range m.Requests {
			needs[resource] = wide.Add(needs[resource], amount)
		}
	}
	for resource, need := range needs {
		if _, byDevices := d.now.DeviceClassFor(resource); !byDevices && d.freeInAll(resource) < need {
			return true
		}
	}
	for _, r := range d.requestsOf(d.movers) {
		if len(r) > 1 || r[0].Group != "" || r.ordered() || d.meter.Spent() {
			continue
		}
		if group := d.prepare(d.now, r); group != nil && d.probe(r) == budget.No &&
			d.find((*gang.Prepared)(group), &policy{draft: d, overdraws: true}, chainShare).Verdict == gang.Unschedulable {
			return true
		}
	}
	return false
}
