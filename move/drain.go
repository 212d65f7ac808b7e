package move

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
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
	return s.conclude(d.drain())
}

// DrainInWaves is [Drain] for nodes whose pods the disruption budgets do not let go at once. Each wave takes as many as they
// allow, on the cluster as the one before leaves it. It does not look ahead, so if there are several waves and a pod finds no
// place, the verdict is Undecided.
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
		wave := d.drain()
		if wave.Verdict != gang.Scheduled {
			if len(total.Plan.Waves) > 0 || !d.stranded() {
				wave.Verdict = gang.Undecided
			}
			return s.conclude(wave)
		}
		total.Plan.Waves, total.Cost.Moves = append(total.Plan.Waves, wave.Plan.Waves...), total.Cost.Moves+wave.Cost.Moves
		next := checker{snap: s.snap.Fork()}
		for _, node := range nodes {
			old, _ := next.snap.Node(node)
			s.fail(next.snap.SetNode(cordoned(*old)))
		}
		if err := next.applyWave(wave.Plan.Waves[0], false); err != nil {
			return Result{}, err
		}
		s.snap = next.snap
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

// drain finds places for the pods that a draft has evicted, and leaves the draft as it is.
func (d *draft) drain() Result {
	bound := len(d.movers)
	var best *draft
	var refusal *Refusal
	attempt := func(depth int) {
		wave := d.copy()
		homeless := wave.settle(slices.Clone(wave.movers), depth)
		if homeless == nil {
			best = wave.withoutNeedless(func(*draft) bool { return true })
		} else if refusal == nil {
			refusal = wave.nowhere(homeless)
		}
	}
	d.meter.Within(d.meter.Left()/2, func() { attempt(chainDepth) })
	proved := best != nil && len(best.movers) == bound
	if v := d.surveyUnless(proved); v != nil {
		p, most := newProgram(v, ilp.New(d.meter)), bound+len(v.movable)
		if best != nil {
			most = len(best.movers) - 1
		}
		p.accept = func(wave *draft) budget.Answer {
			best = wave
			return budget.Yes
		}
		proved = p.build() && p.minimizeMoves(bound, most)
	}
	if best == nil {
		return refused(proved || d.stranded(), refusal)
	}
	if proved {
		bound = len(best.movers)
	}
	return Result{Verdict: gang.Scheduled, Plan: Plan{Drained: d.closed, Waves: best.waves()}, Cost: Cost{Moves: len(best.movers)}, LowerBound: Cost{Moves: bound}}
}

func (d *draft) surveyUnless(proved bool) *survey {
	if proved {
		return nil
	}
	return d.survey()
}

// stranded reports whether it is proved that the pods which a draft has evicted find no place, whatever else moves and in any number of
// waves. Either the open nodes lack some resource in all, or one pod fits none of them with every pod gone that may move.
func (d *draft) stranded() bool {
	needs := snapshot.Resources{}
	for _, m := range d.movers {
		for resource, amount := range m.Requests {
			needs[resource] += amount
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
		fits := false
		d.try(func() bool { fits = d.place(r) == budget.Yes; return false })
		if group := d.prepare(d.now, r); !fits && group != nil && d.find((*gang.Prepared)(group), &policy{draft: d, overdraws: true}, chainShare).Verdict == gang.Unschedulable {
			return true
		}
	}
	return false
}
