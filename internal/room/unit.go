package room

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Unit is running pods that give way together or not at all.
type Unit struct {
	Pods []*snapshot.Pod // in order of name
	Rank int64           // the highest of theirs
	// Cost has no Tier, and the Violations of only those totals that allow nothing.
	Cost Cost

	charges []charge // to the other totals
	nodes   int
	gang    *elasticGang // that of which it is one member, if any
	// reaches is set if it may matter for more than its room and the devices of its own nodes.
	hasDevices, reaches bool
	// judged is set if a Condition has a say in whether it goes.
	judged bool
	// users is the number of the draft's assignments that need it gone.
	users int
	// sharers, if not zero, is the number of nodes that are guessed to share its cost.
	sharers int
}

type charge struct {
	total  *Total
	amount int
}

// Charge notes that u takes a positive amount more from a total.
func (u *Unit) Charge(total *Total, amount int) {
	switch i := slices.IndexFunc(u.charges, func(c charge) bool { return c.total == total }); {
	case total.Allowed == 0:
		u.Cost[Violations] += int64(amount)
	case i < 0:
		u.charges = append(u.charges, charge{total, amount})
	default:
		u.charges[i].amount += amount
	}
}

func (u *Unit) chargedToAny(totals []*Total) bool {
	return slices.ContainsFunc(u.charges, func(c charge) bool { return slices.Contains(totals, c.total) })
}

// sharesCost reports whether the weight of u depends on what other nodes do.
func (u *Unit) sharesCost() bool { return u.nodes > 1 || len(u.charges) > 0 || u.gang != nil }

// coupled reports whether the cost or the use of taking u depends on other nodes.
func (u *Unit) coupled() bool { return u.sharesCost() || u.reaches || u.judged }

// interacts reports whether u may matter for more than the room that it takes.
func (u *Unit) interacts() bool { return u.hasDevices || u.reaches }

func (u *Unit) terminating() bool { return u.Pods[0].Terminating }

func (u *Unit) release(from *snapshot.Snapshot) {
	for _, pod := range u.Pods {
		from.Release(pod.Namespace, pod.Name)
	}
}

// alone returns the cost of taking only u. No set of units costs less than the sum of
// theirs, as what a total allows is then shared.
func (u *Unit) alone() Cost {
	cost := u.Cost
	for _, c := range u.charges {
		cost[Violations] += int64(max(c.amount-c.total.Allowed, 0))
	}
	return cost
}

func byName(a, b *Unit) int {
	return cmp.Or(strings.Compare(a.Pods[0].Name, b.Pods[0].Name), strings.Compare(a.Pods[0].Namespace, b.Pods[0].Namespace))
}

// costOf returns the cost of all the units, each of which is listed once.
func (t *Terms) costOf(units []*Unit) (cost Cost) {
	charged := map[*Total]int{}
	for _, u := range units {
		cost.add(&u.Cost)
		cost[Tier] = max(cost[Tier], int64(t.tierOf(u.Rank)))
		for _, c := range u.charges {
			charged[c.total] += c.amount
		}
	}
	for total, amount := range charged {
		cost[Violations] += int64(max(amount-total.Allowed, 0))
	}
	return cost
}

// A unitTable gathers pods into units as they are asked for, and has each priced once.
type unitTable struct {
	*unitMemory
	policy Policy
	terms  *Terms
	group  *group
	whatIf *whatIf
}

// of returns the unit of a bound pod, or nil if the pod must stay.
func (t *unitTable) of(pod *snapshot.Pod) *Unit {
	u, known := t.byPod[pod]
	if known || pod.Terminating { // one that is still there has to be
		return u
	}
	if t.byPod == nil {
		t.byPod = map[*snapshot.Pod]*Unit{}
	}
	if pod.EvictedWith == "" {
		u = t.newUnit(t.podArena.Clone([]*snapshot.Pod{pod}), 1)
		t.byPod[pod] = u
		return u
	}
	var pods []*snapshot.Pod
	var slots []ledger.Slot
	kept := 0 // the members that it cannot spare, by the strictest of them
	for _, member := range ledger.Read(t.whatIf.base).Tagged(ledger.Tag{Kind: ledger.EvictionUnit, Namespace: pod.Namespace, Text: pod.EvictedWith}) {
		pods, slots = append(pods, member.Pod), append(slots, member.Slot)
		kept = max(kept, cmp.Or(max(member.Pod.EvictedBelow, 0), math.MaxInt))
	}
	if extras := len(pods) - kept; extras > 0 {
		t.addElastic(pods, extras)
		return t.byPod[pod]
	}
	slices.Sort(slots)
	if len(pods) > 0 {
		u = t.newUnit(pods, len(slices.Compact(slots)))
	}
	for _, pod := range pods {
		t.byPod[pod] = u
	}
	return u
}

// addElastic makes a unit of each member of a gang.
func (t *unitTable) addElastic(pods []*snapshot.Pod, extras int) {
	g := &elasticGang{extras: extras}
	for i, pod := range pods {
		u := t.newUnit(pods[i:i+1:i+1], 1)
		t.byPod[pod] = u
		if u != nil {
			u.gang, g.members = g, append(g.members, u)
		}
	}
	g.mayGoWhole = len(g.members) == len(pods)
}

func (t *unitTable) newUnit(pods []*snapshot.Pod, nodes int) *Unit {
	u := t.unitArena.New()
	u.Pods, u.Rank, u.Cost[Pods], u.nodes = pods, math.MinInt64, int64(len(pods)), nodes
	for _, pod := range pods {
		u.Rank = max(u.Rank, t.policy.Rank(pod))
		if u.Rank > t.terms.MaxRank || t.group.Needs(pod) {
			return nil
		}
	}
	if !t.policy.Price(u) {
		return nil
	}
	u.hasDevices, u.reaches = slices.ContainsFunc(pods, t.group.Evictions().HasDevices), slices.ContainsFunc(pods, t.group.reaches)
	u.judged = t.terms.Condition != nil
	t.whatIf.meter.Tick(40 * len(pods))
	return u
}
