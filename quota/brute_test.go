package quota_test

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// A brute decides one group in one flavor by trying every set of victims, in every order.
type brute struct {
	*world
	group  *snapshot.PodGroup
	flavor *snapshot.Flavor
}

// A set of victims has a bit for each pod of the world.
type set uint

func (s set) has(i int) bool { return s>>i&1 == 1 }

func (b brute) without(gone set) books {
	var left []snapshot.Pod
	for i, pod := range b.pods {
		if !gone.has(i) {
			left = append(left, pod)
		}
	}
	return books{b.world, left}
}

// admitted is without, with the quorum charged.
func (b brute) admitted(gone set) books {
	after := b.without(gone)
	pod := b.group.Replicas[0].Template
	pod.Charge = &snapshot.Charge{Queue: b.group.Queue, Flavors: map[string]string{gpu: b.flavor.Name, cpu: b.flavor.Name}}
	after.pods = append(after.pods, slices.Repeat([]snapshot.Pod{pod}, b.group.MinCount)...)
	return after
}

func (b brute) demand(p pair) int64 {
	return b.group.Replicas[0].Template.Requests[p.resource] * int64(b.group.MinCount)
}

func (b brute) requested() []pair {
	return slices.DeleteFunc(b.without(0).pairs(), func(p pair) bool { return p.flavor != b.flavor.Name || b.demand(p) == 0 })
}

func (b brute) short(gone set) []pair {
	return slices.DeleteFunc(b.requested(), func(p pair) bool { return b.demand(p) <= b.without(gone).available(b.group.Queue, p) })
}

// room returns how many of the group's pods the best domain takes.
func (b brute) room(gone set) (most int) {
	left, domains := b.without(gone).pods, map[string]int{}
	for _, node := range b.nodes {
		if b.flavor.Has(&node) {
			domain := node.Labels[b.group.Topology.Required]
			domains[domain] += fitCount(&node, left, b.group.Replicas[0].Template.Requests)
			most = max(most, domains[domain])
		}
	}
	return most
}

// most returns how many pods have both room and quota.
func (b brute) most(gone set) int {
	most := min(b.room(gone), b.group.Replicas[0].Count)
	for _, p := range b.requested() {
		most = min(most, int(b.without(gone).available(b.group.Queue, p)/b.group.Replicas[0].Template.Requests[p.resource]))
	}
	return most
}

func (b brute) contested() []pair {
	if b.room(0) < b.group.MinCount {
		return b.requested()
	}
	return b.short(0)
}

// distance returns the steps from the group's queue to the lowest that would not borrow some pairs.
func (b brute) distance(gone set, pairs []pair) int {
	path := b.path(b.group.Queue)
	if i := slices.IndexFunc(path, func(queue string) bool { return !b.admitted(gone).borrows(queue, pairs) }); i >= 0 {
		return i
	}
	return len(path) - 1
}

// workloads cuts some victims into their workloads, and reports whether each may lose just those.
func (b brute) workloads(gone set) (workloads []set, whole bool) {
	parts, left := map[string]set{}, map[string]int{}
	for i, pod := range b.pods {
		if gone.has(i) {
			parts[pod.EvictedWith] |= 1 << i
		} else {
			left[pod.EvictedWith]++
		}
	}
	for i, pod := range b.pods {
		if n := left[pod.EvictedWith]; gone.has(i) && n > 0 && (pod.EvictedBelow == 0 || n < pod.EvictedBelow) {
			return nil, false
		}
	}
	return slices.Sorted(maps.Values(parts)), true
}

func (b brute) first(s set) *snapshot.Pod {
	for i := range b.pods {
		if s.has(i) {
			return &b.pods[i]
		}
	}
	return nil
}

// sides returns the queues from a victim's up to below the common ancestor, and the group's own one there.
func (b brute) sides(victim *snapshot.Pod) (others []string, own string) {
	ours, theirs := b.path(b.group.Queue), b.path(victim.Queue())
	for len(ours) > 0 && len(theirs) > 0 && ours[len(ours)-1] == theirs[len(theirs)-1] {
		ours, theirs = ours[:len(ours)-1], theirs[:len(theirs)-1]
	}
	return theirs, ours[len(ours)-1]
}

