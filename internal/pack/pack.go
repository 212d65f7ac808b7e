// Package pack decides whether given numbers of pods, of a few shapes, fit on a
// set of nodes. This is vector bin packing with multiplicities: NP-hard, but
// nearly always settled by one linear program.
//
// A pattern is how many pods of each shape one node takes. Give each shape a
// weight: if the pods weigh more than the sum, over the nodes, of the heaviest
// pattern that each holds, they do not fit. The best weights are the dual of the
// configuration program of Gilmore and Gomory. Where they prove nothing, the
// program's solution guides a complete search over patterns. Where the nodes
// are too many and too varied for the program, a local search comes first. Where
// the shapes are many and their pods few, constructions and a repair do.
//
// [Cover] asks the same with a price on each pattern: which nodes to buy.
package pack

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/mapkey"
	"github.com/muster/muster/internal/wide"
)

// A Shape is a kind of pod.
type Shape struct {
	Requests []int64 // by resource
	// Apart lists the other shapes that it cannot share a node with. The
	// relation must be symmetric.
	Apart []int
}

// A Node is the room on one node.
type Node struct {
	Free []int64 // by resource; never negative
	// Most, by shape, is the most pods that may go here, room permitting.
	Most []int
	// Limit, if not nil, returns how many more pods of a shape, up to most, go beside
	// a pattern by some further rule. It must allow any part of what it allows. Nodes
	// of one Kind have the same.
	Limit func(pattern []int, shape, most int) int
	Kind  int
}

// A Packer answers for one set of nodes, and remembers its bounds from one
// question to the next.
type Packer struct {
	meter   *budget.Meter
	shapes  []Shape
	classes []class
	classOf []int // by node

	// simple are the bounds that need no search: one for each shape and resource.
	simple []*weightBound
	// learned are the bounds, and columns the ways to fill the nodes, that linear
	// programs have asked for.
	learned []*weightBound
	columns []*column
}

// A class is the nodes that hold the same patterns.
type class struct {
	Node
	size int
	// known are the empty pattern and those that were the heaviest by some
	// weights. They are never modified or removed.
	known [][]int
}

// New returns a packer for the nodes, which it prefers in the order given.
func New(shapes []Shape, nodes []Node, meter *budget.Meter) *Packer {
	return newPacker(shapes, nodes, slices.Repeat([]int{mostPods}, len(shapes)), meter)
}

// newPacker is New for demands of at most the given pods of each shape.
func newPacker(shapes []Shape, nodes []Node, ceiling []int, meter *budget.Meter) *Packer {
	p := &Packer{meter: meter, shapes: shapes, classOf: make([]int, len(nodes))}
	classes := map[string]int{}
	var key []byte
	var usable Node
	empty := grid(1, len(shapes))
	for i, node := range nodes {
		p.trim(&usable, node, ceiling)
		key = mapkey.Append(key[:0], node.Kind)
		key = mapkey.Append(key, usable.Free...)
		key = mapkey.Append(key, usable.Most...)
		c, ok := classes[string(key)]
		if !ok {
			c = len(p.classes)
			classes[string(key)] = c
			node.Free, node.Most = slices.Clone(usable.Free), slices.Clone(usable.Most)
			p.classes = append(p.classes, class{Node: node, known: empty})
			meter.Spend(60)
		}
		p.classes[c].size++
		p.classOf[i] = c
		meter.Spend(16 + 3*len(shapes)*len(node.Free))
	}
	return p
}

// mostPods bounds the demand for one shape, so that no pattern's weight overflows.
const mostPods = 1 << 20

