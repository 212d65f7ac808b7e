package ledger

import (
	"iter"
	"slices"

	"github.com/muster/muster/internal/cow"
)

// A Resident is a pod in a Store.
type Resident[P any] struct {
	Namespace, Name string
	Pod             *P
	Slot            Slot // NoSlot unless the pod is bound; the node may be absent
	marks           Marks
}

// Marks is a Bloom filter of labels. It lets a search for pods by label pass
// over most of them without reading their label maps.
type Marks uint64

// Mark returns the marks of one label.
func Mark(key, value string) Marks {
	h := hash(hash(fnvBasis, key), value)
	return 1<<(h%64) | 1<<(h>>32%64)
}

// A Kind is a reason to look a pod up other than by name.
type Kind uint8

// The kinds of Tag, each with the meaning of its Text.
const (
	Member    Kind = iota // bound, in the group Qualify(namespace, name)
	Nominee               // pending and nominated; no text
	Listener              // bound, with the host port of that number
	Mounter               // bound, with the exclusive volume Qualify(namespace, claim)
	Repeller              // bound, with an anti-affinity term; equal terms have equal text
	Attracter             // bound, with a preferred pod term; equal terms have equal text
	Leaver                // bound and terminating; no text
	Comrade               // bound, not terminating, and evicted with Qualify(namespace, unit)
	kinds
)

// Qualify joins a namespace and a name.
func Qualify(namespace, name string) string { return namespace + "\x00" + name }

// A Tag files a pod under a kind and a text.
type Tag struct {
	Kind Kind
	Text string
	// Index says which of the pod's terms the tag stands for.
	Index int
}

// A Tagged is a pod with one of its tags.
type Tagged[P any] struct {
	Tag
	Resident[P]
}

// Less orders those of one kind by text, and then by pod.
func (a Tagged[P]) Less(b Tagged[P]) bool {
	switch {
	case a.Text != b.Text:
		return a.Text < b.Text
	case a.Namespace != b.Namespace:
		return a.Namespace < b.Namespace
	case a.Name != b.Name:
		return a.Name < b.Name
	default:
		return a.Index < b.Index
	}
}

// A PodRecord is what a Store needs to know of a pod.
type PodRecord struct {
	Namespace, Name string
	Node            string // empty if pending
	NominatedNode   string
	Priority        int32
	Labels          map[string]string
	Requests, Draws map[string]int64
	Tags            []Tag
}

// SetPod adds a pod, or replaces the one of the same name and returns that. Record
// says what the store needs to know of either.
func (s *Store[N, P]) SetPod(pod *P, record func(*P) PodRecord) (replaced *P) {
	now := record(pod)
	r := Resident[P]{Namespace: now.Namespace, Name: now.Name, Pod: pod, Slot: NoSlot}
	for key, value := range now.Labels {
		r.marks |= Mark(key, value)
	}
	if now.Node != "" {
		r.Slot = s.claim(now.Node)
		s.charge(r.Slot, now.Requests, now.Draws, 1)
		tenants := s.tenants.Ref(s.owner, int(r.Slot)).Write(s.owner)
		*tenants = append(*tenants, newTenant(pod, now))
		s.countTier(now.Priority, 1)
	}
	key, old := s.findPod(now.Namespace, now.Name)
	if old != nil {
		replaced = old.Pod
		s.discharge(*old, record(old.Pod))
	}
	s.pods.Put(s.owner, key, r)
	s.note(PodAdded, r, now)
	for _, tag := range now.Tags {
		s.tagged[tag.Kind].Put(s.owner, Tagged[P]{tag, r})
	}
	return replaced
}

// RemovePod removes a pod and reports whether there was one.
func (s *Store[N, P]) RemovePod(namespace, name string, record func(*P) PodRecord) bool {
	key, old := s.findPod(namespace, name)
	if old != nil {
		s.discharge(*old, record(old.Pod))
		s.pods.Delete(s.owner, key)
	}
	return old != nil
}

func (s *Store[N, P]) findPod(namespace, name string) (cow.Key, *Resident[P]) {
	return find(&s.pods, PodKey(namespace, name), func(r *Resident[P]) bool { return r.Name == name && r.Namespace == namespace })
}

func (s *Store[N, P]) discharge(r Resident[P], record PodRecord) {
	s.note(PodRemoved, r, record)
	if r.Slot != NoSlot {
		s.charge(r.Slot, record.Requests, record.Draws, -1)
		tenants := s.tenants.Ref(s.owner, int(r.Slot)).Write(s.owner)
		i := slices.IndexFunc(*tenants, func(t Tenant[P]) bool { return t.Pod == r.Pod })
		*tenants = slices.Delete(*tenants, i, i+1)
		s.countTier(record.Priority, -1)
	}
	for _, tag := range record.Tags {
		s.tagged[tag.Kind].Delete(s.owner, Tagged[P]{tag, r})
	}
}

func (s *Store[N, P]) note(kind ChangeKind, r Resident[P], record PodRecord) {
	slot := r.Slot
	if slot == NoSlot {
		if nominated, ok := s.Slot(record.NominatedNode); ok {
			slot = nominated
		}
	}
	s.history.add(kind, slot)
	s.history.newer.Pod = r.Pod
}

// Pod finds a pod by name.
func (s *Store[N, P]) Pod(namespace, name string) (Resident[P], bool) {
	if _, r := s.findPod(namespace, name); r != nil {
		return *r, true
	}
	return Resident[P]{}, false
}

// NextKey returns the least key of a pod that is not below the given one.
func (s *Store[N, P]) NextKey(key Key) (Key, bool) {
	next, r := s.pods.Ceil(cow.Key{Major: uint64(key)})
	return Key(next.Major), r != nil
}

// Pods yields all pods, in an order by which nothing may be ranked.
func (s *Store[N, P]) Pods() iter.Seq[Resident[P]] {
	return func(yield func(Resident[P]) bool) {
		for _, some := range s.pods.From(cow.Key{}) {
			for _, r := range some {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// Running yields those of Pods that are on present nodes.
func (s *Store[N, P]) Running() iter.Seq[Resident[P]] {
	return s.Marked(0, func(int) bool { return true })
}

// Marked yields those of Running that may have all the labels that marks was made
// from. It tells tick how many pods it is about to look at, and stops if that says no.
func (s *Store[N, P]) Marked(marks Marks, tick func(pods int) bool) iter.Seq[Resident[P]] {
	return func(yield func(Resident[P]) bool) {
		for _, some := range s.pods.From(cow.Key{}) {
			if !tick(len(some)) {
				return
			}
			for i := range some {
				if r := &some[i]; r.marks&marks == marks && s.Present(r.Slot) && !yield(*r) {
					return
				}
			}
		}
	}
}

// Tagged yields the pods with a given tag, in order of namespace and name.
func (s *Store[N, P]) Tagged(kind Kind, text string) iter.Seq[Tagged[P]] {
	return func(yield func(Tagged[P]) bool) {
		for t := range s.tagged[kind].From(Tagged[P]{Tag: Tag{Text: text}}) {
			if t.Text != text || !yield(t) {
				return
			}
		}
	}
}

// Texts yields one pod for each text of a kind, without visiting the others.
func (s *Store[N, P]) Texts(kind Kind) iter.Seq[Tagged[P]] {
	return func(yield func(Tagged[P]) bool) {
		for text := ""; ; {
			t, ok := s.tagged[kind].Ceil(Tagged[P]{Tag: Tag{Text: text}})
			if !ok || !yield(t) {
				return
			}
			text = t.Text + "\x00"
		}
	}
}
