package ledger

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cow"
)

// A TagKind is a reason to look a pod up other than by name or label.
type TagKind uint8

// The kinds of Tag, each with the meaning of its Text. The text of a kind that is marked
// as namespaced is a name in the pod's namespace.
const (
	Member          TagKind = iota // bound, in the group of that name; namespaced
	EvictionUnit                   // bound, not terminating, and evicted with that unit; namespaced
	ExclusiveVolume                // bound, with the exclusive volume of that claim; namespaced
	HostPort                       // bound, with the host port of that number
	attachedVolume                 // bound, with the volume that VolumeTag names
	Nominated                      // pending and nominated; the text is Yes
	Terminating                    // bound and terminating; the text is Yes
	Charged                        // bound, not terminating, and charged to the queue of that name
	tagKinds
)

func (k TagKind) namespaced() bool { return k == Member || k == EvictionUnit || k == ExclusiveVolume }

// Yes is the text of a tag that a pod either has or lacks.
const Yes = "yes"

// A Tag files a pod under a kind and a text. Namespace is empty unless the kind is namespaced.
type Tag struct {
	Kind            TagKind
	Namespace, Text string
}

// VolumeTag returns the tag of the pods that use a volume of a driver.
func VolumeTag(driver, handle string) Tag {
	return Tag{Kind: attachedVolume, Text: driver + "\x00" + handle}
}

func (t Tag) hash() uint64 { return uint64(hash(hash(fnvBasis, t.Namespace), t.Text)) }

// A tagged is an entry of the index of one kind. The namespace is that of its pod.
type tagged[P any] struct {
	text string
	pod  *P
}

func (w Writer[N, P]) indexTags(r StoredPod[P], namespace string, record *PodRecord, sign int) {
	index := func(tag Tag) {
		if tag.Kind.namespaced() {
			tag.Namespace = namespace
		}
		if key := (cow.Key{Major: tag.hash(), Minor: r.id()}); sign > 0 {
			w.tags[tag.Kind].Put(w.owner, key, tagged[P]{tag.Text, r.Pod})
		} else {
			w.tags[tag.Kind].Delete(w.owner, key)
		}
	}
	for kind, text := range record.Tags {
		if text != "" {
			index(Tag{Kind: TagKind(kind), Text: text})
		}
	}
	for _, tag := range record.MoreTags {
		index(tag)
	}
}

// taggedFrom yields the pods with a tag, in order of slot and from a given one on.
func (s *Store[N, P]) taggedFrom(tag Tag, first Slot, yield func(StoredPod[P]) bool) {
	from := cow.Key{Major: tag.hash(), Minor: StoredPod[P]{Slot: first}.id()}
	for keys, entries := range s.tags[tag.Kind].From(from) {
		for i, e := range entries {
			if keys[i].Major != from.Major {
				return
			}
			same := e.text == tag.Text && (!tag.Kind.namespaced() || s.model.Meta(e.pod).Namespace == tag.Namespace)
			if same && !yield(storedWith(e.pod, keys[i].Minor)) {
				return
			}
		}
	}
}

// Tagged returns the pods with a tag, in order of namespace and name.
func (s *Store[N, P]) Tagged(tag Tag) (pods []StoredPod[P]) {
	s.taggedFrom(tag, 0, func(r StoredPod[P]) bool {
		pods = append(pods, r)
		return true
	})
	slices.SortFunc(pods, func(a, b StoredPod[P]) int {
		x, y := s.model.Meta(a.Pod), s.model.Meta(b.Pod)
		return cmp.Or(strings.Compare(x.Namespace, y.Namespace), strings.Compare(x.Name, y.Name))
	})
	return pods
}

// AnyTagged reports whether some pod with a tag passes a test, which may be nil.
func (s *Store[N, P]) AnyTagged(tag Tag, passes func(*P) bool) (found bool) {
	s.taggedFrom(tag, 0, func(r StoredPod[P]) bool {
		found = passes == nil || passes(r.Pod)
		return !found
	})
	return found
}

// TaggedOn yields those pods of one node that have a tag.
func (s *Store[N, P]) TaggedOn(tag Tag, slot Slot) iter.Seq[*P] {
	return func(yield func(*P) bool) {
		s.taggedFrom(tag, slot, func(r StoredPod[P]) bool { return r.Slot == slot && yield(r.Pod) })
	}
}
