// Package mirror keeps a snapshot, and the groups that wait to be scheduled, current
// with an API server. It only lists and watches: all writing is the caller's.
//
// Each event revises what depends on its object and nothing else. Objects may come
// in any order, and once all events are in, the snapshot is the one that a fresh
// start would build. [kube.Tracker] does the conversion, and gives its cost.
//
// A scheduler waits for [Mirror.Changed], decides on what [Mirror.Poll] returns,
// and passes each plan to [Mirror.Assume] before it writes to the server. The
// program in kube/examples/scheduler does so.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

// Options configure a Mirror.
type Options struct {
	// Client and Dynamic are required, and must be of the same server.
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Shared, if not nil, is the state to keep current. The caller may add what the
	// server does not know of, such as limits, and must leave the rest alone.
	Shared *snapshot.Shared
	// Quota also follows the queues of Kueue, Volcano and KAI as [kube.Tracker.Quota] does.
	Quota bool
	// Workloads also follows Jobs, JobSets and the like, as [kube.Tracker.Workloads] does.
	Workloads bool
	// KueueConfiguration, if not nil, is taken as if the server had it. A cluster keeps that
	// object in no API of its own.
	KueueConfiguration metav1.Object
	// Logger is told of objects that cannot be used. Nil is [slog.Default].
	Logger *slog.Logger
}

// A Mirror follows one cluster, from [Start] on: the zero value stays empty. It is
// safe for concurrent use.
type Mirror struct {
	shared    *snapshot.Shared
	log       *slog.Logger
	resources map[schema.GroupResource]schema.GroupVersionResource

	// Both have room for one signal, so that a burst of events is handled at once.
	arrived, changed chan struct{}

	mu      sync.Mutex // taken before that of shared
	tracker kube.Tracker
	stale   bool // the tracker has changes that shared lacks
	changes kube.Changes
	polled  map[types.NamespacedName]bool // the groups that Poll has given as pending
}

// Start finds which APIs the server has, and returns once it has read all of their
// objects. The mirror runs until ctx ends, and outlasts any outage of the server.
// It does not notice an API that is installed later.
func Start(ctx context.Context, options Options) (*Mirror, error) {
	if options.Client == nil || options.Dynamic == nil {
		return nil, errors.New("mirror: Options.Client and Options.Dynamic are required")
	}
	resources, err := discover(options.Client.Discovery(), options)
	if err != nil {
		return nil, err
	}
	m := newMirror(options)
	m.resources, m.stale = resources, options.KueueConfiguration != nil
	if options.KueueConfiguration != nil {
		if err := m.tracker.Set(options.KueueConfiguration); err != nil {
			return nil, err
		}
	}
	var synced []cache.InformerSynced
	all := informers(options, resources)
	for _, informer := range all {
		handler, err := informer.AddEventHandler(m.handler())
		err = errors.Join(err, informer.SetTransform(trim))
		if err != nil {
			return nil, err
		}
		synced = append(synced, handler.HasSynced)
	}
	for _, informer := range all {
		go informer.RunWithContext(ctx)
	}
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		return nil, ctx.Err()
	}
	m.update(func() {})
	go m.run(ctx)
	return m, nil
}

func newMirror(options Options) *Mirror {
	return &Mirror{
		tracker: kube.Tracker{Quota: options.Quota, Workloads: options.Workloads}, shared: options.Shared, log: cmp.Or(options.Logger, slog.Default()),
		arrived: make(chan struct{}, 1), changed: make(chan struct{}, 1),
	}
}

func (m *Mirror) handler() cache.ResourceEventHandler {
	set := func(object any) {
		m.receive(object, func(o metav1.Object) {
			if err := m.tracker.Set(o); err != nil {
				m.log.Warn("an object cannot be used", "error", err)
			}
		})
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    set,
		UpdateFunc: func(_, object any) { set(object) },
		DeleteFunc: func(object any) {
			// A relist leaves a tombstone for what was deleted while no watch was open.
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			m.receive(object, m.tracker.Delete)
		},
	}
}

func (m *Mirror) receive(object any, track func(metav1.Object)) {
	if o, ok := object.(metav1.Object); ok {
		m.mu.Lock()
		defer m.mu.Unlock()
		track(o)
		m.stale = true
		signal(m.arrived)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (m *Mirror) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.arrived:
			m.update(func() {})
		}
	}
}

// update runs change under the lock, with the shared state current before and after.
func (m *Mirror) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.shared == nil {
		m.shared = new(snapshot.Shared)
	}
	if m.changes == nil {
		m.changes, m.polled = kube.Changes{}, map[types.NamespacedName]bool{}
	}
	m.sync()
	change()
	m.sync()
}

func (m *Mirror) sync() {
	if !m.stale {
		return
	}
	m.stale = false
	var faults error
	_ = m.shared.Update(func(snap *snapshot.Snapshot) error {
		var changes kube.Changes
		changes, faults = m.tracker.Sync(snap)
		for name, group := range changes {
			m.changes[name] = group
			if group == nil && !m.polled[name] { // it came and went unseen
				delete(m.changes, name)
			}
		}
		return nil // a fault must not undo the other writes
	})
	if faults != nil {
		m.log.Warn("an object cannot be used", "error", faults)
	}
	signal(m.changed)
}

// Changed receives a value when [Mirror.Poll] may have something new.
func (m *Mirror) Changed() <-chan struct{} { return m.changed }

// Poll returns a fork of the present state, and the changes to pending groups that
// lead up to it from the last call. The first call returns all pending groups,
// whichever scheduler they name. The groups must not be modified.
func (m *Mirror) Poll() (snap *snapshot.Snapshot, changes kube.Changes) {
	m.update(func() {
		snap, changes, m.changes = m.shared.Fork(), m.changes, kube.Changes{}
		for name, group := range changes {
			m.polled[name] = true
			if group == nil {
				delete(m.polled, name)
			}
		}
	})
	return snap, changes
}

// Assume checks a plan against the present state, and takes it for carried out
// until the server says the same. It returns what to write to claims before
// binding. [kube.Tracker.Assume] has the details and the errors.
func (m *Mirror) Assume(plan snapshot.Plan) (reservations []kube.Reservation, err error) {
	m.update(func() {
		reservations, err = m.tracker.Assume(m.shared.Fork(), plan)
		m.stale = err == nil
	})
	return reservations, err
}

// Forget takes back what Assume assumed of some pods, because they could not be
// bound, nominated or evicted. Their group is then among the changes.
func (m *Mirror) Forget(namespace string, pods ...string) {
	m.update(func() {
		m.tracker.Forget(namespace, pods...)
		m.stale = true
	})
}

// Resource returns the version in which an optional API is watched, such as
// podgroups.scheduling.k8s.io, or false if the server lacks it.
func (m *Mirror) Resource(resource schema.GroupResource) (schema.GroupVersionResource, bool) {
	found, ok := m.resources[resource]
	return found, ok
}
