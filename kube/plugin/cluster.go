package plugin

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/muster/muster/kube"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/snapshot"
)

// A cluster keeps muster's snapshot in step with the scheduler, and opens no watch of its own.
//
// Nodes, pods and devices are read from the scheduler's caches as a cycle begins. So muster sees what
// the stock filters will, with every pod that is still being bound, and has no assumptions of its own
// to undo. The other kinds come from the informers. Nothing is converted until a group is decided.
type cluster struct {
	synced []cache.InformerSynced
	pods   corelisters.PodLister

	mu      sync.Mutex // against the informers' handlers
	tracker kube.Tracker
	snap    *snapshot.Snapshot
	// latest has every object by its kind and name, and stale the names of those that tracker lacks.
	// The scheduler replaces an object and never writes it, so the same pointer is the same content.
	latest map[reflect.Type]map[types.NamespacedName]metav1.Object
	stale  map[objectKey]struct{}
	groups kube.Changes // the pending ones

	nodes   map[string]*seenNode
	unbound []*corev1.Pod // the members and nominated pods of the last cycle
	volumes []heldVolume
}

type objectKey struct {
	kind reflect.Type
	name types.NamespacedName
}

func nameOf(o metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
}

func newCluster(pods corelisters.PodLister) *cluster {
	return &cluster{
		pods: pods, snap: new(snapshot.Snapshot), latest: map[reflect.Type]map[types.NamespacedName]metav1.Object{},
		stale: map[objectKey]struct{}{}, groups: kube.Changes{}, nodes: map[string]*seenNode{},
	}
}

// watch follows the kinds that the scheduler keeps only in informers, all of which its stock plugins start anyway.
func (c *cluster) watch(factory informers.SharedInformerFactory, composites bool) error {
	core, storage := factory.Core().V1(), factory.Storage().V1()
	all := []cache.SharedIndexInformer{
		core.Namespaces().Informer(), core.PersistentVolumes().Informer(), core.PersistentVolumeClaims().Informer(),
		storage.StorageClasses().Informer(), storage.CSINodes().Informer(), storage.CSIDrivers().Informer(),
		storage.CSIStorageCapacities().Informer(), storage.VolumeAttachments().Informer(),
		factory.Policy().V1().PodDisruptionBudgets().Informer(), factory.Scheduling().V1beta1().PodGroups().Informer(),
	}
	if composites {
		all = append(all, factory.Scheduling().V1alpha3().CompositePodGroups().Informer())
	}
	locked := func(apply func(metav1.Object)) func(any) {
		return func(value any) {
			if tombstone, ok := value.(cache.DeletedFinalStateUnknown); ok {
				value = tombstone.Obj
			}
			if o, ok := value.(metav1.Object); ok {
				c.mu.Lock()
				defer c.mu.Unlock()
				apply(o)
			}
		}
	}
	set := locked(c.set)
	for _, informer := range all {
		handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: set, UpdateFunc: func(_, value any) { set(value) }, DeleteFunc: locked(c.remove),
		})
		if err != nil {
			return err
		}
		c.synced = append(c.synced, handler.HasSynced)
	}
	return nil
}

func (c *cluster) set(o metav1.Object) {
	key := objectKey{reflect.TypeOf(o), nameOf(o)}
	if c.latest[key.kind] == nil {
		c.latest[key.kind] = map[types.NamespacedName]metav1.Object{}
	}
	if c.latest[key.kind][key.name] != o {
		c.latest[key.kind][key.name], c.stale[key] = o, struct{}{}
	}
}

func (c *cluster) remove(o metav1.Object) {
	key := objectKey{reflect.TypeOf(o), nameOf(o)}
	delete(c.latest[key.kind], key.name)
	delete(c.stale, key)
	c.tracker.Delete(o)
}

// lookup returns the latest object of a kind and name, or nil.
func lookup[T metav1.Object](c *cluster, name types.NamespacedName) T {
	o, _ := c.latest[reflect.TypeFor[T]()][name].(T)
	return o
}

// pod returns one that the last update saw.
func (c *cluster) pod(namespace, name string) *corev1.Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	return lookup[*corev1.Pod](c, types.NamespacedName{Namespace: namespace, Name: name})
}

// reset has the next update convert everything afresh.
func (c *cluster) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tracker, c.snap, c.groups = kube.Tracker{}, new(snapshot.Snapshot), kube.Changes{}
	for kind, objects := range c.latest {
		for name := range objects {
			c.stale[objectKey{kind, name}] = struct{}{}
		}
	}
}

// caches are the parts of the scheduler that an update reads.
type caches interface {
	SnapshotSharedLister() fwk.SharedLister
	SharedDRAManager() fwk.SharedDRAManager
	NominatedPodsForNode(node string) []fwk.PodInfo
}

// update returns the cluster as the cycle that is under way sees it, and that cycle's group.
// It takes a glance at every node, and converts what has changed.
func (c *cluster) update(ctx context.Context, from caches, root fwk.PodGroupInfo) (*snapshot.Snapshot, *snapshot.PodGroup, error) {
	if !cache.WaitForCacheSync(ctx.Done(), c.synced...) {
		return nil, nil, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	members := root.GetUnscheduledPods()
	if err := errors.Join(c.readNodes(from, members), c.readDevices(from.SharedDRAManager(), members)); err != nil {
		return nil, nil, err
	}
	for queue := []fwk.PodGroupInfo{root}; len(queue) > 0; queue = append(queue[1:], queue[0].GetChildren()...) {
		c.set(objectOf(queue[0])) // its informer may be behind
	}
	if err := c.convert(); err != nil {
		klog.FromContext(ctx).Error(err, "Muster cannot use some objects")
	}
	key := group.Key{API: group.Native, Name: root.GetName()}
	if root.GetCompositePodGroup() != nil {
		key.API = group.Composite
	}
	pending := c.groups[types.NamespacedName{Namespace: root.GetNamespace(), Name: key.ModelName()}]
	if pending == nil {
		return nil, nil, fmt.Errorf("%s has no pod that muster could place", root.GetKey())
	}
	if pending.Err != nil {
		return nil, nil, pending.Err
	}
	snap, err := c.withHeldVolumes()
	return snap, pending.PodGroup, err
}

// convert writes all changes to the snapshot, even if it returns an error for some.
func (c *cluster) convert() error {
	var errs []error
	for key := range c.stale {
		errs = append(errs, c.tracker.Set(c.latest[key.kind][key.name]))
	}
	c.stale = map[objectKey]struct{}{} // clear would keep the room of the first, largest batch
	changes, err := c.tracker.Sync(c.snap)
	for name, pending := range changes {
		c.groups[name] = pending
		if pending == nil {
			delete(c.groups, name)
		}
	}
	return errors.Join(append(errs, err)...)
}
