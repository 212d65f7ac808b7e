package move

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// About what it takes to evict a pod, to place one greedily and bind it, and to close a node.
const (
	evictSteps = 1000
	placeSteps = 8000
	closeSteps = 8000
)

// A draft is a wave in the making, and the cluster as it leaves it.
type draft struct {
	*search
	now *snapshot.Snapshot

	closed     []string
	movers     []*mover // in order of eviction
	placements []*placement
	// placementOf has an entry for each mover, which is nil until it is placed.
	placementOf map[podName]*placement
	taken       map[*room.Budget]int
	// shuffled is set once anything has changed after a placement. The placements may then not hold in a
	// wave, whose evictions all come first.
	shuffled bool

	undo []func()
}

// A placement binds the pods of a request.
type placement struct {
	request
	plan      snapshot.Plan
	withdrawn bool
}

func (s *search) newDraft(closed []string) *draft {
	d := &draft{search: s, now: s.snap.Fork(), placementOf: map[podName]*placement{}, taken: map[*room.Budget]int{}}
	for _, node := range closed {
		d.close(node)
	}
	return d
}

// copy returns an independent draft that is like one without placements.
func (d *draft) copy() *draft {
	return &draft{
		search: d.search, now: d.now.Fork(), closed: slices.Clip(d.closed), movers: slices.Clip(d.movers),
		placementOf: maps.Clone(d.placementOf), taken: maps.Clone(d.taken),
	}
}

// try calls f, and takes back all that it did if it fails.
func (d *draft) try(f func() bool) bool {
	before := *d
	d.now = d.now.Fork()
	if f() {
		return true
	}
	for _, undo := range slices.Backward(d.undo[len(before.undo):]) {
		undo()
	}
	*d = before
	return false
}

func (d *draft) assign(pod *snapshot.Pod, p *placement) {
	name := nameOf(pod)
	old, had := d.placementOf[name]
	d.placementOf[name] = p
	d.undo = append(d.undo, func() {
		d.placementOf[name] = old
		if !had {
			delete(d.placementOf, name)
		}
	})
}

func (d *draft) moves(pod *snapshot.Pod) bool {
	_, moves := d.placementOf[nameOf(pod)]
	return moves
}

// close cordons a node and leaves it no room, which also keeps off the pods that tolerate every taint.
func (d *draft) close(name string) {
	node, _ := d.now.Node(name)
	full := cordoned(*node)
	full.Allocatable = maps.Clone(node.Allocatable)
	delete(full.Allocatable, snapshot.Pods)
	d.err = cmp.Or(d.err, d.now.SetNode(full))
	d.closed, d.shuffled = append(d.closed, name), len(d.placements) > 0
	d.meter.Spend(closeSteps)
}

// freeInAll returns how much of a resource the nodes that are not closed have left.
func (d *draft) freeInAll(resource string) (free int64) {
	for node := range d.now.Nodes() {
		free = wide.Add(free, openRoom(d.now, node.Name, resource))
	}
	return free
}

// openRoom returns what a node has left of a resource, or zero if it takes no pod at all.
func openRoom(snap *snapshot.Snapshot, name, resource string) int64 {
	if node, _ := snap.Node(name); node.Allocatable[snapshot.Pods] == 0 {
		return 0
	}
	return snap.Free(name, resource)
}

// withUnits returns those of some pods of the caller's snapshot that have not moved yet, and all that must go with them.
func (d *draft) withUnits(pods []*snapshot.Pod) (all []*snapshot.Pod) {
	asked := map[podName][]*snapshot.Pod{} // by unit
	for _, pod := range pods {
		unit := podName{pod.Namespace, pod.EvictedWith}
		switch {
		case d.moves(pod):
		case pod.EvictedWith == "":
			all = append(all, pod)
		default:
			asked[unit] = append(asked[unit], pod)
		}
	}
	for _, leaving := range asked {
		members := unitMembers(d.snap, leaving[0])
		extras, size := extrasOf(members), len(members)
		if members = slices.DeleteFunc(members, d.moves); size-len(members)+len(leaving) > extras {
			leaving = members
		}
		all = append(all, leaving...)
	}
	slices.SortFunc(all, byName)
	return all
}

// obstacle returns why some pods cannot all be evicted, or nil. They must be from withUnits.
func (d *draft) obstacle(pods []*snapshot.Pod) *Refusal {
	for _, pod := range pods {
		if reason := d.pin(pod); reason != "" {
			return pinned(pod, reason)
		}
	}
	return d.overBudget(pods)
}

func (d *draft) overBudget(pods []*snapshot.Pod) *Refusal {
	needed := map[*room.Budget]int{}
	var exceeded *room.Budget
	for _, pod := range pods {
		for _, b := range d.budgets.Guarding(pod) {
			needed[b]++
			if exceeded == nil && d.taken[b]+needed[b] > b.Allowed {
				exceeded = b
			}
		}
	}
	if exceeded == nil {
		return nil
	}
	return overdrawn(exceeded, d.taken[exceeded]+needed[exceeded])
}

