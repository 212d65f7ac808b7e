package evict

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// loads has the pods of each shape that a placement puts on each node.
type loads map[ledger.Slot][]int

func (l loads) add(slot ledger.Slot, shape, shapes, pods int) {
	if l[slot] == nil {
		l[slot] = make([]int, shapes)
	}
	l[slot][shape] += pods
}

func (s *selector) shapesByPod() map[string]int {
	if s.shapeOf == nil {
		s.shapeOf = make(map[string]int, s.Root.Size)
		for _, lot := range s.Lots {
			for _, pod := range lot.Pods {
				s.shapeOf[pod.Name] = lot.Shape
			}
		}
	}
	return s.shapeOf
}

func (s *selector) loadsOf(plan snapshot.Plan) loads {
	l := loads{}
	for _, b := range plan.Bindings {
		slot, _ := s.Table.Slot(b.Node)
		l.add(slot, s.shapesByPod()[b.Pod], len(s.Shapes), 1)
	}
	return l
}

// A reprieve takes units off the list of those that a placement waits for.
type reprieve struct {
	*selector
	snap *snapshot.Snapshot
	plan snapshot.Plan
	gone map[*Unit]bool
	// spare has, for each node that gets pods, what is left of each resource that
	// they ask for.
	spare map[string][]int64
}

// spare returns those of the units that a plan on snap cannot do without, given
// that the others are gone. The dearest are spared first.
func (s *selector) spare(snap *snapshot.Snapshot, plan snapshot.Plan, l loads, units, others []*Unit) []*Unit {
	r := reprieve{s, snap, plan, map[*Unit]bool{}, map[string][]int64{}}
	for slot, pattern := range l {
		r.spare[s.Table.Name(slot)] = s.surplus(slot, pattern)
	}
	all := slices.Concat(units, others)
	for _, u := range all {
		r.gone[u] = true
	}
	r.shift(slices.DeleteFunc(all, (*Unit).leaving), 1) // base has the room of leavers free already
	units = slices.Clone(units)
	slices.SortFunc(units, func(a, b *Unit) int {
		p, q := a.alone(), b.alone()
		p[Tier], q[Tier] = int64(a.Priority), int64(b.Priority)
		return cmp.Or(comparePrices(q, p), byName(a, b))
	})

	// Units on other nodes are seldom needed, and one check may spare them all.
	r.try(slices.DeleteFunc(slices.Clone(units), r.onUsedNode))
	for known := -1; known != len(r.gone); {
		known = len(r.gone)
		units = slices.DeleteFunc(units, func(u *Unit) bool { return !r.gone[u] })
		if r.try(units); !s.Ordered() { // otherwise a pod that is back may let another come back
			break
		}
	}
	return slices.DeleteFunc(units, func(u *Unit) bool { return !r.gone[u] })
}

// surplus returns what a node of base has left under a pattern, which is plenty of
// what the pattern does not ask for.
func (s *selector) surplus(slot ledger.Slot, pattern []int) []int64 {
	surplus := make([]int64, len(s.Resources))
	for r, resource := range s.Resources {
		var need int64
		for shape, n := range pattern {
			need += s.Shapes[shape].Requests[r] * int64(n)
		}
		if surplus[r] = -wide.Add(need, max(-resource.Slack(slot), 0)) + max(resource.Slack(slot), 0); need == 0 {
			surplus[r] = plenty
		}
	}
	return surplus
}

const plenty = 1<<63 - 1

func (r *reprieve) onUsedNode(u *Unit) bool {
	return slices.ContainsFunc(u.Pods, func(pod *snapshot.Pod) bool { return r.spare[pod.Node] != nil })
}

// shift frees the room of the units if sign is 1, and takes it if sign is -1. It
// reports whether the nodes that it changed still hold their pods.
func (r *reprieve) shift(units []*Unit, sign int64) (enough bool) {
	enough = true
	for _, u := range units {
		for _, pod := range u.Pods {
			spare := r.spare[pod.Node]
			if spare == nil {
				continue
			}
			r.scratch.frees = r.appendRequests(r.scratch.frees[:0], pod)
			for i, amount := range r.scratch.frees {
				if spare[i] != plenty {
					spare[i] += sign * amount
					enough = enough && spare[i] >= 0
				}
			}
		}
	}
	return enough
}

// try spares all of the units if it can, and otherwise each half in turn. So few
// checks are needed where few of them matter.
func (r *reprieve) try(units []*Unit) {
	if r.meter.Tick(64 * len(units)); len(units) == 0 || r.meter.Cancelled() {
		return
	}
	if r.shift(units, -1) && r.holdsWith(units) {
		for _, u := range units {
			delete(r.gone, u)
		}
		return
	}
	if r.shift(units, 1); len(units) > 1 {
		r.try(units[:len(units)/2])
		r.try(units[len(units)/2:])
	}
}

// holdsWith reports whether the plan, which has the room, passes its other rules
// with the units back.
func (r *reprieve) holdsWith(units []*Unit) bool {
	if !slices.ContainsFunc(units, func(u *Unit) bool { return u.meddles }) {
		return true
	}
	gone := maps.Clone(r.gone)
	for _, u := range units {
		delete(gone, u)
	}
	r.meter.Tick(releaseSteps * (len(gone) + len(r.plan.Bindings)))
	return r.snap.Verify(withEvictions(r.plan, slices.Collect(maps.Keys(gone)))) == nil
}

// withEvictions returns a plan that waits for the units, in order of name.
func withEvictions(plan snapshot.Plan, units []*Unit) snapshot.Plan {
	var pods []*snapshot.Pod
	for _, u := range units {
		pods = append(pods, u.Pods...)
	}
	slices.SortFunc(pods, func(a, b *snapshot.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	plan.Victims, plan.WaitFor = nil, nil
	for _, pod := range pods {
		e := snapshot.Eviction{Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, Node: pod.Node}
		if plan.WaitFor = append(plan.WaitFor, e); !pod.Terminating {
			plan.Victims = append(plan.Victims, e)
		}
	}
	return plan
}

// beneficiaries returns, for each pod of the units, the pods that the plan binds to
// its node or, if there are none, those that some rule of theirs ties to it.
func (s *selector) beneficiaries(plan snapshot.Plan, units []*Unit) map[*snapshot.Pod][]string {
	onNode, ofShape := map[string][]string{}, make([][]string, len(s.Shapes))
	for _, b := range plan.Bindings {
		shape := s.shapesByPod()[b.Pod]
		onNode[b.Node], ofShape[shape] = append(onNode[b.Node], b.Pod), append(ofShape[shape], b.Pod)
	}
	all := map[*snapshot.Pod][]string{}
	for _, u := range units {
		for _, pod := range u.Pods {
			all[pod] = slices.Clone(onNode[pod.Node])
			for shape := 0; u.meddles && onNode[pod.Node] == nil && shape < len(s.Shapes); shape++ {
				if s.Meddles(pod, shape) {
					all[pod] = append(all[pod], ofShape[shape]...)
				}
			}
		}
	}
	return all
}
