package muster_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// run puts a pod on a node, to end at an hour unless that is zero.
func (w *world) run(name string, node int, gpus int64, ends int) {
	pod := snapshot.Pod{Name: name, Node: fmt.Sprint("n", node), Requests: snapshot.Resources{"gpu": gpus}}
	if ends > 0 {
		pod.Ends = midnight.Add(time.Duration(ends) * time.Hour)
	}
	require.NoError(w.t, w.snap.SetPod(pod))
}

// Room is held on n0 until something makes n1 the better node. A later job must then be kept
// off n1, and the head must start there.
func TestAStaleHoldMoves(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"a pod is put in its room":    func(w *world) { w.run("intruder", 0, 1, 50) },
		"a pod's end is put off":      func(w *world) { w.run("a", 0, 3, 50) },
		"a pod's end becomes unknown": func(w *world) { w.run("a", 0, 3, 0) },
		"a pod outlives its end":      func(w *world) { w.hour = 5 },
		"another will end sooner":     func(w *world) { w.run("b", 1, 3, 2) },
		"its node is cordoned": func(w *world) {
			node, _ := w.snap.Node("n0")
			cordoned := *node
			cordoned.Unschedulable = true
			require.NoError(w.t, w.snap.SetNode(cordoned))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2, muster.QueueOptions{})
			w.run("a", 0, 3, 3)
			w.run("b", 1, 3, 5)
			w.push("head", 1, 4, 1)
			w.drain()
			spoil(w)
			w.push("late", 1, 1, 99, func(g *snapshot.PodGroup) {
				g.Replicas[0].Template.Constraints = &snapshot.Constraints{NodeSelector: map[string]string{"host": "n1"}}
			})
			assert.NotContains(t, w.drain(), "late+")
			w.snap.Release("", "b")
			assert.Contains(t, w.drain(), "head+")
		})
	}
}

func TestRoomThatComesFreeElsewhereIsHeld(t *testing.T) {
	for _, ends := range []int{0, 50} {
		for name, free := range map[string]func(*world){
			"a new node":            func(w *world) { w.addNode(3) },
			"a pod that ends early": func(w *world) { w.snap.Release("", "c1"); w.snap.Release("", "c2") },
		} {
			w := newWorld(t, 3, muster.QueueOptions{})
			w.run("a", 0, 4, 2)
			w.run("b", 1, 4, ends)
			w.run("c1", 2, 2, 2*ends)
			w.run("c2", 2, 2, 2*ends)
			w.push("head", 2, 4, 1)
			w.push("late", 1, 1, 99)
			w.drain()
			free(w)
			assert.NotContains(t, w.drain(), "late+", name)
			w.advance(2)
			assert.Contains(t, w.drain(), "head+", name)
		}
	}
}

func TestAHoldMovesWhenAnEntryAheadTakesItsRoom(t *testing.T) {
	w := newWorld(t, 2, muster.QueueOptions{})
	w.run("a", 0, 3, 3)
	w.run("b", 1, 2, 5)
	w.push("head", 1, 4, 1)
	w.drain()
	w.push("ahead", 1, 1, 99, important)
	w.push("late", 1, 1, 99)
	assert.Equal(t, "ahead+ late", w.drain())
	w.advance(5)
	assert.Equal(t, "head+ late+", w.drain())
}

type avoid struct{ label string }

func (f avoid) Allows(_ *snapshot.Pod, node *snapshot.Node) bool { return node.Labels[f.label] == "" }
func (avoid) Labels() []string                                   { return nil }

func TestAHoldLeavesANodeThatTheFilterNoLongerAllows(t *testing.T) {
	w := newWorld(t, 2, muster.QueueOptions{})
	w.Queue = muster.NewQueue(muster.New(muster.Options{Gang: gang.Options{Filter: avoid{"ill"}}}), muster.QueueOptions{})
	w.run("a", 0, 4, 3)
	w.run("b", 1, 3, 5)
	w.push("head", 1, 4, 1)
	w.drain()
	node, _ := w.snap.Node("n0")
	require.NoError(t, w.snap.SetNode(snapshot.Node{Name: "n0", Labels: map[string]string{"ill": "yes"}, Allocatable: node.Allocatable}))
	w.push("late", 1, 1, 99)
	assert.NotContains(t, w.drain(), "late+")
}

