package snapshot

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/forest"
)

// A Queue is an account of quota. Queues form trees, in which what one leaves idle the others
// may borrow. Groups are charged to the leaves, and a queue above them adds its own quota to
// what its children lend. The arithmetic is that of Kueue's ClusterQueues and Cohorts.
type Queue struct {
	Name string
	// Parent is empty for a root. One that is not set exists all the same, without quota or limits.
	Parent string
	// Flavors are in the order in which they are tried. Two list either the same resources, and
	// are then alternatives, or none in common.
	Flavors []FlavorQuota
	// OnlyListed keeps out a group that requests a resource which no flavor lists. Otherwise
	// such a resource is not limited.
	OnlyListed bool

	// FairShare is read from the root, and holds for the whole tree.
	FairShare FairShare
	// Weight divides the queue's share. Nil is 1, and with 0 any borrowing is an infinite share.
	Weight *float64

	// Evicts says whom the queue's groups may evict, for quota or for room. The zero value is
	// nobody, whatever their pods' priorities.
	Evicts EvictionPolicy
	// Prefers says which flavor a group takes if it could start in several.
	Prefers FlavorPolicy

	// Strict keeps the queue's groups behind the first that cannot start.
	Strict bool
	// Suspended admits no group to the queue or below it.
	Suspended bool
	// Protected keeps the pods of the queue, and below it, from groups outside it.
	Protected bool
}

// A FlavorQuota is what a queue has on the nodes of one flavor.
type FlavorQuota struct {
	// Flavor names a [Flavor], or is empty for any node.
	Flavor string
	// Resources are summed over the Requests and Draws of the queue's pods.
	Resources map[string]Quota
}

// A Quota is what a queue has of one resource in one flavor.
type Quota struct {
	// Nominal is the queue's own. Its total is that and what its children lend, so a negative
	// one keeps back some of theirs.
	Nominal int64
	// Borrow is the most that it may use beyond its total, and Lend the most of its total that
	// others may use. Nil is no limit. A root does neither.
	Borrow, Lend *int64
	// Floor is the use below which no group of another queue may take it by evicting.
	Floor int64
}

// Unlimited is the largest quota, 2^60. Any larger one is taken to be this.
const Unlimited = forest.Unlimited

// A FairShare says whether the queues of a tree take turns by their shares, and when one may
// evict from another in order to borrow. [Snapshot.QueueShare] says what a share is.
type FairShare string

// The choices of FairShare. Each compares the share that the evicting side would have with that
// of the victim's side, just below their common ancestor.
const (
	NoFairShare FairShare = ""
	// FairShareAfter evicts if it is at most the victim's side's once the victim is gone.
	FairShareAfter FairShare = "After"
	// FairShareBefore evicts if it is less than the victim's side's while the victim runs.
	FairShareBefore FairShare = "Before"
	// FairShareEither evicts in both cases, as Kueue does by default.
	FairShareEither FairShare = "Either"
)

// An EvictionPolicy says whom a queue's groups may evict. Priorities are those of a [Charge].
type EvictionPolicy struct {
	// Own is for pods of the same queue, and may not be EvictAny.
	Own Evictable
	// Borrowers is for those of other queues of the tree, while those borrow. It may not be
	// EvictLowerOrNewer. Without fair share, they go only for a group that does not itself
	// borrow from them.
	Borrowers Evictable
	// WhileBorrowing lifts that condition for borrowers of a lower priority, up to
	// MaxVictimPriority unless that is nil.
	WhileBorrowing    bool
	MaxVictimPriority *int32
}

// Evictable says which pods may be evicted for a group.
type Evictable string

// The choices of Evictable.
const (
	EvictNone  Evictable = ""
	EvictLower Evictable = "Lower" // those of a lower priority
	// EvictLowerOrNewer adds those of an equal one that were submitted after the group.
	EvictLowerOrNewer Evictable = "LowerOrNewer"
	EvictAny          Evictable = "Any" // whatever their priority
)

// Allows reports whether v lets a group evict a bound pod that is charged to a queue.
func (v Evictable) Allows(group *PodGroup, pod *Pod) bool {
	if group == nil || pod == nil || pod.Charge == nil {
		return false
	}
	own, other := group.PriorityInQueue(), pod.PriorityInQueue()
	newer := other == own && pod.Charge.Submitted.After(group.Submitted) && !group.Submitted.IsZero()
	return v == EvictAny || v != EvictNone && other < own || v == EvictLowerOrNewer && newer
}

