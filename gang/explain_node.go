package gang

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// A NodeExplanation says what use a group can make of one node, without evictions.
type NodeExplanation struct {
	// Fits has an entry for each set of alike pods. It is empty if the group has no pod
	// to place, as when it is Waiting.
	Fits []Fit
	// Refusal is set if the group requires a topology, and no placement was found in the
	// node's domain.
	Refusal *Explanation
}

// A Fit says how some pending pods that no rule tells apart fare on a node, while none of
// the group's other pending pods is placed.
type Fit struct {
	// Message is all of it in one clause, of which the node is the subject. Its wording may change.
	Message string

	Node string
	// Pod is the first of Alike pods, of which the node Takes so many.
	Pod          string
	Alike, Takes int
	// Obstacles are all the rules that keep one more off the node, and Shortages the
	// resources of which that one finds too little.
	Obstacles []Obstacle
	Shortages []Shortage
}

// ExplainNode says why the pending members of a group cannot use a node, or that they can.
// For a group that requires a topology it costs a decision in the node's domain. Its errors are
// those of [Solver.Solve], and a [snapshot.ErrInvalid] for a node that snap lacks.
func (s *Solver) ExplainNode(ctx context.Context, snap *snapshot.Snapshot, group *Prepared, node string) (NodeExplanation, error) {
	return withSearch(ctx, s, snap, group, func(search *solve.Search, meter *budget.Meter) (e NodeExplanation, err error) {
		slot, ok := ledger.Read(snap).Slot(node)
		if !ok {
			return e, &snapshot.Error{Code: snapshot.ErrInvalid, Object: fmt.Sprintf("node %q", node), Detail: "does not exist"}
		}
		if search.Root == nil {
			return e, nil
		}
		for _, lots := range alikeLots(search.Problem, slot) {
			e.Fits = append(e.Fits, fit(search.Problem, lots, slot))
		}
		e.Refusal, err = refusalAround(search, slot, meter)
		if err != nil {
			return e, err
		}
		return e, search.Devices.Failure()
	})
}

// NearestNode returns the node that comes nearest to taking a pending member of a group, such as
// the Pod of an [Explanation]. That is the one with the fewest obstacles other than resources, then
// the least shortage relative to the pod's requests, then the first by name. It returns nil if the pod on
// its own fits some node, if it is not one to place, or if there is no node. It tests each node once.
func (s *Solver) NearestNode(ctx context.Context, snap *snapshot.Snapshot, group *Prepared, pod string) (*Fit, error) {
	return withSearch(ctx, s, snap, group, func(search *solve.Search, meter *budget.Meter) (*Fit, error) {
		i := slices.IndexFunc(search.Lots, func(lot *problem.Lot) bool {
			return slices.ContainsFunc(lot.Pods, func(p *snapshot.Pod) bool { return p.Name == pod })
		})
		if i < 0 || len(search.Cluster.Nodes()) == 0 {
			return nil, nil
		}
		slot, fits := nearestNode(search.Problem, search.Lots[i], meter)
		if fits {
			return nil, search.Devices.Failure()
		}
		nearest := fit(search.Problem, search.Lots[i:i+1], slot)
		return &nearest, search.Devices.Failure()
	})
}

// withSearch opens a search for one question. An answer that the context cut short would
// mislead, so a deadline is an error too.
func withSearch[T any](ctx context.Context, s *Solver, snap *snapshot.Snapshot, group *Prepared, ask func(*solve.Search, *budget.Meter) (T, error)) (none T, _ error) {
	engine := (*solve.Engine)(s)
	meter := engine.Meter(ctx)
	search, err := engine.Open(snap, (*solve.Prepared)(group), meter)
	if err != nil {
		return none, err
	}
	answer, err := ask(search, meter)
	search.Close()
	if err == nil {
		err = meter.Err()
	}
	if err != nil {
		return none, err
	}
	return answer, nil
}

// alikeLots gathers the lots that fare alike on a node, so that a thousand segments are explained once.
func alikeLots(p *problem.Problem, slot ledger.Slot) (sets [][]*problem.Lot) {
	type likeness struct {
		shape   int
		outside string
	}
	index := map[likeness]int{}
	for _, lot := range p.Lots {
		key := likeness{lot.Shape, keyOutside(p, lot.Unit, slot)}
		if _, ok := index[key]; !ok {
			index[key], sets = len(sets), append(sets, nil)
		}
		sets[index[key]] = append(sets[index[key]], lot)
	}
	return sets
}

