package room

import (
	"cmp"
	"slices"

	"github.com/muster/muster/snapshot"
)

// A Budget is a disruption budget, with the total that stands for it in one search.
type Budget struct {
	*snapshot.DisruptionBudget
	Total Total
}

// Budgets finds those of a snapshot that select a pod, without trying each.
type Budgets struct {
	snap       *snapshot.Snapshot
	namespaces map[string]*namespaceBudgets
}

type label struct{ key, value string }

type namespaceBudgets struct {
	// byLabel has each budget that asks for one of a few values under those.
	byLabel map[label][]*Budget
	keys    []string // of byLabel
	others  []*Budget
}

// NewBudgets returns an index that reads each namespace when it is first asked about it.
func NewBudgets(snap *snapshot.Snapshot) *Budgets {
	return &Budgets{snap, map[string]*namespaceBudgets{}}
}

// Covering returns those that cover a pod for a scheduler, in order of name.
func (x *Budgets) Covering(pod *snapshot.Pod) []*Budget {
	if len(pod.Labels) == 0 {
		return nil
	}
	return x.where(pod, (*snapshot.DisruptionBudget).Covers)
}

// Guarding is Covering as the Eviction API has it: an empty selector takes in every pod of the
// namespace, and a pod need have no labels.
func (x *Budgets) Guarding(pod *snapshot.Pod) []*Budget {
	return x.where(pod, func(b *snapshot.DisruptionBudget, pod *snapshot.Pod) bool {
		return !pod.Terminating && b.Selector.Matches(pod.Labels) && !slices.Contains(b.Disrupted, pod.Name)
	})
}

func (x *Budgets) where(pod *snapshot.Pod, covers func(*snapshot.DisruptionBudget, *snapshot.Pod) bool) (budgets []*Budget) {
	ns := x.of(pod.Namespace)
	try := func(candidates []*Budget) {
		for _, b := range candidates {
			if covers(b.DisruptionBudget, pod) {
				budgets = append(budgets, b)
			}
		}
	}
	try(ns.others)
	for _, key := range ns.keys {
		try(ns.byLabel[label{key, pod.Labels[key]}])
	}
	slices.SortFunc(budgets, func(a, b *Budget) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(budgets) // a selector may list a value twice
}

func (x *Budgets) of(namespace string) *namespaceBudgets {
	if ns, ok := x.namespaces[namespace]; ok {
		return ns
	}
	ns := &namespaceBudgets{byLabel: map[label][]*Budget{}}
	for source := range x.snap.DisruptionBudgets(namespace) {
		b := &Budget{source, Total{Allowed: source.Allowed}}
		i := slices.IndexFunc(b.Selector, func(r snapshot.Requirement) bool { return r.Operator == snapshot.In })
		if i < 0 {
			ns.others = append(ns.others, b)
			continue
		}
		key := b.Selector[i].Key
		for _, value := range b.Selector[i].Values {
			ns.byLabel[label{key, value}] = append(ns.byLabel[label{key, value}], b)
		}
		if !slices.Contains(ns.keys, key) {
			ns.keys = append(ns.keys, key)
		}
	}
	x.namespaces[namespace] = ns
	return ns
}
