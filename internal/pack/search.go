package pack

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/mapkey"
	"github.com/muster/muster/internal/wide"
)

// A search gives each node a pattern in turn, depth first.
//
// Its first descent is the rounded relaxation, with the nodes that the
// relaxation divides last. Backtracking then reopens those nodes first and the
// others as needed, so a near miss is mended cheaply and the search is complete
// all the same.
type search struct {
	*Packer
	nodes []int   // in the order of the search
	hints [][]int // by position; nil where there is none
	bins  []bin   // by position

	need []int // the pods not yet placed, by shape
	left int   // their sum

	bounds  []*weightBound // the first is the strongest, and prunes partial patterns
	after   [][]int64      // after[w][i] is the most that positions i on hold by bounds[w]
	density densityBound

	// failed has, for a need, the first position from which it does not fit.
	// This also breaks the symmetry of equal nodes: their order does not change
	// what is left.
	failed map[string]int
	key    []byte
}

// search settles a demand by searches of which any one is complete.
//
// A miss can lie with a node that backtracking would take too long to reach, so
// each attempt is followed by short ones with the nodes in other orders. The
// attempts grow geometrically, so a proof costs under four times what it would
// without them.
func (p *Packer) search(relaxed *relaxation) (result Result) {
	var nodes []int
	for _, last := range []bool{false, true} {
		for node, c := range p.classOf {
			if sum(p.classes[c].Most) > 0 && relaxed.undecided(c) == last {
				nodes = append(nodes, node)
			}
		}
	}
	const restarts = 4
	settles := func(order []int, steps int64) bool {
		p.meter.Within(steps, func() { result = p.searchInOrder(order, relaxed) })
		return result.Answer != budget.Unknown || p.meter.Spent()
	}
	shuffled, random := slices.Clone(nodes), newRandom()
	onePass := int64(len(nodes)) * int64(64+len(p.shapes)*len(p.shapes)*4)
	for steps := restarts * onePass; !settles(nodes, steps); steps = wide.Mul(steps, 4) {
		for range restarts {
			random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
			if settles(shuffled, steps/restarts) {
				return result
			}
		}
	}
	return result
}

func (p *Packer) searchInOrder(nodes []int, relaxed *relaxation) Result {
	if !p.meter.Spend(len(nodes) * (20 + len(p.shapes))) {
		return Result{}
	}
	demand := relaxed.demand
	s := search{Packer: p, nodes: nodes, need: slices.Clone(demand), left: sum(demand), failed: map[string]int{}}
	s.hints = relaxed.round(s.nodes)
	recent := p.learned[max(len(p.learned)-len(p.shapes), 0):]
	s.bounds = slices.Concat([]*weightBound{relaxed.best}, p.simple, recent)
	s.density = p.newDensityBound(s.bounds[0].weights, heaviestFirst(s.bounds[0].weights, p.byScarcity(demand)))
	for _, w := range s.bounds {
		after := make([]int64, len(s.nodes)+1)
		for i, node := range slices.Backward(s.nodes) {
			after[i] = wide.Add(after[i+1], w.heaviest[p.classOf[node]])
		}
		s.after = append(s.after, after)
		if !p.meter.Spend(len(after)) {
			return Result{}
		}
	}
	patterns := p.emptyPatterns()
	s.bins = make([]bin, len(s.nodes))
	for i, node := range s.nodes {
		s.bins[i].reset(p.shapes, &p.classes[p.classOf[node]], patterns[node])
	}
	switch {
	case s.from(0):
		return Result{Answer: budget.Yes, Patterns: patterns}
	case p.meter.Spent():
		return Result{}
	default:
		return Result{Answer: budget.No}
	}
}

// from reports whether the need fits on the nodes from position i on. If so the
// bins hold it; if not they are left empty.
func (s *search) from(i int) bool {
	if s.left == 0 {
		return true
	}
	for w, bound := range s.bounds {
		if !s.meter.Spend(1+len(s.need)/4) || bound.of(s.need) > s.after[w][i] {
			return false
		}
	}
	s.key = mapkey.Append(s.key[:0], s.need...)
	first, known := s.failed[string(s.key)]
	if !s.meter.Spend(20) || known && first <= i {
		return false
	}
	if s.followHint(i) || s.choose(i, 0, s.bounds[0].of(s.need)-s.after[0][i+1]) {
		return true
	}
	s.key = mapkey.Append(s.key[:0], s.need...)
	s.failed[string(s.key)] = i
	s.meter.Spend(60)
	return false
}

func (s *search) put(i, shape, n int) {
	s.bins[i].add(shape, n)
	s.need[shape] -= n
	s.left -= n
}

func (s *search) followHint(i int) bool {
	if s.hints[i] == nil {
		return false
	}
	for shape, n := range s.hints[i] {
		s.put(i, shape, min(n, s.need[shape]))
	}
	for _, shape := range s.density.order {
		s.put(i, shape, s.takes(i, shape))
	}
	if s.meter.Spend(8*len(s.need)) && s.from(i+1) {
		return true
	}
	for shape, n := range s.bins[i].pattern {
		s.put(i, shape, -n)
	}
	return false
}

func (s *search) takes(i, shape int) int { return min(s.bins[i].fits(shape), s.need[shape]) }

// choose tries each count of the shapes from density.order[k] on at position i.
// They must weigh at least short, or the later nodes cannot take the rest.
func (s *search) choose(i, k int, short int64) bool {
	if k == len(s.density.order) {
		// Only full nodes are tried: if a pod that fits here goes on a later
		// node, moving it here gives another packing.
		open := func(shape int) bool { return s.takes(i, shape) > 0 }
		return short <= 0 && s.meter.Spend(2*k) && !slices.ContainsFunc(s.density.order, open) && s.from(i+1)
	}
	if !s.meter.Spend(8) || short > 0 && !s.mayReach(i, k, short) {
		return false
	}
	shape := s.density.order[k]
	for n := s.takes(i, shape); n >= 0; n-- {
		s.put(i, shape, n)
		if s.choose(i, k+1, short-int64(n)*s.density.weights[shape]) {
			return true
		}
		s.put(i, shape, -n)
		if k+1 == len(s.density.order) || s.meter.Spent() {
			break // fewer of the last shape would not fill the node
		}
	}
	return false
}

// mayReach reports whether the shapes from density.order[k] on could add weight at
// position i, if none took room from another.
func (s *search) mayReach(i, k int, weight int64) bool {
	if !s.density.mayAdd(&s.bins[i], k, weight) {
		return false
	}
	for _, shape := range s.density.order[k:] {
		s.meter.Spend(1 + s.bins[i].cost())
		weight -= int64(s.takes(i, shape)) * s.density.weights[shape]
		if weight <= 0 {
			return true
		}
	}
	return false
}
