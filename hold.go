package muster

import (
	"context"
	"math"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// A hold is the room in which a blocked group is to start. It is kept for as long as
// it stays valid, so the pods in its way only ever become fewer.
type hold struct {
	name string
	// plan is for the group at the highest priority. Its victims are not evicted: they
	// are the pods whose end it waits for.
	plan snapshot.Plan
	// pods are those of the plan, nominated. There are none if it would never fit.
	pods []snapshot.Pod
	// until is when the last pod in its way ends, or zero if that is not known.
	until time.Time
	// checked is the version for which all this was last found to hold.
	checked ledger.Version

	// held is the snapshot of version heldOn, with pods.
	held   *snapshot.Snapshot
	heldOn ledger.Version
}

// holdFor returns the hold of a blocked entry, which is the one it has if possible.
func (q *Queue) holdFor(ctx context.Context, snap *snapshot.Snapshot, e *queued) (*hold, error) {
	eased := ledger.Read(snap).Versions.Eased
	if h := e.hold; h != nil && (h.checked == eased || len(h.pods) > 0 && h.extend(snap)) {
		h.checked = eased
		return h, nil
	}
	h := &hold{name: strconv.Quote(e.name.name), checked: eased}
	first := *e.Group
	first.Priority, first.NeverPreempts = math.MaxInt32, false
	group, err := gang.Prepare(&first)
	if err != nil {
		return nil, err
	}
	scheduler, err := q.schedulerFor(e)
	if err != nil {
		return h, nil //nolint:nilerr // it is the group's own, which its next decision reports
	}
	var ended endsBy
	waiter := preempt.New(scheduler.waiter(), preempt.Options{Filter: &ended, Cost: byPods{}})
	startsBy := func(end time.Time) bool {
		ended = endsBy(end)
		result, _ := waiter.Preempt(ctx, snap, group) // as above, or the context's
		if len(result.Plan.Bindings) > 0 {
			h.plan = result.Plan
		}
		return len(result.Plan.Bindings) > 0
	}
	// More pods have ended by a later time, and most by the zero time, which stands for ever.
	ends := append(endTimes(snap), time.Time{})
	gallop(len(ends), func(i int) bool { return startsBy(ends[i]) })
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	h.nominate(snap)
	return h, nil
}

// gallop is [sort.Search] from the front, in doubling strides: the last index for which
// it finds f true is the least. That suits a hold, as a few pods' ends mostly make room,
// and a probe costs more the more pods have ended.
func gallop(n int, f func(int) bool) {
	for low, high := 0, 0; low < n; low, high = high+1, min(2*high+1, n-1) {
		if f(high) {
			sort.Search(high-low, func(i int) bool { return f(low + i) })
			return
		}
	}
}

// A hold need not be the best, and is sought several times for one group.
const holdBudget = gang.DefaultBudget / 500

// waiter returns a solver with the hooks that decide where a group may go, so that room
// is held only where it could be used.
func (s *Scheduler) waiter() *gang.Solver {
	options := s.options.Gang
	options.Budget, options.NodeScorer, options.DomainScorer, options.Trace = holdBudget, nil, nil, nil
	return gang.New(options)
}

// endTimes returns the times at which bound pods end, in order.
func endTimes(snap *snapshot.Snapshot) (ends []time.Time) {
	for r := range ledger.Read(snap).Running() {
		if !r.Pod.Ends.IsZero() {
			ends = append(ends, r.Pod.Ends)
		}
	}
	slices.SortFunc(ends, time.Time.Compare)
	return slices.CompactFunc(ends, time.Time.Equal)
}

// endsBy allows the units that have ended by a time, or if it is zero, that ever do.
type endsBy time.Time

func (by endsBy) Allows(unit []*snapshot.Pod) bool {
	return !slices.ContainsFunc(unit, func(pod *snapshot.Pod) bool {
		return pod.Permanent || !time.Time(by).IsZero() && (pod.Ends.IsZero() || pod.Ends.After(time.Time(by)))
	})
}

// byPods is a cost for which priorities do not matter, as nobody is evicted.
type byPods struct{}

func (byPods) Cost(unit []*snapshot.Pod) uint32 { return uint32(len(unit)) }

// nominate sets the pods and the time of h from its plan.
func (h *hold) nominate(snap *snapshot.Snapshot) {
	after := snap.Fork()
	if after.Apply(h.plan) != nil {
		return
	}
	for _, b := range h.plan.Bindings {
		applied, _ := after.Pod(h.plan.Group.Namespace, b.Pod)
		pod := *applied
		pod.Node, pod.NominatedNode = "", b.Node
		h.pods = append(h.pods, pod)
	}
	h.setUntil(snap)
}

func (h *hold) setUntil(snap *snapshot.Snapshot) {
	h.until = time.Time{}
	for _, e := range h.plan.Victims {
		switch pod, ok := snap.Pod(e.Namespace, e.Pod); {
		case !ok || pod.Terminating:
		case pod.Ends.IsZero():
			h.until = time.Time{}
			return
		case pod.Ends.After(h.until):
			h.until = pod.Ends
		}
	}
}

// extend reports whether h is still valid once the pods that end in time are gone
// too. Those are the ones that were let into its room.
func (h *hold) extend(snap *snapshot.Snapshot) bool {
	h.setUntil(snap)
	then, store := snap.Fork(), ledger.Read(snap)
	for i := 0; !h.until.IsZero() && i < len(h.pods); i++ {
		slot, ok := store.Slot(h.pods[i].NominatedNode)
		if !ok {
			return false
		}
		for _, t := range store.Tenants(slot) {
			if endsBy(h.until).Allows([]*snapshot.Pod{t.Pod}) {
				then.Release(t.Pod.Namespace, t.Pod.Name)
			}
		}
	}
	return then.Verify(h.plan) == nil
}

// on returns snap with the room held.
func (h *hold) on(snap *snapshot.Snapshot) *snapshot.Snapshot {
	if version := ledger.Read(snap).Versions.Changed; h.held == nil || h.heldOn != version {
		h.held, h.heldOn = snap.Fork(), version
		for _, pod := range h.pods {
			_ = h.held.SetPod(pod) // it came from a snapshot, so it is valid
		}
	}
	return h.held
}
