package move

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/snapshot"
)

// A Plan is a whole change. It holds names and UIDs, so it can be checked against any later state of the cluster. Its
// steps are in the order of its fields.
type Plan struct {
	// Drained and Removed are cordoned first and take no pod. They end with none but their own and those that are
	// terminating, and the Removed are then taken out. Each is in order of name.
	Drained, Removed []string
	// Waves has at most one, unless the plan is from [DrainInWaves]. Each begins once the pods of the one before
	// run again, and so has the disruption budgets to itself.
	Waves []Wave
	// Group starts the group of [MakeRoom]. It has no victims.
	Group snapshot.Plan
}

// A Wave evicts some pods, and then binds them all again.
type Wave struct {
	// Moves are in order of namespace and name.
	Moves []Move
	// Placements bind the pods, in an order in which each passes every rule. They have the devices and volumes.
	Placements []snapshot.Plan
}

// A Move is a running pod and its next node, which may be the same if it goes only because its unit does.
type Move struct {
	snapshot.Eviction
	To string
}

// Verify reports whether a plan holds for a snapshot, and changes nothing. It makes sure that the pods of each wave may be
// evicted together, puts each placement to [snapshot.Snapshot.Verify], and compares the pods that are bound with those
// that were evicted. It takes a group's topology from its placement, and does not ask a [Pinner]. The error is a
// [*snapshot.Error] that names the first thing wrong.
func (p Plan) Verify(snap *snapshot.Snapshot) error { return p.apply(snap.Fork()) }

// Apply carries out a plan on a snapshot, if Verify accepts it. Otherwise it returns Verify's error and changes nothing.
//
// A moved pod keeps its name, and has no UID or times, as it is a new one. The budgets are charged for the last wave.
func (p Plan) Apply(snap *snapshot.Snapshot) error { return snap.Update(p.apply) }

func (p Plan) apply(snap *snapshot.Snapshot) error {
	emptied := slices.Concat(p.Drained, p.Removed)
	c := checker{snap: snap, closed: map[string]bool{}, group: p.Group}
	for _, name := range emptied {
		if err := c.close(name); err != nil {
			return err
		}
	}
	for i, wave := range p.Waves {
		if err := c.applyWave(wave, i == len(p.Waves)-1); err != nil {
			return err
		}
	}
	for _, name := range emptied {
		if pods := mustLeave(snap, name); len(pods) > 0 {
			return conflict("pod", fullName(pods[0]), "stays on the node %q, which is to be empty", name)
		}
	}
	if err := c.bind(p.Group); err != nil {
		return err
	}
	for _, name := range p.Removed {
		for _, pod := range podsOn(snap, name) {
			snap.Release(pod.Namespace, pod.Name)
		}
		snap.RemoveNode(name)
	}
	return nil
}

// A checker carries out one plan, and stops at the first thing wrong.
type checker struct {
	snap   *snapshot.Snapshot
	closed map[string]bool
	group  snapshot.Plan
}

func (c *checker) close(name string) error {
	node, ok := c.snap.Node(name)
	if !ok || c.closed[name] {
		return conflict("node", name, "does not exist, or is listed twice")
	}
	c.closed[name] = true
	return c.snap.SetNode(cordoned(*node))
}

func (c *checker) applyWave(w Wave, last bool) error {
	evicted, err := c.evict(w.Moves, last)
	if err != nil {
		return err
	}
	for _, placement := range w.Placements {
		if err := c.bind(placement); err != nil {
			return err
		}
		for _, b := range placement.Bindings {
			name := podName{placement.Group.Namespace, b.Pod}
			bound, _ := c.snap.Pod(name.namespace, name.name)
			m, moves := evicted[name]
			if !moves || !sameRules(bound, &m.pending) {
				return conflict("pod", name.String(), "is bound, and is not one that was evicted")
			}
			if err := m.restore(c.snap, b.Node); err != nil {
				return err
			}
		}
	}
	for _, m := range w.Moves {
		if pod, ok := c.snap.Pod(m.Namespace, m.Pod); !ok || pod.Node != m.To {
			return conflict("pod", podName{m.Namespace, m.Pod}.String(), "is not bound to the node %q", m.To)
		}
	}
	return nil
}

