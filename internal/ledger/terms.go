package ledger

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cow"
)

// A TermKind is a kind of rule that a pod has about other pods.
type TermKind uint8

// The kinds of Term, each numbered as the list in the pod's constraints.
const (
	AntiAffinity TermKind = iota
	Affinity
	Preference
	Spread
	termKinds
)

// A Term is a rule that counts some pods in each domain of a key.
type Term[N, P any] struct {
	// ID is equal for two terms only if all the rest is.
	ID   string
	Kind TermKind
	// Namespace is that of the pods that hold the term.
	Namespace string
	Key       string
	Weight    int32 // of a Preference

	// Selects reports whether a pod on a node is counted. Of the node it reads only the name,
	// labels and traits. All kinds but Spread read none, and may be given nil.
	Selects func(s *Store[N, P], pod *P, node *N) bool
	// Query describes the pods that it selects.
	Query Query
	// OtherKeys are, for the kinds that bind, the label keys that Selects reads and Query lacks.
	OtherKeys []string
	// Broad is set if it selects the pods of all other workloads of some sort, as the Jobs of a
	// JobSet do. Each of those has a term like it, so counts would cost a pod a write for each.
	Broad bool
}

// A HeldTerm is a term that some bound pods have. The store keeps each once, with its
// counts, for as long as one of them is there. So a replica is decided without visiting
// the others.
type HeldTerm[N, P any] struct {
	Term[N, P]
	// Holders counts the pods that have it. It is kept only for the kinds that bind the
	// pods which they select: AntiAffinity and Preference.
	Holders Counts

	owner   *cow.Owner
	holders int // on any node, present or not
	// anchor is the label through which a pod finds the terms that may select it. Without
	// one a term may select most pods, so that keeping its counts would tax every write.
	anchor   LabelIn
	selected Counts // only if it is counted
}

// heldTerms are all those of a store.
type heldTerms[N, P any] struct {
	numbers  cow.Numbers
	byNumber cow.Sparse[*HeldTerm[N, P]]
	byID     cow.Index[int]
	// byAnchor has an anchorKey for each value of a term's anchor in each of its namespaces.
	byAnchor cow.Index[struct{}]
	// readers, by the hash of a label key, is the number of times that terms which bind read it.
	readers cow.Index[int]
}

// anyNamespace and noAnchor are what no hash is.
const anyNamespace, noAnchor = 0, 0

func namespaceHash(namespace string) uint64 { return fold(namespace, 64) | 1 }

func anchorHash(key, value string) uint64 { return fold(key, 32) ^ fold(value, 31)<<1 | 1 }

func anchorKey(namespace, anchor uint64, number int) cow.Key {
	return cow.Key{Major: namespace, Minor: anchor<<32 | uint64(number)}
}

func (t *HeldTerm[N, P]) anchored() bool { return len(t.anchor.Values) > 0 }

func (t *HeldTerm[N, P]) counted() bool { return t.anchored() && !t.Broad }

// uncounted is a bit of the number in an anchorKey, which puts such terms after the others.
const uncounted = 1 << 30

func (t *HeldTerm[N, P]) anchorKeys(number int) (keys []cow.Key) {
	if !t.counted() {
		number |= uncounted
	}
	namespaces := []uint64{anyNamespace}
	if len(t.Query.Namespaces) > 0 {
		namespaces = nil
	}
	for _, namespace := range t.Query.Namespaces {
		namespaces = append(namespaces, namespaceHash(namespace))
	}
	for _, namespace := range namespaces {
		if !t.anchored() {
			keys = append(keys, anchorKey(namespace, noAnchor, number))
		}
		for _, value := range t.anchor.Values {
			keys = append(keys, anchorKey(namespace, anchorHash(t.anchor.Key, value), number))
		}
	}
	return keys
}

func (h *heldTerms[N, P]) find(id string) (cow.Key, *int) {
	return find(&h.byID, hash(fnvBasis, id), func(number *int) bool { return h.byNumber.Get(*number).ID == id })
}

