package snapshot

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
)

// affinities is the checker's state for affinity and anti-affinity. A plan may have a term for
// every few pods, so each term is tested only on the pods of the domains that it is asked about.
type affinities struct {
	terms termCache[affinityTerm]
	// placed has the pods of the plan in each domain of the columns, which are the terms'.
	columns []*ledger.Column
	placed  map[ledger.Label][]*Pod
	held    map[ledger.Label][]*affinityTerm // the anti-affinity terms of those pods
	// found has, by a key for a query and a column, the bound pods that it finds in each domain.
	found map[string]map[ledger.Label][]*Pod

	// selecting has the terms of bound pods that select the labels of selected.
	selected  *Pod
	selecting []*ledger.HeldTerm[Node, Pod]
}

// An affinityTerm finds out which domains have a pod that it selects.
type affinityTerm struct {
	term
	column *ledger.Column
	// The bound pods are counted by the snapshot, or for a broad term are among candidates.
	bound      *ledger.Counts
	candidates map[ledger.Label][]*Pod
	// passed is how many of each domain's pods, first the candidates and then the placed ones,
	// it does not select. passedInAll is the same for all placed pods.
	passed      map[ledger.Label]int
	passedInAll int
}

// affinityTerm returns term i of a pod.
func (c *checker) affinityTerm(pod *Pod, kind ledger.TermKind, i int) *affinityTerm {
	return c.affinities.terms.of(pod, kind, i, func(own term) *affinityTerm {
		t := &affinityTerm{term: own, column: c.followColumn(own.Key)}
		if t.Broad {
			t.bound, t.candidates = new(ledger.Counts), c.findBound(&t.term, t.column)
		} else {
			t.bound = c.snap.read().Selected(&t.term, nil)
		}
		return t
	})
}

// followColumn returns the column of a key, in whose domains the placed pods are listed from now on.
func (c *checker) followColumn(key string) *ledger.Column {
	all, column := &c.affinities, c.snap.read().Column(key)
	if column.Len() > 0 && !slices.Contains(all.columns, column) {
		all.columns = append(all.columns, column)
		for _, p := range c.placed {
			all.list(p.pod, column.Of(p.on.slot))
		}
	}
	return column
}

func (a *affinities) list(pod *Pod, domain ledger.Label) {
	if domain != ledger.NoLabel {
		a.placed = with(a.placed, domain, append(a.placed[domain], pod))
	}
}

// findBound returns the bound pods that a term may select, by domain. Terms that differ only
// in what they leave out share them.
func (c *checker) findBound(t *term, column *ledger.Column) map[ledger.Label][]*Pod {
	all, id := &c.affinities, string(fingerprint.AppendString(fingerprint.Append(nil, &t.Query), t.Key))
	if all.found[id] == nil {
		pods := map[ledger.Label][]*Pod{}
		for r := range c.snap.read().Find(t.Query) {
			if domain := column.Of(r.Slot); domain != ledger.NoLabel {
				pods[domain] = append(pods[domain], r.Pod)
			}
		}
		all.found = with(all.found, id, pods)
	}
	return all.found[id]
}

// noteAffinities makes a pod that was just placed visible to the terms of the pods after it, and
// its own anti-affinity to them.
func (c *checker) noteAffinities(pod *Pod, node *target) {
	all := &c.affinities
	for _, column := range all.columns {
		all.list(pod, column.Of(node.slot))
	}
	for i := range pod.constraints().AntiAffinity {
		t := c.affinityTerm(pod, ledger.AntiAffinity, i)
		if domain := t.column.Of(node.slot); domain != ledger.NoLabel && !slices.Contains(all.held[domain], t) {
			all.held = with(all.held, domain, append(all.held[domain], t))
		}
	}
}

// selectsNear reports whether a term selects a bound or placed pod in the domain of a node.
func (c *checker) selectsNear(t *affinityTerm, node *target) bool {
	domain := t.column.Of(node.slot)
	if t.bound.In(domain) > 0 {
		return true
	}
	bound, placed := t.candidates[domain], c.affinities.placed[domain]
	for i := t.passed[domain]; i < len(bound)+len(placed); i++ {
		if i < len(bound) && t.Selects(c.snap.read(), bound[i], nil) || i >= len(bound) && t.Selects(c.snap.read(), placed[i-len(bound)], nil) {
			return true
		}
		t.passed = with(t.passed, domain, i+1)
	}
	return false
}

// selectsAny reports whether a term, which is not broad, selects a pod in any domain.
func (c *checker) selectsAny(t *affinityTerm) bool {
	for ; t.bound.Total() == 0 && t.passedInAll < len(c.placed); t.passedInAll++ {
		if p := c.placed[t.passedInAll]; t.Selects(c.snap.read(), p.pod, nil) && t.column.Of(p.on.slot) != ledger.NoLabel {
			return true
		}
	}
	return t.bound.Total() > 0
}

func (c *checker) antiAffinity(pod *Pod, node *target) string {
	for i, term := range pod.constraints().AntiAffinity {
		if c.selectsNear(c.affinityTerm(pod, ledger.AntiAffinity, i), node) {
			return fmt.Sprintf("its anti-affinity selects a pod in the same %q", term.TopologyKey)
		}
	}
	if key, found := c.othersAntiAffinity(pod, node); found {
		return fmt.Sprintf("the anti-affinity of a pod in the same %q selects it", key)
	}
	excludes := func(owner, other *Pod) bool {
		return slices.ContainsFunc(owner.constraints().AntiAffinity, func(term PodTerm) bool {
			_, labelled := node.Labels[term.TopologyKey]
			return labelled && c.snap.Selects(term, owner.Namespace, other)
		})
	}
	for _, nominee := range c.nominees[node.Name] {
		if excludes(pod, nominee) || excludes(nominee, pod) {
			return "anti-affinity keeps it from a pod nominated to the node"
		}
	}
	return ""
}

// othersAntiAffinity returns the key of a term, of a bound or placed pod, that keeps a pod
// off a node.
func (c *checker) othersAntiAffinity(pod *Pod, node *target) (key string, found bool) {
	all, store := &c.affinities, c.snap.read()
	if all.selected == nil || !store.SelectedAlike(all.selected, pod, all.selecting) {
		all.selected, all.selecting = pod, store.TermsSelecting(pod)
	}
	var domain ledger.Label
	for _, t := range all.selecting {
		if t.Key != key { // the terms are mostly in order of key
			key, domain = t.Key, store.Column(t.Key).Of(node.slot)
		}
		if t.Kind == ledger.AntiAffinity && t.Holders.In(domain) > 0 {
			return t.Key, true
		}
	}
	for _, column := range all.columns {
		for _, t := range all.held[column.Of(node.slot)] {
			if t.Selects(store, pod, nil) {
				return t.Key, true
			}
		}
	}
	return "", false
}

func (c *checker) affinity(pod *Pod, node *target) string {
	terms, met := pod.constraints().Affinity, true
	for i := range terms {
		met = met && c.selectsNear(c.affinityTerm(pod, ledger.Affinity, i), node)
	}
	for i := 0; !met && i < len(terms); i++ { // it may be the first of its kind
		t := c.affinityTerm(pod, ledger.Affinity, i)
		if t.column.Of(node.slot) == ledger.NoLabel || !t.Selects(c.snap.read(), pod, nil) || c.selectsAny(t) {
			return "no pod that its affinity selects is near"
		}
	}
	return ""
}
