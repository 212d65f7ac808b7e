// Package pack decides whether given numbers of pods, of a few shapes, fit on a
// set of nodes. This is vector bin packing with multiplicities: NP-hard, but
// nearly always settled by one linear program.
//
// A pattern is how many pods of each shape one node takes. Give each shape a
// weight: if the pods weigh more than the sum, over the nodes, of the heaviest
// pattern that each holds, they do not fit. The best weights are the dual of the
// configuration program of Gilmore and Gomory. Where they prove nothing, the
// program's solution guides a complete search over patterns.
package pack

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/muster/muster/internal/budget"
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
	Free []int64 // by resource
	// Most, by shape, is the most pods that may go here. Free must hold that
	// many of each shape on its own.
	Most []int
}

// A Packer answers for one set of nodes, and remembers its bounds from one
// question to the next.
type Packer struct {
	meter   *budget.Meter
	shapes  []Shape
	classes []class
	classOf []int // by node

	// plain are the gauges that need no search: one for each shape and resource.
	plain []*gauge
	// columns are the gauges that linear programs have asked for.
	columns []*gauge
}

// A class is the nodes that hold the same patterns.
type class struct {
	Node
	size int
}

// New returns a packer for the nodes, which it prefers in the order given.
func New(shapes []Shape, nodes []Node, meter *budget.Meter) *Packer {
	p := &Packer{meter: meter, shapes: shapes, classOf: make([]int, len(nodes))}
	classes := map[string]int{}
	var key []byte
	for i, node := range nodes {
		node = p.usable(node)
		key = appendKey(appendKey(key[:0], node.Free), node.Most)
		c, ok := classes[string(key)]
		if !ok {
			c = len(p.classes)
			classes[string(key)] = c
			p.classes = append(p.classes, class{Node: node})
		}
		p.classes[c].size++
		p.classOf[i] = c
		meter.Spend(16 + 2*len(shapes)*len(node.Free))
	}
	return p
}

// usable strips a node of the room that no pattern could use, so that more
// nodes fall in one class.
func (p *Packer) usable(node Node) Node {
	node.Free = slices.Clone(node.Free)
	for r, free := range node.Free {
		var all, step int64
		for s, most := range node.Most {
			if most == 0 {
				continue
			}
			request := p.shapes[s].Requests[r]
			all = wide.Add(all, wide.Mul(request, int64(most)))
			for b := request; b != 0; {
				step, b = b, step%b
			}
		}
		node.Free[r] = min(all, free-free%max(step, 1))
	}
	return node
}

func appendKey[T int | int64](key []byte, numbers []T) []byte {
	for _, n := range numbers {
		key = binary.AppendUvarint(key, uint64(n))
	}
	return key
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

// Pack places demand[s] pods of each shape s.
func (p *Packer) Pack(demand []int) Result {
	if p.plain == nil {
		p.plain = p.plainGauges()
	}
	refutation := func(g *gauge) Result { return Result{Answer: budget.No, Weights: g.weights, Limit: g.total} }
	for _, g := range p.plain {
		if g.refutes(demand) {
			return refutation(g)
		}
	}
	if patterns := p.firstFit(demand); patterns != nil {
		return Result{Answer: budget.Yes, Patterns: patterns}
	}
	var relaxed relaxation
	p.meter.Within(p.meter.Left()/2, func() { relaxed = p.relax(demand) })
	if relaxed.best != nil && relaxed.best.refutes(demand) {
		return refutation(relaxed.best)
	}
	return p.search(demand, relaxed)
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
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(p.plain[a].total, p.plain[b].total) })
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

// A bin is one node while a pattern is built on it.
type bin struct {
	shapes  []Shape
	most    []int
	free    []int64
	pattern []int
}

// reset empties the bin, makes it a node of class c and builds on pattern.
func (b *bin) reset(shapes []Shape, c *class, pattern []int) {
	clear(pattern)
	*b = bin{shapes: shapes, most: c.Most, free: append(b.free[:0], c.Free...), pattern: pattern}
}

// fits returns how many more pods of a shape the bin takes.
func (b *bin) fits(s int) int {
	n := b.most[s] - b.pattern[s]
	if n == 0 {
		return 0
	}
	for r, request := range b.shapes[s].Requests {
		if request*int64(n) > b.free[r] { // no overflow: the empty node holds n
			n = int(b.free[r] / request)
		}
	}
	for _, other := range b.shapes[s].Apart {
		if b.pattern[other] > 0 {
			return 0
		}
	}
	return n
}

// add puts n pods of a shape in the bin, or takes them out if n is negative.
func (b *bin) add(s, n int) {
	b.pattern[s] += n
	for r, request := range b.shapes[s].Requests {
		b.free[r] -= request * int64(n)
	}
}
