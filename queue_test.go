package muster_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/snapshot"
)

var midnight = time.Date(2026, time.May, 1, 0, 0, 0, 0, time.UTC)

// A world is a queue on nodes of 4 GPUs, and a clock that counts hours.
type world struct {
	*muster.Queue
	t      *testing.T
	snap   *snapshot.Snapshot
	hour   int
	pushed int
}

func newWorld(t *testing.T, nodes int, options muster.QueueOptions) *world {
	t.Helper()
	w := &world{Queue: muster.NewQueue(nil, options), t: t, snap: new(snapshot.Snapshot)}
	for i := range nodes {
		w.addNode(i)
	}
	return w
}

func (w *world) addNode(i int) {
	name := fmt.Sprint("n", i)
	node := snapshot.Node{Name: name, Labels: map[string]string{"host": name}, Allocatable: snapshot.Resources{"gpu": 4, snapshot.Pods: 99}}
	require.NoError(w.t, w.snap.SetNode(node))
}

func (w *world) now() time.Time { return midnight.Add(time.Duration(w.hour) * time.Hour) }

func (w *world) push(name string, pods int, gpus int64, hours int, changes ...func(*snapshot.PodGroup)) {
	template := snapshot.Pod{Name: name, Labels: map[string]string{"app": name}, Requests: snapshot.Resources{"gpu": gpus}}
	group := &snapshot.PodGroup{Name: name, MinCount: pods, Replicas: []snapshot.Replicas{{Template: template, Count: pods}}}
	for _, change := range changes {
		change(group)
	}
	w.pushed++
	require.NoError(w.t, w.Push(muster.Entry{Group: group, Created: midnight.Add(time.Duration(w.pushed)), RunTime: time.Duration(hours) * time.Hour}))
}

// drain returns the groups decided, each with + if it starts and ! if it must wait
// for its victims.
func (w *world) drain() string {
	var turns []string
	for {
		d, ok, err := w.Next(context.Background(), w.snap, w.now())
		require.NoError(w.t, err)
		if !ok {
			return strings.Join(turns, " ")
		}
		require.NoError(w.t, d.Err)
		require.NoError(w.t, w.snap.Apply(d.Result.Plan))
		turn := d.Entry.Group.Name
		if len(d.Result.Plan.WaitFor) > 0 {
			turn += "!"
		} else if d.Result.Verdict == muster.Scheduled {
			turn += "+"
		}
		turns = append(turns, turn)
		require.Less(w.t, len(turns), 1000, "the queue must come to rest")
	}
}

// advance moves the clock on, and ends the pods that are due or terminating.
func (w *world) advance(hours int) {
	w.hour += hours
	for pod := range w.snap.Fork().Pods() {
		if pod.Terminating || pod.Node != "" && !pod.Ends.IsZero() && !pod.Ends.After(w.now()) {
			w.snap.Release(pod.Namespace, pod.Name)
		}
	}
}

func important(g *snapshot.PodGroup) { g.Priority = 10 }

func TestOrderAndRetry(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	w.push("old", 1, 4, 1)
	w.push("new", 1, 4, 1)
	w.push("important", 1, 4, 1, important)
	assert.Equal(t, "important+ old new", w.drain())
	assert.Empty(t, w.drain())

	require.NoError(t, w.snap.SetPod(snapshot.Pod{Name: "agent", Node: "n0"}))
	require.NoError(t, w.snap.SetPod(snapshot.Pod{Name: "agent", Node: "n0", Started: midnight}))
	w.snap.RemovePod("", "no such pod")
	assert.Empty(t, w.drain(), "none of these could help")

	w.addNode(1)
	assert.Equal(t, "old+ new", w.drain())
	w.advance(1)
	assert.Equal(t, "new+", w.drain())
	assert.Zero(t, w.Len())
}

func TestAPodThatStartsCanHelpAGroupWithAffinity(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	w.push("client", 1, 1, 0, func(g *snapshot.PodGroup) {
		near := snapshot.PodTerm{Selector: snapshot.MatchLabels(map[string]string{"app": "server"}), TopologyKey: "host"}
		g.Replicas[0].Template.Constraints = &snapshot.Constraints{Affinity: []snapshot.PodTerm{near}}
	})
	w.push("server", 1, 1, 0)
	assert.Equal(t, "client server+ client+", w.drain())
}

func TestAPreemptorStaysUntilItsVictimsAreGone(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	w.push("batch", 1, 4, 0)
	w.drain()
	w.push("urgent", 1, 4, 0, important, func(g *snapshot.PodGroup) {
		g.Replicas[0].Template.Constraints = &snapshot.Constraints{Spread: []snapshot.Spread{{TopologyKey: "host", MaxSkew: 1}}}
	})
	w.push("other", 1, 4, 0)
	assert.Equal(t, "urgent! urgent! other", w.drain())
	w.advance(0)
	assert.Equal(t, "urgent+ other", w.drain())
}

func TestALonePodIsNotTheGroupOfItsName(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	w.push("x", 1, 1, 0)
	require.NoError(t, w.Push(muster.Entry{Group: &snapshot.PodGroup{Pods: []snapshot.Pod{{Name: "x"}}}}))
	assert.True(t, w.Remove("", "pod/x"))
	assert.Equal(t, "x+", w.drain())
}

func TestHooks(t *testing.T) {
	quota, sign := false, 1
	w := newWorld(t, 1, muster.QueueOptions{
		Compare: func(a, b muster.Entry) int { return sign * strings.Compare(a.Group.Name, b.Group.Name) },
		Admit:   func(e muster.Entry) bool { return quota || e.Group.Name != "c" },
	})
	for _, name := range []string{"a", "b", "c"} {
		w.push(name, 1, 1, 0)
	}
	sign = -1
	w.Reorder()
	assert.Equal(t, "b+ a+", w.drain())
	quota = true
	assert.Equal(t, "c+", w.drain())
}

func TestAGroupsErrorIsItsOwn(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	require.ErrorIs(t, w.Push(muster.Entry{}), snapshot.ErrInvalid)
	w.push("odd", 1, 1, 0, func(g *snapshot.PodGroup) {
		g.Replicas[0].Template.Constraints = &snapshot.Constraints{Unsupported: []string{"magic"}}
	})
	w.push("plain", 1, 1, 0)

	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	_, _, err := w.Next(cancelled, w.snap, w.now())
	require.ErrorIs(t, err, context.Canceled)

	d, _, err := w.Next(context.Background(), w.snap, w.now())
	require.NoError(t, err)
	require.ErrorIs(t, d.Err, snapshot.ErrUnsupported)
	assert.Equal(t, "plain+", w.drain())
}
