package solve

import (
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// A shapeInClass stands for the pods of one shape on one class of nodes.
type shapeInClass struct {
	class *nodeClass
	shape int
}

// realize makes a solution the placement, which must be empty. The point gives
// each shapeInClass its lots, the patterns give it its nodes, and the moves take from both.
func (m *model) realize(found *solution) {
	lots, nodes := map[shapeInClass][]*problem.Lot{}, map[shapeInClass][]ledger.Slot{}
	m.root.distribute(found.point, []*unit{m.s.Root}, lots)
	for a, patterns := range found.patterns {
		for i, pattern := range patterns {
			for shape, n := range pattern {
				for range n {
					nodes[shapeInClass{a, shape}] = append(nodes[shapeInClass{a, shape}], a.nodes[i])
				}
			}
		}
	}
	for _, it := range found.moves {
		p := shapeInClass{it.class, it.shape}
		m.s.Put(problem.Step{Lot: lots[p][0], Slot: nodes[p][0], Count: 1})
		lots[p], nodes[p] = lots[p][1:], nodes[p][1:]
	}
}

// distribute shares what a point gives to a unitDomain among the twins that start there, and
// adds each of their pods to its shapeInClass.
//
// The shares are given out in turn, one pod at a time and lot after lot. So no twin
// gets more of a lot than it has, and their totals differ by at most one, which
// gives each its quorum.
func (at *unitDomain) distribute(point []int64, twins []*unit, lots map[shapeInClass][]*problem.Lot) {
	if len(twins) == 0 {
		return
	}
	turn := 0
	shares := func(items int) []int {
		counts := make([]int, len(twins))
		for range items {
			counts[turn]++
			turn = (turn + 1) % len(twins)
		}
		return counts
	}
	for i, cells := range at.cells {
		var owners []*problem.Lot
		for t, n := range shares(int(total(cells).At(point))) {
			for range n {
				owners = append(owners, twins[t].Lots[i])
			}
		}
		for _, c := range cells {
			p, n := shapeInClass{c.class, c.lot.Shape}, point[c.Var]
			lots[p], owners = append(lots[p], owners[:n]...), owners[n:]
		}
	}
	for i, children := range at.children {
		var starts int
		for _, child := range children {
			starts += int(point[child.starts])
		}
		var starting []*unit
		for t, n := range shares(starts) {
			starting = append(starting, twins[t].Runs[i][:n]...)
		}
		for _, child := range children {
			n := point[child.starts]
			child.distribute(point, starting[:n], lots)
			starting = starting[n:]
		}
	}
}
