// Package headroom counts how many equal pods the best domain of a cluster has room for,
// and keeps each count up to date as pods come and go.
//
// The solver's counts serve one decision on one snapshot. These outlive the snapshot, and
// leave out every rule but room and a node's own labels and taints, so they can only be
// too high. A group cannot start while one of them is below its quorum.
package headroom

import (
	"math"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Cluster is what counters count. The zero value is ready for Update. It reads the
// running pods once, when the first counter is made.
type Cluster struct {
	snap           *snapshot.Snapshot
	nodes          []Node                     // by slot; nil until they are read
	nominees, held map[string][]*snapshot.Pod // by node
}

// A Change is one node before and after an update.
type Change struct{ Before, After Node }

// Forget drops all that c has read. Its counters must be dropped too.
func (c *Cluster) Forget() { *c = Cluster{snap: c.snap, held: c.held} }

// Update moves to a snapshot in which only the given nodes differ, and the nominated pods
// if nominations is set. Every counter must be given the changes.
func (c *Cluster) Update(snap *snapshot.Snapshot, slots []ledger.Slot, nominations bool) []Change {
	c.snap = snap
	if c.nodes == nil {
		return nil
	}
	if nominations {
		c.readNominees()
	}
	changes := make([]Change, len(slots))
	for i, slot := range slots {
		for int(slot) >= len(c.nodes) {
			c.nodes = append(c.nodes, Node{})
		}
		changes[i] = Change{c.nodes[slot], c.readNode(slot)}
		c.nodes[slot] = changes[i].After
	}
	return changes
}

// Hold sets the nominated pods, beside the snapshot's, that only a [View] with Held sees.
// Every counter must be given the changes.
func (c *Cluster) Hold(pods []*snapshot.Pod) []Change {
	released := c.held
	c.held = byNominatedNode(pods)
	var slots []ledger.Slot
	for _, byNode := range [...]map[string][]*snapshot.Pod{released, c.held} {
		for node := range byNode {
			if slot, ok := ledger.Read(c.snap).Slot(node); ok {
				slots = append(slots, slot)
			}
		}
	}
	return c.Update(c.snap, slots, false)
}

// View returns the view of a group. Its priority is raised as far as changes no count
// now, and later changes can only make those too high. So there are few views however
// many priorities wait.
func (c *Cluster) View(priority int32, gone Gone) View {
	c.read()
	v := View{Priority: math.MaxInt32, Gone: gone}
	for bound := range ledger.Read(c.snap).Priorities() {
		if gone == Evictable && bound >= priority {
			v.Priority = bound
			break
		}
	}
	for _, pods := range c.nominees {
		for _, pod := range pods {
			if pod.Priority >= priority {
				v.Priority = min(v.Priority, pod.Priority)
			}
		}
	}
	return v
}

// Count makes a counter, in one pass over the nodes. It leaves out the resources that a
// device class serves, as a node need not list those.
func (c *Cluster) Count(d *Demand, v View) *Counter {
	c.read()
	counter := &Counter{given: d, demand: d.WithoutServed(c.snap), view: v, pods: map[string]int64{}, domains: map[int64]int{}}
	for i := range c.nodes {
		counter.add(&c.nodes[i], c.nodes[i].Takes(counter.demand, v))
	}
	return counter
}

func (c *Cluster) read() {
	if c.nodes != nil {
		return
	}
	c.readNominees()
	c.nodes = make([]Node, ledger.Read(c.snap).Slots())
	for slot := range c.nodes {
		c.nodes[slot] = c.readNode(ledger.Slot(slot))
	}
}

func (c *Cluster) readNominees() {
	var pods []*snapshot.Pod
	for _, n := range ledger.Read(c.snap).Tagged(ledger.Tag{Kind: ledger.Nominated, Text: ledger.Yes}) {
		pods = append(pods, n.Pod)
	}
	c.nominees = byNominatedNode(pods)
}

func byNominatedNode(pods []*snapshot.Pod) map[string][]*snapshot.Pod {
	byNode := map[string][]*snapshot.Pod{}
	for _, pod := range pods {
		byNode[pod.NominatedNode] = append(byNode[pod.NominatedNode], pod)
	}
	return byNode
}

func (c *Cluster) readNode(slot ledger.Slot) Node {
	store := ledger.Read(c.snap)
	if !store.Present(slot) {
		return Node{}
	}
	n := NewNode(store.Node(slot))
	for _, bound := range store.BoundPods(slot) {
		n.Add(bound.Pod)
	}
	for _, pod := range c.nominees[n.node.Name] {
		n.Add(pod)
	}
	for _, pod := range c.held[n.node.Name] {
		n.add(pod, held)
	}
	return n
}
