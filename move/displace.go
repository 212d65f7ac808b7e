package move

import (
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

const (
	// chainDepth is how many times over a pod that does not fit may displace others.
	chainDepth = 2
	// chainAttempts is how many sets of pods it tries to displace.
	chainAttempts = 3
	// findSteps is about what the search for room takes for each node, beside the steps that it counts.
	findSteps = 400
	// chainShare is what the steps that are left are divided by for that search.
	chainShare = 64
)

// settle places some evicted pods, and returns those that found no place. With any depth, a pod that does not fit displaces
// others, which are settled with one less.
func (d *draft) settle(movers []*mover, depth int) (homeless []*mover) {
	var deferred []request // for a pod that may yet open a node to them
	for _, r := range d.requestsOf(movers) {
		switch {
		case d.place(r) == budget.Yes:
		case r.ordered():
			deferred = append(deferred, r)
		case homeless != nil || !d.displaceFor(r, depth):
			homeless = append(homeless, r...)
		}
	}
	for before := -1; len(deferred) != before && len(movers) > 1; {
		before = len(deferred)
		deferred = slices.DeleteFunc(deferred, func(r request) bool { return d.place(r) == budget.Yes })
	}
	for _, r := range deferred {
		if homeless != nil || !d.displaceFor(r, depth) {
			homeless = append(homeless, r...)
		}
	}
	return homeless
}

// displaceFor places a request in room that other pods make by moving, or else takes its fellows along to another domain.
func (d *draft) displaceFor(r request, depth int) bool {
	if depth == 0 {
		return false
	}
	group, p := d.prepare(d.now, r), &policy{draft: d}
	for i := 0; i < chainAttempts && group != nil && !d.meter.Spent(); i++ {
		found := d.find((*gang.Prepared)(group), p, chainShare)
		if found.Verdict != gang.Scheduled {
			break
		}
		if d.displace(&found, p, depth-1, func(plan snapshot.Plan) bool { return d.bind(r, plan) }) {
			return true
		}
	}
	return d.untie(r, depth-1)
}

// find asks the search for room which pods would make way for a group.
func (d *draft) find(group *gang.Prepared, p *policy, share int64) room.Outcome {
	found, err := d.finder.Find(d.meter.Context(), d.solver(share), d.now, group, p)
	d.meter.Spend(int(min(found.Work.Steps, 1<<30)) + findSteps*topology.Cluster(d.now).Len() + 4*placeSteps)
	if err != nil {
		d.fail(err)
		return room.Outcome{Result: gang.Result{Verdict: gang.Undecided}}
	}
	found.Plan.Victims, found.Plan.WaitFor = nil, nil
	return found
}

// displace evicts the victims of an outcome, has its plan bound, and settles them. If that fails it changes
// nothing, and the policy learns which to leave alone.
func (d *draft) displace(found *room.Outcome, p *policy, depth int, bind func(snapshot.Plan) bool) bool {
	pods := d.withUnits(victimsOf(found))
	return d.try(func() bool {
		if d.obstacle(pods) != nil {
			p.barred = append(p.barred, pods...)
			return false
		}
		movers := d.evict(pods)
		if bind(found.Plan) {
			if movers = d.settle(movers, depth); movers == nil {
				return true
			}
		}
		for _, m := range movers {
			p.barred = append(p.barred, m.Pod)
		}
		return false
	})
}

func victimsOf(found *room.Outcome) (pods []*snapshot.Pod) {
	for _, u := range found.Victims {
		pods = append(pods, u.Pods...)
	}
	return pods
}

// withoutNeedless returns a draft that is in order and makes no move that its other placements and the
// given test can do without, or nil if the draft does not hold in order.
func (d *draft) withoutNeedless(holds func(*draft) bool) *draft {
	if d.shuffled {
		d, _ = d.inOrder()
	}
	if d == nil || !holds(d) {
		return nil
	}
	for _, m := range slices.Backward(d.movers) {
		unit := []*snapshot.Pod{m.Pod}
		if members := unitMembers(d.snap, m.Pod); extrasOf(members) == 0 && members != nil {
			unit = members
		}
		if unit[0] != m.Pod || !d.moves(m.Pod) || slices.ContainsFunc(unit, d.lostHome) || d.meter.Spent() {
			continue
		}
		if fewer, _ := d.inOrder(unit...); fewer != nil && holds(fewer) {
			d = fewer
		}
	}
	return d
}

// lostHome reports whether the node that a moved pod came from has no room for it.
func (d *draft) lostHome(pod *snapshot.Pod) bool {
	if bound, _ := d.now.Pod(pod.Namespace, pod.Name); bound.Node == pod.Node {
		return false
	}
	node, ok := d.now.Node(pod.Node)
	for resource, amount := range pod.Requests {
		if ok && node.Allocatable[resource] > 0 && d.now.Free(pod.Node, resource) < amount {
			return true
		}
	}
	return d.now.Free(pod.Node, snapshot.Pods) == 0
}