func (b brute) sideBorrows(victim *snapshot.Pod, gone set) bool {
	others, _ := b.sides(victim)
	return !slices.ContainsFunc(others, func(queue string) bool { return !b.without(gone).borrows(queue, b.contested()) })
}

// hasOrder reports whether some workloads can go one by one, each while its side borrows.
func (b brute) hasOrder(gone set, rest []set) bool {
	for i, next := range rest {
		if b.sideBorrows(b.first(next), gone) && b.hasOrder(gone|next, slices.Delete(slices.Clone(rest), i, i+1)) {
			return true
		}
	}
	return len(rest) == 0
}

func (b brute) permits(v snapshot.Evictable, pod *snapshot.Pod) bool {
	own, other := *b.group.QueuePriority, *pod.Charge.Priority
	switch v {
	case snapshot.EvictLowerOrNewer:
		return other < own || other == own && pod.Charge.Submitted.After(b.group.Submitted)
	case snapshot.EvictLower:
		return other < own
	default:
		return v == snapshot.EvictAny
	}
}

// mayEvict is false if the group asks for more than its queue may evict for.
func (b brute) mayEvict() bool {
	evicts := b.queue(b.group.Queue).Evicts
	mayBorrow := evicts.WhileBorrowing || b.queues[0].FairShare != "" && evicts.Borrowers != ""
	return mayBorrow || !slices.ContainsFunc(b.short(0), func(p pair) bool {
		return b.demand(p) > b.without(0).total(b.group.Queue, p) && b.distance(0, []pair{p}) == len(b.path(b.group.Queue))-1
	})
}

// allowed reports whether the policy lets some victims go, if shares are compared as given.
func (b brute) allowed(gone set, shares snapshot.FairShare) bool {
	workloads, ok := b.workloads(gone)
	if !ok || gone != 0 && !b.mayEvict() {
		return false
	}
	var borrowers []set
	for _, w := range workloads {
		switch pod := b.first(w); {
		case pod.Queue() == "":
			return false
		case pod.Queue() == b.group.Queue:
			ok = ok && b.permits(b.queue(b.group.Queue).Evicts.Own, pod)
		default:
			ok, borrowers = ok && b.mayReclaim(w, gone, shares), append(borrowers, w)
		}
	}
	return ok && b.hasOrder(0, borrowers)
}

// mayReclaim judges one workload of another queue among all the victims.
func (b brute) mayReclaim(w, gone set, shares snapshot.FairShare) bool {
	pod, evicts := b.first(w), b.queue(b.group.Queue).Evicts
	others, own := b.sides(pod)
	if !b.permits(evicts.Borrowers, pod) || !slices.ContainsFunc(b.contested(), func(p pair) bool { return uses(pod, p) > 0 }) {
		return false
	}
	for _, queue := range others {
		belowFloor := func(p pair) bool {
			return uses(pod, p) > 0 && b.without(gone).used(queue, p) < b.without(0).quota(queue, p).Floor
		}
		if b.queue(queue).Protected || slices.ContainsFunc(b.without(0).pairs(), belowFloor) {
			return false
		}
	}
	mayBeLast := b.sideBorrows(pod, gone&^w)
	if shares != snapshot.NoFairShare {
		share, branch := b.admitted(0).share(own), others[len(others)-1]
		return !b.admitted(0).borrows(b.group.Queue, b.contested()) ||
			mayBeLast && share < b.without(gone&^w).share(branch) && (shares == snapshot.FairShareBefore || share <= b.without(gone).share(branch))
	}
	owed := b.distance(0, b.requested()) <= slices.Index(b.path(b.group.Queue), own) || !b.admitted(gone).borrows(b.group.Queue, b.requested())
	return owed || evicts.WhileBorrowing && mayBeLast && b.permits(snapshot.EvictLower, pod) && (evicts.MaxVictimPriority == nil || *pod.Charge.Priority <= *evicts.MaxVictimPriority)
}