// evict takes some pods away, which have no obstacle.
func (d *draft) evict(pods []*snapshot.Pod) []*mover {
	first := len(d.movers)
	for _, pod := range pods {
		d.movers = append(d.movers, newMover(d.snap, pod))
		d.assign(pod, nil)
		d.now.Release(pod.Namespace, pod.Name)
		for _, b := range d.budgets.Guarding(pod) {
			d.taken[b]++
			d.undo = append(d.undo, func() { d.taken[b]-- })
		}
		d.meter.Spend(evictSteps)
	}
	d.shuffled = d.shuffled || len(d.placements) > 0
	return slices.Clone(d.movers[first:])
}

// withdraw takes back a placement, and returns its pods.
func (d *draft) withdraw(p *placement) []*mover {
	for _, m := range p.request {
		d.now.Release(m.Namespace, m.Name)
		d.assign(m.Pod, nil)
	}
	p.withdrawn, d.shuffled = true, true
	d.undo = append(d.undo, func() { p.withdrawn = false })
	return p.request
}

// solverShare is what the steps that are left are divided by for one request.
const solverShare = 8

// place has the solver choose the nodes of a request. No is proved for the draft as it is.
func (d *draft) place(r request) budget.Answer {
	answer := budget.No
	d.meter.Spend(placeSteps * len(r))
	d.meter.Within(d.meter.Left()/solverShare, func() {
		d.with(d.engine.Open, d.now, d.prepare(d.now, r), func(s *solve.Search) {
			domains, err := d.domainsFor(r, s)
			if err != nil {
				d.fail(err)
				return
			}
			if outcome := s.Decide(domains); outcome.Domain == nil && outcome.Proved {
				return
			}
			answer = budget.Unknown
			if plan, ok := s.Plan(); ok && d.bind(r, plan) {
				answer = budget.Yes
			}
		})
	})
	if answer == budget.No && d.stopped() {
		return budget.Unknown
	}
	return answer
}

// probe is place that changes nothing.
func (d *draft) probe(r request) (answer budget.Answer) {
	d.try(func() bool {
		answer = d.place(r)
		return false
	})
	return answer
}

// domainsFor narrows the search for a lone pod to the nodes that have the rarest label of its node selector. The
// solver would pass over all the fuller nodes of other pools (BenchmarkMove/drain-cpu-rack).
func (d *draft) domainsFor(r request, s *solve.Search) (solve.Domains, error) {
	home, present := s.Table.Slot(r[0].Node)
	if !present || d.treeOf(r[0].Pod) != nil || d.options.Gang.Domains != nil {
		return s.Domains()
	}
	scope, selector := s.Cluster, constraintsOf(&r[0].pending).NodeSelector
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if pool := s.Cluster.Around(home, key); pool != nil && s.Node(home).Labels[key] == selector[key] && len(pool.Nodes()) < len(scope.Nodes()) {
			scope = pool
		}
	}
	return solve.DomainsOf(s.Root, scope), nil
}

// bind applies a plan for a request, if it holds and has all the pods.
func (d *draft) bind(r request, plan snapshot.Plan) bool {
	if d.treeOf(r[0].Pod) != nil { // the quorums were those of one moment
		plan.Group = d.groupOf(nil, r)
	}
	if len(plan.Bindings) != len(r) || d.now.Apply(plan) != nil {
		return false
	}
	p := &placement{request: r, plan: plan}
	d.placements = append(d.placements, p)
	for _, m := range r {
		bound, _ := d.now.Pod(m.Namespace, m.Name)
		d.err = cmp.Or(d.err, m.restore(d.now, bound.Node))
		d.assign(m.Pod, p)
	}
	return true
}

// inOrder returns a draft with the same placements, in which the evictions came first. The spared pods stay at
// home, and a placement that no longer holds is made anew. If that fails it returns nil, and any pods that found no place.
func (d *draft) inOrder(spared ...*snapshot.Pod) (_ *draft, homeless []*mover) {
	isSpared := func(m *mover) bool { return slices.Contains(spared, m.Pod) }
	var pods []*snapshot.Pod
	for _, m := range d.movers {
		if !isSpared(m) {
			pods = append(pods, m.Pod)
		}
	}
	wave := d.newDraft(d.closed)
	if len(wave.withUnits(pods)) > len(pods) {
		return nil, nil
	}
	wave.evict(pods)
	var left []*mover
	for _, p := range d.placements {
		if !p.withdrawn && (slices.ContainsFunc(p.request, isSpared) || !wave.bind(p.request, p.plan)) {
			left = append(left, slices.DeleteFunc(slices.Clone(p.request), isSpared)...)
		}
	}
	if homeless = wave.settle(left, 0); homeless != nil {
		return nil, homeless
	}
	return wave, nil
}

// waves returns a draft that is whole and not shuffled as those of a plan.
func (d *draft) waves() []Wave {
	if len(d.movers) == 0 {
		return nil
	}
	var w Wave
	for _, m := range slices.SortedFunc(slices.Values(d.movers), func(a, b *mover) int { return byName(a.Pod, b.Pod) }) {
		bound, _ := d.now.Pod(m.Namespace, m.Name)
		w.Moves = append(w.Moves, Move{snapshot.Eviction{Namespace: m.Namespace, Pod: m.Name, UID: m.UID, Node: m.Node}, bound.Node})
	}
	for _, p := range d.placements {
		w.Placements = append(w.Placements, p.plan)
	}
	return []Wave{w}
}
