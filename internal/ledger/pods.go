package ledger

import (
	"iter"
	"math"
	"slices"

	"github.com/muster/muster/internal/cow"
)

// A Model reads the pods of a Store, whose type this package cannot name.
type Model[N, P any] interface {
	Meta(pod *P) Meta
	Record(pod *P) PodRecord
	// Term returns term i of a kind. The pod need not be bound.
	Term(pod *P, kind TermKind, i int) Term[N, P]
}

// A Meta is what a pod is found by.
type Meta struct {
	Namespace, Name string
	Labels          map[string]string
}

// A PodRecord is the rest that a Store needs to know of a pod.
type PodRecord struct {
	Node            string // empty if pending
	NominatedNode   string
	Priority        int32
	Requests, Draws map[string]int64
	// Queue, in the given flavors, and Caps are the queues that are charged for it.
	Queue   string
	Flavors map[string]string
	Caps    []string
	// Tags has the text of each kind of which a pod has at most one, or "". MoreTags
	// has the others.
	Tags     [tagKinds]string
	MoreTags []Tag
	// Terms is how many it has of each kind.
	Terms [termKinds]int
}

// A StoredPod is a pod in a Store.
type StoredPod[P any] struct {
	Pod  *P
	Slot Slot // NoSlot unless the pod is bound; the node may be absent
	// serial tells it from the other pods of its slot.
	serial uint32
}

// id is the minor key of r in the indexes by label and by tag. The pods of a node are
// together there.
func (r StoredPod[P]) id() uint64 { return uint64(uint32(r.Slot))<<32 | uint64(r.serial) }

func storedWith[P any](pod *P, id uint64) StoredPod[P] {
	return StoredPod[P]{pod, Slot(id >> 32), uint32(id)}
}

// SetPod adds a pod, or replaces the one of the same name and returns that.
func (w Writer[N, P]) SetPod(pod *P) (replaced *P) { return w.SetPodOn(pod, NoSlot) }

// SetPodOn is SetPod for a caller that may know the slot of the pod's node, as the checker of
// a plan does. Looking it up again takes a tenth of the time to apply one.
func (w Writer[N, P]) SetPodOn(pod *P, slot Slot) (replaced *P) {
	meta, record := w.model.Meta(pod), w.model.Record(pod)
	if slot == NoSlot && record.Node != "" {
		slot = w.claim(w.owner, record.Node)
	}
	key, old := w.findPod(meta.Namespace, meta.Name)
	r, serial := StoredPod[P]{Pod: pod, Slot: slot}, &w.pendingSerial
	var before StoredPod[P]
	if old != nil {
		before = *old
	}
	if slot != NoSlot {
		serial = &w.rows.Ref(w.owner, int(r.Slot)).serial
	}
	*serial++
	r.serial = *serial
	// The new pod goes in first, so that the slot, resources and terms of both stay.
	w.pods.Put(w.owner, key, r)
	w.index(r, meta, &record, 1)
	if before.Pod != nil {
		w.unindex(before)
	}
	w.notePod(PodAdded, r, &record)
	return before.Pod
}

// RemovePod removes a pod and reports whether there was one.
func (w Writer[N, P]) RemovePod(namespace, name string) bool {
	key, old := w.findPod(namespace, name)
	if old == nil {
		return false
	}
	r := *old
	w.pods.Delete(w.owner, key)
	w.unindex(r)
	return true
}

func (w Writer[N, P]) unindex(r StoredPod[P]) {
	record := w.model.Record(r.Pod)
	w.notePod(PodRemoved, r, &record)
	w.index(r, w.model.Meta(r.Pod), &record, -1)
}

// index adds a pod to all that is kept about pods if sign is 1, and takes it out if sign is -1.
func (w Writer[N, P]) index(r StoredPod[P], meta Meta, record *PodRecord, sign int) {
	w.indexTags(r, meta.Namespace, record, sign)
	w.chargeQueues(record, sign)
	if r.Slot == NoSlot {
		return
	}
	w.indexLabels(r, meta, sign)
	w.countAsSelected(r.Pod, meta, r.Slot, sign)
	w.countAsHolder(r.Pod, record, r.Slot, sign, sign)
	w.countPriority(record.Priority, sign)
	bound := w.bound.Ref(w.owner, int(r.Slot)).Write(w.owner)
	if sign > 0 {
		*bound = append(*bound, newBoundPod(r.Pod, record))
	} else {
		i := slices.IndexFunc(*bound, func(t BoundPod[P]) bool { return t.Pod == r.Pod })
		*bound = slices.Delete(*bound, i, i+1)
	}
	w.charge(r.Slot, record.Requests, record.Draws, sign)
	w.freeIfUnused(r.Slot)
}

func (w Writer[N, P]) notePod(kind ChangeKind, r StoredPod[P], record *PodRecord) {
	change := Change{kind, r.Slot, r.Pod}
	if r.Slot == NoSlot {
		if nominated, ok := w.Slot(record.NominatedNode); ok {
			change.Slot = nominated
		}
	}
	w.history.append(change)
}

func (s *Store[N, P]) findPod(namespace, name string) (cow.Key, *StoredPod[P]) {
	return find(&s.pods, PodKey(namespace, name), func(r *StoredPod[P]) bool {
		meta := s.model.Meta(r.Pod)
		return meta.Name == name && meta.Namespace == namespace
	})
}

// Pod finds a pod by name.
func (s *Store[N, P]) Pod(namespace, name string) (StoredPod[P], bool) {
	if _, r := s.findPod(namespace, name); r != nil {
		return *r, true
	}
	return StoredPod[P]{}, false
}

// NextKey returns the least key of a pod that is not below the given one.
func (s *Store[N, P]) NextKey(key Key) (Key, bool) {
	next, r := s.pods.Ceil(cow.Key{Major: uint64(key)})
	return Key(next.Major), r != nil
}

// Pods yields all pods, in an order by which nothing may be ranked.
func (s *Store[N, P]) Pods() iter.Seq[StoredPod[P]] {
	return func(yield func(StoredPod[P]) bool) {
		for _, r := range within(&s.pods, span{0, math.MaxUint64}) {
			if !yield(r) {
				return
			}
		}
	}
}
