package snapshot

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
)

// A checker replays one plan on top of a snapshot, which it does not write.
// Each of its rules returns why a pod cannot go on a node, or "".
type checker struct {
	claimChecker

	pending  map[string]*Pod   // the pods that the plan may bind, by name
	placed   []*Pod            // those bound so far
	placedOn map[string][]*Pod // the same, by node
	nominees map[string][]*Pod // other groups' pods that hold room against this one, by node

	censuses  map[string]*census
	repellers []*repeller
	consumed  map[string]int64 // by limit and domain; filled on first use
}

// replay checks a plan and returns the checker, which has its pods and claims as
// they are once bound.
func (s *Snapshot) replay(plan Plan) (*checker, error) {
	if len(plan.Bindings)+len(plan.Claims)+len(plan.Victims)+len(plan.WaitFor) == 0 {
		return &checker{}, nil
	}
	if err := plan.Group.Validate(); err != nil {
		return nil, err
	}
	vacated, err := s.vacated(plan)
	if err != nil {
		return nil, err
	}
	c := newChecker(vacated, plan.Group)
	if err := c.giveClaims(plan); err != nil {
		return nil, err
	}
	for _, b := range plan.Bindings {
		if why := c.bind(b); why != "" {
			object := objectName("pod", plan.Group.Namespace, b.Pod)
			return nil, &Error{Code: ErrConflict, Object: object, Detail: fmt.Sprintf("cannot be bound to node %q: %s", b.Node, why)}
		}
	}
	if _, err := c.group(plan.Group, plan.Group.Namespace, nil); err != nil {
		return nil, err
	}
	return c, c.allocations(plan.Group.Namespace)
}

func newChecker(s *Snapshot, root *PodGroup) *checker {
	c := &checker{
		claimChecker: claimChecker{snap: s, leaves: map[string]*PodGroup{}},

		pending: map[string]*Pod{}, placedOn: map[string][]*Pod{}, nominees: map[string][]*Pod{},
		censuses: map[string]*census{}, consumed: map[string]int64{},
	}
	var list func(g *PodGroup, unit string)
	list = func(g *PodGroup, unit string) {
		if unit == "" && g.EvictedWhole {
			unit = g.Name
		}
		c.leaves[g.Name] = g
		for pod := range g.Members() {
			pod.Namespace, pod.Group, pod.Priority = root.Namespace, g.Name, root.Priority
			pod.EvictedWith, pod.GroupMinCount = unit, g.MinCount
			if known, ok := s.Pod(pod.Namespace, pod.Name); pod.Node == "" && (!ok || known.Node == "") {
				pod.Terminating = pod.Terminating || ok && known.Terminating
				c.pending[pod.Name] = &pod
			}
		}
		for _, sub := range g.Subgroups {
			list(sub, unit)
		}
	}
	list(root, "")
	for pod := range s.tagged(ledger.Nominee, "") {
		own := pod.Namespace == root.Namespace && c.pending[pod.Name] != nil
		if !own && pod.Priority >= root.Priority {
			c.nominees[pod.NominatedNode] = append(c.nominees[pod.NominatedNode], pod)
		}
	}
	c.findRepellers()
	return c
}

func (c *checker) bind(b Binding) string {
	pod := c.pending[b.Pod]
	node, nodeExists := c.snap.Node(b.Node)
	switch {
	case pod == nil || pod.Node != "":
		return "it is not a pending member of the group"
	case !nodeExists:
		return "there is no such node"
	case replaced(b.NodeUID, node.UID):
		return "the node was replaced"
	case pod.Terminating || len(pod.constraints().Gates) > 0:
		return "it is gated or being deleted"
	}
	if known, ok := c.snap.Pod(pod.Namespace, pod.Name); replaced(b.PodUID, pod.UID) || ok && replaced(b.PodUID, known.UID) {
		return "the pod was replaced"
	}
	for _, rule := range []func(*Pod, *Node) string{
		admission, c.room, c.limits, c.ports, c.volumes, c.antiAffinity, c.affinity, c.spread, c.claims,
	} {
		if why := rule(pod, node); why != "" {
			return why
		}
	}
	pod.Node, pod.NominatedNode, pod.NominatedDevices = node.Name, "", nil
	c.placed = append(c.placed, pod)
	c.placedOn[node.Name] = append(c.placedOn[node.Name], pod)
	c.record(pod, node)
	return ""
}

func replaced(uid, now string) bool { return uid != "" && now != "" && uid != now }

