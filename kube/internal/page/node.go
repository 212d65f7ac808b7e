package page

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster/muster/snapshot"
)

// An event is something that happens to a node.
type event struct{ Sign, Class, Meaning string }

// The events, of which a cell of the map shows the first that applies.
var (
	added    = event{"N", "added", "new node"}
	removed  = event{"R", "removed", "node removed"}
	drained  = event{"D", "drained", "node drained"}
	evicted  = event{"×", "evicted", "pod evicted"}
	movedOut = event{"↑", "moved", "pod moves away"}
	placed   = event{"+", "placed", "pod placed"}
	movedIn  = event{"↓", "moved", "pod moves here"}
)

// A node is one of either cluster.
type node struct {
	*snapshot.Node
	Before, After side
	// Box numbers the nodes that are drawn in full, from 1.
	Box int
	// path has its value of each level.
	path []string
}

// Changes reports whether anything happens to n.
func (n *node) Changes() bool { return len(n.Before.Marks)+len(n.After.Marks) > 0 }

// A side is a node before the change, with the pods that leave it, or after, with those that come.
type side struct {
	Node *node
	// Absent is set for a node that is yet to be added, or has been removed.
	Absent bool
	Use    use
	Marks  []*mark

	requested snapshot.Resources
}

// A mark is an event and the pods, if any, that it happens to.
type mark struct {
	event
	pods []Pod
}

// Pods returns those that a box has room to name.
func (m *mark) Pods() excerpt[Pod] { return cut(m.pods, maxBoxPods) }

// mark must be given all of one event before the next.
func (s *side) mark(e event, pods ...Pod) {
	if len(s.Marks) == 0 || s.Marks[len(s.Marks)-1].event != e {
		s.Marks = append(s.Marks, &mark{event: e})
	}
	last := s.Marks[len(s.Marks)-1]
	last.pods = append(last.pods, pods...)
}

func (s *side) count(pod *snapshot.Pod) {
	for name, amount := range pod.Requests {
		s.requested[name] += min(amount, maxAmount-s.requested[name])
	}
}

// A cluster has the nodes of both sides, by name.
type cluster map[string]*node

// at returns a node that is drawn nowhere if the name is unknown, since a pod may be
// bound to one that the input lacks.
func (nodes cluster) at(name string) *node { return cmp.Or(nodes[name], newNode(nil)) }

func newNode(of *snapshot.Node) *node {
	n := &node{Node: of}
	n.Before, n.After = side{Node: n, requested: snapshot.Resources{}}, side{Node: n, requested: snapshot.Resources{}}
	return n
}

// compareNodes returns, in no order, what becomes of each node.
func compareNodes(c *Change) []*node {
	nodes := cluster{}
	for _, snap := range []*snapshot.Snapshot{c.Before, c.After} {
		for n := range snap.Nodes() {
			nodes[n.Name] = newNode(n)
		}
	}
	nodes.markEvents(c)
	nodes.countPods(c)
	all := slices.Collect(maps.Values(nodes))
	measureUse(all)
	return all
}

func (nodes cluster) markEvents(c *Change) {
	for _, name := range c.Added {
		nodes.at(name).Before.Absent = true
		nodes.at(name).After.mark(added)
	}
	for _, name := range c.Removed {
		nodes.at(name).After.Absent = true
		nodes.at(name).After.mark(removed)
	}
	for _, name := range c.Drained {
		nodes.at(name).After.mark(drained)
	}
	for _, pod := range c.Evicted {
		nodes.at(pod.From).Before.mark(evicted, pod)
	}
	for _, pod := range c.Placed {
		nodes.at(pod.To).After.mark(placed, pod)
	}
	for _, pod := range c.Moved {
		nodes.at(pod.From).Before.mark(movedOut, pod)
		nodes.at(pod.To).After.mark(movedIn, pod)
	}
}

// countPods leaves out the pods that were terminating already, on both sides, so that
// a node which has no mark looks the same on each.
func (nodes cluster) countPods(c *Change) {
	type podName struct{ namespace, name string }
	destinations := map[podName]string{}
	for _, pod := range slices.Concat(c.Placed, c.Moved, c.Evicted) {
		destinations[podName{pod.Namespace, pod.Name}] = pod.To
	}
	for pod := range c.Before.Pods() {
		if n := nodes[pod.Node]; n != nil && !pod.Terminating {
			n.Before.count(pod)
			if _, listed := destinations[podName{pod.Namespace, pod.Name}]; !listed {
				n.After.count(pod)
			}
		}
	}
	for id, destination := range destinations {
		pod, found := c.After.Pod(id.namespace, id.name)
		if !found {
			pod, found = c.Before.Pod(id.namespace, id.name)
		}
		if found {
			nodes.at(destination).After.count(pod)
		}
	}
	for pod := range c.After.Pods() { // the DaemonSets of new nodes
		_, listed := destinations[podName{pod.Namespace, pod.Name}]
		if n := nodes[pod.Node]; n != nil && n.Before.Absent && !listed {
			n.After.count(pod)
		}
	}
}

// legend returns the events that occur.
func legend(nodes []*node) []event {
	occurs := map[event]bool{}
	for _, n := range nodes {
		for _, m := range slices.Concat(n.Before.Marks, n.After.Marks) {
			occurs[m.event] = true
		}
	}
	return slices.DeleteFunc([]event{placed, evicted, movedOut, movedIn, added, removed, drained}, func(e event) bool { return !occurs[e] })
}
