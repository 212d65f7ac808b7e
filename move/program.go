package move

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A program asks which units move, how many pods of each kind come to each node and, for a shrink, which nodes close.
//
// Every valid wave is a point of it. It has rows for room, limits, budgets, anti-affinity, host ports, spread and topology, and leaves all
// else to its judge, who accepts a point only with a draft in hand.
type program struct {
	*ilp.Model
	*survey

	out map[*snapshot.Pod]ilp.Var // that of its unit, for each movable pod
	// arrivals are the kinds, in their order, and then the shapes of a pending group.
	arrivals []*arrival
	closes   map[int]ilp.Var // by node
	// moves counts the pods beyond those that the draft has evicted.
	moves ilp.Expr

	// accept has the last word on a wave in which every pod is placed.
	accept func(*draft) budget.Answer
}

// An arrival is pods that are alike, and how many of them come to each node.
type arrival struct {
	pod *snapshot.Pod
	on  []ilp.Expr // by node
	top []int64
	// residents are the movable pods of its kind.
	residents []*mover
}

func newProgram(v *survey, model *ilp.Model) *program {
	p := &program{Model: model, survey: v, out: map[*snapshot.Pod]ilp.Var{}, closes: map[int]ilp.Var{}}
	for _, k := range v.kinds {
		p.arrivals = append(p.arrivals, p.newArrival(&k.pending))
	}
	return p
}

func (p *program) newArrival(pod *snapshot.Pod) *arrival {
	return &arrival{pod: pod, on: make([]ilp.Expr, len(p.nodes)), top: make([]int64, len(p.nodes))}
}

// addPending takes in the group whose outline the model is.
func (p *program) addPending(compiled *solve.Search, outline *solve.Outline) {
	for shape := range compiled.Shapes {
		a := p.newArrival(compiled.Shapes[shape].Pod)
		for _, node := range outline.Nodes {
			i := slices.Index(p.slots, node.Slot)
			a.on[i], a.top[i] = node.Pods[shape], min(int64(node.Most[shape]), p.Top(node.Pods[shape]))
			if a.top[i] == 1 || a.top[i] == 2 { // where its large pods go settles what must move
				decided := slices.Clip(a.on[i]).Plus(-1, p.Decision(a.top[i]))
				p.AtMost(decided, 0)
				p.AtLeast(decided, 0)
			}
		}
		p.arrivals = append(p.arrivals, a)
	}
}

// mayClose returns a variable that is 1 if a node ends empty.
func (p *program) mayClose(node string) ilp.Var {
	p.closes[p.index[node]] = p.Decision(1)
	return p.closes[p.index[node]]
}

// build adds the variables and rows, and reports whether there are steps left.
func (p *program) build() bool {
	for _, unit := range p.units {
		variable := p.Amount
		if len(unit) > 1 {
			variable = p.Decision
		}
		out := variable(1)
		for _, m := range unit {
			a := p.arrivals[p.kindOf[m.Pod].id]
			p.out[m.Pod], a.residents = out, append(a.residents, m)
		}
		p.moves = p.moves.Plus(int64(len(unit)), out)
	}
	for _, k := range p.kinds {
		p.addKind(k)
	}
	p.addGangs()
	p.addBudgets()
	for i := range p.nodes {
		p.addNode(i)
	}
	p.addLimits()
	p.addTies()
	p.addExclusions()
	p.addSpreads()
	return !p.meter.Spent()
}

// addKind says that as many pods come as go.
func (p *program) addKind(k *kind) {
	a := p.arrivals[k.id]
	var balance ilp.Expr
	for i, most := range k.most {
		if most > 0 {
			a.on[i], a.top[i] = ilp.Sum(p.Amount(int64(most))), int64(most)
			balance = append(balance, a.on[i]...)
		}
	}
	for _, m := range a.residents {
		balance = balance.Plus(-1, p.out[m.Pod])
	}
	p.AtMost(balance, int64(k.evicted))
	p.AtLeast(balance, int64(k.evicted))
}

