package ledger

import (
	"iter"
	"maps"

	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/forest"
)

// A Store is a Table with the objects that it was made from: nodes of type N
// and pods of type P. They are type parameters because the package that
// defines them imports this one.
type Store[N, P any] struct {
	Table

	model Model[N, P] // nil until the first write

	nodes      cow.Vec[*N]                     // by Slot
	bound      cow.Vec[cow.Slice[BoundPod[P]]] // by Slot
	namespaces cow.Set[named[map[string]string]]
	limits     cow.Set[named[Limit]]
	forest     forest.Forest

	pods          cow.Index[StoredPod[P]] // by PodKey
	pendingSerial uint32                  // that of the last pod without a slot
	// The others are of bound pods, but for the tag Nominated.
	byLabel    cow.Index[*P]                  // by labelKey and id
	tags       [tagKinds]cow.Index[tagged[P]] // apart, as most kinds are rare and are then quick to find empty
	priorities cow.Index[int]                 // the number of pods with each
	terms      heldTerms[N, P]
}

// A Writer is the right to write a Store, which only the owner of its Handle can get.
type Writer[N, P any] struct{ *Store[N, P] }

// Owner returns the right to write in place, for what is kept beside the store.
func (w Writer[N, P]) Owner() *cow.Owner {
	w.history.add(OwnerChanged, NoSlot)
	return w.owner
}

// SetNode adds a node, or replaces the one of that name. Traits is the value of
// its TraitsKey.
func (w Writer[N, P]) SetNode(node *N, id ID, labels map[string]string, traits string, allocatable map[string]int64) {
	slot := w.claim(w.owner, id.Name)
	moves := !w.Present(slot) || !w.hasLabels(slot, labels, traits)
	if moves && w.Present(slot) {
		w.countNode(slot, -1)
	}
	*w.nodes.Ref(w.owner, int(slot)) = node
	*w.ids.Ref(w.owner, int(slot)) = id
	if moves {
		w.enterDomains(slot, labels, traits)
		w.countNode(slot, 1)
	}
	w.setAllocatable(slot, allocatable)
	w.history.add(NodeChanged, slot)
}

// Reserve gives a name its slot before the node is set. Pods are added to an absent
// node at a fraction of the cost, as it is in no domain and no index of room.
func (w Writer[N, P]) Reserve(name string) { w.claim(w.owner, name) }

// RemoveNode removes a present node and keeps its pods.
func (w Writer[N, P]) RemoveNode(slot Slot) {
	w.countNode(slot, -1)
	*w.nodes.Ref(w.owner, int(slot)) = nil
	w.leaveDomains(slot)
	w.history.add(NodeChanged, slot)
	w.freeIfUnused(slot)
}

// freeIfUnused frees a slot that has neither node nor pods.
func (w Writer[N, P]) freeIfUnused(slot Slot) {
	if w.Present(slot) || len(w.BoundPods(slot)) > 0 {
		return
	}
	*w.bound.Ref(w.owner, int(slot)) = cow.Slice[BoundPod[P]]{}
	if w.freeSlot(slot) {
		w.nodes.Forget(w.owner, int(slot))
		w.bound.Forget(w.owner, int(slot))
	}
}

// Node returns the node in a slot, or nil.
func (s *Store[N, P]) Node(slot Slot) *N { return s.nodes.Get(int(slot)) }

// SetNamespace sets the labels of a namespace, or forgets it if there are none.
func (w Writer[N, P]) SetNamespace(name string, labels map[string]string) {
	if maps.Equal(labels, w.Namespace(name)) {
		return
	}
	w.countNamespace(name, -1)
	if namespace := (named[map[string]string]{name, labels}); len(labels) > 0 {
		w.namespaces.Put(w.owner, namespace)
	} else {
		w.namespaces.Delete(w.owner, namespace)
	}
	w.countNamespace(name, 1)
	w.history.add(SettingsChanged, NoSlot)
}

// Namespace returns the labels of a namespace.
func (s *Store[N, P]) Namespace(name string) map[string]string {
	found, _ := s.namespaces.Get(named[map[string]string]{name: name})
	return found.value
}

// Namespaces yields those that have labels, in order of name.
func (s *Store[N, P]) Namespaces() iter.Seq2[string, map[string]string] {
	return func(yield func(string, map[string]string) bool) {
		for n := range s.namespaces.From(named[map[string]string]{}) {
			if !yield(n.name, n.value) {
				return
			}
		}
	}
}

// A Limit has the fields of the public type of that name.
type Limit struct {
	Keys, Values []string
	Resource     string
	Max          int64
}

// SetLimit adds or replaces a limit.
func (w Writer[N, P]) SetLimit(name string, limit Limit) {
	w.history.add(SettingsChanged, NoSlot)
	w.limits.Put(w.owner, named[Limit]{name, limit})
}

// RemoveLimit removes a limit and reports whether there was one.
func (w Writer[N, P]) RemoveLimit(name string) bool {
	found, ok := w.limits.Get(named[Limit]{name: name})
	if ok {
		w.history.add(SettingsChanged, NoSlot)
		w.limits.Delete(w.owner, found)
	}
	return ok
}

// Limits yields the limits in order of name.
func (s *Store[N, P]) Limits() iter.Seq2[string, Limit] {
	return func(yield func(string, Limit) bool) {
		for l := range s.limits.From(named[Limit]{}) {
			if !yield(l.name, l.value) {
				return
			}
		}
	}
}
