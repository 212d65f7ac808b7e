package evict

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Unit is running pods that are evicted together or not at all.
type Unit struct {
	Pods     []*snapshot.Pod // in order of name
	Priority int32           // the highest of theirs

	// price has the violations of only those budgets that forgive nothing.
	price Price
	draws []draw
	nodes int
	// meddles is set if it may matter for more than the room that it takes.
	meddles bool

	// weight, in grains, is what each node that needs it gone is charged.
	weight Price
}

// A draw is the pods that a unit takes from a budget that forgives some.
type draw struct {
	budget *snapshot.DisruptionBudget
	pods   int
}

// entangled reports whether the worth of evicting u depends on other nodes.
func (u *Unit) entangled() bool { return u.nodes > 1 || len(u.draws) > 0 || u.meddles }

func byName(a, b *Unit) int {
	return cmp.Or(strings.Compare(a.Pods[0].Name, b.Pods[0].Name), strings.Compare(a.Pods[0].Namespace, b.Pods[0].Namespace))
}

// unitOf returns the unit of a bound pod, or nil if it may not be evicted.
func (s *selector) unitOf(pod *snapshot.Pod) *Unit {
	u, known := s.units[pod]
	if known {
		return u
	}
	if pod.EvictedWith == "" {
		u = s.newUnit(s.podSlab.keep(pod), 1)
		s.units[pod] = u
		return u
	}
	var pods []*snapshot.Pod
	var slots []ledger.Slot
	for t := range ledger.Read(s.base).Tagged(ledger.Comrade, ledger.Qualify(pod.Namespace, pod.EvictedWith)) {
		pods, slots = append(pods, t.Pod), append(slots, t.Slot)
	}
	slices.Sort(slots)
	if len(pods) > 0 {
		u = s.newUnit(pods, len(slices.Compact(slots)))
	}
	for _, pod := range pods {
		s.units[pod] = u
	}
	return u
}

func (s *selector) newUnit(pods []*snapshot.Pod, nodes int) *Unit {
	u := &s.unitSlab.keep(Unit{Pods: pods, Priority: math.MinInt32, nodes: nodes})[0]
	for _, pod := range pods {
		if pod.Priority >= s.Source.Priority || s.Needs(pod) {
			return nil
		}
		u.Priority = max(u.Priority, pod.Priority)
		u.price[Priorities] += int64(pod.Priority)
		u.price[breaking] += s.breaks(pod)
		if !pod.Started.IsZero() {
			u.price[age] += math.MaxUint32 - min(max(pod.Started.Unix(), 0), math.MaxUint32-1)
		}
		s.charge(u, pod)
		u.meddles = u.meddles || !s.roomOnly && s.meddles(pod)
	}
	u.price[Pods] = int64(len(pods))
	if s.options.Allows != nil && !s.options.Allows(pods) {
		return nil
	}
	if s.options.Cost != nil {
		u.price[Custom] = int64(s.options.Cost(pods))
	}
	if s.options.Movable != nil && !s.options.Movable(pods) {
		u.price[stuck] = u.price[Pods]
	}
	s.meter.Tick(40 * len(pods))
	return u
}

func (s *selector) meddles(pod *snapshot.Pod) bool {
	for shape := range s.Shapes {
		if s.Meddles(pod, shape) {
			return true
		}
	}
	return false
}

// charge notes what a pod takes from the budgets that cover it.
func (s *selector) charge(u *Unit, pod *snapshot.Pod) {
	for _, budget := range s.budgets.covering(pod) {
		switch i := slices.IndexFunc(u.draws, func(d draw) bool { return d.budget == budget }); {
		case budget.Allowed == 0:
			u.price[Violations]++
		case i < 0:
			u.draws = append(u.draws, draw{budget, 1})
		default:
			u.draws[i].pods++
		}
	}
}

// breaks is 2 for a pod whose group has no extra pods, and otherwise 0 for as
// many of the youngest as are extra and 1 for the rest.
func (s *selector) breaks(pod *snapshot.Pod) int64 {
	if pod.GroupMinCount == 0 || pod.Group == "" || pod.EvictedWith != "" {
		return 0
	}
	group := ledger.Qualify(pod.Namespace, pod.Group)
	extras, known := s.extras[group]
	if !known {
		members := slices.Collect(s.base.Members(pod.Namespace, pod.Group))
		slices.SortStableFunc(members, compareAge)
		extras = map[*snapshot.Pod]bool{}
		for _, member := range members[:max(len(members)-pod.GroupMinCount, 0)] {
			extras[member] = true
		}
		s.extras[group] = extras
	}
	switch {
	case extras[pod]:
		return 0
	case len(extras) > 0:
		return 1
	default:
		return 2
	}
}

// compareAge puts the younger first.
func compareAge(a, b *snapshot.Pod) int {
	if a.Started.IsZero() != b.Started.IsZero() {
		return a.Started.Compare(b.Started)
	}
	return b.Started.Compare(a.Started)
}

// priceOf returns the price of evicting all the units, each of which is listed once.
func (s *selector) priceOf(units []*Unit) (price Price) {
	drawn := map[*snapshot.DisruptionBudget]int{}
	for _, u := range units {
		price.add(&u.price)
		price[Tier] = max(price[Tier], int64(s.tierOf(u.Priority)))
		for _, d := range u.draws {
			drawn[d.budget] += d.pods
		}
	}
	for budget, pods := range drawn {
		price[Violations] += int64(max(pods-budget.Allowed, 0))
	}
	return price
}

// alone returns the price of evicting only u. No set of units costs less than the
// sum of theirs, as a budget's forgiveness is then shared.
func (u *Unit) alone() Price {
	price := u.price
	for _, d := range u.draws {
		price[Violations] += int64(max(d.pods-d.budget.Allowed, 0))
	}
	return price
}
