package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/kube/mirror"
	"github.com/muster/muster/profile"
	"github.com/muster/muster/snapshot"
)

// pause is how long a group sits out after the server has refused a write for it.
const pause = 5 * time.Second

// A scheduler decides one group at a time, and carries out each plan before the next, unless
// that has to wait for volumes or devices. It keeps nothing that a new start could not read from the server.
type scheduler struct {
	name    string
	client  kubernetes.Interface
	untyped dynamic.Interface
	events  record.EventRecorder
	mirror  *mirror.Mirror

	// Each plan that waits has a goroutine, which hands it back to the loop.
	waiting  sync.WaitGroup
	finished chan *attempt

	// The rest belongs to the loop.
	queue       *muster.Queue
	groups      map[types.NamespacedName]group
	pausedUntil map[types.NamespacedName]time.Time
}

// A group is a pending group, and what its pods have been told.
type group struct {
	*kube.Group
	told map[string]podStatus // by the pod's UID
}

// schedule runs a scheduler until ctx ends.
func schedule(ctx context.Context, name string, profiles *profile.Set, followed mirror.Options) error {
	client, untyped := followed.Client, followed.Dynamic
	m, err := mirror.Start(ctx, followed)
	if err != nil {
		return err
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	s := &scheduler{
		name: name, client: client, untyped: untyped, mirror: m,
		events: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: name}),
		groups: map[types.NamespacedName]group{}, pausedUntil: map[types.NamespacedName]time.Time{}, finished: make(chan *attempt),
	}
	defer s.waiting.Wait()
	s.queue = muster.NewQueue(nil, muster.QueueOptions{
		SchedulerFor: profiles.SchedulerFor,
		Compare:      s.compare,
		Admit:        func(e muster.Entry) bool { return time.Now().After(s.pausedUntil[idOf(e)]) },
	})
	slog.Info("scheduling", "schedulerName", name)
	return s.loop(ctx)
}

func (s *scheduler) loop(ctx context.Context) error {
	for ctx.Err() == nil {
		snap, changes := s.mirror.Poll()
		for id, g := range changes {
			s.track(ctx, id, g)
		}
		decision, decided, err := s.queue.Next(ctx, snap, time.Now())
		if err != nil {
			return err
		}
		if decided {
			s.act(ctx, snap, decision)
		}
		s.receive(ctx, !decided)
	}
	return ctx.Err()
}

// receive concludes a plan whose wait is over. If the scheduler is idle it waits for one, or for a change.
func (s *scheduler) receive(ctx context.Context, idle bool) {
	var timeout time.Duration
	if idle {
		timeout = pause
	}
	select {
	case a := <-s.finished:
		s.conclude(ctx, a)
	case <-ctx.Done():
	case <-s.mirror.Changed():
	case <-time.After(timeout):
	}
}

// track brings the queue into line with a change to a pending group.
func (s *scheduler) track(ctx context.Context, id types.NamespacedName, changed *kube.Group) {
	s.queue.Remove(id.Namespace, id.Name)
	if changed == nil || changed.SchedulerName != s.name {
		delete(s.groups, id)
		return
	}
	g := group{changed, s.groups[id].told}
	if g.told == nil {
		g.told = map[string]podStatus{}
	}
	s.groups[id] = g

	// A pod on its own has a group without a name, and gets one that no PodGroup has.
	named := *g.PodGroup
	named.Name = id.Name
	err := g.Err
	if err == nil {
		err = s.queue.Push(muster.Entry{Group: &named, Created: g.Created, RunTime: g.RunTime})
	}
	if err != nil {
		s.report(ctx, g, g.Outcomes(muster.Result{}, err))
	}
}

func idOf(e muster.Entry) types.NamespacedName {
	return types.NamespacedName{Namespace: e.Group.Namespace, Name: e.Group.Name}
}

// compare puts first the gangs that are bound in part, which is all the recovery
// that a crash calls for: the solver counts their running pods and adds the rest.
func (s *scheduler) compare(a, b muster.Entry) int {
	switch first, second := s.groups[idOf(a)].Partial, s.groups[idOf(b)].Partial; {
	case first && !second:
		return -1
	case second && !first:
		return +1
	}
	return cmp.Or(cmp.Compare(b.Group.PriorityInQueue(), a.Group.PriorityInQueue()), a.Created.Compare(b.Created))
}

// act carries out a decision, and tells the group's owner of it.
func (s *scheduler) act(ctx context.Context, snap *snapshot.Snapshot, d muster.Decision) {
	g := s.groups[idOf(d.Entry)]
	if len(d.Result.Plan.Bindings) == 0 {
		if d.Err == nil && d.Result.Verdict == muster.Unschedulable {
			// Devices from an attempt that was cut short may be what ties it down.
			s.release(ctx, snap, g.PodGroup)
		}
		s.report(ctx, g, g.Outcomes(d.Result, d.Err))
		return
	}
	a := newAttempt(idOf(d.Entry), g, d.Result)
	if a.reservations, a.err = s.mirror.Assume(d.Result.Plan); a.err != nil {
		_ = s.queue.Push(d.Entry) // it was valid before
		a.unbound = nil           // nothing was assumed of them
	}
	switch {
	case errors.Is(a.err, snapshot.ErrConflict): // the cluster has moved on, so decide afresh
	case a.err != nil:
		s.conclude(ctx, a)
	default:
		s.carryOut(ctx, snap, a)
	}
}

// conclude reports on an attempt. The mirror forgets whatever of it could not be
// written, which brings the group back to the queue.
func (s *scheduler) conclude(ctx context.Context, a *attempt) {
	if a.err != nil {
		now := time.Now()
		maps.DeleteFunc(s.pausedUntil, func(_ types.NamespacedName, until time.Time) bool { return until.Before(now) })
		s.pausedUntil[a.id] = now.Add(pause)
		s.mirror.Forget(a.id.Namespace, a.unboundPods()...)
	}
	s.report(ctx, a.group, a.group.Outcomes(a.result, a.err))
}
