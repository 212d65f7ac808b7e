package capacity

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/mapkey"
	"github.com/muster/muster/internal/pack"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// judge packs each class with the pods that a point gives it, and then binds them under every rule.
func (p *program) judge(point []int64) ilp.Ruling {
	patterns := make([][][]int, len(p.classes))
	var refusal *ilp.Ruling
	for i, c := range p.classes {
		result, blame := p.pack(c, point)
		if patterns[i] = result.Patterns; result.Answer == budget.Yes {
			continue
		}
		// What does not fit does not fit with more pods, or on fewer nodes.
		refusal = &ilp.Ruling{Answer: result.Answer, Blame: blame, AndAbove: true}
		if result.Weights == nil {
			break
		}
	}
	if refusal != nil {
		return *refusal
	}
	ruling := ilp.Ruling{Answer: p.settle(p.layoutOf(point, patterns))}
	for _, c := range p.classes {
		if c.units > 0 {
			ruling.Blame = append(ruling.Blame, c.unbought)
		}
	}
	return ruling
}

// bought returns the units of a class that a point buys.
func (c *class) bought(point []int64) int {
	if c.units == 0 {
		return 0
	}
	return c.units - int(point[c.unbought])
}

// pack also adds a cut if it can, and returns the variables that its answer depends on.
func (p *program) pack(c *class, point []int64) (result pack.Result, blame []ilp.Var) {
	demand := make([]int, len(p.shapes))
	for _, x := range c.cells {
		if point[x.Var] > 0 {
			demand[x.shape], blame = demand[x.shape]+int(point[x.Var]), append(blame, x.Var)
		}
	}
	p.meter.Spend(16 + len(c.cells) + len(demand))
	if blame == nil {
		return pack.Result{Answer: budget.Yes}, nil
	}
	sites := c.sites
	if c.units > 0 {
		sites, blame = slices.Repeat(sites, c.bought(point)*sites[0].offer.nodes()), append(blame, c.unbought)
	}
	if c.packers[len(sites)] == nil {
		nodes := make([]pack.Node, len(sites))
		for i, at := range sites {
			nodes[i] = at.room
		}
		if c.packers == nil {
			c.packers = map[int]*pack.Packer{}
		}
		c.packers[len(sites)] = pack.New(p.shapes, nodes, p.meter)
	}
	// One hard point must leave steps for the easier ones that may follow.
	p.meter.Within(p.meter.Left()/2, func() { result = c.packers[len(sites)].Pack(demand) })
	if result.Weights != nil {
		if c.units > 0 { // the nodes are alike, so the cut holds for any number of them
			result.Limit /= int64(max(len(sites), 1))
		}
		p.cut(c, func(shape int) int64 { return result.Weights[shape] }, result.Limit)
	}
	return result, blame
}

// layoutOf gives the members the places of a point.
func (p *program) layoutOf(point []int64, patterns [][][]int) layout {
	members := map[*sharing][]*member{nil: p.loose}
	for _, kind := range p.kinds {
		ties := kind.ties
		for i, starts := range kind.starts {
			for _, t := range ties[:point[starts]] {
				members[kind.in[i]] = append(members[kind.in[i]], t.members...)
			}
			ties = ties[point[starts]:]
		}
	}
	waiting, l := map[*sharing]queues{}, p.newLayout()
	for d, own := range members {
		waiting[d] = queuesOf(own)
	}
	for i, c := range p.classes {
		here := queues{}
		for _, x := range c.cells {
			if pods := int(point[x.Var]); pods > 0 {
				here[x.shape] = append(here[x.shape], waiting[x.sharing].take(pack.Batch{Shape: x.shape, Pods: pods})...)
			}
		}
		for node, pattern := range patterns[i] {
			for shape, pods := range pattern {
				for _, m := range here.take(pack.Batch{Shape: shape, Pods: pods}) {
					l.bind(m, c.nodeName(node, l.units))
				}
			}
		}
		if c.units > 0 {
			l.units[c.sites[0].offer.id] += c.bought(point)
		}
	}
	return l
}

// nodeName returns that of a node of the class, whose units follow those of earlier classes.
func (c *class) nodeName(node int, earlier []int) string {
	if c.units == 0 {
		return c.sites[node].Name
	}
	o := c.sites[0].offer
	return o.nodeName(earlier[o.id]+node/o.nodes(), node%o.nodes())
}

// settle says whether all the needs start on the purchase of a layout, in that way or any other.
func (p *program) settle(l layout) budget.Answer {
	purchase := string(mapkey.Append(nil, l.units...))
	if answer, known := p.rulings[purchase]; known {
		return answer
	}
	c, failed := p.replay(l, p.needs)
	if len(failed) > 0 {
		c, failed = p.mend(c, failed, false)
	}
	answer := budget.Yes
	if len(failed) > 0 {
		c, answer = p.startTogether(l.units, p.needs)
	}
	if answer == budget.Yes {
		if lean := p.trimmed(c); !slices.Equal(lean.units, c.units) {
			if leaner, failed := p.replay(lean, c.order); len(failed) == 0 {
				c = leaner
			}
		}
		p.best = p.cheaper(p.best, c)
	} else if !p.complete {
		answer = budget.Unknown
	}
	p.rulings[purchase] = answer
	return answer
}

// startTogether puts all the needs to the solver as one group, on some units.
func (s *search) startTogether(units []int, needs []*need) (*cluster, budget.Answer) {
	all := together(needs)
	if all == nil {
		return nil, budget.Unknown
	}
	plan, answer := s.start(s.engine.Open, s.grown(units).snap, all)
	if answer != budget.Yes {
		return nil, answer
	}
	l, order := s.newLayout(), []*need(nil)
	l.units = units
	for _, b := range plan.Bindings {
		m := s.members[podName{plan.Group.Namespace, b.Pod}]
		if l.bindings[m.need] == nil {
			order = append(order, m.need)
		}
		l.bind(m, b.Node)
	}
	c, failed := s.replay(l, order)
	if len(failed) > 0 { // the groups had to take turns
		return nil, budget.Unknown
	}
	return c, budget.Yes
}

// together returns a group that has some needs as its subgroups, so that their plans, one after the
// other, are a plan of it. It returns nil if they differ in what a tree has only one of.
func together(needs []*need) *solve.Prepared {
	if len(needs) == 1 {
		return needs[0].strict
	}
	first := needs[0].group
	root := &snapshot.PodGroup{Namespace: first.Namespace, Priority: first.Priority, MinCount: len(needs)}
	for i, n := range needs {
		sub := *n.strict.Source()
		if sub.Namespace != root.Namespace || sub.Priority != root.Priority {
			return nil
		}
		sub.Name = cmp.Or(sub.Name, "/"+strconv.Itoa(i))
		root.Subgroups = append(root.Subgroups, &sub)
	}
	prepared, _ := solve.Prepare(root) // nil if it is too deep, or two have one name
	return prepared
}
