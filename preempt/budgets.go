package preempt

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/snapshot"
)

// A budget is a disruption budget, with the total that stands for it in the search.
type budget struct {
	*snapshot.DisruptionBudget
	total room.Total
}

// A budgetIndex finds the budgets that cover a pod without trying each.
type budgetIndex struct {
	snap       *snapshot.Snapshot
	namespaces map[string]*namespaceBudgets
}

type label struct{ key, value string }

type namespaceBudgets struct {
	// byLabel has each budget that asks for one of a few values under those.
	byLabel map[label][]*budget
	keys    []string // of byLabel
	others  []*budget
}

// covering returns the budgets that cover a pod, in order of name.
func (x *budgetIndex) covering(pod *snapshot.Pod) (budgets []*budget) {
	if len(pod.Labels) == 0 {
		return nil
	}
	ns := x.of(pod.Namespace)
	try := func(candidates []*budget) {
		for _, b := range candidates {
			if b.Covers(pod) {
				budgets = append(budgets, b)
			}
		}
	}
	try(ns.others)
	for _, key := range ns.keys {
		try(ns.byLabel[label{key, pod.Labels[key]}])
	}
	slices.SortFunc(budgets, func(a, b *budget) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(budgets) // a selector may list a value twice
}

func (x *budgetIndex) of(namespace string) *namespaceBudgets {
	if ns, ok := x.namespaces[namespace]; ok {
		return ns
	}
	ns := &namespaceBudgets{byLabel: map[label][]*budget{}}
	for source := range x.snap.DisruptionBudgets(namespace) {
		b := &budget{source, room.Total{Allowed: source.Allowed}}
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
