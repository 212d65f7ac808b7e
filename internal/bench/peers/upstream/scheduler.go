// Package upstream runs kube-scheduler in process, and asks it questions that change nothing.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/muster/muster/internal/bench/peers/object"
)

// Configure silences Kubernetes' logs and turns on gang scheduling and the given
// feature gates. Both are global: call it before anything else.
func Configure(gates map[string]bool) error {
	klog.SetLoggerWithOptions(logr.Discard(), klog.ContextualLogger(true))
	return errors.Join(
		feature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{"GenericWorkload": true, "TopologyAwareWorkloadScheduling": true}),
		feature.DefaultMutableFeatureGate.SetFromMap(gates),
	)
}

// A Scheduler is kube-scheduler with its default plugins, over an API server that
// drops every write. Nodes and pods go straight to its cache, so that no call has
// to wait for a watch. It is not safe for concurrent use.
type Scheduler struct {
	inner     *scheduler.Scheduler
	framework framework.Framework
	snapshot  *cache.Snapshot
	informers informers.SharedInformerFactory
	log       klog.Logger
	deleted   deletions
}

// deletions are the objects that the scheduler has asked to delete, from any goroutine.
type deletions struct {
	mutex sync.Mutex
	names []types.NamespacedName
}

func (d *deletions) note(action clienttesting.Action) (bool, runtime.Object, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if deletion, ok := action.(clienttesting.DeleteAction); ok {
		d.names = append(d.names, types.NamespacedName{Namespace: deletion.GetNamespace(), Name: deletion.GetName()})
	}
	return true, nil, nil
}

func (d *deletions) take() (names []types.NamespacedName) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	names, d.names = d.names, nil
	return names
}

// New returns a scheduler that runs until ctx ends. The objects must have the
// defaults of the API server, and must not be modified afterwards.
func New(ctx context.Context, cluster object.Cluster) (*Scheduler, error) {
	profiles, err := bestProfiles()
	if err != nil {
		return nil, err
	}
	client := readOnlyClient(cluster.Others)
	s := &Scheduler{snapshot: cache.NewEmptySnapshot(), informers: scheduler.NewInformerFactory(client, 0, nil), log: klog.FromContext(ctx)}
	client.PrependReactor("delete", "pods", s.deleted.note)
	recorder := func(string) events.EventRecorderLogger { return &events.FakeRecorder{} }
	s.inner, err = scheduler.New(ctx, client, s.informers, nil, recorder, scheduler.WithProfiles(profiles...), scheduler.WithNodeInfoSnapshot(s.snapshot))
	if err != nil {
		return nil, fmt.Errorf("starting kube-scheduler: %w", err)
	}
	s.framework = s.inner.Profiles[corev1.DefaultSchedulerName]
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	for _, node := range cluster.Nodes {
		s.inner.Cache.AddNode(s.log, node)
	}
	for _, pod := range cluster.Pods {
		if err := s.AddPod(pod); err != nil {
			return nil, err
		}
	}
	return s, s.Refresh()
}

// bestProfiles drops the default topology spread constraints, which only rank
// nodes and turn opportunistic batching off.
func bestProfiles() ([]config.KubeSchedulerProfile, error) {
	defaults, err := latest.Default()
	if err != nil {
		return nil, err
	}
	for _, plugin := range defaults.Profiles[0].PluginConfig {
		if args, ok := plugin.Args.(*config.PodTopologySpreadArgs); ok {
			args.DefaultingType = config.ListDefaulting
		}
	}
	return defaults.Profiles, nil
}

func readOnlyClient(objects []object.Object) *fake.Clientset {
	stored := make([]runtime.Object, len(objects))
	for i, o := range objects {
		stored[i] = o
	}
	client := fake.NewSimpleClientset(stored...)
	for _, verb := range []string{"create", "update", "patch", "delete"} {
		client.PrependReactor(verb, "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
	}
	return client
}

// sync starts the informers and waits until the plugins have seen every object.
func (s *Scheduler) sync(ctx context.Context) error {
	s.informers.StartWithContext(ctx)
	if err := s.informers.WaitForCacheSyncWithContext(ctx).AsError(); err != nil {
		return err
	}
	// WaitForHandlersSync polls every 100 ms, which is too slow for thousands of
	// schedulers. With a context that has ended it looks once.
	ended, end := context.WithCancel(ctx)
	end()
	for s.inner.WaitForHandlersSync(ended) != nil && ctx.Err() == nil {
		time.Sleep(100 * time.Microsecond)
	}
	return ctx.Err()
}

// AddPod adds a pod that is bound or nominated.
func (s *Scheduler) AddPod(pod *corev1.Pod) error {
	switch {
	case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		return nil // kube-scheduler's watch leaves these out
	case pod.Spec.NodeName != "":
		return s.inner.Cache.AddPod(s.log, pod)
	}
	// A nominee holds room only while it is in the queue. A gate keeps it there.
	pod = pod.DeepCopy()
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}
	info, err := framework.NewPodInfo(pod)
	if err != nil {
		return err
	}
	if err := s.pods().Add(pod); err != nil {
		return err
	}
	s.inner.SchedulingQueue.Add(context.Background(), pod)
	s.inner.SchedulingQueue.AddNominatedPod(s.log, info, &fwk.NominatingInfo{NominatingMode: fwk.ModeNoop})
	return nil
}

// RemovePod removes a bound pod.
func (s *Scheduler) RemovePod(pod *corev1.Pod) error { return s.inner.Cache.RemovePod(s.log, pod) }

// Refresh brings the snapshot that the plugins read up to date with the pods.
func (s *Scheduler) Refresh() error { return s.inner.Cache.UpdateSnapshot(s.log, s.snapshot) }
