package solve

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/muster/muster/internal/problem"
)

// greedy places units without ever proving anything. It shares a unit's pods among its
// children and domains, and leaves the choice of nodes to the filler.
type greedy struct {
	*state
	bounds    *bounds
	closeness *closeness
	ranker    *domainRanker
	filler    *filler

	strategy strategy  // that of the attempt under way
	allotted allotment // nil unless the strategy is matched
}

// A strategy is one way to be greedy.
type strategy struct {
	// toQuorum stops each unit at its quorum, so that one with pods to spare does not
	// take the room that another needs.
	toQuorum bool
	// easiestFirst suits a group that cannot have all its pods. It also ignores
	// nominations, in case they are what stands in the way.
	easiestFirst bool
	// quorumOnly does not go on once the quorum is reached.
	quorumOnly bool
	// testsTies tests the ties between claims at each pod, and not only at the end.
	testsTies bool
	// matched keeps exclusive sets to the domains that a matching gives them.
	matched bool
}

// appendStrategies appends those that can give different results for u.
func appendStrategies(all []strategy, u *unit) []strategy {
	all = append(all, strategy{})
	if u.Parent == nil && u.HasSets {
		all = append(all, strategy{matched: true})
	}
	elastic := len(u.Runs) > 0 && u.Least < u.Size
	if elastic || len(u.Runs)+len(u.Lots) > 1 || len(u.Demand) > 1 || len(u.Nominated) > 0 {
		all = append(all, strategy{toQuorum: true, easiestFirst: true})
	}
	if elastic {
		all = append(all, strategy{toQuorum: true})
	}
	return all
}

// mostStrategies is how many there are. A list of that size stays on the stack.
const mostStrategies = 4

// attempt places what it can of u in a domain that meets its requirement. The
// children that it starts reach their quorums, but u itself may fall short.
func (g *greedy) attempt(u *unit, d *domain, m strategy) {
	mark := len(g.Steps())
	g.strategy, g.allotted = m, nil
	if m.matched {
		g.allotted = g.allot(d)
	}
	g.begin(u, d)
	if m.toQuorum && !m.quorumOnly && g.started(u) {
		g.strategy.toQuorum = false
		g.descend(u, d, u.Levels)
	}
	if !m.testsTies && !g.Served() {
		g.Undo(mark)
		m.testsTies = true
		g.attempt(u, d, m)
	}
}

// wanted returns how many more pods u should be given. Under toQuorum
// that may be too few.
func (g *greedy) wanted(u *unit) int {
	switch {
	case !g.strategy.toQuorum:
		return u.Size - g.Placed(u)
	case g.started(u):
		return 0
	default:
		return max(u.Least-g.Placed(u), 1)
	}
}

// begin gives u its first pods, all in d.
func (g *greedy) begin(u *unit, d *domain) {
	if !g.mayStart(u, d) {
		return
	}
	if len(u.Nominated) > 0 && !g.strategy.easiestFirst {
		g.honourNominations(u, d)
	}
	mark := len(g.Steps())
	g.descend(u, d, u.Levels)
	if u.Balanced {
		g.balance(u, d, mark)
	}
}

// honourNominations starts the children that have nominations, and gives each
// nominated pod its node if that still fits.
func (g *greedy) honourNominations(u *unit, d *domain) {
	for _, run := range u.Runs {
		if len(run[0].Nominated) > 0 {
			g.fillRun(run, d, math.MaxInt)
		}
	}
	for _, lot := range u.Lots {
		for _, pod := range lot.Pods {
			slot, ok := g.Table.Slot(pod.NominatedNode)
			if !ok || !d.Contains(slot) {
				continue
			}
			if _, blocked := g.Obstacle(lot.Shape, slot); !blocked {
				g.Put(problem.Step{Lot: lot, Slot: slot, Count: 1})
			}
		}
	}
}

// fill adds pods of u anywhere in d, until it wants no more or has upTo.
func (g *greedy) fill(u *unit, d *domain, upTo int) {
	lots, runs := g.orderedLots(u, d), g.orderedRuns(u)
	for g.wanted(u) > 0 && g.meter.Err() == nil {
		before := g.Placed(u)
		for _, lot := range lots {
			if most := min(g.Left(lot), g.wanted(u), upTo-g.Placed(u)); most > 0 {
				g.filler.fillLot(lot, d, most, g.strategy.testsTies)
			}
		}
		for _, run := range runs {
			g.fillRun(run, d, upTo)
		}
		// Only under these two rules can placing one pod open a node to another.
		if g.Placed(u) == before || len(g.Affinities)+len(g.Spreads) == 0 {
			return
		}
	}
}

