package room

import (
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// An estimate is the lightest way to make room for some pods of one size.
type estimate struct {
	weight      Cost // impossible if there is none
	assignments []assignment
}

// victims returns those of e, and how many of its nodes each goes from.
func (e *estimate) victims() (units []*Unit, uses map[*Unit]int) {
	uses = map[*Unit]int{}
	for _, a := range e.assignments {
		for _, u := range a.units {
			if uses[u] == 0 {
				units = append(units, u)
			}
			uses[u]++
		}
	}
	return units, uses
}

// An estimator combines the curves of nodes into estimates.
type estimator struct {
	combiner
	nodes  *nodeTable
	curves *curveTable

	// These are for one estimate.
	need   need
	layout *layout
	// spans has the units on several nodes that have a site of their own, with how many of the nodes they are on.
	spans map[*Unit]int
	// shared has the other units on several nodes, some more than once.
	shared []*Unit
}

// estimate finds room for a need on some nodes, beside what the draft has there. It returns false
// if the budget does not allow that.
func (x *estimator) estimate(slots []ledger.Slot, need need, layout *layout) (estimate, bool) {
	x.need, x.layout, x.listed, x.shared = need, layout, x.listed[:0], x.shared[:0]
	x.curves.searched = 0
	var free []assignment
	left, most := need.pods, 0
	for _, slot := range slots {
		n := x.nodes.at(slot)
		if !x.meter.Tick(8) {
			return estimate{}, false
		}
		if n == nil || n.most[need.size] == 0 || layout.onNode(slot) == 0 {
			continue
		}
		x.listed, most = append(x.listed, n), most+n.most[need.size]
		x.curves.reweigh(n, x.sharers(), n.anchor)
		if pods := min(x.curves.at(n, need.size, false).free, layout.onNode(slot), left); pods > 0 && layout.byNode() {
			free, left = append(free, assignment{slot: slot, pods: pods}), left-pods
		}
		if left == 0 {
			return estimate{assignments: free}, true
		}
	}
	if most < need.pods {
		return estimate{weight: impossible()}, true
	}
	x.findSpans()
	e := x.combine()
	if x.failed && len(x.spans) > 0 { // without them there are fewer weights to sum
		clear(x.spans)
		e = x.combine()
	}
	return e, !x.failed && x.meter.Err() == nil
}

// sharers returns the most nodes that may share the cost of a unit.
func (x *estimator) sharers() int {
	if x.layout.inFull {
		return 1
	}
	return x.need.pods
}

// steps returns about what the latest estimate took for its nodes and its new covers.
func (x *estimator) steps() int { return 32*len(x.listed) + 128*x.curves.searched }

// findSpans finds the units that are each the only one on their nodes to span several. Their nodes
// make one site, which pays for them whole or not at all. Any other is charged an equal share on
// each node, which makes a part of it look cheap.
func (x *estimator) findSpans() {
	clear(x.spans)
	if x.need.pods == 1 { // whose share is the whole
		return
	}
	for _, n := range x.listed {
		for _, u := range n.spanning {
			if len(n.spanning) > 1 {
				x.shared = append(x.shared, u)
			} else if !u.gone() {
				x.spans[u]++
			}
		}
	}
	for _, u := range x.shared {
		delete(x.spans, u)
	}
}

func (x *estimator) combine() estimate {
	x.reset()
	x.failed = false
	pods, l := x.need.pods, x.layout
	var sites []*site
	switch {
	case l.spread != nil:
		return x.spread()
	case x.need.step > 0:
		for _, part := range partition(x.listed, l.segments) {
			if part.name != problem.NoPart {
				sites = append(sites, x.inSteps(x.sum(x.sites(part.nodes, l.caps, pods), 0, pods), x.need.step))
			}
		}
		pods /= x.need.step
	default:
		sites = x.sites(x.listed, l.caps, pods)
	}
	all := x.sum(sites, pods, pods)
	if x.failed || all.most() < pods {
		return estimate{weight: impossible()}
	}
	return estimate{all.at(pods), all.assign(nil, pods)}
}

// spread tries each number of pods that the emptiest domain may end with. Every domain is brought
// up to that, and none that gains a pod ends more than the skew above it.
func (x *estimator) spread() estimate {
	s, best := x.layout.spread, estimate{weight: impossible()}
	parts := partition(x.listed, s.Partition)
	sites := make([]*site, len(parts))
	for i, part := range parts {
		most := min(s.most(part.name, s.highest), x.need.pods)
		sites[i] = x.sum(x.sites(part.nodes, x.layout.caps, most), 0, most)
	}
	for least := s.highest; least >= s.lowest && !x.failed && x.meter.Tick(16*len(parts)); least-- {
		e, owed, more := estimate{}, make([]int, len(parts)), make([]*site, len(parts))
		unmet := s.toReach(least)
		pods := x.need.pods - unmet
		for i, part := range parts {
			if part.name != problem.NoPart {
				owed[i] = min(int(max(least-s.Count(part.name), 0)), sites[i].most())
			}
			weight := sites[i].at(owed[i])
			e.weight.add(&weight)
			unmet, more[i] = unmet-owed[i], x.beyond(x.upTo(sites[i], s.most(part.name, least)), owed[i])
		}
		rest, share := x.share(more, pods, pods)
		if x.failed || rest.most() < pods { // and a lower level has less room yet
			break
		}
		weight := rest.at(pods)
		e.weight.add(&weight)
		if unmet == 0 && e.weight.less(&best.weight) {
			for i, own := range share(pods) {
				e.assignments = sites[i].assign(e.assignments, owed[i]+own)
			}
			best = e
		}
	}
	return best
}

// sites returns the sites of some nodes, for at most some pods, that keep within some caps.
func (x *estimator) sites(nodes []*node, caps []domainCap, pods int) (sites []*site) {
	if len(caps) == 0 {
		return x.nodeSites(nodes, pods)
	}
	for _, part := range partition(nodes, caps[0].Partition) {
		if most := min(caps[0].most(part.name), pods); most > 0 {
			sites = append(sites, x.sum(x.sites(part.nodes, caps[1:], most), 0, most))
		}
	}
	return sites
}

// nodeSites returns a site for each of the spans, and one for each other node.
func (x *estimator) nodeSites(nodes []*node, pods int) []*site {
	type span struct {
		*Unit
		index       int
		with, freed []*site
	}
	var spans []*span
	byUnit, sites := map[*Unit]*span{}, make([]*site, 0, len(nodes))
	for _, n := range nodes {
		if x.meter.Err() != nil {
			return nil
		}
		var anchor *Unit
		if len(n.spanning) == 1 && x.spans[n.spanning[0]] > 0 {
			anchor = n.spanning[0]
		}
		if anchor != n.anchor {
			x.curves.reweigh(n, x.sharers(), anchor)
		}
		most := x.layout.onNode(n.slot)
		if anchor == nil {
			sites = append(sites, x.upTo(x.curves.site(n, x.need.size, nil), most))
			continue
		}
		s := byUnit[anchor]
		if s == nil {
			s = &span{Unit: anchor, index: len(sites)}
			byUnit[anchor], spans, sites = s, append(spans, s), append(sites, nil)
		}
		s.with = append(s.with, x.upTo(x.curves.site(n, x.need.size, anchor), most))
		s.freed = append(s.freed, x.upTo(x.curves.site(n, x.need.size, nil), most))
	}
	for _, s := range spans {
		// Where caps or segments divide its nodes, each part pays in proportion.
		charge := s.weigh(1)
		if all := x.spans[s.Unit]; len(s.with) < all {
			charge = charge.divided(all).times(int64(len(s.with)))
		}
		sites[s.index] = x.either(x.sum(s.with, 0, pods), x.sum(s.freed, 0, pods), charge)
	}
	return sites
}

// A part is the nodes of a list that are in one domain of a partition, or in none.
type part struct {
	name  problem.Part
	nodes []*node
}

// partition returns the parts in the order of their first nodes.
func partition(nodes []*node, by problem.Partition) (parts []part) {
	index := map[problem.Part]int{}
	for _, n := range nodes {
		name := by.Of(n.slot)
		i, known := index[name]
		if !known {
			i, index[name], parts = len(parts), len(parts), append(parts, part{name: name})
		}
		parts[i].nodes = append(parts[i].nodes, n)
	}
	return parts
}
