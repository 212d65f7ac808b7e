package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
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

// A scheduler decides one group at a time, and carries out each plan before the
// next. It keeps nothing that a new start could not read from the server.
type scheduler struct {
	name    string
	client  kubernetes.Interface
	untyped dynamic.Interface
	events  record.EventRecorder

	mirror *mirror.Mirror
	queue  *muster.Queue
	groups map[types.NamespacedName]*group
}

// A group is a pending group, and what has been done about it.
type group struct {
	*kube.Group
	notBefore time.Time
	told      map[string]podStatus // by the pod's UID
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
		groups: map[types.NamespacedName]*group{},
	}
	s.queue = muster.NewQueue(nil, muster.QueueOptions{
		SchedulerFor: profiles.SchedulerFor,
		Compare:      s.compare,
		Admit:        func(e muster.Entry) bool { return time.Now().After(s.groupOf(e).notBefore) },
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
			continue
		}
		select {
		case <-ctx.Done():
		case <-s.mirror.Changed():
		case <-time.After(pause):
		}
	}
	return ctx.Err()
}

// track brings the queue into line with a change to a pending group.
func (s *scheduler) track(ctx context.Context, id types.NamespacedName, changed *kube.Group) {
	s.queue.Remove(id.Namespace, id.Name)
	if changed == nil || changed.SchedulerName != s.name {
		delete(s.groups, id)
		return
	}
	g := cmp.Or(s.groups[id], &group{told: map[string]podStatus{}})
	g.Group, s.groups[id] = changed, g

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

func (s *scheduler) groupOf(e muster.Entry) *group {
	return s.groups[types.NamespacedName{Namespace: e.Group.Namespace, Name: e.Group.Name}]
}

// compare puts first the gangs that are bound in part, which is all the recovery
// that a crash calls for: the solver counts their running pods and adds the rest.
func (s *scheduler) compare(a, b muster.Entry) int {
	switch first, second := s.groupOf(a).Partial, s.groupOf(b).Partial; {
	case first && !second:
		return -1
	case second && !first:
		return +1
	}
	return cmp.Or(cmp.Compare(b.Group.PriorityInQueue(), a.Group.PriorityInQueue()), a.Created.Compare(b.Created))
}

// act carries out a decision, and tells the group's owner of it.
func (s *scheduler) act(ctx context.Context, snap *snapshot.Snapshot, d muster.Decision) {
	g, err := s.groupOf(d.Entry), d.Err
	switch {
	case len(d.Result.Plan.Bindings) > 0:
		err = s.carryOut(ctx, snap, d.Result.Plan)
	case d.Result.Verdict == muster.Unschedulable:
		// Devices from an attempt that was cut short may be what ties it down.
		s.release(ctx, snap, g.PodGroup)
	}
	if err != nil && d.Err == nil {
		_ = s.queue.Push(d.Entry) // it was valid before
		if errors.Is(err, snapshot.ErrConflict) {
			return // the cluster has moved on, so decide afresh
		}
		g.notBefore = time.Now().Add(pause)
	}
	s.report(ctx, g, g.Outcomes(d.Result, err))
}
