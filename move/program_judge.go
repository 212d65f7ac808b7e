package move

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// judge evicts the units of a point, and places their pods under every rule. It first lets the solver choose the nodes, as
// that follows the pods' preferences, and then takes those of the point.
func (p *program) judge(point []int64) ilp.Ruling {
	wave, blame := p.evictAt(point)
	requests := wave.requestsOf(wave.movers)
	if len(requests) == 1 && wave.probe(requests[0]) == budget.No {
		return ilp.Ruling{Answer: budget.No, Blame: blame}
	}
	if greedy := wave.copy(); greedy.settle(greedy.movers, 0) == nil && p.accept(greedy) == budget.Yes {
		return ilp.Ruling{Answer: budget.Yes}
	}
	nodes, chooses := map[*mover]int{}, false
	for _, k := range p.kinds {
		movers := slices.DeleteFunc(slices.Clone(wave.movers), func(m *mover) bool { return p.kindOf[m.Pod] != k })
		chooses = chooses || k.chooses && len(movers) > 0
		for i, pods := range p.arrivals[k.id].on {
			for n := pods.At(point); n > 0; n-- {
				nodes[movers[0]], movers = i, movers[1:]
			}
			if pods.At(point) > 0 { // the sum is fixed, so these fix the rest
				blame = append(blame, pods[0].Var)
			}
		}
	}
	for before := -1; len(requests) != before; {
		before = len(requests)
		requests = slices.DeleteFunc(requests, func(r request) bool { return p.adopt(wave, r, nodes) })
	}
	answer := budget.No
	if len(requests) == 0 {
		answer = p.accept(wave)
	}
	if answer == budget.No && (chooses || p.meter.Spent() || p.stopped()) {
		answer = budget.Unknown
	}
	return ilp.Ruling{Answer: answer, Blame: blame}
}

// evictAt returns a draft with the nodes of a point closed and its units evicted, and the variables that say which.
func (p *program) evictAt(point []int64) (wave *draft, decided []ilp.Var) {
	wave = p.copy()
	for i, node := range p.nodes {
		if closes, ok := p.closes[i]; ok {
			decided = append(decided, closes)
			if point[closes] > 0 {
				wave.close(node.Name)
			}
		}
	}
	var pods []*snapshot.Pod
	for _, unit := range p.units {
		out := p.out[unit[0].Pod]
		decided = append(decided, out)
		for i := 0; point[out] > 0 && i < len(unit); i++ {
			pods = append(pods, unit[i].Pod)
		}
	}
	wave.evict(pods)
	return wave, decided
}

// adopt places the pods of a request on the given nodes, with devices and volumes and in an order that the rules allow.
func (p *program) adopt(wave *draft, r request, nodes map[*mover]int) (placed bool) {
	p.meter.Spend(placeSteps * len(r))
	p.with(p.engine.Open, wave.now, p.prepare(wave.now, r), func(s *solve.Search) {
		var steps []problem.Step
		for _, lot := range s.Lots {
			for _, pod := range lot.Pods {
				m := r[slices.IndexFunc(r, func(m *mover) bool { return m.Name == pod.Name })]
				steps = append(steps, problem.Step{Lot: lot, Slot: p.slots[nodes[m]], Count: 1})
			}
		}
		if adopted, _ := s.Adopt(steps); adopted {
			plan, ok := s.Plan()
			placed = ok && wave.bind(r, plan)
		}
	})
	return placed
}
