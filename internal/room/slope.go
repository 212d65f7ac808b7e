package room

import "slices"

// mostSlopes bounds the estimates that scaleSlopes asks for.
const mostSlopes = 8

// scaleSlopes returns units on several nodes that are worth taking for the costliest need of a domain. A share is too
// low for a unit of which few nodes are used, so it estimates again with each victim's cost shared among
// the nodes that did use it. Every other time the other units are charged in full. This is slope scaling
// (Kim and Pardalos, 1999).
func (t *tierSearch) scaleSlopes(d *domain) (best []*Unit) {
	x, layout, least := t.estimates, t.boundLayout(d.need), impossible()
	var seen []Cost
	var shared []*Unit
	for len(seen) < mostSlopes {
		e, ok := x.estimate(d.Nodes(), d.need, layout)
		if !ok || !e.weight.possible() {
			break
		}
		victims, uses := e.victims()
		cost := t.terms.costOf(victims)
		cost[Violations] = 0 // which are for the builder to avoid
		if slices.Contains(seen, cost) {
			break
		}
		if cost.less(&least) {
			best, least = victims, cost
		}
		shared = append(shared[:0], x.shared...)
		for _, u := range shared {
			if uses[u] > 0 || len(seen)%2 == 1 {
				u.sharers = max(uses[u], 1)
			}
		}
		seen = append(seen, cost)
	}
	for _, u := range shared {
		u.sharers = 0
	}
	return harmless(best)
}

// harmless returns those of some units that span nodes and add no violation to the ones before.
func harmless(units []*Unit) (kept []*Unit) {
	for _, u := range units {
		if u.nodes > 1 && u.marginal()[Violations] == 0 {
			u.use(1)
			kept = append(kept, u)
		}
	}
	for _, u := range kept {
		u.use(-1)
	}
	return kept
}
