package queue

import (
	"slices"

	"github.com/muster/muster/snapshot"
)

// evictors keep queues from evicting each other's groups for ever. The rules allow that: a group
// evicts one of its own queue and so borrows, a second queue takes that back and borrows in turn,
// and the first victim, which is within its quota, takes it back from the second.
//
// So a group that has started by evicting evicts no more until something else has happened. Each
// round of a loop needs one that does, and there are only so many.
type evictors struct {
	started map[name]bool // false for a group that has evicted, and is yet to start
	firsts  map[name]name // the first pod of each of their plans, with its group
	victims map[name]bool // pods
}

// note records the plan of a group in a queue.
func (v *evictors) note(group name, plan *snapshot.Plan) {
	if len(plan.Victims) > 0 && v.started == nil {
		*v = evictors{map[name]bool{}, map[name]name{}, map[name]bool{}}
	}
	for _, e := range plan.Victims {
		v.victims[name{e.Namespace, e.Pod}], v.started[group] = true, false
	}
	if _, evicted := v.started[group]; evicted && len(plan.Bindings) > 0 {
		v.firsts[name{group.namespace, plan.Bindings[0].Pod}] = group
	}
}

// update notes the groups that have started. It forgets all once a pod has ended that was no victim,
// or the nodes or the queues have changed.
func (v *evictors) update(c *changes) {
	if v.started == nil {
		return
	}
	if c.wide() || slices.ContainsFunc(c.pods, v.hasEnded) {
		*v = evictors{}
	}
	for _, p := range c.pods {
		if p.after == nil || p.after.Node == "" {
			continue
		}
		if group, first := v.firsts[name{p.after.Namespace, p.after.Name}]; first {
			v.started[group] = true
		}
	}
}

func (v *evictors) hasEnded(p podChange) bool {
	was := p.before
	if was == nil || was.Node == "" || was.Terminating || p.after != nil && !p.after.Terminating {
		return false
	}
	id := name{was.Namespace, was.Name}
	victim := v.victims[id]
	delete(v.victims, id)
	return !victim
}