func (h *heldTerms[N, P]) writable(o *cow.Owner, number int) *HeldTerm[N, P] {
	t := h.byNumber.Get(number)
	if t.owner != o {
		own := *t
		own.owner, t = o, &own
		h.byNumber.Set(o, number, t)
	}
	return t
}

// reach reports whether any term looks at the namespace with a given hash.
func (h *heldTerms[N, P]) reach(namespace uint64) bool {
	key, found := h.byAnchor.Ceil(cow.Key{Major: namespace})
	return found != nil && key.Major == namespace
}

// candidates calls visit once for each term that may select a pod. Those that are not counted
// are left out unless all is set.
func (h *heldTerms[N, P]) candidates(pod Meta, all bool, visit func(number int, t *HeldTerm[N, P])) {
	for _, namespace := range [...]uint64{anyNamespace, namespaceHash(pod.Namespace)} {
		if !h.reach(namespace) {
			continue
		}
		if all {
			h.filedUnder(anchorKey(namespace, noAnchor, 0), "", all, visit)
		}
		for key, value := range pod.Labels {
			h.filedUnder(anchorKey(namespace, anchorHash(key, value), 0), key, all, visit)
		}
	}
}

func (h *heldTerms[N, P]) filedUnder(first cow.Key, key string, all bool, visit func(int, *HeldTerm[N, P])) {
	for keys := range h.byAnchor.From(first) {
		for _, at := range keys {
			if at.Major != first.Major || at.Minor>>32 != first.Minor>>32 || !all && at.Minor&uncounted != 0 {
				return
			}
			// Two labels of a pod may have one hash, but only one has the anchor's key.
			number := int(uint32(at.Minor) &^ uncounted)
			if t := h.byNumber.Get(number); t.anchor.Key == key {
				visit(number, t)
			}
		}
	}
}

// HasTermsOn reports whether a term of any bound pod looks at the pods of a namespace.
func (s *Store[N, P]) HasTermsOn(namespace string) bool {
	return s.terms.reach(anyNamespace) || s.terms.reach(namespaceHash(namespace))
}

// TermsSelecting returns the terms of bound pods that select a pod, of the kinds that have
// Holders. They are in order of namespace, key and ID, and valid until the next write.
func (s *Store[N, P]) TermsSelecting(pod *P) (terms []*HeldTerm[N, P]) {
	if s.model == nil {
		return nil
	}
	s.terms.candidates(s.model.Meta(pod), true, func(_ int, t *HeldTerm[N, P]) {
		if t.Kind.binds() && t.Selects(s, pod, nil) {
			terms = append(terms, t)
		}
	})
	slices.SortFunc(terms, func(a, b *HeldTerm[N, P]) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Key, b.Key), strings.Compare(a.ID, b.ID))
	})
	return terms
}

func (k TermKind) binds() bool { return k == AntiAffinity || k == Preference }

// Term returns term i of a pod, which need not be bound.
func (s *Store[N, P]) Term(pod *P, kind TermKind, i int) *Term[N, P] {
	if s.model == nil { // nothing was ever written, so there is no pod and no node to ask about
		return &Term[N, P]{Kind: kind, Selects: func(*Store[N, P], *P, *N) bool { return false }}
	}
	term := s.model.Term(pod, kind, i)
	return &term
}

// Selected counts the bound pods that a term selects, until the next write. That takes
// constant time if the counts are kept, and otherwise visits what its Query finds. It
// stops early once more, which may be nil, returns false.
func (s *Store[N, P]) Selected(term *Term[N, P], more func() bool) *Counts {
	if _, number := s.terms.find(term.ID); number != nil {
		if t := s.terms.byNumber.Get(*number); t.counted() {
			return &t.selected
		}
	}
	return s.count(new(cow.Owner), term, more)
}

