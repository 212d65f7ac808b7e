package muster_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/snapshot"
)

var commits = flag.Int64("commits", 3000, "number of commits that the concurrent schedulers make")

const (
	arenaNodes = 24
	nodeGPUs   = 8
	nodeCards  = 2
)

// An arena is a shared cluster that schedulers fill, empty and take nodes from.
type arena struct {
	*snapshot.Shared
	commits, conflicts atomic.Int64
}

func arenaNode(i int) snapshot.Node {
	return snapshot.Node{
		Name: fmt.Sprint("n", i), Labels: map[string]string{"rack": fmt.Sprint(i / 4)},
		Allocatable: snapshot.Resources{"gpu": nodeGPUs, snapshot.Pods: 20},
	}
}

func TestEightSchedulersNeverOvercommit(t *testing.T) {
	a := &arena{Shared: new(snapshot.Shared)}
	require.NoError(t, a.Update(func(snap *snapshot.Snapshot) (err error) {
		for i := range arenaNodes {
			node := arenaNode(i)
			cards := snapshot.Slice{Name: node.Name, Driver: "cards", Pool: node.Name, Reach: snapshot.Reach{Node: node.Name}}
			for card := range nodeCards {
				cards.Devices = append(cards.Devices, snapshot.Device{Name: fmt.Sprint(card)})
			}
			err = errors.Join(err, snap.SetNode(node), snap.SetSlice(cards))
		}
		return err
	}))
	scheduler := muster.New(muster.Options{})
	var wg sync.WaitGroup
	for id := range uint64(8) {
		wg.Add(1)
		go func() {
			defer wg.Done()
			assert.NoError(t, a.play(scheduler, id))
		}()
	}
	wg.Wait()
	require.NoError(t, audit(a.Fork()))
	t.Logf("%d commits, %d conflicts", a.commits.Load(), a.conflicts.Load())
}

func (a *arena) play(scheduler *muster.Scheduler, id uint64) error {
	random, card := rand.New(rand.NewPCG(id, 0)), &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{{Name: "card"}}}
	var running []snapshot.Plan
	for turn := 0; a.commits.Load() < *commits; turn++ {
		name, pods := fmt.Sprint("g", id, ".", turn), 1+random.IntN(4)
		template := snapshot.Pod{Name: name, Requests: snapshot.Resources{"gpu": 1 + random.Int64N(4)}}
		if random.IntN(2) == 0 {
			template.Claims = []snapshot.ClaimRef{{Name: "card", Spec: card}}
		}
		snap := a.Fork()
		result, err := scheduler.Schedule(context.Background(), snap, &snapshot.PodGroup{
			Name: name, MinCount: pods, Topology: snapshot.Topology{Required: "rack"}, Replicas: []snapshot.Replicas{{Template: template, Count: pods}},
		})
		if err == nil && turn%8 == 0 {
			err = audit(snap)
		}
		// Ending jobs between planning and committing makes sure that plans overlap.
		if err == nil && len(running) > random.IntN(6) {
			err, running = a.churn(running[0], random), running[1:]
		}
		if err != nil {
			return err
		}
		switch err := a.Commit(result.Plan); {
		case errors.Is(err, snapshot.ErrConflict):
			a.conflicts.Add(1)
		case err != nil:
			return err
		case result.Verdict == muster.Scheduled:
			running = append(running, result.Plan)
			a.commits.Add(1)
		}
	}
	return nil
}

// churn ends a job, and takes a node away or brings it back.
func (a *arena) churn(ended snapshot.Plan, random *rand.Rand) error {
	return a.Update(func(snap *snapshot.Snapshot) error {
		for _, b := range ended.Bindings {
			snap.Release("", b.Pod)
		}
		node := arenaNode(random.IntN(arenaNodes))
		if random.IntN(8) == 0 {
			snap.RemoveNode(node.Name)
			return nil
		}
		return snap.SetNode(node)
	})
}

// audit adds up what the pods hold, and trusts no ledger.
func audit(snap *snapshot.Snapshot) error {
	gpus, members, holders := map[string]int64{}, map[string]int{}, map[snapshot.DeviceID]string{}
	for pod := range snap.Pods() {
		members[pod.Group]++
		if gpus[pod.Node] += pod.Requests["gpu"]; gpus[pod.Node] > nodeGPUs {
			return fmt.Errorf("%s is overcommitted", pod.Node)
		}
		if len(pod.Claims) == 0 {
			continue
		}
		claim, ok := snap.Claim("", pod.Name+"/card")
		if !ok || holders[claim.Allocation.Devices[0].DeviceID] != "" {
			return fmt.Errorf("%s has no card of its own", pod.Name)
		}
		holders[claim.Allocation.Devices[0].DeviceID] = pod.Name
	}
	for pod := range snap.Pods() {
		if members[pod.Group] != pod.GroupMinCount {
			return fmt.Errorf("%s is placed in part", pod.Group)
		}
	}
	return nil
}

func TestOnlyARelatedChangeConflicts(t *testing.T) {
	shared := snapshot.NewShared(oneTaken(t))
	result, err := muster.New(muster.Options{}).Schedule(context.Background(), shared.Fork(), urgent(1))
	require.NoError(t, err)
	add := func(pod snapshot.Pod, failure error) error {
		return shared.Update(func(snap *snapshot.Snapshot) error { return errors.Join(snap.SetPod(pod), failure) })
	}
	rival := snapshot.Pod{Name: "rival", Node: "free", Requests: snapshot.Resources{"slot": 1}}

	require.NoError(t, add(snapshot.Pod{Name: "unrelated", Node: "free"}, nil))
	require.ErrorIs(t, add(rival, assert.AnError), assert.AnError)
	require.NoError(t, snapshot.NewShared(shared.Fork()).Commit(result.Plan))

	require.NoError(t, add(rival, nil))
	err = shared.Commit(result.Plan)
	require.ErrorIs(t, err, snapshot.ErrConflict)
	require.ErrorContains(t, err, `node "free": it asks for 1 of "slot" and 0 is free`)
}
