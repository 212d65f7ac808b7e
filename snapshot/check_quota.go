package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/internal/ledger"
)

// A quotaChecker has the queues with the pods that a plan has bound so far.
type quotaChecker struct {
	view *forest.View // nil until a pod is charged
	// requested are the pairs that those pods use of the group's queue.
	requested []forest.ID
	// lastGiven is the last Charge that a pending pod had, and inherited what it became.
	lastGiven, inherited *Charge
}

// inherit returns a pending pod's Charge with what it has from its group.
func (q *quotaChecker) inherit(given *Charge, root *PodGroup) *Charge {
	if given == nil && root.Queue == "" {
		return nil
	}
	if q.inherited == nil || given != q.lastGiven {
		charge := valueOr(given, Charge{})
		charge.Queue, charge.Priority, charge.Submitted = root.Queue, root.QueuePriority, root.Submitted
		q.lastGiven, q.inherited = given, &charge
	}
	return q.inherited
}

// quota tests a pod's flavors, and charges it if its queue and its caps have enough.
func (c *checker) quota(pod *Pod, node *target) string {
	if pod.Charge == nil {
		return ""
	}
	if c.view == nil {
		c.view = forest.NewView(c.snap.read().Forest())
		for _, known := range c.known { // the plan takes the place of their nominations
			if known.Charge != nil && known.NominatedNode != "" && !known.Terminating {
				c.eachCharge(known, func(n *forest.Node, id forest.ID, amount int64) { n.Charge(id, -amount) })
			}
		}
	}
	for _, name := range append([]string{pod.Charge.Queue}, pod.Charge.Caps...) {
		if why := c.snap.QueueRefusal(name); name != "" && why != "" {
			return why
		}
	}
	if queue, ok := c.snap.Queue(pod.Charge.Queue); ok {
		if why := c.flavors(queue, pod, node.Node); why != "" {
			return why
		}
	}
	var faults []string
	c.eachCharge(pod, func(n *forest.Node, id forest.ID, amount int64) {
		if pair := c.view.Pair(id); n.Lists(id) && amount > n.Available(id) {
			faults = append(faults, fmt.Sprintf("the queue %q has too little %s of the flavor %q", n.Name, pair.Resource, pair.Flavor))
		}
		if n.Name == pod.Charge.Queue && n.Lists(id) && !slices.Contains(c.requested, id) {
			c.requested = append(c.requested, id)
		}
		n.Charge(id, amount)
	})
	if len(faults) > 0 {
		return slices.Min(faults)
	}
	return ""
}

// eachCharge visits what a pod takes from its queue and from each of its caps.
func (c *checker) eachCharge(pod *Pod, visit func(*forest.Node, forest.ID, int64)) {
	for resource, amount := range ledger.Consumption(pod.Requests, pod.Draws) {
		if queue := pod.Charge.Queue; queue != "" {
			visit(c.view.Node(queue), c.view.ID(forest.Pair{Flavor: pod.Charge.Flavors[resource], Resource: resource}), amount)
		}
		for _, name := range pod.Charge.Caps {
			visit(c.view.Node(name), c.view.ID(forest.Pair{Resource: resource}), amount)
		}
	}
}

// flavors makes sure that a pod has one of the queue's flavors for all the resources that are
// listed together, and that the node is of it.
func (c *checker) flavors(queue *Queue, pod *Pod, node *Node) string {
	for _, resource := range append(slices.Sorted(maps.Keys(pod.Requests)), append(slices.Sorted(maps.Keys(pod.Draws)), Pods)...) {
		lists := func(f FlavorQuota) bool { _, ok := f.Resources[resource]; return ok }
		if pod.Consumes(resource) == 0 || !slices.ContainsFunc(queue.Flavors, lists) {
			if queue.OnlyListed && pod.Requests[resource] > 0 {
				return fmt.Sprintf("the queue %q has no quota for %s", queue.Name, resource)
			}
			continue
		}
		name := pod.Charge.Flavors[resource]
		i := slices.IndexFunc(queue.Flavors, func(f FlavorQuota) bool { return f.Flavor == name && lists(f) })
		if i < 0 {
			return fmt.Sprintf("the queue %q has no flavor %q of %s", queue.Name, name, resource)
		}
		for other := range queue.Flavors[i].Resources {
			if pod.Consumes(other) > 0 && pod.Charge.Flavors[other] != name {
				return fmt.Sprintf("it takes only part of its resources from the flavor %q", name)
			}
		}
		switch flavor, _ := c.snap.Flavor(name); {
		case !flavor.Has(node):
			return fmt.Sprintf("the node is not of the flavor %q", name)
		case !flavor.Admits(pod.Constraints):
			return fmt.Sprintf("it does not tolerate the taints of the flavor %q", name)
		}
	}
	return ""
}

