package solve

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// A namer says which pod each place of a placement is for. The pods of a lot,
// and twin units, are interchangeable, so it is free to put ranks in the order
// of the network: a ring then crosses each boundary as seldom as it can.
type namer struct {
	*Search
	// bindings are in the order of the steps, which the rules may depend on.
	bindings []snapshot.Binding
	batches  [][]batch // by lot
	// scattered is set if some node has more than one batch.
	scattered bool
}

// A batch is some consecutive bindings of one lot to one node.
type batch struct {
	slot         ledger.Slot
	first, count int32
	name         ledger.Ordinal // set only for sorting
}

// Plan returns the placement as a plan. It returns false if the budget does not
// allow choosing its devices.
func (s *Search) Plan() (plan snapshot.Plan, ok bool) {
	plan = snapshot.Plan{Group: s.Source, Bindings: s.bindings()}
	s.BindVolumes(&plan)
	if s.Devices == nil {
		return plan, true
	}
	// Twins have the same shapes, so a binding has that of its step.
	assigned := make([]problem.Assignment, 0, len(plan.Bindings))
	for _, step := range s.Steps() {
		for range step.Count {
			assigned = append(assigned, problem.Assignment{Shape: step.Lot.Shape, Slot: step.Slot, Pods: 1})
		}
	}
	plan.Claims, ok = s.Devices.Bind(plan.Bindings, assigned)
	return plan, ok
}

func (s *Search) bindings() []snapshot.Binding {
	m := s.scratch
	m.batchesOf = append(m.batchesOf[:0], make([][]batch, len(s.Lots))...)
	m.stepsOf = append(m.stepsOf[:0], make([]int, len(s.Lots))...)
	n := namer{Search: s, bindings: make([]snapshot.Binding, s.Placed(s.Root)), batches: m.batchesOf}
	for _, step := range s.Steps() {
		m.stepsOf[step.Lot.ID]++
	}
	m.batches = slices.Grow(m.batches[:0], len(s.Steps()))
	all := m.batches[:len(s.Steps())]
	for lot, count := range m.stepsOf {
		n.batches[lot], all = all[:0:count], all[count:]
	}
	var next int32
	for rest := s.Steps(); len(rest) > 0; {
		lot, slot, count := rest[0].Lot, rest[0].Slot, 0
		for ; len(rest) > 0 && rest[0].Lot == lot && rest[0].Slot == slot; rest = rest[1:] {
			count += rest[0].Count
		}
		n.batches[lot.ID] = append(n.batches[lot.ID], batch{slot: slot, first: next, count: int32(count)})
		n.scattered = n.scattered || s.PodsOn(slot) > count
		next += int32(count)
	}
	n.name(s.Root, s.Root, s.lead())
	return n.bindings
}

// lead returns the node that the first ranks should be close to: that of a
// leader which has a shape of its own. It is NoSlot if there is none.
func (s *Search) lead() ledger.Slot {
	if len(s.Root.Demand) < 2 {
		return ledger.NoSlot
	}
	var leader *problem.Lot
	for _, lot := range s.Lots {
		if s.Left(lot) < len(lot.Pods) && (leader == nil || problem.ByRank(lot.Pods[0], leader.Pods[0]) < 0) {
			leader = lot
		}
	}
	if leader == nil || leader.Pods[0].Rank == nil {
		return ledger.NoSlot
	}
	i := slices.IndexFunc(s.Steps(), func(step problem.Step) bool { return step.Lot == leader })
	return s.Steps()[i].Slot
}

