package snapshot

import (
	"fmt"

	"github.com/muster/muster/internal/ledger"
)

// A checker replays one plan on top of a snapshot, which it does not write.
type checker struct {
	claimChecker
	volumeChecker
	quotaChecker

	// pending has the pods that the plan may bind, by name, and listed the same by their group.
	pending map[string]*Pod
	listed  map[*PodGroup][]*Pod
	// known has those of them that the snapshot has too, as it has them.
	known    map[string]*Pod
	nominees map[string][]*Pod // other groups' pods that hold room against this one, by node

	placed  []placement // the pods bound so far
	targets map[string]*target

	affinities affinities
	spreads    spreads
	consumed   map[limitedDomain]int64 // filled on first use
	mounted    map[string]bool         // the exclusive volumes of the pods bound so far
}

// A target is a node that the plan binds pods to.
type target struct {
	*Node
	slot ledger.Slot
	// extraPods take room there unknown to the ledger: the nominees, and then the plan's pods.
	extraPods []*Pod
}

type placement struct {
	pod *Pod
	on  *target
}

// A rule returns why a pod cannot go on a node, given the pods before it, or "".
type rule func(c *checker, pod *Pod, node *target) string

// rules returns all of them, in the order in which they are tested.
func rules() [11]rule {
	return [...]rule{
		(*checker).admission, (*checker).room, (*checker).limits, (*checker).ports, (*checker).volumes, (*checker).mounts,
		(*checker).antiAffinity, (*checker).affinity, (*checker).spread,
		func(c *checker, pod *Pod, node *target) string { return c.claims(pod, node.Node) },
		(*checker).quota,
	}
}

// replay checks a plan and returns the checker, which has its pods and claims as
// they are once bound.
func (s *Snapshot) replay(plan Plan) (*checker, error) {
	if len(plan.Bindings)+len(plan.Claims)+len(plan.Volumes)+len(plan.Victims)+len(plan.WaitFor) == 0 {
		return &checker{}, nil
	}
	if err := plan.Group.Validate(); err != nil {
		return nil, err
	}
	vacated, err := s.vacated(plan)
	if err != nil {
		return nil, err
	}
	c := newChecker(vacated, plan)
	if err := c.giveClaims(plan); err != nil {
		return nil, err
	}
	if err := c.giveVolumes(plan); err != nil {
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
	if err := c.reclaims(s, plan); err != nil {
		return nil, err
	}
	if err := c.spareVolumes(plan); err != nil {
		return nil, err
	}
	return c, c.allocations(plan.Group.Namespace)
}

func newChecker(s *Snapshot, plan Plan) *checker {
	root, bindings := plan.Group, len(plan.Bindings)
	c := &checker{
		claimChecker: claimChecker{snap: s, leaves: map[string]*PodGroup{}},

		pending: make(map[string]*Pod, bindings), listed: map[*PodGroup][]*Pod{},
		placed: make([]placement, 0, bindings), targets: map[string]*target{},
	}
	c.list(root, root, &PodGroup{})
	for _, r := range s.read().Tagged(ledger.Tag{Kind: ledger.Nominated, Text: ledger.Yes}) {
		own := r.Pod.Namespace == root.Namespace && c.pending[r.Pod.Name] != nil
		if !own && r.Pod.HoldsRoomAgainst(root) {
			c.nominees = with(c.nominees, r.Pod.NominatedNode, append(c.nominees[r.Pod.NominatedNode], r.Pod))
		}
	}
	return c
}

// with sets an entry of a map that may be nil, as most of a checker's stay.
func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// list finds the pending pods of g, and gives them what they inherit. Unit names the group
// above g that is evicted whole, if one is.
func (c *checker) list(root, g, unit *PodGroup) {
	if unit.Name == "" && g.EvictedWhole {
		unit = g
	}
	c.leaves[g.Name] = g
	listed := make([]*Pod, 0, g.size())
	for pod := range g.Members() {
		known, ok := c.snap.Pod(root.Namespace, pod.Name)
		if pod.Node != "" || ok && known.Node != "" {
			continue
		}
		if ok {
			c.known = with(c.known, pod.Name, known)
			pod.Terminating = pod.Terminating || known.Terminating
		}
		pod.Namespace, pod.Group, pod.Priority = root.Namespace, g.Name, root.Priority
		pod.EvictedWith, pod.EvictedBelow, pod.GroupMinCount = unit.Name, unit.EvictedBelow, g.MinCount
		pod.Charge = c.inherit(pod.Charge, root)
		c.pending[pod.Name], listed = &pod, append(listed, &pod)
	}
	c.listed[g] = listed
	for _, sub := range g.Subgroups {
		c.list(root, sub, unit)
	}
}

// target returns nil if there is no such node.
func (c *checker) target(name string) *target {
	if last := len(c.placed) - 1; last >= 0 && c.placed[last].on.Name == name {
		return c.placed[last].on
	}
	if t := c.targets[name]; t != nil {
		return t
	}
	slot, ok := c.snap.read().Slot(name)
	if !ok {
		return nil
	}
	nominees := c.nominees[name]
	t := &target{c.snap.read().Node(slot), slot, nominees[:len(nominees):len(nominees)]}
	c.targets[name] = t
	return t
}

func (c *checker) bind(b Binding) string {
	pod, node := c.pending[b.Pod], c.target(b.Node)
	switch known := c.known[b.Pod]; {
	case pod == nil || pod.Node != "":
		return "it is not a pending member of the group"
	case node == nil:
		return "there is no such node"
	case replaced(b.NodeUID, node.UID):
		return "the node was replaced"
	case pod.Terminating || len(pod.constraints().Gates) > 0:
		return "it is gated or being deleted"
	case replaced(b.PodUID, pod.UID) || known != nil && replaced(b.PodUID, known.UID):
		return "the pod was replaced"
	}
	for _, rule := range rules() {
		if why := rule(c, pod, node); why != "" {
			return why
		}
	}
	pod.Node, pod.NominatedNode, pod.NominatedDevices = node.Name, "", nil
	c.placed, node.extraPods = append(c.placed, placement{pod, node}), append(node.extraPods, pod)
	c.noteAffinities(pod, node)
	c.noteSpreads(pod, node)
	return ""
}

func replaced(uid, now string) bool { return uid != "" && now != "" && uid != now }
