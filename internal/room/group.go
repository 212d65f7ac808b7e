package room

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A group is the pods that need room, compiled on the snapshot.
//
// Amounts are by the problem's resources and then by the stocks of devices. A size is a shape, or
// after those a pool. A pattern is a number of pods of each shape, and perhaps of each pool.
type group struct {
	*problem.Problem
	// roomOnly is set if running pods matter only for their room, and local if only for that and
	// for the devices of their own nodes. simple is set if a draft needs no check by the solver.
	roomOnly, local, simple bool

	stocks   problem.Stocks
	width    int       // of some amounts
	requests [][]int64 // by size
	pools    []pool
	needs    []need
	shapeOf  map[string]int // by pod; nil until needed
}

func newGroup(p *problem.Problem) *group {
	g := &group{Problem: p, roomOnly: p.Evictions().RoomOnly(), local: p.Evictions().Local(), stocks: p.Stocks()}
	g.simple = g.roomOnly && !slices.ContainsFunc(p.Shapes, func(s problem.Shape) bool { return s.Coupled() })
	g.width = len(p.Resources) + len(g.stocks.All)
	for shape := range p.Shapes {
		requests := slices.Clip(p.Shapes[shape].Requests)
		for _, stock := range g.stocks.All {
			requests = append(requests, stock.Requests[shape])
		}
		g.requests = append(g.requests, requests)
	}
	g.findNeeds()
	return g
}

func (g *group) isShape(size int) bool { return size < len(g.Shapes) }

// shapesOf returns those that a size stands for.
func (g *group) shapesOf(size int) []int {
	if g.isShape(size) {
		return []int{size}
	}
	return g.pools[size-len(g.Shapes)].shapes
}

// scarcest returns the index of the amount that a shape is likeliest to run out of.
func (g *group) scarcest(shape int) int {
	if i := slices.IndexFunc(g.stocks.All, func(s problem.Stock) bool { return s.Requests[shape] > 0 }); i >= 0 {
		return len(g.Resources) + i
	}
	resource, _ := g.Shapes[shape].Scarcest()
	return slices.Index(g.Resources, resource)
}

// compareSizes orders shapes by their devices and accelerators, and then by their other requests.
func (g *group) compareSizes(a, b int) int {
	devices := func(shape int) (n int64) {
		for r, request := range g.requests[shape] {
			if r >= len(g.Resources) || g.Resources[r].Accelerator() {
				n = wide.Add(n, request)
			}
		}
		return n
	}
	return cmp.Or(cmp.Compare(devices(a), devices(b)), slices.Compare(g.requests[a], g.requests[b]))
}

// anyShape reports whether a relation holds between a running pod and some shape.
func anyShape(p *problem.Problem, pod *snapshot.Pod, related func(*snapshot.Pod, int) bool) bool {
	for shape := range p.Shapes {
		if related(pod, shape) {
			return true
		}
	}
	return false
}

// reaches reports whether a running pod may matter for more than its room and its node's devices.
func (g *group) reaches(pod *snapshot.Pod) bool {
	return !g.local && anyShape(g.Problem, pod, g.Evictions().Reaches)
}

// counts reports whether an affinity or a spread of g counts a pod of u.
func (g *group) counts(u *Unit) bool {
	return u.reaches && slices.ContainsFunc(u.Pods, func(pod *snapshot.Pod) bool { return anyShape(g.Problem, pod, g.Evictions().CountedBy) })
}

// suitsAny reports whether some shape could use a node, whatever runs there.
func (g *group) suitsAny(slot ledger.Slot) bool {
	for shape := range g.Shapes {
		if g.Shapes[shape].Suits(slot) {
			return true
		}
	}
	return false
}

// fewest returns the least number of pods that start g.
func (g *group) fewest() int { return max(g.Root.Least, 1) }

// needed returns how many pods of a demand the quorum takes if it gets all the others.
func (g *group) needed(demand problem.Demand) int { return demand.Count - (g.Root.Size - g.fewest()) }