func TestAHoldHasALimit(t *testing.T) {
	w := newWorld(t, 2, muster.QueueOptions{MaxHold: 2 * time.Hour})
	w.run("stuck", 0, 3, 0)
	w.run("b1", 1, 2, 0)
	w.run("b2", 1, 2, 0)
	w.push("head", 1, 4, 1)
	w.push("small", 1, 1, 0)
	assert.Equal(t, "head small", w.drain())
	w.advance(1)
	assert.Empty(t, w.drain())
	w.advance(1)
	assert.Equal(t, "small+", w.drain(), "the hold is over")

	w.snap.Release("", "small-0")
	w.advance(2)
	w.snap.Release("", "b1")
	w.push("pair", 1, 2, 0)
	w.push("single", 1, 1, 0)
	assert.Equal(t, "head pair single+", w.drain(), "the next is away from the pod that outlasted it")
	w.snap.Release("", "b2")
	assert.Equal(t, "head+ pair", w.drain())
}

func TestAGroupLearnsThatAHoldKeepsItOut(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	w.run("a", 0, 3, 3)
	w.push("head", 1, 4, 1)
	w.drain()
	turn := func(name string, gpus int64) muster.Decision {
		w.push(name, 1, gpus, 0)
		d, _, err := w.Next(context.Background(), w.snap, w.now())
		require.NoError(t, err)
		require.Equal(t, muster.Unschedulable, d.Result.Verdict)
		return d
	}
	small := turn("small", 1)
	assert.Regexp(t, `^room is held for "head" until 2026-05-01T03:00:00Z; `, small.Result.Explanation.Message)
	assert.Equal(t, "head", small.HeldFor.Name)

	large := turn("large", 2)
	assert.NotContains(t, large.Result.Explanation.Message, "held", "it would not fit anyway")
	assert.Equal(t, []gang.Shortage{{Resource: "gpu", Need: 2, Free: 1}}, large.Result.Explanation.Shortages)
	assert.Nil(t, large.HeldFor)
}

func TestBackfill(t *testing.T) {
	for want, options := range map[string]muster.QueueOptions{
		"big long unknown short+": {},
		"big long unknown short":  {NoBackfill: true},
		"big long":                {Lookahead: 1},
	} {
		w := newWorld(t, 2, options)
		w.push("running", 1, 4, 3)
		w.drain()
		w.push("big", 2, 4, 1)
		w.push("long", 1, 1, 4)
		w.push("unknown", 1, 1, 0)
		w.push("short", 1, 1, 3)
		assert.Equal(t, want, w.drain())
		w.advance(3)
		assert.Regexp(t, `^big\+`, w.drain())
	}
}

func TestOnlyTheRoomThatComesFreeFirstIsHeld(t *testing.T) {
	w := newWorld(t, 2, muster.QueueOptions{})
	w.push("slow", 1, 3, 9)
	w.push("quick", 1, 3, 2)
	w.push("big", 1, 4, 1)
	w.push("first", 1, 1, 5)
	w.push("second", 1, 1, 5)
	assert.Equal(t, "slow+ quick+ big first+ second", w.drain())
	w.advance(2)
	assert.Equal(t, "big+ second", w.drain())

	assert.True(t, w.Remove("", "second"))
	assert.False(t, w.Remove("", "second"))
}

func TestAGangThatCouldNeverFitHoldsNothing(t *testing.T) {
	w := newWorld(t, 2, muster.QueueOptions{})
	require.NoError(t, w.snap.SetPod(snapshot.Pod{Name: "agent", Node: "n0", Permanent: true, Requests: snapshot.Resources{"gpu": 1}}))
	w.push("huge", 3, 4, 1)
	w.push("big", 2, 4, 1)
	w.push("small", 7, 1, 0)
	assert.Equal(t, "huge big small+", w.drain())
}

