package quota_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/snapshot"
)

// A site is a cluster with a queue, whose victims are queued again.
type site struct {
	t       *testing.T
	snap    *snapshot.Snapshot
	queue   *muster.Queue
	now     time.Time
	entries map[string]muster.Entry

	started, evicted []string // groups, in order
	hasEvicted       map[string]bool
	last             map[string]muster.Decision
}

func newSite(t *testing.T, snap *snapshot.Snapshot, options muster.QueueOptions) *site {
	t.Helper()
	return &site{
		t: t, snap: snap, queue: muster.NewQueue(nil, options), now: time.Unix(1000, 0),
		entries: map[string]muster.Entry{}, hasEvicted: map[string]bool{}, last: map[string]muster.Decision{},
	}
}

func (s *site) push(group *snapshot.PodGroup, runTime time.Duration) {
	s.entries[group.Name] = muster.Entry{Group: group, Created: time.Unix(int64(len(s.entries)), 0), RunTime: runTime}
	require.NoError(s.t, s.queue.Push(s.entries[group.Name]))
}

func (s *site) end(group string) {
	s.queue.Remove("", group)
	for _, pod := range slices.Collect(s.snap.Members("", group)) {
		s.snap.Release("", pod.Name)
	}
}

// drain decides until nothing is due, and fails if that takes too many turns.
func (s *site) drain() {
	for turns := 0; ; turns++ {
		require.Less(s.t, turns, 1000, "evicted: %v", s.evicted)
		d, ok, err := s.queue.Next(context.Background(), s.snap, s.now)
		require.NoError(s.t, err)
		if !ok {
			return
		}
		require.NoError(s.t, d.Err)
		s.last[d.Entry.Group.Name] = d
		plan := d.Result.Plan
		require.NoError(s.t, s.snap.Apply(plan))
		if len(plan.Bindings) > 0 && len(plan.WaitFor) == 0 {
			s.started = append(s.started, plan.Group.Name)
		}
		for _, e := range plan.Victims {
			s.hasEvicted[plan.Group.Name] = true
			pod, _ := s.snap.Pod("", e.Pod)
			s.snap.Release("", e.Pod)
			if entry, ours := s.entries[pod.Group]; ours {
				s.evicted = append(s.evicted, pod.Group)
				require.NoError(s.t, s.queue.Push(entry))
			}
		}
	}
}

// decideAfresh is what would become of an entry without a queue to remember anything, but that it
// may have lost its right to evict.
func (s *site) decideAfresh(e muster.Entry) muster.Result {
	group := *e.Group
	group.NeverPreempts = s.hasEvicted[group.Name] && slices.Contains(s.evicted, group.Name)
	return schedule(s.t, s.snap, &group)
}

// churn makes random changes, and calls check each time that the queue has come to rest.
func churn(t *testing.T, w *world, permanent bool, check func(*site)) {
	t.Helper()
	w.pods = nil
	s := newSite(t, w.snapshot(t), muster.QueueOptions{})
	for range 25 {
		switch leaf := w.queue(pick(w, w.leaves...)); w.IntN(8) {
		case 0, 1:
			s.end(fmt.Sprint("job", w.IntN(w.made+1)))
		case 2:
			leaf.Flavors, leaf.Suspended = w.queue(pick(w, w.leaves...)).Flavors, w.oneIn(6)
			require.NoError(t, s.snap.SetQueue(*leaf))
		default:
			group := w.group()
			group.Replicas[0].Template.Permanent = permanent
			s.push(group, pick(w, 0, time.Minute, time.Hour))
		}
		s.now = s.now.Add(pick(w, 0, time.Minute))
		s.drain()
		check(s)
	}
}

// This is the sixth invariant, which drain asserts.
func TestEvictionsStop(t *testing.T) {
	evictions := 0
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		var last *site
		churn(t, w, false, func(s *site) { last = s })
		evictions += len(last.evicted)
	})
	require.Positive(t, evictions)
}

