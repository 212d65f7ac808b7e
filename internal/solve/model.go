package solve

import (
	"slices"

	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/wide"
)

// A model is the integer program for the whole group in one domain.
//
// It has no variable for a node or a pod. It asks how many twins of each unit
// start in each of their domains, and how many pods of each lot go to each class.
// So it has no symmetry among twins or nodes to break. Every placement is a point
// of it, and its check method accepts a point only with a placement in hand.
type model struct {
	*ilp.Model
	s       *Search
	classes []*nodeClass
	// classAt finds a node class by its first node.
	classAt map[ledger.Slot]*nodeClass
	root    *unitDomain // nil if the bounds leave the group no room
	pods    ilp.Expr
	sets    []*unitDomain // those of exclusive sets
}

// A cell is the number of pods, of a lot and its twins, in a node class.
type cell struct {
	ilp.Var
	lot   *problem.Lot
	class *nodeClass
}

// A unitDomain is the twins of one unit in one of their domains.
type unitDomain struct {
	unit     *unit
	domain   *domain
	starts   ilp.Var
	cells    [][]cell        // by lot
	children [][]*unitDomain // by run
}

// newModel must be called on an empty placement. Classes are also divided by the
// given partitions.
func (s *Search) newModel(d *domain, partitions []problem.Partition) *model {
	return s.newModelOn(d, d.Nodes(), partitions)
}

// newModelOn is newModel for a placement on only some nodes of d.
func (s *Search) newModelOn(d *domain, nodes []ledger.Slot, partitions []problem.Partition) *model {
	m := &model{Model: ilp.New(s.meter), s: s, classAt: map[ledger.Slot]*nodeClass{}}
	m.findClasses(nodes, partitions)
	m.withholdUnreachable()
	m.root = m.newUnitDomain(s.Root, 1, d)
	if m.root == nil {
		return m
	}
	m.AtLeast(ilp.Sum(m.root.starts), 1)
	for _, a := range m.classes {
		m.boundClass(a)
	}
	m.boundCrowding(m.root)
	m.addRules()
	return m
}

// newUnitDomain returns nil if no twin can start in d, or the meter is spent.
func (m *model) newUnitDomain(u *unit, twins int, d *domain) *unitDomain {
	if !m.s.meter.Spend(200 + 2*len(d.Nodes())*len(u.Demand)) {
		return nil
	}
	twins = m.s.bounds.holds(u, twins, d).among(u, twins).starts
	if twins == 0 {
		return nil
	}
	at := &unitDomain{unit: u, domain: d, starts: m.Decision(int64(twins))}
	if u.Set != nil {
		m.sets = append(m.sets, at)
	}
	var weight ilp.Expr
	for _, lot := range u.Lots {
		cells := m.newCells(lot, twins, d)
		pods := total(cells)
		at.cells, weight = append(at.cells, cells), append(weight, pods...)
		m.AtMost(pods.Plus(-int64(len(lot.Pods)), at.starts), 0)
	}
	for _, run := range u.Runs {
		var children []*unitDomain
		var starts ilp.Expr
		for _, p := range m.s.ranker.ranked(run[0], DomainsOf(run[0], d).All(), max(run[0].Least, 1)) {
			if child := m.newUnitDomain(run[0], twins*len(run), p.domain); child != nil {
				children, starts = append(children, child), starts.Plus(1, child.starts)
			}
		}
		at.children, weight = append(at.children, children), append(weight, starts.Times(int64(run[0].Weight))...)
		m.AtMost(starts.Plus(-int64(len(run)), at.starts), 0)
	}
	m.AtLeast(weight.Plus(-int64(u.Quorum), at.starts), 0)
	return at
}

func (m *model) newCells(lot *problem.Lot, twins int, d *domain) (cells []cell) {
	for _, slot := range d.Nodes() {
		if a := m.classAt[slot]; a != nil && a.most[lot.Shape] > 0 {
			c := cell{m.Amount(int64(min(a.most[lot.Shape], twins*len(lot.Pods)))), lot, a}
			cells, a.cells, m.pods = append(cells, c), append(a.cells, c), m.pods.Plus(1, c.Var)
		}
	}
	return cells
}

func total(cells []cell) (e ilp.Expr) {
	return weighted(cells, func(int) int64 { return 1 })
}

// weighted returns the sum of the cells, each times the weight of its shape.
func weighted(cells []cell, weight func(shape int) int64) (e ilp.Expr) {
	for _, c := range cells {
		if w := weight(c.lot.Shape); w != 0 {
			e = e.Plus(w, c.Var)
		}
	}
	return e
}

// boundClass adds the rows that the check would otherwise add first.
func (m *model) boundClass(a *nodeClass) {
	if len(a.cells) < 2 {
		return
	}
	for shape, most := range a.most {
		m.AtMost(total(slices.DeleteFunc(slices.Clone(a.cells), func(c cell) bool { return c.lot.Shape != shape })), int64(most))
	}
	for r := range m.s.Resources {
		if free := m.free(a.nodes, r); free < saturated {
			m.AtMost(weighted(a.cells, func(shape int) int64 { return m.s.Shapes[shape].Requests[r] }), free)
		}
	}
}

func (m *model) free(nodes []ledger.Slot, r int) (free int64) {
	for _, slot := range nodes {
		free = wide.Add(free, m.s.Resources[r].Free(slot))
	}
	m.s.meter.Spend(len(nodes))
	return free
}

// boundCrowding limits how many children of different runs start in the same
// domain. The rows on cells imply this, but not for fractions: without it a
// rack with room for one child and a half would count for that much.
func (m *model) boundCrowding(parent *unitDomain) {
	type place struct {
		first ledger.Slot
		nodes int
		keys  string
	}
	index := map[place]int{}
	var crowds [][]*unitDomain
	for _, child := range slices.Concat(parent.children...) {
		m.boundCrowding(child)
		nodes := child.domain.Nodes()
		key := place{nodes[0], len(nodes), pathName(child.unit.Required)}
		if _, ok := index[key]; !ok {
			index[key], crowds = len(crowds), append(crowds, nil)
		}
		crowds[index[key]] = append(crowds[index[key]], child)
	}
	for _, crowd := range crowds {
		for r := range m.s.Resources {
			m.boundCrowd(crowd, r)
		}
	}
}

func (m *model) boundCrowd(crowd []*unitDomain, r int) {
	var needs ilp.Expr
	least := int64(saturated)
	for _, child := range crowd {
		if need := m.s.bounds.leastNeed(child.unit, r); need > 0 && child.unit.Quorum > 0 {
			needs, least = needs.Plus(need, child.starts), min(least, need)
		}
	}
	if len(needs) < 2 {
		return
	}
	// Dividing by the least need and rounding down is a Chvátal-Gomory cut.
	for i := range needs {
		needs[i].Factor /= least
	}
	if free := m.free(crowd[0].domain.Nodes(), r); free < saturated {
		m.AtMost(needs, free/least)
	}
}

// maximize returns the best solution at which the objective is at least floor,
// or nil. Proved says that there is no better one.
func (m *model) maximize(objective ilp.Expr, floor int64) (best *solution, proved bool) {
	if m.root == nil || m.s.meter.Spent() {
		return nil, !m.s.meter.Spent()
	}
	_, proved = m.Maximize(objective, floor, func(point []int64) ilp.Ruling {
		found, ruling := m.check(point)
		if found != nil {
			best = found
		}
		return ruling
	})
	return best, proved
}
