package headroom

import (
	"math"

	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A View says whose room counts as taken.
type View struct {
	// Priority is the group's. Nominated pods of a lower one hold nothing against it.
	Priority int32
	Gone     Gone
	// Held adds the pods of [Cluster.Hold].
	Held bool
}

// Fullest is the view in which every pod takes its room.
func Fullest() View { return View{Priority: math.MinInt32, Held: true} }

// Gone says which bound pods are taken to have left.
type Gone uint8

// The choices of Gone.
const (
	None        Gone = iota
	Terminating      // those being deleted
	Evictable        // those, and all of a lower priority
	Ending           // those being deleted, and all that are not permanent
)

// A status is why a pod has room on a node.
type status uint8

const (
	running status = iota
	permanent
	terminating
	nominated
	held
)

// A use is what the pods of one priority and status request of a resource.
type use struct {
	amount   int64
	priority int32
	status   status
}

func (v View) counts(u use) bool {
	switch {
	case u.status == held:
		return v.Held
	case u.status == terminating:
		return v.Gone == None
	case u.status == nominated || v.Gone == Evictable:
		return u.priority >= v.Priority
	default:
		return v.Gone != Ending || u.status == permanent
	}
}

// A Node is what a node offers and who uses it. The zero value has no room.
type Node struct {
	node      *snapshot.Node
	resources []resource
}

type resource struct {
	name        string
	allocatable int64
	uses        []use
}

// NewNode returns a node without pods.
func NewNode(node *snapshot.Node) Node {
	n := Node{node, make([]resource, 0, len(node.Allocatable))}
	for name, amount := range node.Allocatable {
		n.resources = append(n.resources, resource{name: name, allocatable: amount})
	}
	return n
}

// Add adds a bound or nominated pod.
func (n *Node) Add(pod *snapshot.Pod) {
	switch {
	case pod.Node == "":
		n.add(pod, nominated)
	case pod.Terminating:
		n.add(pod, terminating)
	case pod.Permanent:
		n.add(pod, permanent)
	default:
		n.add(pod, running)
	}
}

func (n *Node) add(pod *snapshot.Pod, s status) {
	for i := range n.resources {
		r := &n.resources[i]
		if r.name == snapshot.Pods {
			r.add(use{1, pod.Priority, s})
		} else if amount := pod.Requests[r.name]; amount > 0 {
			r.add(use{amount, pod.Priority, s})
		}
	}
}

func (r *resource) add(u use) {
	for i := range r.uses {
		if same := &r.uses[i]; same.priority == u.priority && same.status == u.status {
			same.amount = wide.Add(same.amount, u.amount)
			return
		}
	}
	r.uses = append(r.uses, u)
}

func (n *Node) free(name string, v View) int64 {
	for i := range n.resources {
		if r := &n.resources[i]; r.name == name {
			free := r.allocatable
			for _, u := range r.uses {
				if v.counts(u) {
					free = max(free-u.amount, 0)
				}
			}
			return free
		}
	}
	return 0
}

// Takes returns how many pods of a demand fit n.
func (n *Node) Takes(d *Demand, v View) int64 {
	if pods := n.roomFor(d, v); pods > 0 && d.suits(n.node) {
		return pods
	}
	return 0
}

func (n *Node) roomFor(d *Demand, v View) int64 {
	if n.node == nil {
		return 0
	}
	pods := int64(math.MaxInt32) // more than any group has, and few enough to add up
	for _, r := range d.requests {
		free := n.free(r.name, v)
		if free < r.amount {
			return 0
		}
		pods = min(pods, free/r.amount)
	}
	return pods
}