// Whatever arrives after it, the head starts when it would have on its own.
func TestLaterJobsNeverDelayTheHead(t *testing.T) {
	for seed := range uint64(60) {
		var starts [2]int
		for crowded := range starts {
			w, random := newWorld(t, 4, muster.QueueOptions{}), rand.New(rand.NewPCG(seed, 0))
			for i := range 5 {
				w.push(fmt.Sprint("early", i), 1, 1+random.Int64N(2), 1+random.IntN(9))
			}
			w.drain()
			w.push("head", 2+random.IntN(3), 3+random.Int64N(2), 1)
			for !slices.Contains(strings.Fields(w.drain()), "head+") {
				for i := range 3 * crowded {
					w.push(fmt.Sprint("late", w.hour, "-", i), 1+random.IntN(2), 1+random.Int64N(2), random.IntN(6))
				}
				w.drain()
				w.advance(1)
				require.Less(t, w.hour, 20, "seed %d", seed)
			}
			starts[crowded] = w.hour
		}
		assert.Equal(t, starts[0], starts[1], "seed %d", seed)
	}
}

func TestAHoldWaitsForAPodThatIsALittleLate(t *testing.T) {
	w := newWorld(t, 2, muster.QueueOptions{})
	w.run("late", 0, 1, 3)
	w.run("slow", 1, 4, 9)
	w.push("head", 1, 4, 1)
	w.push("small", 1, 1, 99)
	w.drain()
	w.hour = 4
	assert.Empty(t, w.drain())
	w.snap.Release("", "late")
	assert.Equal(t, "head+ small", w.drain())
}

func TestRoomIsHeldOnceANomineeIsBound(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	other := snapshot.Pod{Name: "other", NominatedNode: "n0", Priority: 5, Requests: snapshot.Resources{"gpu": 3}}
	require.NoError(t, w.snap.SetPod(other))
	w.push("head", 1, 4, 1)
	assert.Equal(t, "head", w.drain())
	other.Node, other.NominatedNode = "n0", ""
	require.NoError(t, w.snap.SetPod(other))
	w.push("late", 1, 1, 0)
	assert.NotContains(t, w.drain(), "late+")
}

func TestAHoldLeavesAGroupItsNominatedRoom(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	w.run("a", 0, 2, 3)
	require.NoError(t, w.snap.SetPod(snapshot.Pod{Name: "later-0", NominatedNode: "n0", Requests: snapshot.Resources{"gpu": 2}}))
	w.push("head", 1, 2, 1)
	w.push("later", 1, 2, 0)
	assert.Equal(t, "head later+", w.drain())
	w.advance(3)
	assert.Equal(t, "head+", w.drain())
}

// Small jobs keep both nodes busy, and nothing but the time tells that the pod in the head's way is stuck.
func TestAHeadStartsThoughThePodInItsWayNeverEnds(t *testing.T) {
	w := newWorld(t, 2, muster.QueueOptions{})
	w.run("stuck", 0, 1, 2)
	w.run("slow", 1, 3, 4)
	w.push("head", 1, 4, 1)
	w.drain()
	due, ok := w.Due(w.now())
	require.True(t, ok)
	assert.Equal(t, 2*time.Hour+time.Second, due.Sub(w.now()))

	var turns string
	for w.hour = 1; w.hour < 12 && !strings.Contains(turns, "head+"); w.hour++ {
		for _, pod := range slices.Collect(w.snap.Pods()) {
			if pod.Name != "stuck" && !pod.Ends.After(w.now()) {
				w.snap.Release("", pod.Name)
			}
		}
		w.push(fmt.Sprint("small", w.hour), 1, 1, 3)
		turns = w.drain()
	}
	assert.Contains(t, turns, "head+")
}
