package upstream

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	clientcache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/stopwatch"
)

// An Attempt is the outcome of one scheduling cycle.
type Attempt struct {
	// Bound is how many pods it would bind, and Nominated how many would wait for victims.
	Bound, Nominated int
	// Queueing is the time to admit the pods to the queue. Deciding runs from the
	// end of the snapshot's update until the first pod is assumed or reported as failed.
	Queueing, Deciding time.Duration
}

// Declare makes a gang known to the plugins, and does not queue it.
func (s *Scheduler) Declare(gang object.Gang) error {
	s.inner.Cache.AddPodGroup(gang.Group)
	for _, pod := range gang.Pods {
		s.inner.Cache.AddPodGroupMember(pod)
	}
	return s.groups().Add(gang.Group)
}

func (s *Scheduler) groups() clientcache.Store {
	return s.informers.Scheduling().V1beta1().PodGroups().Informer().GetStore()
}

// Try declares a gang, runs one scheduling cycle for it, and withdraws it.
func (s *Scheduler) Try(ctx context.Context, gang object.Gang) (Attempt, error) {
	watch, queue := stopwatch.Start(), s.inner.SchedulingQueue
	if err := s.Declare(gang); err != nil {
		return Attempt{}, err
	}
	for _, pod := range gang.Pods {
		queue.Add(ctx, pod)
	}
	queue.AddPodGroup(s.log, gang.Group)
	o := &observer{Cache: s.inner.Cache, done: queue.Done, Attempt: Attempt{Queueing: watch.Elapsed()}}

	// A gang that a plugin keeps out of the queue would make the cycle wait for ever.
	if len(queue.PodsInActiveQ()) > 0 {
		s.inner.Cache, s.inner.FailureHandler = o, o.fail
		s.inner.ScheduleOne(ctx)
		s.inner.Cache = o.Cache
	}

	for _, pod := range gang.Pods {
		queue.Delete(s.log, pod)
		s.inner.Cache.RemovePodGroupMember(pod)
	}
	queue.DeletePodGroup(s.log, gang.Group)
	s.inner.Cache.RemovePodGroup(s.log, gang.Group)
	return o.Attempt, errors.Join(o.err, s.groups().Delete(gang.Group))
}

// An observer stands in for the scheduler's cache and failure handler during one
// cycle. It notes what was decided and when, and lets none of it take effect.
type observer struct {
	cache.Cache
	Attempt
	done  func(types.UID)
	watch stopwatch.Stopwatch
	err   error
}

var errObserved = errors.New("the decision is only observed")

func (o *observer) UpdateSnapshot(log klog.Logger, snapshot *cache.Snapshot) error {
	err := o.Cache.UpdateSnapshot(log, snapshot)
	o.watch = stopwatch.Start()
	return err
}

func (o *observer) AssumePod(klog.Logger, *corev1.Pod) error {
	o.decided()
	o.Bound++
	return errObserved
}

func (o *observer) fail(_ context.Context, _ framework.Framework, pod *framework.QueuedPodInfo, status *fwk.Status, nominated *fwk.NominatingInfo, _ time.Time) {
	o.decided()
	o.done(pod.Pod.UID)
	if nominated != nil && nominated.NominatedNodeName != "" {
		o.Nominated++
	}
	if status.IsError() && !errors.Is(status.AsError(), errObserved) {
		o.err = status.AsError()
	}
}

func (o *observer) decided() {
	if o.Deciding == 0 {
		o.Deciding = o.watch.Elapsed()
	}
}
