package ledger

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/muster/muster/internal/cow"
)

// A Query narrows down where some bound pods are to be found. The zero value is all.
type Query struct {
	// Namespaces, unless there are none, include that of each such pod.
	Namespaces []string
	// Labels are each on all such pods.
	Labels []LabelIn
}

// A LabelIn is a label with one of some values, or if there are none, with any.
type LabelIn struct {
	Key    string
	Values []string
}

// The index of labels is in order of the hashes of key, value and namespace, so that the
// pods with a key, with a label, and with a label in a namespace are each together.
const labelValueBits, labelNamespaceBits = 24, 20

func labelKey(key, value, namespace string) uint64 {
	const low = labelValueBits + labelNamespaceBits
	return fold(key, 64-low)<<low | fold(value, labelValueBits)<<labelNamespaceBits | fold(namespace, labelNamespaceBits)
}

func (w Writer[N, P]) indexLabels(r StoredPod[P], meta Meta, sign int) {
	for key, value := range meta.Labels {
		if at := (cow.Key{Major: labelKey(key, value, meta.Namespace), Minor: r.id()}); sign > 0 {
			w.byLabel.Put(w.owner, at, r.Pod)
		} else {
			w.byLabel.Delete(w.owner, at)
		}
	}
}

// spans returns the parts of the index of labels that have l in some namespaces.
func (l LabelIn) spans(namespaces []string) (spans []span) {
	if len(l.Values) == 0 {
		return []span{spanAround(labelKey(l.Key, "", ""), labelValueBits+labelNamespaceBits)}
	}
	for _, value := range l.Values {
		if len(namespaces) == 0 {
			spans = append(spans, spanAround(labelKey(l.Key, value, ""), labelNamespaceBits))
		}
		for _, namespace := range namespaces {
			spans = append(spans, spanAround(labelKey(l.Key, value, namespace), 0))
		}
	}
	return distinctSpans(spans)
}

func distinctSpans(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	return slices.Compact(spans)
}

// rarest returns the one of some labels that the fewest pods have. It counts each only as
// far as it has to, and by whole leaves of the index.
func (s *Store[N, P]) rarest(labels []LabelIn, namespaces []string) LabelIn {
	for most := 32; len(labels) > 1 && most < math.MaxInt/8; most *= 8 {
		for _, l := range labels {
			left := most
			for _, sp := range l.spans(namespaces) {
				left -= countWithin(&s.byLabel, sp, left)
			}
			if left > 0 {
				return l
			}
		}
	}
	return labels[0]
}

// Find yields, each once, the pods on present nodes that a query describes, and perhaps
// others. It visits those with its rarest label, or else those of its namespaces. Nothing
// may be ranked by their order.
func (s *Store[N, P]) Find(q Query) iter.Seq[StoredPod[P]] {
	return func(yield func(StoredPod[P]) bool) {
		running := func(r StoredPod[P]) bool { return !s.Present(r.Slot) || yield(r) }
		if len(q.Labels) > 0 {
			s.findLabelled(s.rarest(q.Labels, q.Namespaces), q.Namespaces, running)
		} else {
			s.findIn(q.Namespaces, running)
		}
	}
}

func (s *Store[N, P]) findLabelled(l LabelIn, namespaces []string, yield func(StoredPod[P]) bool) {
	for _, sp := range l.spans(namespaces) {
		for at, pod := range within(&s.byLabel, sp) {
			// Another of the pod's labels may have a hash in the spans too.
			meta := s.model.Meta(pod)
			if at.Major == labelKey(l.Key, meta.Labels[l.Key], meta.Namespace) && !yield(storedWith(pod, at.Minor)) {
				return
			}
		}
	}
}

func (s *Store[N, P]) findIn(namespaces []string, yield func(StoredPod[P]) bool) {
	var spans []span
	for _, namespace := range namespaces {
		spans = append(spans, spanAround(uint64(PodKey(namespace, "")), 64-podNamespaceBits))
	}
	if len(spans) == 0 {
		spans = []span{{0, math.MaxUint64}}
	}
	for _, sp := range distinctSpans(spans) {
		for _, r := range within(&s.pods, sp) {
			if !yield(r) {
				return
			}
		}
	}
}
