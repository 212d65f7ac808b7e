package capacity

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// A cluster is the snapshot with some units added and some groups bound, under every rule.
type cluster struct {
	snap  *snapshot.Snapshot
	units []int // by offer
	order []*need
	plans map[*need]snapshot.Plan
	// late is set if a unit was added after a group was bound. The new domain may break that
	// group's spread, so the plans must be checked again.
	late bool
}

// grown returns the snapshot with some units, and no group bound.
func (s *search) grown(units []int) *cluster {
	c := &cluster{snap: s.snap, units: make([]int, len(units)), plans: map[*need]snapshot.Plan{}}
	return s.with(c, units)
}

// with returns a fork of c that has more units. It shares the plans of c, so only one of the two may go on.
func (s *search) with(c *cluster, more []int) *cluster {
	fork := &cluster{c.snap.Fork(), slices.Clone(c.units), c.order, c.plans, len(c.order) > 0}
	for id, n := range more {
		o := s.offers[id]
		for range n {
			s.fail(o.addUnit(fork.snap, fork.units[id]))
			fork.units[id]++
		}
		s.overhead(n * o.nodes())
	}
	return fork
}

// replay binds a layout. It returns the needs whose bindings break a rule, or are too few.
//
// One group may open a node to another, so those that fail are tried again after the others.
func (s *search) replay(l layout, needs []*need) (c *cluster, failed []*need) {
	const mostPasses = 8
	c, failed = s.grown(l.units), slices.Clone(needs)
	for range mostPasses {
		before := len(failed)
		failed = slices.DeleteFunc(failed, func(n *need) bool { return s.bind(c, n, l.bindings[n]) })
		if len(failed) == before || !slices.ContainsFunc(failed, func(n *need) bool { return n.ordered }) {
			break
		}
	}
	return c, failed
}

// bind applies some bindings of a need, in an order that the rules allow and with devices and
// volumes, and reports whether it could.
func (s *search) bind(c *cluster, n *need, bindings []snapshot.Binding) (ok bool) {
	if len(bindings) == 0 {
		return false
	}
	s.overhead(len(bindings))
	s.open(c.snap, n.strict, budget.Default, func(search *solve.Search) {
		if len(search.Shortfalls) == 0 && putAll(search.Problem, bindings) && search.Gained(search.Root) >= search.Root.Quorum {
			plan, planned := search.Plan()
			ok = planned && c.apply(n, plan)
		}
	})
	return ok
}

func putAll(p *problem.Problem, bindings []snapshot.Binding) bool {
	lots := make(map[string]*problem.Lot, p.Root.Size)
	for _, lot := range p.Lots {
		for _, pod := range lot.Pods {
			lots[pod.Name] = lot
		}
	}
	put := func(b snapshot.Binding) bool {
		lot := lots[b.Pod]
		slot, exists := p.Table.Slot(b.Node)
		if lot == nil || !exists || p.Capacity(lot.Shape, slot, 1) == 0 {
			return false
		}
		if allowed, _ := p.Shapes[lot.Shape].Allows(slot); !allowed {
			return false
		}
		p.Put(problem.Step{Lot: lot, Slot: slot, Count: 1})
		return true
	}
	for left := slices.Clone(bindings); len(left) > 0; {
		before := len(left)
		if left = slices.DeleteFunc(left, put); len(left) == before {
			return false
		}
	}
	return p.Served()
}

func (c *cluster) apply(n *need, plan snapshot.Plan) bool {
	plan.Group = n.group
	if c.snap.Apply(plan) != nil {
		return false
	}
	c.order, c.plans[n] = append(c.order, n), plan
	return true
}

// open compiles a group with steps of its own, and uses the search if it has pods to place.
func (s *search) open(snap *snapshot.Snapshot, group *solve.Prepared, steps int64, use func(*solve.Search)) {
	s.openBy(s.engine.Open, snap, group, steps, use)
}

type opener func(*snapshot.Snapshot, *solve.Prepared, *budget.Meter) (*solve.Search, error)

func (s *search) openBy(open opener, snap *snapshot.Snapshot, group *solve.Prepared, steps int64, use func(*solve.Search)) {
	if !s.meter.Tick(stepsPerObject) && s.meter.Cancelled() {
		return
	}
	meter := budget.New(s.overtime, steps)
	search, err := open(snap, group, meter)
	if err != nil {
		return // it compiled on the sample, so other groups are at fault, and it is left out
	}
	if search.Root != nil {
		use(search)
	}
	search.Close()
	s.meter.Charge(meter.Used())
}

// trimmed returns the layout of a cluster without the units that have no pod.
func (s *search) trimmed(c *cluster) layout {
	l := s.newLayout()
	renumber := s.renumbering(make([]int, len(s.offers)), l.units)
	for _, n := range c.order {
		l.bindings[n] = renumber(c.plans[n].Bindings)
	}
	return l
}

// renumbering returns a function that moves bindings to consecutive units after those that are kept,
// and counts those in added.
func (s *search) renumbering(kept, added []int) func([]snapshot.Binding) []snapshot.Binding {
	numbers := map[[2]int]int{}
	return func(bindings []snapshot.Binding) []snapshot.Binding {
		bindings = slices.Clone(bindings)
		for i, b := range bindings {
			o, unit, index := s.findNode(b.Node)
			if o == nil || unit < kept[o.id] {
				continue
			}
			old := [2]int{o.id, unit}
			if _, known := numbers[old]; !known {
				numbers[old] = kept[o.id] + added[o.id]
				added[o.id]++
			}
			bindings[i].Node = o.nodeName(numbers[old], index)
		}
		return bindings
	}
}

// realize returns the cheapest cluster that it can make of a layout, with every need bound and
// all units added first. If there is none it returns the needs that found no room.
func (s *search) realize(l layout, needs []*need) (best *cluster, missing []*need) {
	const mostRounds = 6
	for range mostRounds {
		c, failed := s.replay(l, needs)
		if c, failed = s.mend(c, failed, true); len(failed) > 0 {
			missing = failed
			break
		}
		if !c.late {
			best = s.cheaper(best, c)
		}
		l, needs = s.trimmed(c), c.order
		if !c.late && slices.Equal(l.units, c.units) {
			break
		}
		missing = needs[len(needs)-1:] // should they never settle
		if i := slices.IndexFunc(needs, func(n *need) bool { return n.ordered }); i >= 0 {
			missing = needs[i : i+1]
		}
	}
	if best != nil {
		return best, nil
	}
	return nil, missing
}

// cheaper returns the first of two clusters, unless it is nil or the second costs less, or as much with fewer units.
func (s *search) cheaper(a, b *cluster) *cluster {
	if a == nil || b != nil && cmp.Or(cmp.Compare(s.priceOf(b.units), s.priceOf(a.units)), slices.Compare(b.units, a.units)) < 0 {
		return b
	}
	return a
}
