package preempt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// A Protector keeps units from being evicted for a group, and says why.
type Protector interface {
	// Protects returns the reason why a unit must stay, or "" if it may go. It is given the
	// pods of one unit, which go together or not at all. They must not be modified, and the slice
	// is valid only during the call. A refusal counts the pods that had each reason.
	Protects(preemptor *snapshot.PodGroup, unit []*snapshot.Pod) (reason string)
}

// A Pricer says what it costs to evict a unit for a group. The cost of several is the sum of theirs.
type Pricer interface {
	// Price is given the pods of one unit, as for a [Protector].
	Price(preemptor *snapshot.PodGroup, unit []*snapshot.Pod) uint32
}

// A VictimFilter is a [Protector] that needs no preemptor and gives no reason.
type VictimFilter interface {
	// Allows reports whether a unit may be evicted.
	Allows(unit []*snapshot.Pod) bool
}

// A VictimCost is a [Pricer] that needs no preemptor.
type VictimCost interface {
	Cost(unit []*snapshot.Pod) uint32
}

// A ProtectorFunc is a function that is a [Protector].
type ProtectorFunc func(preemptor *snapshot.PodGroup, unit []*snapshot.Pod) (reason string)

// Protects calls f.
func (f ProtectorFunc) Protects(preemptor *snapshot.PodGroup, unit []*snapshot.Pod) string {
	return f(preemptor, unit)
}

// A PricerFunc is a function that is a [Pricer].
type PricerFunc func(preemptor *snapshot.PodGroup, unit []*snapshot.Pod) uint32

// Price calls f.
func (f PricerFunc) Price(preemptor *snapshot.PodGroup, unit []*snapshot.Pod) uint32 {
	return f(preemptor, unit)
}

// A VictimFilterFunc is a function that is a [VictimFilter].
type VictimFilterFunc func(unit []*snapshot.Pod) bool

// Allows calls f.
func (f VictimFilterFunc) Allows(unit []*snapshot.Pod) bool { return f(unit) }

// A VictimCostFunc is a function that is a [VictimCost].
type VictimCostFunc func(unit []*snapshot.Pod) uint32

// Cost calls f.
func (f VictimCostFunc) Cost(unit []*snapshot.Pod) uint32 { return f(unit) }

// hooks asks those of some options about one preemptor, and keeps the reasons that they give.
type hooks struct {
	*Options
	preemptor *snapshot.PodGroup
	protected map[string]int // pods by reason
}

func (h *hooks) allow(unit []*snapshot.Pod) bool {
	if h.Filter != nil && !h.Filter.Allows(unit) {
		return false
	}
	if h.Protector == nil {
		return true
	}
	reason := h.Protector.Protects(h.preemptor, unit)
	if reason != "" {
		if h.protected == nil {
			h.protected = map[string]int{}
		}
		h.protected[reason] += len(unit)
	}
	return reason == ""
}

func (h *hooks) prices() bool { return h.Cost != nil || h.Pricer != nil }

func (h *hooks) price(unit []*snapshot.Pod) (cost int64) {
	if h.Cost != nil {
		cost = int64(h.Cost.Cost(unit))
	}
	if h.Pricer != nil {
		cost += int64(h.Pricer.Price(h.preemptor, unit))
	}
	return cost
}

// mostReasons is how many the sentence of a refusal names.
const mostReasons = 3

// explain adds the reasons to a refusal.
func (h *hooks) explain(e *gang.Explanation) {
	for reason, n := range h.protected {
		e.Protected = append(e.Protected, gang.Protection{Reason: reason, Pods: n})
	}
	slices.SortFunc(e.Protected, func(a, b gang.Protection) int { return cmp.Or(b.Pods-a.Pods, strings.Compare(a.Reason, b.Reason)) })
	var clauses []string
	for _, p := range e.Protected[:min(len(e.Protected), mostReasons)] {
		clauses = append(clauses, fmt.Sprintf("%s by %q", pods(p.Pods), p.Reason))
	}
	if len(e.Protected) > mostReasons {
		clauses = append(clauses, "and others")
	}
	if len(clauses) > 0 {
		e.Message += "; protected: " + strings.Join(clauses, ", ")
	}
}