func (c *checker) evict(moves []Move, charge bool) (map[podName]*mover, error) {
	evicted, pods := make(map[podName]*mover, len(moves)), make([]*snapshot.Pod, len(moves))
	for i, m := range moves {
		name := podName{m.Namespace, m.Pod}
		pod, ok := c.snap.Pod(m.Namespace, m.Pod)
		switch {
		case !ok || pod.Node == "" || pod.Node != m.Node || pod.Terminating || m.UID != "" && pod.UID != "" && m.UID != pod.UID:
			return nil, conflict("pod", name.String(), "no longer runs on the node %q", m.Node)
		case evicted[name] != nil:
			return nil, conflict("pod", name.String(), "is listed twice")
		case pod.NeverEvicted:
			return nil, conflict("pod", name.String(), "is never evicted")
		case c.group.Group != nil && pod.Priority > c.group.Group.Priority:
			return nil, conflict("pod", name.String(), "has a higher priority than the group")
		}
		evicted[name], pods[i] = newMover(c.snap, pod), pod
	}
	if err := c.takeFromBudgets(pods, charge); err != nil {
		return nil, err
	}
	for _, pod := range pods {
		c.snap.Release(pod.Namespace, pod.Name)
	}
	for _, pod := range pods {
		if left := unitMembers(c.snap, pod); len(left) > 0 && (pod.EvictedBelow <= 0 || len(left) < pod.EvictedBelow) {
			return nil, conflict("pod", fullName(pod), "cannot move without the pod %q", left[0].Name)
		}
	}
	return evicted, nil
}

func (c *checker) takeFromBudgets(pods []*snapshot.Pod, charge bool) error {
	budgets := room.NewBudgets(c.snap)
	var used []*room.Budget
	for _, pod := range pods {
		for _, b := range budgets.Guarding(pod) {
			if b.Total.Allowed == b.Allowed {
				used = append(used, b)
			}
			b.Total.Allowed--
			if b.Total.Allowed < 0 {
				return conflict("budget", podName{b.Namespace, b.Name}.String(), "allows only %s", counted(b.Allowed, "eviction"))
			}
		}
	}
	for i := 0; charge && i < len(used); i++ {
		charged := *used[i].DisruptionBudget
		charged.Allowed = used[i].Total.Allowed
		if err := c.snap.SetDisruptionBudget(charged); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) bind(plan snapshot.Plan) error {
	if len(plan.Victims)+len(plan.WaitFor) > 0 {
		e := slices.Concat(plan.Victims, plan.WaitFor)[0]
		return conflict("pod", podName{e.Namespace, e.Pod}.String(), "is waited for, and is not moved")
	}
	for _, b := range plan.Bindings {
		if c.closed[b.Node] {
			return conflict("node", b.Node, "is to be empty, and takes the pod %q", b.Pod)
		}
	}
	return c.snap.Apply(plan)
}

// sameRules reports whether a bound pod was held to all that a pending one is. A lower priority
// only makes more nominated pods hold room against it.
func sameRules(bound, pending *snapshot.Pod) bool {
	rules := func(p *snapshot.Pod) [8]any {
		return [...]any{p.Labels, p.Group, p.Rank, p.Requests, p.Portions, p.Draws, p.Claims, p.Constraints}
	}
	return bound.Priority <= pending.Priority && reflect.DeepEqual(rules(bound), rules(pending))
}

func conflict(kind, name, format string, args ...any) error {
	return &snapshot.Error{Code: snapshot.ErrConflict, Object: fmt.Sprintf("%s %q", kind, name), Detail: fmt.Sprintf(format, args...)}
}

// cordoned returns a node as kubectl cordon and the node controller leave it.
func cordoned(node snapshot.Node) snapshot.Node {
	node.Unschedulable = true
	if taint := (snapshot.Taint{Key: snapshot.UnschedulableTaint, Effect: snapshot.NoSchedule}); !slices.Contains(node.Taints, taint) {
		node.Taints = append(slices.Clip(node.Taints), taint)
	}
	return node
}

// podsOn returns those of a node that exists, in order of name.
func podsOn(snap *snapshot.Snapshot, node string) []*snapshot.Pod {
	store := ledger.Read(snap)
	slot, _ := store.Slot(node)
	pods := make([]*snapshot.Pod, len(store.BoundPods(slot)))
	for i, bound := range store.BoundPods(slot) {
		pods[i] = bound.Pod
	}
	slices.SortFunc(pods, byName)
	return pods
}

// mustLeave returns the pods that keep a node from being empty.
func mustLeave(snap *snapshot.Snapshot, node string) []*snapshot.Pod {
	return slices.DeleteFunc(podsOn(snap, node), func(pod *snapshot.Pod) bool { return pod.Terminating || pod.Permanent && pod.NeverEvicted })
}
