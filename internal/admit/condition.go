package admit

import (
	"slices"

	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/snapshot"
)

// rights returns the claim in the terms of the search for room.
func (c *claim) rights() *room.Rights {
	rights := &room.Rights{Priorities: make(map[*snapshot.Pod]int32, len(c.byPod)), Hard: c.hardTotals()}
	for pod := range c.byPod {
		rights.Priorities[pod] = pod.PriorityInQueue()
	}
	if !c.satisfied() || slices.ContainsFunc(c.workloads, func(w *workload) bool { return w.Branch != nil }) {
		rights.Condition = c
	}
	return rights
}

// satisfied reports whether the view has the quota that the claim is for.
func (c *claim) satisfied() bool {
	return !slices.ContainsFunc(c.demand, func(a forest.Amount) bool {
		return a.Value > c.node.Available(a.ID) || c.withinTotal && a.Value > -c.node.Borrowed(a.ID)
	})
}

// Needs has one for each queue that is short of a pair, which only the pods below it can free.
func (c *claim) Needs() (needs []room.Need) {
	add := func(below *forest.Node, id forest.ID, amount int64) {
		need := room.Need{Amount: amount, Frees: func(pod *snapshot.Pod) int64 {
			if found, ok := c.byPod[pod]; ok && found.Queue.Under(below) {
				return amountOf(found.amounts, id)
			}
			return 0
		}}
		for _, w := range c.workloads {
			if amountOf(w.Amounts, id) > 0 && w.Queue.Under(below) {
				need.Pods = append(need.Pods, w.pods...)
			}
		}
		needs = append(needs, need)
	}
	for _, a := range c.demand {
		for n, amount := range c.node.Shortfalls(a.ID, a.Value) {
			add(n, a.ID, amount)
		}
		if over := a.Value + c.node.Borrowed(a.ID); c.withinTotal && over > 0 {
			add(c.node, a.ID, over)
		}
	}
	return needs
}

// Enough reports whether the group has its quota once some victims are gone.
func (c *claim) Enough(units []*room.Unit) bool { return c.enough(c.victims(units)) }

// Allows reports whether the rules on borrowers let some victims go together.
func (c *claim) Allows(units []*room.Unit) bool { return c.allowed(c.victims(units)) }

// victims gathers the pods of some units by workload.
func (c *claim) victims(units []*room.Unit) (victims []*forest.Victim) {
	parts := map[*workload]*forest.Victim{}
	for _, u := range units {
		for _, pod := range u.Pods {
			found, ok := c.byPod[pod]
			if !ok {
				continue
			}
			v := parts[found.workload]
			if v == nil {
				v = &forest.Victim{Queue: found.Queue, Branch: found.Branch}
				parts[found.workload], victims = v, append(victims, v)
			}
			v.Amounts = append(v.Amounts, found.amounts...)
		}
	}
	return victims
}

func charge(victims []*forest.Victim, sign int64) {
	for _, v := range victims {
		v.Queue.ChargeAll(v.Amounts, sign)
	}
}

func (c *claim) enough(victims []*forest.Victim) bool {
	charge(victims, -1)
	defer charge(victims, 1)
	return c.satisfied()
}

// allowed holds those of some victims that are in other queues to the rules. For a group that is
// owed the quota, there must be an order in which each is taken while its side borrows.
//
// For one that borrows too, every order must do. Otherwise a small victim that went before a large
// one would come back within its quota, or at a lower share, and evict the group in turn, for ever.
func (c *claim) allowed(victims []*forest.Victim) bool {
	victims = slices.DeleteFunc(slices.Clone(victims), func(v *forest.Victim) bool { return v.Branch == nil })
	charge(victims, -1)
	defer charge(victims, 1)
	for _, v := range victims {
		s := c.sides[v.Branch]
		if v.BelowFloor() != nil || c.byShare == snapshot.FairShareAfter && v.Branch.Share() < s.share {
			return false
		}
		if !s.owed {
			v.Queue.ChargeAll(v.Amounts, 1)
			mayBeLast := v.Borrows(c.contested) && (c.byShare == snapshot.NoFairShare || v.Branch.Share() > s.share)
			v.Queue.ChargeAll(v.Amounts, -1)
			if !mayBeLast {
				return false
			}
		}
	}
	return forest.Unjustified(victims, func(v *forest.Victim) bool { return v.Borrows(c.contested) }) == nil
}

// couldFreeQuota reports whether some victims are found that would give the group its quota,
// wherever they run. It only chooses between two refusals, so it is greedy.
func (c *claim) couldFreeQuota() bool {
	const mostTried = 256
	var victims []*forest.Victim
	for _, w := range c.workloads[:min(len(c.workloads), mostTried)] {
		victims = append(victims, &w.Victim)
		if !c.allowed(victims) {
			victims = victims[:len(victims)-1]
		}
	}
	return c.enough(victims)
}
