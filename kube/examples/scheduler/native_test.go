package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/muster/muster/kube"
	"github.com/muster/muster/kube/internal/controlplane"
	"github.com/muster/muster/kube/mirror"
)

func typed[T any](t *testing.T, manifest string) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(controlplane.Parse(t, manifest)[0].Object, object))
	return object
}

// TestNativePodGroups uses fakes, since no one API server has both versions.
func TestNativePodGroups(t *testing.T) {
	for version, conditionType := range map[string]string{"v1alpha2": "PodGroupScheduled", "v1beta1": "PodGroupInitiallyScheduled"} {
		t.Run(version, func(t *testing.T) {
			resource := schema.GroupVersionResource{Group: "scheduling.k8s.io", Version: version, Resource: "podgroups"}
			untyped := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{resource: "PodGroupList"})
			client := fake.NewClientset(typed[corev1.Node](t, node("a1", "a")), typed[corev1.Node](t, node("b1", "b")), typed[corev1.Node](t, node("b2", "b")))
			client.Resources = []*metav1.APIResourceList{{GroupVersion: resource.GroupVersion().String(), APIResources: []metav1.APIResource{{Name: resource.Resource}}}}
			for name, size := range map[string]int{"fits": 4, "huge": 5} {
				require.NoError(t, untyped.Tracker().Create(resource, controlplane.Parse(t, fmt.Sprintf(`{apiVersion: %s, kind: PodGroup,
  metadata: {namespace: default, name: %s, annotations: {muster/profile: even}},
  spec: {schedulingPolicy: {gang: {minCount: %d}}, schedulingConstraints: {topology: [{key: rack}]}}}`, resource.GroupVersion(), name, size))[0], "default"))
				for i := range size {
					member := fmt.Sprintf("%s-%d", name, i)
					require.NoError(t, client.Tracker().Add(typed[corev1.Pod](t, pod(member, "uid: "+member, "schedulingGroup: {podGroupName: "+name+"}"))))
				}
			}
			// It has the name of a PodGroup, and is no member of it.
			require.NoError(t, client.Tracker().Add(typed[corev1.Pod](t, pod("huge", "uid: huge", "nodeSelector: {rack: a}"))))
			bound := recordBindings(client)
			runScheduler(t, mirror.Options{Client: client, Dynamic: untyped})

			require.EventuallyWithT(t, func(collect *assert.CollectT) {
				for name, want := range map[string]string{"fits": "True Scheduled", "huge": "False Unschedulable"} {
					stored, err := untyped.Resource(resource).Namespace("default").Get(t.Context(), name, metav1.GetOptions{})
					require.NoError(collect, err)
					var group kube.PodGroup
					require.NoError(collect, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &group))
					require.Len(collect, group.Status.Conditions, 1)
					c := group.Status.Conditions[0]
					assert.Equal(collect, conditionType+" "+want, fmt.Sprintf("%s %s %s", c.Type, c.Status, c.Reason))
				}
				assert.Equal(collect, map[string]int{"a1": 1, "b1": 2, "b2": 2}, bound())
			}, controlplane.Deadline, controlplane.Tick)
		})
	}
}

func TestQuotaKeepsAPodWaiting(t *testing.T) {
	queues := schema.GroupVersionResource{Group: "scheduling.volcano.sh", Version: "v1beta1", Resource: "queues"}
	untyped := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{queues: "QueueList"})
	capped := func(cpus int) runtime.Object {
		return controlplane.Parse(t, fmt.Sprintf(`{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: team}, spec: {capability: {cpu: %d}}}`, cpus))[0]
	}
	require.NoError(t, untyped.Tracker().Create(queues, capped(1), ""))
	client := fake.NewClientset(typed[corev1.Node](t, node("a1", "a")))
	client.Resources = []*metav1.APIResourceList{{GroupVersion: queues.GroupVersion().String(), APIResources: []metav1.APIResource{{Name: queues.Resource}}}}
	for _, name := range []string{"first", "second"} {
		require.NoError(t, client.Tracker().Add(typed[corev1.Pod](t, pod(name, "uid: "+name+", annotations: {scheduling.volcano.sh/queue-name: team}", ""))))
	}
	var told atomic.Bool
	client.PrependReactor("create", "events", func(action clienttesting.Action) (bool, runtime.Object, error) {
		event := action.(clienttesting.CreateAction).GetObject().(*corev1.Event)
		told.CompareAndSwap(false, strings.Contains(event.Message, `the queue "volcano/team" has 0 cpu available`))
		return true, event, nil
	})
	bound := recordBindings(client)
	runScheduler(t, mirror.Options{Client: client, Dynamic: untyped, Quota: true})

	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		assert.True(collect, told.Load())
		assert.Equal(collect, map[string]int{"a1": 1}, bound())
	}, controlplane.Deadline, controlplane.Tick)

	require.NoError(t, untyped.Tracker().Update(queues, capped(2), ""))
	require.EventuallyWithT(t, func(collect *assert.CollectT) { assert.Equal(collect, map[string]int{"a1": 2}, bound()) }, controlplane.Deadline, controlplane.Tick)
}

// recordBindings counts bindings by node. No event ever confirms them, so the
// scheduler has only its assumptions to keep it from binding a pod again.
func recordBindings(client *fake.Clientset) func() map[string]int {
	var mu sync.Mutex
	counts := map[string]int{}
	client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		binding := action.(clienttesting.CreateAction).GetObject().(*corev1.Binding)
		mu.Lock()
		defer mu.Unlock()
		counts[binding.Target.Name]++
		return true, binding, nil
	})
	return func() map[string]int {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(counts)
	}
}

func runScheduler(t *testing.T, followed mirror.Options) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "profiles.yaml")
	require.NoError(t, os.WriteFile(path, []byte("version: 1\nprofiles: [{name: even, scorers: [{name: spread}]}]"), 0o600))
	profiles, err := readProfiles(path)
	require.NoError(t, err)
	done := make(chan error)
	go func() {
		done <- schedule(t.Context(), "muster", profiles, followed)
	}()
	t.Cleanup(func() { assert.ErrorIs(t, <-done, context.Canceled) })
}
