package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	clientcache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/muster/muster/snapshot"
)

func testPod(name, group, node string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main"}}},
	}
	if group != "" {
		pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &group}
	}
	return pod
}

// testCaches has no devices.
type testCaches struct {
	snapshot  *schedulercache.Snapshot
	nominated map[string][]fwk.PodInfo
}

func (c testCaches) SnapshotSharedLister() fwk.SharedLister         { return c.snapshot }
func (c testCaches) NominatedPodsForNode(node string) []fwk.PodInfo { return c.nominated[node] }
func (testCaches) SharedDRAManager() fwk.SharedDRAManager           { return noDevices{} }

type noDevices struct {
	fwk.SharedDRAManager
	fwk.DeviceClassLister
}

func (n noDevices) DeviceClasses() fwk.DeviceClassLister       { return n }
func (noDevices) DeviceClassResolver() fwk.DeviceClassResolver { return nil }
func (noDevices) List() ([]*resourcev1.DeviceClass, error)     { return nil, nil }

// A history of changes to the scheduler's own cache, with a cycle after every few, must leave the
// snapshot with just the nodes and pods that the cache has.
func TestClusterFollowsTheScheduler(t *testing.T) {
	metrics.Register()
	for seed := range uint64(20) {
		r, logger := rand.New(rand.NewPCG(seed, 0)), klog.Background()
		stored := clientcache.NewIndexer(clientcache.MetaNamespaceKeyFunc, nil)
		cache, c := schedulercache.New(t.Context(), nil, false, false), newCluster(corelisters.NewPodLister(stored))
		from := testCaches{snapshot: schedulercache.NewEmptySnapshot()}
		nodes, bound := map[string]*corev1.Node{}, map[string]*corev1.Pod{}
		for range 100 {
			for range r.IntN(6) {
				changeAtRandom(t, r, cache, nodes, bound)
			}
			require.NoError(t, cache.UpdateSnapshot(logger, from.snapshot))
			if r.IntN(20) == 0 {
				c.reset()
			}

			want := map[string]string{}
			for name, pod := range bound {
				if nodes[pod.Spec.NodeName] != nil {
					want[name] = "on " + pod.Spec.NodeName
				}
			}
			group := &framework.PodGroupInfo{
				Namespace: "default", Name: "train", Type: fwk.PodGroupKeyType, UnscheduledPods: []*corev1.Pod{testPod("member", "train", "")},
				PodGroup: &schedulingv1beta1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "train"}},
			}
			group.PodGroup.Spec.SchedulingPolicy.Basic = new(schedulingv1beta1.BasicSchedulingPolicy)
			wantMembers := []string{"member"}
			if name := fmt.Sprint("p", r.IntN(8)); bound[name] == nil {
				group.UnscheduledPods, wantMembers = append(group.UnscheduledPods, testPod(name, "train", "")), append(wantMembers, name)
			}
			from.nominated = map[string][]fwk.PodInfo{}
			if name, node := fmt.Sprint("p", r.IntN(8)), fmt.Sprint("n", r.IntN(4)); nodes[node] != nil && !slices.Contains(wantMembers, name) {
				pod := testPod(name, "", "")
				require.NoError(t, stored.Add(pod))
				from.nominated[node] = []fwk.PodInfo{&framework.PodInfo{Pod: &corev1.Pod{ObjectMeta: pod.ObjectMeta}}}
				want[name] = cmp.Or(want[name], "for "+node)
			}

			snap, pending, err := c.update(t.Context(), from, group)
			require.NoError(t, err)
			require.Equal(t, want, whereabouts(snap), "seed %d", seed)
			var gotNodes, gotMembers []string
			for node := range snap.Nodes() {
				gotNodes = append(gotNodes, node.Name)
				require.Equal(t, nodes[node.Name].Labels, node.Labels)
			}
			for pod := range pending.Members() {
				gotMembers = append(gotMembers, pod.Name)
			}
			require.ElementsMatch(t, slices.Collect(maps.Keys(nodes)), gotNodes)
			require.ElementsMatch(t, wantMembers, gotMembers)
		}
	}
}

func whereabouts(snap *snapshot.Snapshot) map[string]string {
	all := map[string]string{}
	for pod := range snap.Pods() {
		all[pod.Name] = "on " + pod.Node
		if pod.Node == "" {
			all[pod.Name] = "for " + pod.NominatedNode
		}
	}
	return all
}

// changeAtRandom adds, relabels or removes a node, or adds or removes a pod.
func changeAtRandom(t *testing.T, r *rand.Rand, cache schedulercache.Cache, nodes map[string]*corev1.Node, bound map[string]*corev1.Pod) {
	t.Helper()
	logger, node, pod := klog.Background(), fmt.Sprint("n", r.IntN(4)), fmt.Sprint("p", r.IntN(8))
	fresh := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: map[string]string{"rack": fmt.Sprint(r.IntN(9))}}}
	fresh.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
	switch change := r.IntN(8); {
	case nodes[node] == nil:
		nodes[node] = fresh
		cache.AddNode(logger, fresh)
	case change == 0:
		require.NoError(t, cache.RemoveNode(logger, nodes[node]))
		delete(nodes, node)
	case change == 1:
		cache.UpdateNode(logger, nodes[node], fresh)
		nodes[node] = fresh
	case bound[pod] == nil:
		bound[pod] = testPod(pod, "", node)
		require.NoError(t, cache.AddPod(logger, bound[pod]))
	default:
		require.NoError(t, cache.RemovePod(logger, bound[pod]))
		delete(bound, pod)
	}
}