func (b brute) cost(gone set) preempt.Cost {
	cost, guarded := preempt.Cost{HighestPriority: math.MinInt32}, 0
	for i, pod := range b.pods {
		if gone.has(i) {
			priority := *pod.Charge.Priority
			cost.HighestPriority, cost.Pods, cost.PrioritySum = max(cost.HighestPriority, priority), cost.Pods+1, cost.PrioritySum+int64(priority)
			guarded += len(pod.Labels)
		}
	}
	for _, budget := range b.budgets {
		cost.Violations = max(guarded-budget.Allowed, 0)
	}
	return cost
}

func compareCosts(a, b preempt.Cost) int {
	return cmp.Or(a.Violations-b.Violations, cmp.Compare(a.HighestPriority, b.HighestPriority), a.Pods-b.Pods, cmp.Compare(a.PrioritySum, b.PrioritySum))
}

func (b brute) works(gone set, shares snapshot.FairShare) bool {
	return b.room(gone) >= b.group.MinCount && len(b.short(gone)) == 0 && b.allowed(gone, shares)
}

// cheapest returns all the sets of victims that cost least, and how it compared shares.
func (b brute) cheapest() (best []set, shares snapshot.FairShare) {
	ways := []snapshot.FairShare{b.queues[0].FairShare}
	if ways[0] == snapshot.FairShareEither {
		ways = []snapshot.FairShare{snapshot.FairShareAfter, snapshot.FairShareBefore}
	}
	for _, shares = range ways {
		for gone := range set(1) << len(b.pods) {
			switch {
			case !b.works(gone, shares):
			case len(best) == 0 || compareCosts(b.cost(gone), b.cost(best[0])) < 0:
				best = []set{gone}
			case b.cost(gone) == b.cost(best[0]):
				best = append(best, gone)
			}
		}
		if len(best) > 0 {
			break
		}
	}
	return best, shares
}

// An outcome is what the choice among flavors goes by.
type outcome struct{ disruption, distance int }

func (b brute) outcome(gone set) outcome {
	o := outcome{distance: b.distance(gone, b.requested())}
	for i, pod := range b.pods {
		if gone.has(i) && pod.Queue() == b.group.Queue {
			o.disruption = 2
		} else if gone.has(i) {
			o.disruption = max(o.disruption, 1)
		}
	}
	return o
}

// choose returns the index of the outcome that a queue takes, of those that are not nil, or -1.
func choose(outcomes []*outcome, prefers snapshot.FlavorPolicy) int {
	best := -1
	key := func(o *outcome) []int {
		if prefers.VictimsOverBorrowing {
			return []int{o.distance, o.disruption}
		}
		return []int{o.disruption, o.distance}
	}
	for i, o := range outcomes {
		switch {
		case o == nil:
		case (o.disruption == 0 || prefers.StopAtVictims) && (o.distance == 0 || !prefers.LookPastBorrowing):
			return i
		case best < 0 || slices.Compare(key(o), key(outcomes[best])) < 0:
			best = i
		}
	}
	return best
}

// choices returns the flavors that could be taken, or -1 for none. There are several only if equally
// cheap victims have different outcomes.
func choices(w *world, group *snapshot.PodGroup, outcomes []*outcome) (flavors []int) {
	if len(outcomes) == len(w.flavors) {
		return []int{choose(outcomes, w.queue(group.Queue).Prefers)}
	}
	b := brute{w, group, &w.flavors[len(outcomes)]}
	sets, _ := b.cheapest()
	if len(sets) == 0 {
		return choices(w, group, append(outcomes, nil))
	}
	for _, gone := range sets {
		flavors = append(flavors, choices(w, group, append(slices.Clip(outcomes), ptr(b.outcome(gone))))...)
	}
	return flavors
}

