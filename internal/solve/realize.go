package solve

import (
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// A pile is where the pods of one shape in one atom are kept.
type pile struct {
	atom  *atom
	shape int
}

// realize makes a solution the placement, which must be empty. The point gives
// each pile its lots, the patterns give it its nodes, and the moves take from both.
func (m *model) realize(found *solution) {
	lots, nodes := map[pile][]*problem.Lot{}, map[pile][]ledger.Slot{}
	m.root.deal(found.point, []*unit{m.s.Root}, lots)
	for a, patterns := range found.patterns {
		for i, pattern := range patterns {
			for shape, n := range pattern {
				for range n {
					nodes[pile{a, shape}] = append(nodes[pile{a, shape}], a.nodes[i])
				}
			}
		}
	}
	for _, it := range found.moves {
		p := pile{it.atom, it.shape}
		m.s.Put(problem.Step{Lot: lots[p][0], Slot: nodes[p][0], Count: 1})
		lots[p], nodes[p] = lots[p][1:], nodes[p][1:]
	}
}

// deal shares what a point gives to a site among the twins that start there, and
// adds each of their pods to its pile.
//
// The shares are those of dealing cards around a table, lot after lot. So no twin
// gets more of a lot than it has, and their totals differ by at most one, which
// gives each its quorum.
func (at *site) deal(point []int64, twins []*unit, lots map[pile][]*problem.Lot) {
	if len(twins) == 0 {
		return
	}
	turn := 0
	shares := func(cards int) []int {
		counts := make([]int, len(twins))
		for range cards {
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
			p, n := pile{c.atom, c.lot.Shape}, point[c.Var]
			lots[p], owners = append(lots[p], owners[:n]...), owners[n:]
		}
	}
	for i, sites := range at.sites {
		var starts int
		for _, child := range sites {
			starts += int(point[child.starts])
		}
		var children []*unit
		for t, n := range shares(starts) {
			children = append(children, twins[t].Runs[i][:n]...)
		}
		for _, child := range sites {
			n := point[child.starts]
			child.deal(point, children[:n], lots)
			children = children[n:]
		}
	}
}