// appendRequests appends what a running pod takes of each resource.
func (g *group) appendRequests(amounts []int64, pod *snapshot.Pod) []int64 {
	last := len(g.Resources) - 1
	for _, resource := range g.Resources[:last] {
		amounts = append(amounts, pod.Requests[resource.Name()])
	}
	return append(amounts, 1)
}

// addTo adds amounts, which are not negative, to room. It stops at the largest
// int64, which only a node that is overcommitted past that could reach.
func addTo(room, amounts []int64) {
	for r, amount := range amounts {
		room[r] = wide.Add(room[r], amount)
	}
}

// capacity returns how many pods of a shape fit in some room on a node. The room may leave out the stocks.
func (g *group) capacity(slot ledger.Slot, room []int64, shape int) int {
	return portions(room, g.requests[shape], g.MostOnNode(shape, slot))
}

// portions returns how many times, up to a limit, some requests fit in some room.
func portions(room, requests []int64, limit int) int {
	most := int64(limit)
	for r, request := range requests[:len(room)] {
		switch {
		case request == 0:
		case room[r] < request:
			return 0
		case most > 1 && room[r]-request < request:
			most = 1
		case most > 1:
			most = min(most, room[r]/request)
		}
	}
	return int(most)
}

// request returns what a pattern asks of one resource.
func (g *group) request(pattern []int, r int) (amount int64) {
	for shape, n := range pattern {
		amount = wide.Add(amount, wide.Mul(g.requests[shape][r], int64(n)))
	}
	return amount
}

// shortfall returns how much must come free for some slack, which may be negative, to
// cover a request. It is zero or less if there is enough.
func shortfall(request, slack int64) int64 {
	switch {
	case request == 0:
		return 0
	case slack < 0:
		return wide.Add(request, -slack)
	default:
		return request - slack
	}
}

// appendShortfall appends the amounts that must come free for n to hold a pattern.
func (g *group) appendShortfall(amounts []int64, n *node, pattern []int) []int64 {
	for r, slack := range n.slack {
		amounts = append(amounts, shortfall(g.request(pattern, r), slack))
	}
	return amounts
}

// A placement has the pattern of each node that gets pods.
type placement map[ledger.Slot][]int

func (g *group) add(p placement, slot ledger.Slot, shape, pods int) {
	if p[slot] == nil {
		p[slot] = make([]int, len(g.Shapes))
	}
	p[slot][shape] += pods
}

func (g *group) placementOf(plan snapshot.Plan) placement {
	p := placement{}
	for _, b := range plan.Bindings {
		slot, _ := g.Table.Slot(b.Node)
		g.add(p, slot, g.shape(b.Pod), 1)
	}
	return p
}

func (g *group) placementOfSteps(steps []problem.Step) placement {
	p := placement{}
	for _, step := range steps {
		g.add(p, step.Slot, step.Lot.Shape, step.Count)
	}
	return p
}

func (g *group) shape(pod string) int {
	if g.shapeOf == nil {
		g.shapeOf = make(map[string]int, g.Root.Size)
		for _, lot := range g.Lots {
			for _, member := range lot.Pods {
				g.shapeOf[member.Name] = lot.Shape
			}
		}
	}
	return g.shapeOf[pod]
}

// beneficiaries returns, for each pod of the victims, the pods that the plan binds to
// its node or, if there are none, those that some rule of theirs ties to it.
func (g *group) beneficiaries(plan snapshot.Plan, victims []*Unit) map[*snapshot.Pod][]string {
	onNode, ofShape := map[string][]string{}, make([][]string, len(g.Shapes))
	for _, b := range plan.Bindings {
		shape := g.shape(b.Pod)
		onNode[b.Node], ofShape[shape] = append(onNode[b.Node], b.Pod), append(ofShape[shape], b.Pod)
	}
	all := map[*snapshot.Pod][]string{}
	for _, u := range victims {
		for _, pod := range u.Pods {
			all[pod] = slices.Clone(onNode[pod.Node])
			for shape := 0; u.reaches && onNode[pod.Node] == nil && shape < len(g.Shapes); shape++ {
				if g.Evictions().Reaches(pod, shape) {
					all[pod] = append(all[pod], ofShape[shape]...)
				}
			}
		}
	}
	return all
}