// queueProtection returns why the policy of a group's queue does not let it evict a pod, or "".
func (s *Snapshot) queueProtection(pod *Pod, g *PodGroup) string {
	queue, ok := s.Queue(g.Queue)
	if !ok || pod.Queue() == "" {
		return "a group in a queue evicts only pods in its tree"
	}
	victims := queue.Evicts.Borrowers
	if pod.Queue() == g.Queue {
		victims = queue.Evicts.Own
	}
	if !victims.Allows(g, pod) {
		return fmt.Sprintf("the policy of the queue %q does not allow it", g.Queue)
	}
	return ""
}

// reclaims makes sure that the victims in other queues, which before still has, are borrowers:
// there is an order in which each is taken while its queue borrows what the group uses, and
// none is left below its floor. Whether the shares call for it is for the scheduler to say.
func (c *checker) reclaims(before *Snapshot, plan Plan) error {
	if plan.Group.Queue == "" || c.view == nil {
		return nil
	}
	refuse := func(pod *Pod, why string) error {
		return &Error{Code: ErrConflict, Object: objectName("pod", pod.Namespace, pod.Name), Detail: "cannot be evicted: " + why}
	}
	victims, firstPod := c.victimsOf(before, plan)
	for _, v := range victims {
		if v.Branch == nil {
			return refuse(firstPod[v], "its queue is not beside the group's in one tree")
		}
		for n := v.Queue; n != v.Branch.Parent; n = n.Parent {
			if queue, _ := c.snap.Queue(n.Name); queue.Protected {
				return refuse(firstPod[v], fmt.Sprintf("the queue %q is protected", n.Name))
			}
		}
		if n := v.BelowFloor(); n != nil {
			return refuse(firstPod[v], fmt.Sprintf("the queue %q would fall below its floor", n.Name))
		}
	}
	if left := forest.Unjustified(victims, func(v *forest.Victim) bool { return v.Borrows(c.requested) }); left != nil {
		return refuse(firstPod[left[0]], fmt.Sprintf("the queue %q does not borrow that much", left[0].Queue.Name))
	}
	return nil
}

// victimsOf gathers the victims of a plan that are in other queues by their units of eviction.
func (c *checker) victimsOf(before *Snapshot, plan Plan) (victims []*forest.Victim, firstPod map[*forest.Victim]*Pod) {
	type unit struct{ namespace, name, pod, queue string }
	own, units, firstPod := c.view.Node(plan.Group.Queue), map[unit]*forest.Victim{}, map[*forest.Victim]*Pod{}
	seen := map[*Pod]bool{}
	for _, e := range plan.Victims {
		pod, _ := before.Pod(e.Namespace, e.Pod)
		if !before.stillBound(e) || pod.Terminating || pod.Queue() == own.Name || seen[pod] {
			continue
		}
		seen[pod] = true
		key := unit{pod.Namespace, pod.EvictedWith, "", pod.Queue()}
		if pod.EvictedWith == "" {
			key.pod = pod.Name
		}
		v := cmp.Or(units[key], &forest.Victim{Queue: c.view.Node(pod.Queue())})
		if units[key] == nil {
			_, v.Branch = own.Branches(v.Queue)
			units[key], firstPod[v], victims = v, pod, append(victims, v)
		}
		c.eachCharge(pod, func(n *forest.Node, id forest.ID, amount int64) {
			if n == v.Queue {
				v.Amounts = append(v.Amounts, forest.Amount{ID: id, Value: amount})
			}
		})
	}
	return victims, firstPod
}
