package ledger

import (
	"iter"
	"sync/atomic"

	"github.com/muster/muster/internal/cow"
)

// A Store is a Table with the objects that it was made from: nodes of type N
// and pods of type P. They are type parameters because the package that
// defines them imports this one.
type Store[N, P any] struct {
	Table
	Versions Versions

	nodes      cow.Vec[*N]                   // by Slot
	tenants    cow.Vec[cow.Slice[Tenant[P]]] // by Slot
	tiers      cow.Set[tier]
	pods       cow.Index[Resident[P]]    // by PodKey
	tagged     [kinds]cow.Set[Tagged[P]] // apart, as most kinds are rare and are then quick to find empty
	namespaces cow.Set[named[map[string]string]]
	limits     cow.Set[named[Limit]]
}

// A Handle is embedded in a public type to hold its Store. Its only method is
// unexported, so the Store is open to this module and closed to its users.
type Handle[N, P any] struct {
	store Store[N, P]
	// shared is set while another handle has memory that store.owner allocated.
	shared atomic.Bool
}

func (h *Handle[N, P]) handle() *Handle[N, P] { return h }

// A Holder is a pointer to a type that embeds a Handle.
type Holder[N, P any] interface{ handle() *Handle[N, P] }

// Read returns the store of h, which must not be written.
func Read[N, P any](h Holder[N, P]) *Store[N, P] { return &h.handle().store }

// Write returns the store of h for writing.
func Write[N, P any](holder Holder[N, P]) *Store[N, P] {
	h := holder.handle()
	if h.store.owner == nil || h.shared.Load() {
		h.store.owner = new(cow.Owner)
		h.shared.Store(false)
	}
	now := Version{h.store.owner, h.store.Versions.Changed.number + 1}
	h.store.Versions = Versions{now, now}
	return &h.store
}

// Owner returns the right to write in place, for what the holder keeps beside a
// store that Write returned.
func (s *Store[N, P]) Owner() *cow.Owner {
	s.history.add(OwnerChanged, NoSlot)
	return s.owner
}

// Fork makes to a copy of from. It counts as a read of from.
func Fork[N, P any](to, from Holder[N, P]) {
	to.handle().store = from.handle().store
	to.handle().store.owner = nil
	from.handle().shared.Store(true)
}

// SetNode adds a node, or replaces the one of that name. Traits is the value of
// its TraitsKey.
func (s *Store[N, P]) SetNode(node *N, id ID, labels map[string]string, traits string, allocatable map[string]int64) {
	*s.nodes.Ref(s.owner, int(s.setNode(id, labels, traits, allocatable))) = node
}

// Reserve gives a name its slot before the node is set. Pods are added to an absent
// node at a fraction of the cost, as it is in no domain and no index.
func (s *Store[N, P]) Reserve(name string) { s.claim(name) }

// RemoveNode removes a present node and keeps its pods.
func (s *Store[N, P]) RemoveNode(slot Slot) {
	*s.nodes.Ref(s.owner, int(slot)) = nil
	s.removeNode(slot)
}

// Node returns the node in a slot, or nil.
func (s *Store[N, P]) Node(slot Slot) *N { return s.nodes.Get(int(slot)) }

// SetNamespace sets the labels of a namespace, or forgets it if there are none.
func (s *Store[N, P]) SetNamespace(name string, labels map[string]string) {
	s.history.add(SettingsChanged, NoSlot)
	if namespace := (named[map[string]string]{name, labels}); len(labels) > 0 {
		s.namespaces.Put(s.owner, namespace)
	} else {
		s.namespaces.Delete(s.owner, namespace)
	}
}

// Namespace returns the labels of a namespace.
func (s *Store[N, P]) Namespace(name string) map[string]string {
	found, _ := s.namespaces.Get(named[map[string]string]{name: name})
	return found.value
}

// A Limit has the fields of the public type of that name.
type Limit struct {
	Keys, Values []string
	Resource     string
	Max          int64
}

// SetLimit adds or replaces a limit.
func (s *Store[N, P]) SetLimit(name string, limit Limit) {
	s.history.add(SettingsChanged, NoSlot)
	s.limits.Put(s.owner, named[Limit]{name, limit})
}

// RemoveLimit removes a limit and reports whether there was one.
func (s *Store[N, P]) RemoveLimit(name string) bool {
	found, ok := s.limits.Get(named[Limit]{name: name})
	if ok {
		s.history.add(SettingsChanged, NoSlot)
		s.limits.Delete(s.owner, found)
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