// This is the tenth. No room is held for pods that never end, so none that waits may be able to start.
func TestAGroupIsRetriedAsSoonAsItCouldStart(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		churn(t, w, true, func(s *site) {
			for e := range s.queue.Entries() {
				require.Empty(t, s.decideAfresh(e).Plan.Bindings, "%s was left with: %s", e.Group.Name, s.last[e.Group.Name].Result.Explanation.Message)
			}
		})
	})
}

func TestOnlyAHoldKeepsAGroupWaitingThatCouldStart(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		churn(t, w, false, func(s *site) {
			var could, lackRoom int
			for e := range s.queue.Entries() {
				if result := s.decideAfresh(e); len(result.Plan.Bindings) > 0 {
					could++
				} else if result.Verdict == muster.Unschedulable {
					lackRoom++
				}
			}
			require.True(t, could == 0 || lackRoom > 0)
		})
	})
}

// lab returns nodes of 4 GPUs, and a tree whose root has them all, unless its leaves have some.
func lab(t *testing.T, nodes int, root snapshot.Queue, leaves ...snapshot.Queue) *snapshot.Snapshot {
	t.Helper()
	snap := new(snapshot.Snapshot)
	for i := range nodes {
		require.NoError(t, snap.SetNode(snapshot.Node{Name: fmt.Sprint("n", i), Allocatable: snapshot.Resources{gpu: 4, snapshot.Pods: 10}}))
	}
	root.Name = "lab"
	require.NoError(t, snap.SetQueue(root))
	for _, leaf := range leaves {
		leaf.Parent = "lab"
		if leaf.Flavors == nil {
			leaf.Flavors = gpus(0)
		}
		require.NoError(t, snap.SetQueue(leaf))
	}
	return snap
}

func gpus(nominal int64) []snapshot.FlavorQuota {
	return []snapshot.FlavorQuota{{Resources: map[string]snapshot.Quota{gpu: {Nominal: nominal}}}}
}

func job(name, queue string, pods int, each int64) *snapshot.PodGroup {
	template := snapshot.Pod{Name: name, Requests: snapshot.Resources{gpu: each}}
	return &snapshot.PodGroup{Name: name, Queue: queue, MinCount: pods, EvictedWhole: true, Replicas: []snapshot.Replicas{{Template: template, Count: pods}}}
}

func TestQueuesTakeTurnsByTheirWeights(t *testing.T) {
	snap := lab(t, 2, snapshot.Queue{FairShare: snapshot.FairShareEither, Flavors: gpus(8)}, snapshot.Queue{Name: "a"}, snapshot.Queue{Name: "b", Weight: ptr(3.0)})
	s := newSite(t, snap, muster.QueueOptions{})
	for _, queue := range []string{"a", "b"} {
		for i := range 8 {
			s.push(job(fmt.Sprint(queue, i), queue, 1, 1), 0)
		}
	}
	s.drain()
	assert.Equal(t, []string{"b0", "b1", "a0", "b2", "b3", "b4", "a1", "b5"}, s.started)

	s.end("b0")
	s.end("a0")
	s.drain()
	assert.Equal(t, []string{"a2", "b6"}, s.started[8:])
}

func TestAStrictQueueKeepsItsOrder(t *testing.T) {
	s := newSite(t, lab(t, 2, snapshot.Queue{}, snapshot.Queue{Name: "a", Flavors: gpus(4), Strict: true}), muster.QueueOptions{})
	s.push(job("first", "a", 1, 2), 0)
	s.push(job("wide", "a", 1, 3), 0)
	s.push(job("slim", "a", 1, 1), 0)
	s.drain()
	assert.Equal(t, []string{"first"}, s.started)
	assert.Equal(t, `the queue "a" keeps strict order, and "wide" is ahead`, s.last["slim"].Result.Explanation.Message)

	s.end("first")
	s.drain()
	assert.Equal(t, []string{"first", "wide", "slim"}, s.started)
}

