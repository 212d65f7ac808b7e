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
	"github.com/muster/muster/snapshot"
)

// An Attempt is the outcome of one scheduling cycle.
type Attempt struct {
	// Bound is how many pods it would bind, and Nominated how many would wait for victims.
	Bound, Nominated int
	// Bindings has the nodes of both, and Victims the pods that it deleted during the cycle.
	Bindings []snapshot.Binding
	Victims  []types.NamespacedName
	// Queueing is the time to admit the pods to the queue. Deciding runs from the
	// end of the snapshot's update until the first pod is assumed or reported as failed.
	Queueing, Deciding time.Duration
	// Assuming is the time to add the bound pods to the cache. Refreshing is the time
	// to carry them into the snapshot, which the next cycle would begin with.
	Assuming, Refreshing time.Duration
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

func (s *Scheduler) pods() clientcache.Store {
	return s.informers.Core().V1().Pods().Informer().GetStore()
}

// Try runs one scheduling cycle for a gang or a lone pod, and takes back its result.
func (s *Scheduler) Try(ctx context.Context, gang object.Gang) (Attempt, error) {
	if gang.Group == nil { // preemption reads a lone pod again from the informer
		if err := s.pods().Add(gang.Pods[0]); err != nil {
			return Attempt{}, err
		}
	}
	watch := stopwatch.Start()
	if err := s.enqueue(ctx, gang); err != nil {
		return Attempt{}, err
	}
	o := &observer{Cache: s.inner.Cache, done: s.inner.SchedulingQueue.Done, Attempt: Attempt{Queueing: watch.Elapsed()}}

	// A gang that a plugin keeps out of the queue would make the cycle wait for ever.
	if len(s.inner.SchedulingQueue.PodsInActiveQ()) > 0 {
		s.inner.Cache, s.inner.FailureHandler = o, o.fail
		s.inner.ScheduleOne(ctx)
		s.inner.Cache = o.Cache
	}

	o.Victims = s.deleted.take()

	watch = stopwatch.Start()
	err := s.Refresh()
	o.Refreshing, o.Bound = watch.Elapsed(), len(o.assumed)

	for _, pod := range o.assumed {
		err = errors.Join(err, s.inner.Cache.ForgetPod(s.log, pod))
	}
	return o.Attempt, errors.Join(o.err, err, s.Refresh(), s.withdraw(gang))
}

func (s *Scheduler) enqueue(ctx context.Context, gang object.Gang) error {
	if gang.Group == nil {
		s.inner.SchedulingQueue.Add(ctx, gang.Pods[0])
		return nil
	}
	if err := s.Declare(gang); err != nil {
		return err
	}
	for _, pod := range gang.Pods {
		s.inner.SchedulingQueue.Add(ctx, pod)
	}
	s.inner.SchedulingQueue.AddPodGroup(s.log, gang.Group)
	return nil
}

func (s *Scheduler) withdraw(gang object.Gang) error {
	if gang.Group == nil {
		s.inner.SchedulingQueue.Delete(s.log, gang.Pods[0])
		return s.pods().Delete(gang.Pods[0])
	}
	for _, pod := range gang.Pods {
		s.inner.SchedulingQueue.Delete(s.log, pod)
		s.inner.Cache.RemovePodGroupMember(pod)
	}
	s.inner.SchedulingQueue.DeletePodGroup(s.log, gang.Group)
	s.inner.Cache.RemovePodGroup(s.log, gang.Group)
	return s.groups().Delete(gang.Group)
}

// An observer stands in for the scheduler's cache and failure handler during one
// cycle. It notes what was decided and when, and stops each pod once it is assumed, so
// that none is bound.
type observer struct {
	cache.Cache
	Attempt
	assumed []*corev1.Pod
	done    func(types.UID)
	watch   stopwatch.Stopwatch
	err     error
}

var errObserved = errors.New("the decision is only observed")

func (o *observer) UpdateSnapshot(log klog.Logger, into *cache.Snapshot) error {
	err := o.Cache.UpdateSnapshot(log, into)
	o.watch = stopwatch.Start()
	return err
}

func (o *observer) AssumePod(log klog.Logger, pod *corev1.Pod) error {
	o.decided()
	watch := stopwatch.Start()
	if err := o.Cache.AssumePod(log, pod); err != nil {
		return err
	}
	o.Assuming, o.assumed = o.Assuming+watch.Elapsed(), append(o.assumed, pod)
	o.Bindings = append(o.Bindings, snapshot.Binding{Pod: pod.Name, Node: pod.Spec.NodeName})
	return errObserved
}

func (o *observer) fail(_ context.Context, _ framework.Framework, pod *framework.QueuedPodInfo, status *fwk.Status, nominated *fwk.NominatingInfo, _ time.Time) {
	o.decided()
	o.done(pod.Pod.UID)
	if nominated != nil && nominated.NominatedNodeName != "" {
		o.Nominated++
		o.Bindings = append(o.Bindings, snapshot.Binding{Pod: pod.Pod.Name, Node: nominated.NominatedNodeName})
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