// orderedLots puts first the lots with the fewest places in d, or the most.
func (g *greedy) orderedLots(u *unit, d *domain) []*problem.Lot {
	if len(u.Lots) < 2 {
		return u.Lots
	}
	places := make(map[*problem.Lot]int, len(u.Lots))
	for _, lot := range u.Lots {
		shape, n := &g.Shapes[lot.Shape], math.MaxInt32
		for r, resource := range g.Resources {
			n = min(n, d.Holds(resource, shape.Requests[r]))
		}
		if shape.Restricted {
			n = g.Count(lot.Shape, shape.Among(d), n)
		}
		places[lot] = n
		if g.strategy.easiestFirst {
			places[lot] = -n
		}
	}
	return slices.SortedStableFunc(slices.Values(u.Lots), func(a, b *problem.Lot) int { return cmp.Compare(places[a], places[b]) })
}

func (g *greedy) orderedRuns(u *unit) [][]*unit {
	if len(u.Runs) < 2 || !g.strategy.easiestFirst {
		return u.Runs
	}
	runs := slices.Clone(u.Runs)
	slices.Reverse(runs)
	return runs
}

// fillRun starts and grows a run of twins within scope, until their parent wants
// no more or has upTo pods. Twins start in order, so those with pods come first.
func (g *greedy) fillRun(run []*unit, scope *domain, upTo int) {
	like, parent := run[0], run[0].Parent
	open := func() bool { return g.wanted(parent) > 0 && g.Placed(parent) < upTo && g.meter.Err() == nil }
	if !open() || g.strategy.toQuorum && like.Weight == 0 && parent.Quorum > 0 {
		return
	}
	next := sort.Search(len(run), func(i int) bool { return g.Placed(run[i]) == 0 })
	elastic := like.Least < like.Size && !g.strategy.toQuorum
	for i := 0; elastic && i < next && open(); i++ {
		if d := scope.Around(g.First(run[i]), like.Required...); d != nil {
			g.descend(run[i], d, like.Levels)
		}
	}
	if next == len(run) {
		return
	}

	// What a twin could not use the next cannot either, so each pass over the
	// parts goes on from where the last twin ended.
	parts := g.ranker.ranked(like, DomainsOf(like, scope).All(), max(like.Least, 1))
	for rest := parts; next < len(run) && open(); next++ {
		i := g.complete(run[next], each(rest), func(d *domain) { g.begin(run[next], d) })
		if i < 0 {
			break
		}
		rest = rest[i:]
	}
	if !elastic {
		return
	}
	slices.SortFunc(parts, roomiestFirst)
	for len(parts) > 0 && parts[0].mostPods >= max(like.Least, 1) && next < len(run) && open() {
		mark := len(g.Steps())
		g.begin(run[next], parts[0].domain)
		if g.started(run[next]) {
			next++
		} else {
			g.Undo(mark)
			parts = parts[1:]
		}
	}
}

// complete looks for one of the parts in which place gives u all that it wants,
// and returns its index, or -1. It takes the first, unless a later one spans
// fewer preferred domains. A part that fails has its mostPods corrected.
func (g *greedy) complete(u *unit, parts iter.Seq2[int, *part], place func(*domain)) int {
	mark, had, wanted := len(g.Steps()), g.Placed(u), g.wanted(u)
	best, bestSteps, bestSpans := -1, []problem.Step(nil), []int(nil)
	for i, p := range parts {
		if p.mostPods < wanted || g.meter.Err() != nil {
			continue
		}
		place(p.domain)
		if g.wanted(u) > 0 {
			p.mostPods = min(g.Placed(u)-had, wanted-1)
			g.Undo(mark)
			continue
		}
		spans := g.closeness.spans(u, g.Steps()[mark:])
		if len(spans) == 0 || spans[len(spans)-1] == 1 || p.nominated > 0 {
			return i
		}
		if best < 0 || slices.Compare(spans, bestSpans) < 0 {
			best, bestSteps, bestSpans = i, slices.Clone(g.Steps()[mark:]), spans
		}
		g.Undo(mark)
	}
	g.replay(bestSteps)
	return best
}

// each yields the parts with their indexes.
func each(parts []part) iter.Seq2[int, *part] {
	return func(yield func(int, *part) bool) {
		for i := range parts {
			if !yield(i, &parts[i]) {
				return
			}
		}
	}
}