// bruteOf returns the brute for the flavor of a plan, and the plan's victims.
func bruteOf(w *world, group *snapshot.PodGroup, plan snapshot.Plan) (b brute, flavor int, gone set) {
	charge := plan.Group.Replicas[0].Template.Charge
	flavor = slices.IndexFunc(w.flavors, func(f snapshot.Flavor) bool { return f.Name == charge.Flavors[gpu] })
	for _, e := range plan.Victims {
		gone |= 1 << slices.IndexFunc(w.pods, func(pod snapshot.Pod) bool { return pod.Name == e.Pod })
	}
	return brute{w, group, &w.flavors[flavor]}, flavor, gone
}

// This is the seventh invariant.
func TestTheDecisionIsThatOfBruteForce(t *testing.T) {
	seen := map[string]int{}
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		for range 3 {
			snap, group := w.snapshot(t), w.group()
			result, want := schedule(t, snap, group), choices(w, group, nil)
			seen[result.Verdict.String()]++
			if result.Verdict != muster.Scheduled {
				require.Equal(t, []int{-1}, want, result.Explanation.Message)
				requireRightRefusal(t, w, group, result)
				continue
			}
			require.NoError(t, snap.Verify(result.Plan))
			b, flavor, gone := bruteOf(w, group, result.Plan)
			require.Contains(t, want, flavor)
			cheapest, _ := b.cheapest()
			require.Contains(t, cheapest, gone)
			require.Len(t, result.Plan.Bindings, b.most(gone))
			if gone != 0 {
				require.Equal(t, b.cost(gone), result.Preemption.Cost)
				require.True(t, result.Preemption.Least)
				seen[[]string{1: "reclaim", 2: "preempt"}[b.outcome(gone).disruption]]++
			}
		}
	})
	t.Log(seen)
	require.Len(t, seen, 5, "the cases must reach each verdict and both kinds of victim")
}

func requireRightRefusal(t *testing.T, w *world, group *snapshot.PodGroup, result muster.Result) {
	t.Helper()
	var hasQuota, couldHave bool
	for i := range w.flavors {
		b := brute{w, group, &w.flavors[i]}
		hasQuota = hasQuota || len(b.short(0)) == 0
		for gone := set(0); gone < 1<<len(w.pods) && !couldHave && result.Verdict == muster.Unschedulable; gone++ {
			shares := w.queues[0].FairShare
			if shares == snapshot.FairShareEither {
				shares = snapshot.FairShareBefore
			}
			couldHave = len(b.short(gone)) == 0 && b.allowed(gone, shares)
		}
	}
	if result.Verdict == muster.Waiting {
		require.False(t, hasQuota)
		require.NotEmpty(t, result.Explanation.Quotas)
		require.Contains(t, result.Explanation.Message, group.Queue)
	} else {
		require.Equal(t, muster.Unschedulable, result.Verdict, result.Explanation.Message)
		require.True(t, couldHave, "quota alone keeps it out")
	}
}

func TestWithoutABudgetAllThatIsClaimedHolds(t *testing.T) {
	hasty := muster.New(muster.Options{Gang: gang.Options{Budget: -1}})
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		snap, group := w.snapshot(t), w.group()
		result, err := hasty.Schedule(context.Background(), snap, group)
		require.NoError(t, err)
		require.NoError(t, snap.Verify(result.Plan))
		if result.Verdict == muster.Waiting || result.Verdict == muster.Unschedulable {
			require.Equal(t, []int{-1}, choices(w, group, nil))
		}
		if report := result.Preemption; report != nil {
			b, _, gone := bruteOf(w, group, result.Plan)
			cheapest, shares := b.cheapest()
			require.True(t, b.works(gone, shares) || w.queues[0].FairShare == snapshot.FairShareEither && b.works(gone, snapshot.FairShareBefore))
			require.LessOrEqual(t, compareCosts(report.LowerBound, b.cost(cheapest[0])), 0)
		}
	})
}
