package muster_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/profile"
	"github.com/muster/muster/snapshot"
)

func with(c snapshot.Constraints) func(*snapshot.PodGroup) {
	return func(g *snapshot.PodGroup) { g.Replicas[0].Template.Constraints = &c }
}

func TestAMemberThatIsSetLowersTheQuorum(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	w.push("gang", 2, 3, 0)
	assert.Equal(t, "gang", w.drain())
	require.NoError(t, w.snap.SetPod(snapshot.Pod{Name: "gang-0", Group: "gang", Node: "n0"}))
	assert.Equal(t, "gang+", w.drain())
}

func TestAnEntryLeavesWhenItsPodsAreBoundByAnother(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	w.push("x", 1, 5, 0)
	w.drain()
	require.NoError(t, w.snap.SetPod(snapshot.Pod{Name: "x-0", Group: "x", Node: "n0"}))
	assert.Equal(t, "x+", w.drain())
	assert.Zero(t, w.Len())
}

func TestLoadingProfilesGivesTheirGroupsATurn(t *testing.T) {
	profiles := profile.New(muster.Options{}, nil)
	load := func(settings string) {
		require.NoError(t, profiles.Load([]byte(`{"version": 1, "profiles": [{"name": "batch"`+settings+`}]}`)))
	}
	w := newWorld(t, 1, muster.QueueOptions{SchedulerFor: profiles.SchedulerFor})
	w.run("a", 0, 4, 0)
	w.push("job", 1, 4, 0, important, func(g *snapshot.PodGroup) { g.Profile = "batch" })
	d, _, err := w.Next(context.Background(), w.snap, w.now())
	require.NoError(t, err)
	require.ErrorIs(t, d.Err, snapshot.ErrInvalid)
	assert.Empty(t, w.drain())
	load(`, "noPreempt": true`)
	assert.Equal(t, "job", w.drain())
	load("")
	assert.Equal(t, "job!", w.drain())
}

func TestAHookThatAlwaysMakesANewSchedulerLetsTheQueueRest(t *testing.T) {
	fresh := func(*snapshot.PodGroup) (*muster.Scheduler, error) { return muster.New(muster.Options{}), nil }
	w := newWorld(t, 1, muster.QueueOptions{SchedulerFor: fresh})
	w.push("a", 1, 4, 1)
	w.push("b", 1, 4, 1)
	assert.Equal(t, "a+ b", w.drain())
	w.advance(1)
	assert.Equal(t, "b+", w.drain())
}

type gate struct{ open *bool }

func (g gate) Allows(*snapshot.Pod, *snapshot.Node) bool { return *g.open }
func (gate) Labels() []string                            { return nil }

func TestWake(t *testing.T) {
	var open bool
	w := newWorld(t, 1, muster.QueueOptions{})
	w.Queue = muster.NewQueue(muster.New(muster.Options{Gang: gang.Options{Filter: gate{&open}}}), muster.QueueOptions{})
	w.push("job", 1, 1, 0)
	assert.Equal(t, "job", w.drain())
	open = true
	assert.False(t, w.Wake("", "no such job"))
	assert.Empty(t, w.drain())
	assert.True(t, w.Wake("", "job"))
	assert.Equal(t, "job+", w.drain())
}

func TestEntriesMayBeRemovedAsTheyAreListed(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	w.push("old", 1, 1, 0)
	w.push("new", 1, 1, 0)
	w.push("important", 1, 1, 0, important)
	var names []string
	for e := range w.Entries() {
		names = append(names, e.Group.Name)
		w.Remove("", e.Group.Name)
	}
	assert.Equal(t, []string{"important", "old", "new"}, names)
	assert.Empty(t, slices.Collect(w.Entries()))
}

func TestOnlyWhatMayFitIsRetried(t *testing.T) {
	w := newWorld(t, 4, muster.QueueOptions{})
	for i := range 16 {
		w.run(fmt.Sprint("p", i), i/4, 1, 0)
	}
	w.push("head", 1, 4, 0, with(snapshot.Constraints{NodeSelector: map[string]string{"host": "n0"}}))
	for i := range 20 {
		w.push(fmt.Sprint("gang", i), 2+i%3, 2, 0)
	}
	w.drain()
	for _, pod := range []string{"p0", "p1", "p2", "p4", "p5", "p8", "p12"} {
		w.snap.Release("", pod)
		assert.Empty(t, w.drain(), "outside the hold there is room for one of their pods at most")
	}
	w.snap.Release("", "p9")
	assert.Equal(t, "gang0+", w.drain())
}

func TestGroupsOfOneShapeShareARefusal(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	port := snapshot.Constraints{HostPorts: []snapshot.HostPort{{Port: 80}}}
	for _, name := range []string{"a", "b"} {
		require.NoError(t, w.snap.SetPod(snapshot.Pod{Name: name, Node: "n0", Permanent: true, Constraints: &port}))
	}
	w.run("unrelated", 0, 1, 0)
	for i := range 20 {
		w.push(fmt.Sprint("web", i), 1, 1, 0, with(port))
	}
	assert.Len(t, strings.Fields(w.drain()), 20, "each is told once")
	w.snap.Release("", "unrelated")
	assert.Empty(t, w.drain())
	w.snap.Release("", "a")
	assert.Equal(t, "web0", w.drain())
	w.snap.Release("", "b")
	assert.Equal(t, "web0+ web1", w.drain())
}

func TestARefusalForALabelIsNotShared(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	port := snapshot.Constraints{HostPorts: []snapshot.HostPort{{Port: 80}}}
	require.NoError(t, w.snap.SetPod(snapshot.Pod{Name: "a", Node: "n0", Permanent: true, Constraints: &port}))
	w.push("shunned", 1, 1, 0, with(port))
	w.push("welcome", 1, 1, 0, with(port))
	w.drain()
	apart := snapshot.PodTerm{Selector: snapshot.MatchLabels(map[string]string{"app": "shunned"}), TopologyKey: "host"}
	require.NoError(t, w.snap.SetPod(snapshot.Pod{Name: "a", Node: "n0", Permanent: true, Constraints: &snapshot.Constraints{AntiAffinity: []snapshot.PodTerm{apart}}}))
	assert.Equal(t, "shunned welcome+", w.drain())
}

// The cluster never changes, and one entry stays throughout.
func TestEntriesThatAreRemovedLeaveNothingBehind(t *testing.T) {
	w := newWorld(t, 1, muster.QueueOptions{})
	w.push("stays", 1, 5, 0)
	const entries = 500
	liveAfterMore := func() int64 {
		for range entries {
			name := fmt.Sprint("job", w.pushed)
			w.push(name, 1, 1, 0, func(g *snapshot.PodGroup) {
				g.Profile, g.Topology.Required, g.Replicas[0].Template.Requests["example.com/"+name] = name, name, 1
			})
			w.drain()
			require.True(t, w.Remove("", name))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := liveAfterMore()
	assert.Less(t, liveAfterMore()-before, int64(entries*100), "less than one bucket for each")
	runtime.KeepAlive(w)
}
