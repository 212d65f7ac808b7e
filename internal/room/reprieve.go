package room

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/snapshot"
)

// A reprieve finds the victims that a placement can do without.
type reprieve struct {
	group *group
	meter *budget.Meter
	snap  *snapshot.Snapshot
	plan  snapshot.Plan
	gone  map[*Unit]bool
	// surplus has, for each node that gets pods, what is left of each resource, or unlimited
	// for one that they do not ask for.
	surplus     map[string][]int64
	frees       []int64
	obstruction *obstruction
	condition   *conditionCheck
}

const unlimited = math.MaxInt64

// newReprieve returns the reprieve for a plan on snap, which has the given placement.
func newReprieve(g *group, meter *budget.Meter, snap *snapshot.Snapshot, plan snapshot.Plan, placed placement) *reprieve {
	r := &reprieve{group: g, meter: meter, snap: snap, plan: plan, gone: map[*Unit]bool{}, surplus: map[string][]int64{}}
	r.obstruction = newObstruction(g, snap, placed, plan.Claims)
	for slot, pattern := range placed {
		surplus := make([]int64, len(g.Resources))
		for i, resource := range g.Resources {
			surplus[i] = unlimited
			if request := g.request(pattern, i); request > 0 {
				surplus[i] = -shortfall(request, resource.Slack(slot))
			}
		}
		r.surplus[g.Table.Name(slot)] = surplus
	}
	return r
}

// under makes r keep enough victims for a condition, which may be nil.
func (r *reprieve) under(c *conditionCheck) *reprieve {
	r.condition = c
	return r
}

// needed returns those of the units that must be gone, given that the others are. The
// costliest are reprieved first. It may be called once. If the meter stops it, some that it returns could stay.
func (r *reprieve) needed(units, others []*Unit) []*Unit {
	if len(units) == 0 {
		return nil
	}
	all := slices.Concat(units, others)
	for _, u := range all {
		r.gone[u] = true
	}
	r.shift(slices.DeleteFunc(all, (*Unit).terminating), 1) // the group was compiled without those
	units = slices.Clone(units)
	slices.SortFunc(units, func(a, b *Unit) int {
		p, q := a.alone(), b.alone()
		p[Tier], q[Tier] = a.Rank, b.Rank
		return cmp.Or(compareCosts(q, p), byName(a, b))
	})

	stays := func(u *Unit) bool { return !r.gone[u] }
	open := slices.DeleteFunc(slices.Clone(units), func(u *Unit) bool { return !r.meter.Tick(128*len(u.Pods)) || r.obstruction.obstructs(u) })
	// Units on other nodes are seldom needed, and one check may reprieve them all.
	r.try(slices.DeleteFunc(slices.Clone(open), r.onUsedNode))
	for {
		open = slices.DeleteFunc(open, stays)
		before := len(r.gone)
		r.try(open)
		// Under an affinity or a spread, a pod that is back may let another come back.
		if !r.group.Ordered() || len(r.gone) == before {
			return slices.DeleteFunc(units, stays)
		}
	}
}

func (r *reprieve) onUsedNode(u *Unit) bool {
	return slices.ContainsFunc(u.Pods, func(pod *snapshot.Pod) bool { return r.surplus[pod.Node] != nil })
}

// shift frees the room of the units if sign is 1, and takes it if sign is -1. It
// reports whether the nodes that it changed still hold their pods.
func (r *reprieve) shift(units []*Unit, sign int64) (enough bool) {
	enough = true
	for _, u := range units {
		for _, pod := range u.Pods {
			surplus := r.surplus[pod.Node]
			if surplus == nil {
				continue
			}
			r.frees = r.group.appendRequests(r.frees[:0], pod)
			for i, amount := range r.frees {
				if surplus[i] != unlimited {
					surplus[i] += sign * amount
					enough = enough && surplus[i] >= 0
				}
			}
		}
	}
	return enough
}

// try reprieves all of the units if it can, and otherwise each half in turn. So few
// checks are needed where few of them matter.
func (r *reprieve) try(units []*Unit) {
	r.meter.Tick(64 * len(units))
	if len(units) == 0 || r.meter.Err() != nil {
		return
	}
	for _, u := range units {
		delete(r.gone, u)
	}
	enough := r.shift(units, -1) && (r.condition == nil || r.condition.enough(slices.Collect(maps.Keys(r.gone))))
	if enough && (!slices.ContainsFunc(units, (*Unit).interacts) || r.planHolds()) {
		return
	}
	for _, u := range units {
		r.gone[u] = true
	}
	r.shift(units, 1)
	if len(units) > 1 {
		r.try(units[:len(units)/2])
		r.try(units[len(units)/2:])
	}
}

// planHolds reports whether the plan passes every rule with the present units gone.
// Whether they may go is for the policy to say, so the checker is not told of them.
func (r *reprieve) planHolds() bool {
	fork := r.snap.Fork()
	for u := range r.gone {
		if !r.meter.Tick(stepsToRelease(u)) {
			return false
		}
		u.release(fork)
	}
	r.meter.Tick(releaseSteps * len(r.plan.Bindings))
	return fork.Verify(r.plan) == nil
}