func (s *Store[N, P]) count(o *cow.Owner, term *Term[N, P], more func() bool) *Counts {
	counts, column := new(Counts), s.Column(term.Key)
	for r := range s.Find(term.Query) {
		if more != nil && !more() {
			break
		}
		if term.Selects(s, r.Pod, s.Node(r.Slot)) {
			counts.add(o, column.Of(r.Slot), 1)
		}
	}
	return counts
}

// countAsSelected adds n to the count of each term that selects a pod on a node.
func (w Writer[N, P]) countAsSelected(pod *P, meta Meta, slot Slot, n int) {
	if !w.Present(slot) {
		return
	}
	w.terms.candidates(meta, false, func(number int, t *HeldTerm[N, P]) {
		if t.Selects(w.Store, pod, w.Node(slot)) {
			w.terms.writable(w.owner, number).selected.add(w.owner, w.Column(t.Key).Of(slot), n)
		}
	})
}

// countAsHolder adds n to the Holders of each of a pod's terms in the domain of a node,
// and pods to the number that keep the term in the store.
func (w Writer[N, P]) countAsHolder(pod *P, record *PodRecord, slot Slot, n, pods int) {
	for kind, count := range record.Terms {
		if pods == 0 && !TermKind(kind).binds() {
			continue
		}
		for i := range count {
			number := w.internTerm(w.model.Term(pod, TermKind(kind), i))
			t := w.terms.writable(w.owner, number)
			if t.Kind.binds() {
				t.Holders.add(w.owner, w.Column(t.Key).Of(slot), n)
			}
			t.holders += pods
			if t.holders == 0 {
				w.dropTerm(number)
			}
		}
	}
}

// countNode adds the pods of a present node to the counts of all terms if sign is 1, and
// takes them out if sign is -1.
func (w Writer[N, P]) countNode(slot Slot, sign int) {
	if w.terms.numbers.Bound() == 0 {
		return
	}
	for _, t := range w.BoundPods(slot) {
		record := w.model.Record(t.Pod)
		w.countAsSelected(t.Pod, w.model.Meta(t.Pod), slot, sign)
		w.countAsHolder(t.Pod, &record, slot, sign, 0)
	}
}

// countNamespace is countNode for the terms that may read the labels of a namespace.
func (w Writer[N, P]) countNamespace(namespace string, sign int) {
	if !w.HasTermsOn(namespace) {
		return
	}
	for r := range w.Find(Query{Namespaces: []string{namespace}}) {
		if meta := w.model.Meta(r.Pod); meta.Namespace == namespace {
			w.countAsSelected(r.Pod, meta, r.Slot, sign)
		}
	}
}

func (w Writer[N, P]) internTerm(term Term[N, P]) (number int) {
	key, known := w.terms.find(term.ID)
	if known != nil {
		return *known
	}
	t := &HeldTerm[N, P]{Term: term, owner: w.owner}
	anchors := slices.DeleteFunc(slices.Clone(term.Query.Labels), func(l LabelIn) bool { return len(l.Values) == 0 })
	if len(anchors) > 0 {
		t.anchor = w.rarest(anchors, term.Query.Namespaces)
	}
	if t.counted() {
		t.selected = *w.count(w.owner, &t.Term, nil)
	}
	w.countReads(&t.Term, 1)
	number = w.terms.numbers.Take(w.owner)
	w.terms.byNumber.Set(w.owner, number, t)
	w.terms.byID.Put(w.owner, key, number)
	for _, at := range t.anchorKeys(number) {
		w.terms.byAnchor.Put(w.owner, at, struct{}{})
	}
	return number
}

func (w Writer[N, P]) dropTerm(number int) {
	t := w.terms.byNumber.Get(number)
	key, _ := w.terms.find(t.ID)
	w.terms.byID.Delete(w.owner, key)
	w.countReads(&t.Term, -1)
	for _, at := range t.anchorKeys(number) {
		w.terms.byAnchor.Delete(w.owner, at)
	}
	w.terms.byNumber.Set(w.owner, number, nil)
	w.terms.numbers.Release(w.owner, number)
}