// addGangs lets no more of an elastic gang's members go than it has extras, unless all do.
func (p *program) addGangs() {
	seen := map[podName]bool{}
	for _, m := range p.movable {
		members, unit := unitMembers(p.snap, m.Pod), podName{m.Namespace, m.EvictedWith}
		if extrasOf(members) == 0 || seen[unit] {
			continue
		}
		seen[unit] = true
		var gone ilp.Expr
		whole, extras := p.Decision(1), int64(extrasOf(members))
		for _, pod := range members {
			switch out, movable := p.out[pod]; {
			case movable:
				gone = gone.Plus(1, out)
				p.AtMost(ilp.Sum(whole).Plus(-1, out), 0)
			case p.draft.moves(pod):
				extras--
			default:
				p.AtMost(ilp.Sum(whole), 0)
			}
		}
		p.AtMost(gone.Plus(-int64(len(members)), whole), extras)
	}
}

func (p *program) addBudgets() {
	var budgets []*room.Budget
	charged := map[*room.Budget]ilp.Expr{}
	for _, m := range p.movable {
		for _, b := range p.budgets.Guarding(m.Pod) {
			if charged[b] == nil {
				budgets = append(budgets, b)
			}
			charged[b] = charged[b].Plus(1, p.out[m.Pod])
		}
	}
	for _, b := range budgets {
		p.AtMost(charged[b], int64(b.Allowed-p.taken[b]))
	}
}

// addNode has the rows of one node's room.
func (p *program) addNode(i int) {
	node := p.nodes[i]
	residents := slices.DeleteFunc(slices.Clone(p.movable), func(m *mover) bool { return m.Node != node.Name })
	closes, mayClose := p.closes[i]
	if mayClose {
		for _, m := range residents {
			p.AtMost(ilp.Sum(closes).Plus(-1, p.out[m.Pod]), 0)
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(node.Allocatable)) {
		if node.Allocatable[resource] == 0 { // devices may serve it
			continue
		}
		var load ilp.Expr
		var sizes []int64
		for _, a := range p.arrivals {
			if amount := requestOf(a.pod, resource); amount > 0 && a.top[i] > 0 {
				load, sizes = append(load, a.on[i].Times(amount)...), append(sizes, amount)
			}
		}
		if load == nil {
			continue
		}
		// A node that is overcommitted may stay so if nothing comes, so the row takes it to be just full.
		free, held := max(ledger.Read(p.now).Resource(resource).Slack(p.slots[i]), 0), int64(0)
		for _, m := range residents {
			load, held = load.Plus(-requestOf(m.Pod, resource), p.out[m.Pod]), wide.Add(held, requestOf(m.Pod, resource))
		}
		if mayClose {
			load = load.Plus(wide.Add(free, held), closes)
		} else if p.Top(load) > free && len(p.closes) == 0 { // a shrink has no pod that must come, and only pays for more rows
			p.addRoundings(load, free, slices.DeleteFunc(sizes, func(size int64) bool { return size < node.Allocatable[resource]/largeShare }))
		}
		p.AtMost(load, free)
	}
}

// addRoundings cuts off the fractions of large pods that would fit a node without moving anything. Each
// is the mixed-integer rounding of load ≤ free by the size of one (Nemhauser and Wolsey, 1990), which no whole point breaks.
func (p *program) addRoundings(load ilp.Expr, free int64, sizes []int64) {
	slices.Sort(sizes)
	for _, size := range slices.Compact(sizes) {
		rest := free % size
		if rest == 0 {
			continue
		}
		cut := make(ilp.Expr, len(load))
		for i, t := range load {
			over := (t.Factor%size + size) % size
			cut[i] = ilp.Term{Var: t.Var, Factor: (t.Factor-over)/size*(size-rest) + max(over-rest, 0)}
		}
		p.AtMost(cut, free/size*(size-rest))
	}
}

// largeShare is what a node's room is divided by for the least size of a large pod.
const largeShare = 3

func requestOf(pod *snapshot.Pod, resource string) int64 {
	if resource == snapshot.Pods {
		return 1
	}
	return pod.Requests[resource]
}

// minimizeMoves looks for waves of fewest to most moves in all, and reports whether it proved that none is
// better than the last that it accepted.
func (p *program) minimizeMoves(fewest, most int) (proved bool) {
	p.AtLeast(p.moves, int64(fewest-len(p.movers)))
	_, proved = p.Maximize(p.moves.Times(-1), int64(len(p.movers)-most), p.judge)
	return proved && !p.stopped()
}