// admission has the rules that read only the node's own properties.
func admission(pod *Pod, node *Node) string {
	c := pod.constraints()
	if !c.selectsNode(node) {
		return "it does not match the node selector or affinity"
	}
	if taint, found := c.untolerated(node.Taints); found {
		return fmt.Sprintf("the taint %q is not tolerated", taint.Key)
	}
	if _, found := c.untolerated([]Taint{{Key: UnschedulableTaint, Effect: NoSchedule}}); found && node.Unschedulable {
		return "the node is unschedulable"
	}
	for _, feature := range c.Features {
		if !slices.Contains(node.Features, feature) {
			return fmt.Sprintf("the node lacks the feature %q", feature)
		}
	}
	for _, terms := range c.VolumeAffinity {
		if !terms.Matches(node) {
			return "a volume cannot be reached"
		}
	}
	return ""
}

func (c *Constraints) selectsNode(node *Node) bool {
	for key, want := range c.NodeSelector {
		if value, ok := node.Labels[key]; !ok || value != want {
			return false
		}
	}
	return c.NodeAffinity.Matches(node)
}

func (c *Constraints) untolerated(taints []Taint) (Taint, bool) {
	for _, taint := range taints {
		if taint.Effect != PreferNoSchedule && !c.Tolerates(taint) {
			return taint, true
		}
	}
	return Taint{}, false
}

// newcomers returns the pods that take room on a node unknown to the ledger.
func (c *checker) newcomers(node *Node) []*Pod {
	return slices.Concat(c.placedOn[node.Name], c.nominees[node.Name])
}

func (c *checker) room(pod *Pod, node *Node) string {
	others := c.newcomers(node)
	if int64(len(others)) >= c.snap.Free(node.Name, Pods) {
		return "the node takes no more pods"
	}
	for _, name := range slices.Sorted(maps.Keys(pod.Requests)) {
		free := c.snap.Free(node.Name, name)
		for _, other := range others {
			free = max(free-other.Requests[name], 0)
		}
		if pod.Requests[name] > free && c.snap.servingClass(name, node) == nil {
			return fmt.Sprintf("it asks for %d of %q and %d is free", pod.Requests[name], name, free)
		}
	}
	return ""
}

// limits also charges the pod, since a failure ends the replay.
func (c *checker) limits(pod *Pod, node *Node) string {
	for name, limit := range c.snap.read().Limits() {
		amount := pod.Consumes(limit.Resource)
		values, ok := labelValues(node, limit.Keys)
		if amount == 0 || !ok || len(limit.Values) > 0 && !slices.Equal(values, limit.Values) {
			continue
		}
		key := fmt.Sprintf("%q %q", name, values)
		if _, ok := c.consumed[key]; !ok {
			c.consumed[key] = c.consumption(limit, node)
		}
		if amount > limit.Max-c.consumed[key] {
			return fmt.Sprintf("it would pass the limit %q", name)
		}
		c.consumed[key] += amount
	}
	return ""
}

// consumption sums a limit's resource over the domain around a node.
func (c *checker) consumption(limit ledger.Limit, node *Node) (sum int64) {
	store := c.snap.read()
	home, _ := store.Slot(node.Name)
	for _, slot := range store.Cluster().Around(home, limit.Keys...).Nodes() {
		sum = wide.Add(sum, store.Resource(limit.Resource).Consumed(slot))
		for _, nominee := range c.nominees[store.Name(slot)] {
			sum = wide.Add(sum, nominee.Consumes(limit.Resource))
		}
	}
	return sum
}

func labelValues(node *Node, keys []string) (values []string, ok bool) {
	for _, key := range keys {
		value, ok := node.Labels[key]
		if !ok {
			return nil, false
		}
		values = append(values, value)
	}
	return values, true
}

func (c *checker) ports(pod *Pod, node *Node) string {
	for _, port := range pod.constraints().HostPorts {
		others := c.newcomers(node)
		for other := range c.snap.tagged(ledger.Listener, strconv.Itoa(int(port.Port))) {
			if other.Node == node.Name {
				others = append(others, other)
			}
		}
		for _, other := range others {
			if slices.ContainsFunc(other.constraints().HostPorts, port.Clashes) {
				return fmt.Sprintf("host port %d is taken", port.Port)
			}
		}
	}
	return ""
}

func (c *checker) volumes(pod *Pod, node *Node) string {
	for _, claim := range pod.constraints().ExclusiveVolumes {
		mounts := func(other *Pod) bool {
			return other.Namespace == pod.Namespace && slices.Contains(other.constraints().ExclusiveVolumes, claim)
		}
		bound := slices.Collect(c.snap.tagged(ledger.Mounter, ledger.Qualify(pod.Namespace, claim)))
		if len(bound) > 0 || slices.ContainsFunc(c.placed, mounts) || slices.ContainsFunc(c.nominees[node.Name], mounts) {
			return fmt.Sprintf("the volume claim %q is in use", claim)
		}
	}
	return ""
}