// keyOutside returns a key, required by u or a unit above it, by which a node is in no domain
// that the unit may use. It returns "" if there is none.
func keyOutside(p *problem.Problem, u *problem.Unit, slot ledger.Slot) string {
	for ; u != nil; u = u.Parent {
		for _, key := range u.Required {
			column := p.Table.Column(key)
			if label := column.Of(slot); label == ledger.NoLabel || len(u.Bound) > 0 && label != column.Of(u.Bound[0]) {
				return key
			}
		}
	}
	return ""
}

// fit puts alike pods on a node until one meets an obstacle, and takes them off again.
func fit(p *problem.Problem, lots []*problem.Lot, slot ledger.Slot) Fit {
	f := Fit{Node: p.Node(slot).Name, Pod: lots[0].Pods[0].Name}
	for _, lot := range lots {
		f.Alike += len(lot.Pods)
		for len(f.Obstacles) == 0 && p.Left(lot) > 0 {
			f.Obstacles = obstaclesOn(p, lot, slot)
			if len(f.Obstacles) == 0 {
				p.Put(problem.Step{Lot: lot, Slot: slot, Count: 1})
				f.Takes++
			}
		}
	}
	if f.Takes < f.Alike {
		f.Shortages = appendShortages(nil, p, lots[0].Shape, slot)
	}
	p.Undo(0)
	f.Message = f.sentence()
	return f
}

func obstaclesOn(p *problem.Problem, lot *problem.Lot, slot ledger.Slot) (all []Obstacle) {
	if key := keyOutside(p, lot.Unit, slot); key != "" {
		all = append(all, Obstacle{Rule: RuleTopology, Subject: key, Nodes: 1})
	}
	for reason := range p.Obstacles(lot.Shape, slot) {
		reason = p.ReasonFor(lot.Pods[0].Name, lot.Shape, reason)
		if o := (Obstacle{Rule: Rule(reason.Rule), Subject: reason.Subject, Nodes: 1}); !slices.Contains(all, o) {
			all = append(all, o)
		}
	}
	return all
}

// appendShortages appends those of one more pod of a shape on a node.
func appendShortages(all []Shortage, p *problem.Problem, shape int, slot ledger.Slot) []Shortage {
	for r, need := range p.Shapes[shape].Requests {
		resource := p.Resources[r]
		if free := max(resource.Free(slot)-p.Taken(slot).Of(resource), 0); free < need {
			all = append(all, Shortage{resource.Name(), need, free})
		}
	}
	return all
}

// nearestNode stops at the first node that a pod of the lot fits. The cluster must have a node.
func nearestNode(p *problem.Problem, lot *problem.Lot, meter *budget.Meter) (nearest ledger.Slot, fits bool) {
	var (
		fewest    int
		least     float64
		shortages []Shortage
	)
	for i, slot := range p.Cluster.Nodes() {
		shortages = appendShortages(shortages[:0], p, lot.Shape, slot)
		short := 0.0
		for _, s := range shortages {
			short += float64(s.Need-s.Free) / float64(s.Need)
		}
		if i > 0 && fewest == 0 && short >= least { // it cannot come nearer, whatever the rules say
			continue
		}
		rules := len(obstaclesOn(p, lot, slot)) - len(shortages)
		if i == 0 || rules < fewest || rules == fewest && short < least {
			nearest, fewest, least = slot, rules, short
		}
		if fewest == 0 && least == 0 || !meter.Tick(16) {
			break
		}
	}
	return nearest, fewest == 0 && least == 0
}

// refusalAround returns nil if the group requires no domain, or starts in that of a node.
func refusalAround(search *solve.Search, slot ledger.Slot, meter *budget.Meter) (*Explanation, error) {
	if len(search.Root.Required) == 0 || keyOutside(search.Problem, search.Root, slot) != "" {
		return nil, nil
	}
	domains, err := search.Domains()
	if err != nil {
		return nil, err
	}
	domains = domains.Containing(slot)
	outcome := search.Decide(domains)
	if outcome.Domain != nil {
		return nil, nil
	}
	refusal := explainRefusal(search, domains, verdictOfRefusal(outcome), meter)
	return &refusal, nil
}