func TestABorrowerRunsForTheMinimumBeforeItIsReclaimed(t *testing.T) {
	owner := snapshot.Queue{Name: "owner", Flavors: gpus(4), Evicts: snapshot.EvictionPolicy{Borrowers: snapshot.EvictAny}}
	s := newSite(t, lab(t, 1, snapshot.Queue{}, owner, snapshot.Queue{Name: "guest"}), muster.QueueOptions{MinRunTime: time.Hour})
	s.push(job("borrows", "guest", 1, 4), 0)
	s.drain()
	s.push(job("back", "owner", 1, 4), 0)
	s.now = s.now.Add(59 * time.Minute)
	s.drain()
	assert.Empty(t, s.evicted)

	due, ok := s.queue.Due(s.now)
	require.True(t, ok)
	assert.Equal(t, time.Minute, due.Sub(s.now))
	s.now = due
	s.drain()
	assert.Equal(t, []string{"borrows"}, s.evicted)
	assert.Equal(t, []string{"borrows", "back"}, s.started)
}

func TestEveryQuorumGoesBeforeAnyExtras(t *testing.T) {
	s := newSite(t, lab(t, 2, snapshot.Queue{Flavors: gpus(8)}, snapshot.Queue{Name: "a"}, snapshot.Queue{Name: "b"}), muster.QueueOptions{})
	elastic := job("elastic", "a", 8, 1)
	elastic.MinCount = 2
	s.push(elastic, 0)
	s.push(job("rigid", "b", 3, 1), 0)
	s.drain()
	assert.Equal(t, []string{"elastic", "rigid", "elastic"}, s.started)
	assert.Len(t, slices.Collect(s.snap.Members("", "elastic")), 5)
}

func TestRoomIsHeldForAGroupThatHasQuota(t *testing.T) {
	snap := lab(t, 1, snapshot.Queue{Flavors: gpus(99)}, snapshot.Queue{Name: "a"}, snapshot.Queue{Name: "b"}, snapshot.Queue{Name: "owner", Flavors: gpus(1)})
	s := newSite(t, snap, muster.QueueOptions{})
	s.push(job("running", "a", 1, 1), time.Hour)
	s.push(job("whole", "a", 1, 4), 0)
	s.push(job("long", "b", 1, 1), 0)
	s.push(job("short", "b", 1, 1), time.Minute)
	s.drain()
	assert.Equal(t, []string{"running", "short"}, s.started)
	assert.Equal(t, "whole", s.last["long"].HeldFor.Name)

	s.push(job("owed", "owner", 1, 1), 0) // a borrower's hold is nothing to it
	s.drain()
	for _, name := range []string{"running", "short", "owed"} {
		s.end(name)
		s.drain()
	}
	assert.Equal(t, []string{"running", "short", "owed", "whole"}, s.started)
}

func TestAGroupOfNoQueueWaitsForItsCap(t *testing.T) {
	snap := lab(t, 1, snapshot.Queue{})
	require.NoError(t, snap.SetQueue(snapshot.Queue{Name: "cap", Flavors: gpus(2)}))
	s := newSite(t, snap, muster.QueueOptions{})
	for _, name := range []string{"first", "second"} {
		group := job(name, "", 1, 2)
		group.Replicas[0].Template.Charge = &snapshot.Charge{Caps: []string{"cap"}}
		s.push(group, 0)
	}
	s.drain()
	assert.Equal(t, muster.Waiting, s.last["second"].Result.Verdict)

	s.end("first")
	s.drain()
	assert.Equal(t, []string{"first", "second"}, s.started)
}

func TestAdmitIsAskedAgainInEachRound(t *testing.T) {
	var open bool
	s := newSite(t, lab(t, 1, snapshot.Queue{}, snapshot.Queue{Name: "a", Flavors: gpus(4)}), muster.QueueOptions{
		Admit: func(e muster.Entry) bool { return open || e.Group.Name != "paused" },
	})
	s.push(job("paused", "a", 1, 1), 0)
	s.push(job("other", "a", 1, 1), 0)
	s.drain()
	open = true
	s.drain()
	assert.Equal(t, []string{"other", "paused"}, s.started)
}