// A FlavorPolicy chooses among the flavors in which a group could start. The zero value takes
// the first that needs no victims, even by borrowing. If none ends the search, it takes one that
// needs no victims, then one whose victims are all in other queues; among equals the one that
// borrows from the nearest queues; and then the first.
type FlavorPolicy struct {
	// LookPastBorrowing goes on past a flavor in which the group would borrow.
	LookPastBorrowing bool
	// StopAtVictims ends the search at a flavor that needs victims, too.
	StopAtVictims bool
	// VictimsOverBorrowing compares how far flavors borrow before it compares their victims.
	VictimsOverBorrowing bool
}

// A Flavor is a kind of node that quota is given for, such as one model of GPU.
type Flavor struct {
	Name string
	// NodeLabels are those that a node must have. They join the NodeSelector of the pods that are
	// charged to the flavor, and Tolerations join theirs.
	NodeLabels  map[string]string
	Tolerations []Toleration
	// Taints keep out of the flavor the pods that would not tolerate them on a node.
	Taints []Taint
}

// Admits reports whether a pod with some constraints, which may be nil, tolerates the taints of f.
func (f *Flavor) Admits(c *Constraints) bool {
	own := &Constraints{Tolerations: f.Tolerations}
	return !slices.ContainsFunc(f.Taints, func(t Taint) bool { return t.Effect != PreferNoSchedule && !c.Tolerates(t) && !own.Tolerates(t) })
}

// Has reports whether a node has the labels of f.
func (f *Flavor) Has(node *Node) bool {
	if node == nil {
		return false
	}
	for key, value := range f.NodeLabels {
		if actual, ok := node.Labels[key]; !ok || actual != value {
			return false
		}
	}
	return true
}

// A Charge says whose quota a pod uses. Any number of pods may share one.
type Charge struct {
	// Queue is charged while the pod is bound or nominated, until it is terminating. Applying a
	// plan sets it, Priority and Submitted from the pod's group.
	Queue string
	// Priority, if not nil, stands for the pod's own when a group in a queue looks for victims.
	Priority  *int32
	Submitted time.Time
	// Flavors has the flavor of each resource. One that is missing has the empty flavor. The
	// scheduler chooses them for a pending pod.
	Flavors map[string]string
	// Caps name further queues that are charged, in the empty flavor and until the pod is gone,
	// as a ResourceQuota is. Nobody is evicted to make room in one.
	Caps []string
}

// Queue returns the name of the queue that p is charged to, or "".
func (p *Pod) Queue() string {
	if p.Charge == nil {
		return ""
	}
	return p.Charge.Queue
}

// PriorityInQueue returns the priority of p's Charge, or else its own.
func (p *Pod) PriorityInQueue() int32 {
	if p.Charge == nil || p.Charge.Priority == nil {
		return p.Priority
	}
	return *p.Charge.Priority
}

// PriorityInQueue returns the QueuePriority of g, or else its Priority.
func (g *PodGroup) PriorityInQueue() int32 {
	if g.QueuePriority == nil {
		return g.Priority
	}
	return *g.QueuePriority
}

// HoldsRoomAgainst reports whether the room of p, if it is nominated, is closed to a group: one of
// no higher priority or, since priorities do not rule between queues, any if both are in one.
func (p *Pod) HoldsRoomAgainst(g *PodGroup) bool {
	return g != nil && (p.Priority >= g.Priority || g.Queue != "" && p.Queue() != "")
}

// SetQueue adds a queue, or replaces the one of the same name and keeps its use. Lowering a
// quota evicts nobody.
func (s *Snapshot) SetQueue(queue Queue) error {
	if err := first(queue.flaw(), s.ancestryFlaw(&queue)).in("queue", "", queue.Name); err != nil {
		return err
	}
	config := &forest.Config{Parent: queue.Parent, Weight: valueOr(queue.Weight, 1), Source: &queue}
	for _, f := range queue.Flavors {
		for _, resource := range slices.Sorted(maps.Keys(f.Resources)) {
			q := f.Resources[resource]
			config.Quotas = append(config.Quotas, forest.Quota{
				Pair:    forest.Pair{Flavor: f.Flavor, Resource: resource},
				Nominal: q.Nominal, Borrow: valueOr(q.Borrow, Unlimited), Lend: valueOr(q.Lend, Unlimited), Floor: q.Floor,
			})
		}
	}
	s.write().SetQueue(queue.Name, config)
	return nil
}

func valueOr[T any](value *T, absent T) T {
	if value == nil {
		return absent
	}
	return *value
}

