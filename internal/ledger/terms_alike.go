package ledger

import (
	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/fingerprint"
)

// SelectedAlike reports whether a pod is known to have the same TermsSelecting as an earlier one
// of its namespace, which has the given ones. The pods of a Job differ in an index that no term
// reads, and each running Job of a JobSet has a term that selects them.
func (s *Store[N, P]) SelectedAlike(earlier, pod *P, terms []*HeldTerm[N, P]) bool {
	if s.model == nil {
		return true
	}
	a, b := s.model.Meta(earlier).Labels, s.model.Meta(pod).Labels
	if fingerprint.SameMap(a, b) {
		return true
	}
	if len(terms) == 0 || len(a) != len(b) { // looking again is about as quick
		return false
	}
	for key, value := range a {
		if other, ok := b[key]; !ok || other != value && s.terms.readersOf(key) > 0 {
			return false
		}
	}
	return true
}

func readersKey(label string) cow.Key { return cow.Key{Major: uint64(hash(fnvBasis, label))} }

// readersOf may count those of another key too, which only makes pods look less alike.
func (h *heldTerms[N, P]) readersOf(label string) int {
	key := readersKey(label)
	if at, count := h.readers.Ceil(key); count != nil && at == key {
		return *count
	}
	return 0
}

// countReads adds n to the readers of each label key of a term, if it binds.
func (w Writer[N, P]) countReads(t *Term[N, P], n int) {
	if !t.Kind.binds() {
		return
	}
	add := func(label string) {
		if count := w.terms.readersOf(label) + n; count > 0 {
			w.terms.readers.Put(w.owner, readersKey(label), count)
		} else {
			w.terms.readers.Delete(w.owner, readersKey(label))
		}
	}
	for _, l := range t.Query.Labels {
		add(l.Key)
	}
	for _, label := range t.OtherKeys {
		add(label)
	}
}
