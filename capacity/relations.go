package capacity

import (
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A term is a hard rule of some pending pods about others.
type term struct {
	kind      termKind
	namespace string
	snapshot.PodTerm
	maxSkew int
}

type termKind uint8

const (
	antiAffinity termKind = iota
	affinity
	spread
)

func termsOf(pod *snapshot.Pod) (terms []term) {
	for _, t := range pod.Constraints.AntiAffinity {
		terms = append(terms, term{antiAffinity, pod.Namespace, t, 0})
	}
	for _, t := range pod.Constraints.Affinity {
		terms = append(terms, term{affinity, pod.Namespace, t, 0})
	}
	for _, s := range pod.Constraints.Spread {
		if !s.Soft {
			terms = append(terms, term{spread, pod.Namespace, snapshot.PodTerm{Selector: s.Selector, TopologyKey: s.TopologyKey}, s.MaxSkew})
		}
	}
	return terms
}

// A relation says how a pod bears on the pending pods of its node, of any group.
type relation struct {
	// has and selectedBy are terms of anti-affinity, by number.
	has, selectedBy []int
	ports           []snapshot.HostPort
	// spreads are its terms that spread pods over nodes. They are sure to hold if no node has more
	// than crowd of them, which is zero if there are none.
	spreads []int
	crowd   int
}

// repels reports whether the two cannot share a node, by a rule of r.
func (r *relation) repels(other *relation) bool {
	return slices.ContainsFunc(r.has, func(t int) bool { return slices.Contains(other.selectedBy, t) }) ||
		slices.ContainsFunc(r.ports, func(p snapshot.HostPort) bool { return slices.ContainsFunc(other.ports, p.Clashes) })
}

// relations has the terms of all pending pods.
type relations struct {
	snap       *snapshot.Snapshot
	needs      []*need
	terms      []term
	numbers    fingerprint.Numbering[term]
	selecting  map[string][]int // by the namespace and labels of a pod
	selectsAny map[int]bool     // by term, once it is known
	// onAll reports whether every node that a pod may use has a label.
	onAll func(key string) bool
}

func newRelations(snap *snapshot.Snapshot, needs []*need, onAll func(key string) bool) *relations {
	known := map[string]bool{}
	r := &relations{snap: snap, needs: needs, selectsAny: map[int]bool{}, selecting: map[string][]int{}, onAll: func(key string) bool {
		if _, ok := known[key]; !ok {
			known[key] = onAll(key)
		}
		return known[key]
	}}
	for _, n := range needs {
		for i, m := range n.pods {
			if i == 0 || m.pod.Constraints != n.pods[i-1].pod.Constraints {
				r.own(m.pod)
			}
		}
	}
	return r
}

// own returns the numbers of a pod's terms.
func (r *relations) own(pod *snapshot.Pod) (numbers []int) {
	for _, t := range termsOf(pod) {
		numbers = append(numbers, r.numbers.Of(&t))
		if numbers[len(numbers)-1] == len(r.terms) {
			r.terms = append(r.terms, t)
		}
	}
	return numbers
}

// selectors returns the numbers of the terms that select a pod.
func (r *relations) selectors(pod *snapshot.Pod) []int {
	if len(r.terms) == 0 {
		return nil
	}
	key := string(fingerprint.Append(fingerprint.AppendString(nil, pod.Namespace), &pod.Labels))
	numbers, known := r.selecting[key]
	for i := 0; !known && i < len(r.terms); i++ {
		if t := &r.terms[i]; r.snap.Selects(t.PodTerm, t.namespace, pod) {
			numbers = append(numbers, i)
		}
	}
	r.selecting[key] = numbers
	return numbers
}

// of returns the relation of a member, and tells its need of the terms that reach beyond a node.
func (r *relations) of(m *member) relation {
	rel := relation{ports: m.pod.Constraints.HostPorts}
	own, selectors := r.own(m.pod), r.selectors(m.pod)
	for _, i := range own {
		switch t := &r.terms[i]; {
		case t.kind == antiAffinity && (t.TopologyKey == hostname || r.onAll(t.TopologyKey)): // it does not hold on a node without the key
			rel.has = append(rel.has, i)
		case t.kind == spread && t.TopologyKey == hostname && slices.Contains(selectors, i):
			rel.spreads, rel.crowd = append(rel.spreads, i), t.maxSkew
		}
	}
	for _, i := range selectors {
		if r.terms[i].kind == antiAffinity {
			rel.selectedBy = append(rel.selectedBy, i)
		}
	}
	for _, i := range slices.Concat(own, selectors) {
		if t := &r.terms[i]; t.TopologyKey != hostname || t.kind == affinity {
			m.need.plain = false
			m.need.read(t.TopologyKey)
		}
	}
	return rel
}

// lacksCompany reports whether a pod must be beside one that does not run, is no daemon and is not pending.
func (r *relations) lacksCompany(pod *snapshot.Pod) bool {
	if len(pod.Constraints.Affinity) == 0 {
		return false
	}
	return slices.ContainsFunc(r.own(pod), func(i int) bool {
		if _, known := r.selectsAny[i]; !known {
			r.selectsAny[i] = r.terms[i].kind != affinity || r.findsAny(&r.terms[i])
		}
		return !r.selectsAny[i]
	})
}

func (r *relations) findsAny(t *term) bool {
	selects := func(m *member) bool { return r.snap.Selects(t.PodTerm, t.namespace, m.pod) }
	if slices.ContainsFunc(r.needs, func(n *need) bool { return slices.ContainsFunc(n.pods, selects) }) {
		return true
	}
	for running := range ledger.Read(r.snap).Pods() {
		if r.snap.Selects(t.PodTerm, t.namespace, running.Pod) {
			return true
		}
	}
	return false
}

// reachFar reports whether a daemon and a pending pod can keep each other off other nodes than their own.
func (r *relations) reachFar(daemon *snapshot.Pod) bool {
	isFar := func(t snapshot.PodTerm) bool { return t.TopologyKey != hostname }
	return daemon.Constraints != nil && slices.ContainsFunc(daemon.Constraints.AntiAffinity, isFar) ||
		slices.ContainsFunc(r.selectors(daemon), func(i int) bool { return r.terms[i].kind == antiAffinity && isFar(r.terms[i].PodTerm) })
}