// trim sets usable to a node without the room that no pattern could use, so that
// more nodes fall in one class. Its Free holds its Most of each shape alone.
func (p *Packer) trim(usable *Node, node Node, ceiling []int) {
	usable.Free, usable.Most = usable.Free[:0], usable.Most[:0]
	for s, shape := range p.shapes {
		most := int64(min(node.Most[s], ceiling[s]))
		for r, request := range shape.Requests {
			if request > 0 && wide.Mul(request, most) >= node.Free[r] {
				most = min(most, node.Free[r]/request)
			}
		}
		usable.Most = append(usable.Most, int(most))
	}
	for r, free := range node.Free {
		var all, step int64
		for s, most := range usable.Most {
			if most == 0 {
				continue
			}
			request := p.shapes[s].Requests[r]
			all, step = wide.Add(all, request*int64(most)), wide.GCD(step, request)
		}
		usable.Free = append(usable.Free, min(all, free-free%max(step, 1)))
	}
}

// A Result is the answer to one question.
type Result struct {
	Answer budget.Answer
	// Patterns, after Yes, has the pods of each shape for each node.
	Patterns [][]int
	// Weights, by shape, may explain a No: no demand that weighs more than
	// Limit fits. They are nil if only the search could tell.
	Weights []int64
	Limit   int64
}

// mostRelaxedShapes is the number past which the relaxation seldom ends within a budget.
const mostRelaxedShapes = 48

// Pack places demand[s] pods of each shape s, which is at most 2^20.
func (p *Packer) Pack(demand []int) Result {
	if sum(demand) == 0 {
		return Result{Answer: budget.Yes, Patterns: p.emptyPatterns()}
	}
	if p.simple == nil {
		p.simple = p.simpleBounds()
	}
	for _, bound := range p.simple {
		if bound.refutes(demand) {
			return bound.refutation()
		}
	}
	patterns := p.firstFit(demand)
	if patterns != nil {
		return Result{Answer: budget.Yes, Patterns: patterns}
	}
	r := p.newRelaxation(demand)
	if hasManyShapes(demand) {
		// Only the relaxation refutes with weights, which save the caller many more questions.
		if len(demand) <= mostRelaxedShapes {
			p.meter.Within(p.meter.Left()/8, r.solve)
		}
		if r.best.refutes(demand) {
			return r.best.refutation()
		}
		if result := p.packManyShapes(demand); result.Answer != budget.Unknown {
			return result
		}
	}
	p.meter.Within(p.meter.Left()/4, r.solve)
	if !r.solved && !r.best.refutes(demand) {
		local := p.newLocalSearch(demand)
		p.meter.Within(p.meter.Left()/5*2, local.run)
		if local.covered() {
			return Result{Answer: budget.Yes, Patterns: local.packing()}
		}
		p.meter.Within(p.meter.Left()/4*3, func() { r.resume(local.patterns, local.prices) })
	}
	if r.best.refutes(demand) {
		return r.best.refutation()
	}
	return p.search(r)
}

// firstFit fills each node in turn, with the scarcest shapes first. It returns
// nil if pods are left over.
func (p *Packer) firstFit(demand []int) [][]int {
	order := p.byScarcity(demand)
	need, left := slices.Clone(demand), sum(demand)
	patterns := p.emptyPatterns()
	var b bin
	for node := 0; node < len(patterns) && left > 0; node++ {
		b.reset(p.shapes, &p.classes[p.classOf[node]], patterns[node])
		for _, s := range order {
			n := min(b.fits(s), need[s])
			b.add(s, n)
			need[s], left = need[s]-n, left-n
		}
		p.meter.Spend(len(order) * (1 + len(b.free)))
	}
	if left > 0 {
		return nil
	}
	return patterns
}

// byScarcity returns the shapes in demand, those with the fewest places first.
func (p *Packer) byScarcity(demand []int) []int {
	var order []int
	for s, n := range demand {
		if n > 0 {
			order = append(order, s)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(p.simple[a].total, p.simple[b].total) })
	return order
}

func (p *Packer) emptyPatterns() [][]int {
	return grid(len(p.classOf), len(p.shapes))
}

func grid(rows, columns int) [][]int {
	cells, g := make([]int, rows*columns), make([][]int, rows)
	for i := range g {
		g[i] = cells[i*columns : (i+1)*columns]
	}
	return g
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

// newRandom returns a source that is always seeded alike, so that equal input
// gives equal output.
func newRandom() *rand.Rand { return rand.New(rand.NewPCG(0, 0)) }