// name gives the places of u to the pods of as, which is u or a twin of it.
func (n *namer) name(u, as *unit, lead ledger.Slot) {
	for i, lot := range u.Lots {
		batches := n.batches[lot.ID]
		if len(u.Levels) > 0 || n.scattered {
			n.sortBatches(batches, u.Levels, lead)
		}
		pods := as.Lots[i].IDs
		if len(u.Nominated) > 0 {
			pods = problem.IDsOf(n.withNominations(as.Lots[i].Pods, batches))
		}
		n.bind(pods, batches)
	}
	for i, run := range u.Runs {
		started := slices.DeleteFunc(slices.Clone(run), func(twin *unit) bool { return n.Placed(twin) == 0 })
		if len(started) > 1 {
			byLevel := n.levelOrder(slices.Concat(u.Levels, run[0].Required), lead)
			slices.SortStableFunc(started, func(a, b *unit) int {
				return cmp.Or(byLevel(n.First(a), n.First(b)), cmp.Compare(n.nameOrder(n.First(a), lead), n.nameOrder(n.First(b), lead)))
			})
		}
		for k, twin := range started {
			n.name(twin, as.Runs[i][k], lead)
		}
	}
}

// sortBatches puts batches in the order of the network, and those of a node as they came.
func (n *namer) sortBatches(batches []batch, keys []string, lead ledger.Slot) {
	for i := range batches {
		batches[i].name = n.nameOrder(batches[i].slot, lead)
	}
	byLevel := n.levelOrder(keys, lead)
	slices.SortFunc(batches, func(a, b batch) int {
		if order := byLevel(a.slot, b.slot); order != 0 {
			return order
		}
		if a.name != b.name {
			return cmp.Compare(a.name, b.name)
		}
		return int(a.first - b.first)
	})
}

func (n *namer) bind(pods []problem.ID, batches []batch) {
	for _, batch := range batches {
		node := n.Table.ID(batch.slot)
		for i, pod := range pods[:batch.count] {
			b := &n.bindings[int(batch.first)+i] // by field, as copying a whole one costs more while the collector runs
			b.Pod, b.PodUID, b.Node, b.NodeUID = pod.Name, pod.UID, node.Name, node.UID
		}
		pods = pods[batch.count:]
	}
}

// nameOrder orders nodes by name, but for lead, which comes first.
func (n *namer) nameOrder(slot, lead ledger.Slot) ledger.Ordinal {
	if slot == lead {
		return 0
	}
	return n.Table.Ordinal(slot)
}

// levelOrder compares nodes by their label for each key. At each level the domain of
// lead comes first.
func (n *namer) levelOrder(keys []string, lead ledger.Slot) func(a, b ledger.Slot) int {
	columns := make([]*ledger.Column, len(keys))
	for i, key := range keys {
		columns[i] = n.Table.Column(key)
	}
	return func(a, b ledger.Slot) int {
		for _, column := range columns {
			if x, y := column.Of(a), column.Of(b); x != y {
				home := column.Of(lead)
				return cmp.Or(first(x != ledger.NoLabel, y != ledger.NoLabel), first(x == home, y == home),
					strings.Compare(n.Table.Value(x), n.Table.Value(y)))
			}
		}
		return 0
	}
}

// first orders what is true before what is not.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// withNominations returns pods for the batches, in order: on each node first those
// that are nominated to it, and then the others by rank.
func (n *namer) withNominations(pods []*snapshot.Pod, batches []batch) (ordered []*snapshot.Pod) {
	free := map[string]int{}
	for _, batch := range batches {
		free[n.Table.Name(batch.slot)] += int(batch.count)
	}
	nominated := map[string][]*snapshot.Pod{}
	var others []*snapshot.Pod
	for _, pod := range pods {
		if node := pod.NominatedNode; len(nominated[node]) < free[node] {
			nominated[node] = append(nominated[node], pod)
		} else {
			others = append(others, pod)
		}
	}
	for _, batch := range batches {
		node := n.Table.Name(batch.slot)
		own := min(len(nominated[node]), int(batch.count))
		rest := int(batch.count) - own
		ordered = append(append(ordered, nominated[node][:own]...), others[:rest]...)
		nominated[node], others = nominated[node][own:], others[rest:]
	}
	return ordered
}
