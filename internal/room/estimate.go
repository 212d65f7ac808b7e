package room

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
)

// A curve is what it takes for one node to hold more and more pods of a shape.
type curve struct {
	known bool
	free  int // pods that fit with no victim
	// covers[j] is for a gain of j+1 pods beyond those. Their weights rise, but not evenly.
	covers []cover
}

// An estimate is the lightest way to make room for some pods of one shape.
type estimate struct {
	weight      Cost // impossible if there is none
	assignments []assignment
}

// An assignment is some pods for a node, and the units that go for them.
type assignment struct {
	slot  ledger.Slot
	pods  int
	units []*Unit
}

// An estimator works out the curves of nodes, and combines them into estimates.
type estimator struct {
	*curveMemory
	nodes   *nodeTable
	covers  *coverSearch
	meter   *budget.Meter
	pattern []int // all zero between uses
}

func (x *estimator) curve(n *node, shape int) *curve {
	if n.curves == nil {
		n.curves = x.curveArena.Take(len(x.pattern))
	}
	c := &n.curves[shape]
	if c.known {
		return c
	}
	c.known, c.free, x.points = true, 0, x.points[:0]
	for pods := 1; pods <= n.most[shape]; pods++ {
		x.pattern[shape] = pods
		cover := x.covers.lightest(n, x.pattern)
		if !cover.weight.possible() {
			break
		}
		if len(cover.units) == 0 {
			c.free = pods
		} else {
			cover.units = x.listArena.Clone(cover.units)
			x.points = append(x.points, cover)
		}
	}
	x.pattern[shape] = 0
	if len(x.points) > cap(c.covers) {
		c.covers = x.coverArena.Take(len(x.points))
	}
	c.covers = append(c.covers[:0], x.points...)
	return c
}

// estimate combines the curves of some nodes by dynamic programming. For n nodes that
// each gain up to j pods by victims, and k pods that need them, it takes
// O(n j log n + min(n, k j) k j). It returns false if the budget does not allow that.
func (x *estimator) estimate(slots []ledger.Slot, shape, pods int) (estimate, bool) {
	var e estimate
	var most int
	x.gainers = x.gainers[:0]
	for _, slot := range slots {
		n := x.nodes.at(slot)
		if n == nil || n.most[shape] == 0 {
			continue
		}
		c := x.curve(n, shape)
		if free := min(c.free, pods); free > 0 {
			e.assignments, pods = append(e.assignments, assignment{slot: slot, pods: free}), pods-free
		}
		if pods == 0 {
			return e, true
		}
		if len(c.covers) > 0 {
			x.gainers, most = append(x.gainers, n), most+len(c.covers)
		}
		if x.meter.Err() != nil {
			return e, false
		}
	}
	if most < pods {
		return estimate{weight: impossible()}, true
	}
	ok := x.combine(&e, x.shortlist(x.gainers, shape, pods), shape, pods)
	return e, ok
}

// A gain is the weight of some more pods on the node of an index.
type gain struct {
	weight *Cost
	node   int
}

// shortlist keeps, in place, the nodes that are among the lightest for some gain j. A
// solution that gains j on one node uses at most pods-j others, so if that node is
// not among the lightest pods-j+1, one of those is unused and can take its place.
func (x *estimator) shortlist(nodes []*node, shape, pods int) []*node {
	x.kept, x.gains = zeroed(x.kept, len(nodes)), slices.Grow(x.gains[:0], len(nodes))
	for j := range pods {
		gains := x.gains
		for i, n := range nodes {
			if covers := n.curves[shape].covers; j < len(covers) {
				gains = append(gains, gain{&covers[j].weight, i})
			}
		}
		if len(gains) == 0 {
			break
		}
		if len(gains) > pods-j {
			slices.SortFunc(gains, func(a, b gain) int {
				if order := slices.Compare(a.weight[:], b.weight[:]); order != 0 {
					return order
				}
				return a.node - b.node
			})
			gains = gains[:pods-j]
		}
		for _, g := range gains {
			x.kept[g.node] = true
		}
	}
	short := nodes[:0]
	for i, n := range nodes {
		if x.kept[i] {
			short = append(short, n)
		}
	}
	return short
}

// combine adds to e the lightest gains of the nodes that come to the given pods.
func (x *estimator) combine(e *estimate, nodes []*node, shape, pods int) bool {
	var points int
	for _, n := range nodes {
		points += min(len(n.curves[shape].covers), pods)
	}
	// The usual case, in which every node that is left must give all it has.
	if points == pods {
		for _, n := range nodes {
			e.assign(n, shape, min(len(n.curves[shape].covers), pods))
		}
		return true
	}
	steps := 2 * points * pods
	if int64(steps) > x.meter.Left()/2 || !x.meter.Spend(steps) {
		return false
	}

	// least[k] is the weight of k pods on the nodes so far, and gains[i][k] how many
	// of them node i has.
	least, gains := make([]Cost, pods+1), make([][]int32, len(nodes))
	reached := 0
	for i, n := range nodes {
		covers := n.curves[shape].covers
		gains[i] = make([]int32, pods+1)
		before := reached
		for reached < min(before+len(covers), pods) {
			reached++
			least[reached] = impossible()
		}
		for k := reached; k > 0; k-- {
			for j := max(k-before, 1); j <= min(k, len(covers)); j++ {
				sum := least[k-j]
				sum.add(&covers[j-1].weight)
				if sum.less(&least[k]) {
					least[k], gains[i][k] = sum, int32(j)
				}
			}
		}
		if !x.meter.Tick(2 * len(covers) * pods) {
			return false
		}
	}
	for i, n := range slices.Backward(nodes) {
		if gain := int(gains[i][pods]); gain > 0 {
			e.assign(n, shape, gain)
			pods -= gain
		}
	}
	return true
}

func (e *estimate) assign(n *node, shape, gain int) {
	cover := &n.curves[shape].covers[gain-1]
	e.weight.add(&cover.weight)
	e.assignments = append(e.assignments, assignment{n.slot, gain, cover.units})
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