// RemoveQueue removes a queue and reports whether there was one. Its pods stay charged to its name.
func (s *Snapshot) RemoveQueue(name string) bool {
	_, ok := s.Queue(name)
	if ok {
		s.write().SetQueue(name, nil)
	}
	return ok
}

// Queue finds a queue by name.
func (s *Snapshot) Queue(name string) (*Queue, bool) {
	config := s.read().Forest().Config(name)
	if config == nil {
		return nil, false
	}
	return config.Source.(*Queue), true
}

// Queues yields the queues in order of name.
func (s *Snapshot) Queues() iter.Seq[*Queue] {
	return func(yield func(*Queue) bool) {
		for config := range s.read().Forest().Configs() {
			if !yield(config.Source.(*Queue)) {
				return
			}
		}
	}
}

// A Usage is the state of one resource of one flavor in a queue.
type Usage struct {
	Flavor, Resource string
	// Used counts the queue's own pods, and what its children use beyond the quota that they do
	// not lend. The queue borrows if that is more than Total.
	Used, Total int64
	// Available is how much more it may use, by borrowing too. It is negative if the queue or
	// one above it is overdrawn.
	Available int64
}

// QueueUsage returns what a queue lists or is lent by its children, in order of flavor and resource.
func (s *Snapshot) QueueUsage(queue string) (usage []Usage) {
	view := forest.NewView(s.read().Forest())
	n := view.Node(queue)
	for _, id := range n.Pairs() {
		if pair := view.Pair(id); n.Lists(id) || n.Total(id) != 0 {
			usage = append(usage, Usage{pair.Flavor, pair.Resource, n.Used(id), n.Total(id), n.Available(id)})
		}
	}
	return usage
}

// QueueShare returns the largest part of any resource that a queue borrows, of all that its parent
// could lend it, divided by its Weight. It is zero for a queue that borrows nothing.
func (s *Snapshot) QueueShare(queue string) float64 {
	return forest.NewView(s.read().Forest()).Node(queue).Share()
}

type flavorEntry struct{ *Flavor }

func (a flavorEntry) Less(b flavorEntry) bool { return a.Name < b.Name }

// SetFlavor adds a flavor, or replaces the one of the same name.
func (s *Snapshot) SetFlavor(flavor Flavor) error {
	if err := flavor.flaw().in("flavor", "", flavor.Name); err != nil {
		return err
	}
	s.write().QueuesChanged()
	s.flavors.Put(s.write().Owner(), flavorEntry{&flavor})
	return nil
}

// RemoveFlavor removes a flavor and reports whether there was one. A queue that lists a missing
// flavor admits nothing.
func (s *Snapshot) RemoveFlavor(name string) bool {
	found, ok := s.flavors.Get(flavorEntry{&Flavor{Name: name}})
	if ok {
		s.write().QueuesChanged()
		s.flavors.Delete(s.write().Owner(), found)
	}
	return ok
}

// Flavor finds a flavor by name. The empty name is always there, and has every node.
func (s *Snapshot) Flavor(name string) (*Flavor, bool) {
	key := flavorEntry{&Flavor{Name: name}}
	if name == "" {
		return key.Flavor, true
	}
	found, ok := s.flavors.Get(key)
	return found.Flavor, ok
}

// Flavors yields the flavors in order of name.
func (s *Snapshot) Flavors() iter.Seq[*Flavor] {
	return func(yield func(*Flavor) bool) {
		for f := range s.flavors.From(flavorEntry{&Flavor{}}) {
			if !yield(f.Flavor) {
				return
			}
		}
	}
}

// QueueRefusal says why a queue admits no group whatever its use, or returns "" if it may admit some.
func (s *Snapshot) QueueRefusal(queue string) string {
	q, ok := s.Queue(queue)
	switch {
	case !ok:
		return objectName("the queue", "", queue) + " is missing"
	case s.read().Forest().HasChildren(queue):
		return objectName("the queue", "", queue) + " has queues below it, and only those run pods"
	}
	for _, f := range q.Flavors {
		if _, ok := s.Flavor(f.Flavor); !ok {
			return objectName("the queue", "", queue) + " lists " + objectName("the missing flavor", "", f.Flavor)
		}
	}
	for ; ok; q, ok = s.Queue(q.Parent) {
		if q.Suspended && q.Name != queue {
			return objectName("the queue", "", queue) + " is on hold, as part of " + objectName("the queue", "", q.Name)
		} else if q.Suspended {
			return objectName("the queue", "", queue) + " is on hold"
		}
	}
	return ""
}
