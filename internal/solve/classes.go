package solve

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/pack"
	"github.com/muster/muster/internal/problem"
)

// A nodeClass is a set of nodes that no requirement or coupling tells apart. Which
// of them a pod is on matters only to the room and the rules of that node.
type nodeClass struct {
	nodes []ledger.Slot
	most  []int // by shape, a bound on the pods that it takes
	cells []cell

	packer *pack.Packer // made on first use
	packed map[string]pack.Result
}

// partitions returns all that a requirement or a coupling reads of a node.
func (s *Search) partitions() (all []problem.Partition) {
	var keys []string
	for _, u := range s.Units[1:] {
		keys = append(keys, u.Required...)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		all = append(all, problem.ByKey(s.Table, key))
	}
	for _, e := range s.Exclusions {
		if !e.PerNode {
			all = append(all, e.Partition)
		}
	}
	for _, a := range s.Affinities {
		all = append(all, a.Partitions...)
	}
	for _, spread := range s.Spreads {
		all = append(all, spread.Partition, spread.Nominees)
	}
	for _, l := range s.Limits {
		all = append(all, l.Partition)
	}
	if s.Volumes.Tied() {
		all = append(all, s.Volumes.Partition())
	}
	if s.Ties != nil && !s.Ties.Separable {
		all = append(all, problem.ByNode())
	} else if s.Ties != nil {
		all = append(all, problem.Partition{Of: func(slot ledger.Slot) problem.Part { return problem.Part(s.Devices.Reach(slot)) }})
	}
	return all
}

func (m *model) findClasses(all []ledger.Slot, partitions []problem.Partition) {
	s := m.s
	partitions = append(s.partitions(), partitions...)
	if !s.meter.Spend(len(all) * (8 + len(partitions) + 4*len(s.Shapes))) {
		return
	}
	for _, nodes := range classify(all, partitions) {
		a := &nodeClass{nodes: nodes, most: make([]int, len(s.Shapes))}
		for shape := range s.Shapes {
			a.most[shape] = s.Count(shape, nodes, s.Shapes[shape].Count)
		}
		if slices.Max(a.most) > 0 {
			m.classes, m.classAt[nodes[0]] = append(m.classes, a), a
		}
	}
}

// pack says whether the class's nodes hold the given pods of each shape.
func (m *model) pack(a *nodeClass, demand []int) pack.Result {
	key := fmt.Sprint(demand)
	result, known := a.packed[key]
	m.s.meter.Spend(30 * len(demand))
	if known {
		return result
	}
	if a.packer == nil {
		a.packer, a.packed = m.s.newPacker(a), map[string]pack.Result{}
	}
	// One hard point must leave steps for the easier ones that may follow.
	m.s.meter.Within(m.s.meter.Left()/2, func() { result = a.packer.Pack(demand) })
	if result.Answer != budget.Unknown || !m.s.meter.Spent() {
		a.packed[key] = result
	}
	return result
}

// newPacker also sorts the class's nodes, as the built-in policies prefer them.
func (s *Search) newPacker(a *nodeClass) *pack.Packer {
	a.nodes = slices.Clone(a.nodes)
	slices.SortFunc(a.nodes, func(x, y ledger.Slot) int {
		fx, fy := rankedFit{room: s.Table.Room(x), name: s.Table.Ordinal(x)}, rankedFit{room: s.Table.Room(y), name: s.Table.Ordinal(y)}
		if s.policy.Roomiest {
			fx.room, fy.room = fy.room, fx.room
		}
		return tighter(fx, fy)
	})
	nodes := make([]pack.Node, len(a.nodes))
	for i, slot := range a.nodes {
		nodes[i] = pack.Node{Free: make([]int64, len(s.Resources)), Most: make([]int, len(s.Shapes))}
		for r, resource := range s.Resources {
			nodes[i].Free[r] = resource.Free(slot)
		}
		if s.Patterned() {
			nodes[i].Kind, nodes[i].Limit = s.KindOf(slot), s.patternLimit(slot)
		}
		for shape, most := range a.most {
			if most > 0 {
				nodes[i].Most[shape] = s.Capacity(shape, slot, most)
			}
		}
	}
	s.meter.Spend(len(nodes) * (40 + 4*len(s.Shapes)))
	return pack.New(s.packShapes(), nodes, s.meter)
}

func (s *Search) patternLimit(slot ledger.Slot) func(pattern []int, shape, most int) int {
	return func(pattern []int, shape, most int) int {
		if !s.Shapes[shape].Claiming() && !s.Shapes[shape].Mounting() {
			return most
		}
		s.meter.Spend(30)
		return s.MostBeside(slot, pattern, shape, most)
	}
}

func (s *Search) packShapes() []pack.Shape {
	shapes := make([]pack.Shape, len(s.Shapes))
	for i := range shapes {
		shapes[i].Requests = s.Shapes[i].Requests
		for other := range shapes {
			apart := func(e *problem.Exclusion) bool {
				return e.PerNode && (e.Left[i] && e.Right[other] || e.Right[i] && e.Left[other])
			}
			if other != i && slices.ContainsFunc(s.Exclusions, apart) {
				shapes[i].Apart = append(shapes[i].Apart, other)
			}
		}
		s.meter.Spend(len(shapes) * (1 + len(s.Exclusions)))
	}
	return shapes
}
