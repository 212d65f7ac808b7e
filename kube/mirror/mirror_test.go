package mirror

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

// templates are of objects with the name %[1]s, which refer to those named %[2]s
// and %[3]s, and vary with the number %[4]d.
var templates = []string{
	`{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {rack: %[2]s}}, status: {allocatable: {pods: 9, cpu: %[4]d}}}`,
	`{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {team: %[2]s}}}`,
	`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %[1]s}, value: %[4]d}`,
	`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[2]s}}}, status: {disruptionsAllowed: %[4]d}}`,
	`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s, labels: {topology.kubernetes.io/zone: %[2]s}}}`,
	`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s}, spec: {volumeName: %[2]s}}`,
	`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: %[1]s}, spec: {extendedResourceName: example.com/%[2]s}}`,
	`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s},
	  spec: {driver: d, nodeName: %[2]s, pool: {name: %[3]s, generation: %[4]d, resourceSliceCount: 1}, devices: [{name: a}, {name: b}]}}`,
	`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: %[1]s}, spec: {devices: {requests: [{name: r, exactly: {deviceClassName: %[2]s}}]}}}`,
	`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: %[1]s}, spec: {minMember: %[4]d}}`,
	`{apiVersion: scheduling.k8s.io/v1alpha2, kind: PodGroup, metadata: {name: %[1]s},
	  spec: {schedulingPolicy: {gang: {minCount: %[4]d}}, priorityClassName: %[2]s, disruptionMode: PodGroup}}`,
	`{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: %[1]s},
	  spec: {schedulingPolicy: {basic: {}}, parentCompositePodGroupName: %[2]s, resourceClaims: [{name: c, resourceClaimName: %[3]s}]}}`,
	`{apiVersion: scheduling.k8s.io/v1alpha3, kind: CompositePodGroup, metadata: {name: %[1]s},
	  spec: {schedulingPolicy: {gang: {minGroupCount: 1}}, priority: %[4]d}}`,
	`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s1, labels: {app: %[3]s}}, spec: {nodeName: %[2]s, priorityClassName: %[3]s, ` + container + `}}`,
	`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s1}, spec: {priority: 9, ` + container + `}, status: {nominatedNodeName: %[2]s}}`,
	`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s2, labels: {scheduling.x-k8s.io/pod-group: %[2]s}}, spec: {priority: 5, ` + container + `}}`,
	`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s2}, spec: {nodeName: %[2]s, schedulingGroup: {podGroupName: %[3]s}, ` + container + `}}`,
	`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s3},
	  spec: {schedulingGroup: {podGroupName: %[2]s}, resourceClaims: [{name: c, resourceClaimName: %[3]s}], ` + container + `}}`,
	`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s3}, spec: {resourceClaims: [{name: c, resourceClaimName: %[2]s}], ` + container + `}}`,
	`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s4}, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: %[2]s}}], ` + container + `}}`,
	`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s4}, spec: {nodeName: %[2]s, ` + container + `}, status: {phase: Succeeded}}`,
}

const container = `containers: [{name: c, resources: {requests: {cpu: 1}}}]`

var names = []string{"a", "b", "c"}

func parse(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	text, err := yaml.ToJSON([]byte("---\n" + manifest)) // a brace alone would pass for JSON
	require.NoError(t, err)
	object := new(unstructured.Unstructured)
	require.NoError(t, object.UnmarshalJSON(text))
	return object
}

// A view is all that can be read of a snapshot of such objects, and its groups.
type view struct {
	Entries []any
	Groups  map[string]*kube.Group
}

func viewOf(snap *snapshot.Snapshot, groups []*kube.Group) view {
	v := view{[]any{slices.Collect(snap.Nodes()), slices.Collect(snap.Pods()), slices.Collect(snap.DisruptionBudgets("default"))}, map[string]*kube.Group{}}
	for _, name := range names {
		claim, _ := snap.Claim("default", name)
		class, _ := snap.DeviceClassFor("example.com/" + name)
		device, _ := snap.Device(snapshot.DeviceID{Driver: "d", Pool: name, Device: "a"})
		term := snapshot.PodTerm{NamespaceSelector: snapshot.MatchLabels(map[string]string{"team": name})}
		v.Entries = append(v.Entries, claim, class, device, snap.Free(name, snapshot.CPU), snap.Selects(term, "other", &snapshot.Pod{Namespace: "default"}))
	}
	for _, g := range groups {
		v.Groups[g.PodGroup.Name+" "+g.Name] = g
	}
	return v
}

// A follower is a mirror and the groups that it has reported.
type follower struct {
	*Mirror
	pending kube.Changes
}

func (f follower) poll() (*snapshot.Snapshot, []*kube.Group) {
	snap, changes := f.Poll()
	maps.Copy(f.pending, changes)
	groups := slices.DeleteFunc(slices.Collect(maps.Values(f.pending)), func(g *kube.Group) bool { return g == nil })
	slices.SortFunc(groups, func(a, b *kube.Group) int {
		return slices.Compare([]string{a.PodGroup.Name, a.Name}, []string{b.PodGroup.Name, b.Name})
	})
	return snap, groups
}

// commit commits the plan of some group, and returns the pods that it bears on.
func (f follower) commit(t *testing.T, rng *rand.Rand) (pods []string) {
	t.Helper()
	snap, groups := f.poll()
	if len(groups) == 0 {
		return nil
	}
	result, err := muster.New(muster.Options{}).Schedule(t.Context(), snap, groups[rng.IntN(len(groups))].PodGroup)
	require.NoError(t, err)
	if result.Verdict != muster.Scheduled {
		return nil
	}
	_, err = f.Assume(result.Plan)
	require.NoError(t, err)
	snap, _ = f.poll()
	for _, b := range result.Plan.Bindings {
		pod, found := snap.Pod("default", b.Pod)
		require.True(t, found)
		require.Contains(t, []string{pod.Node, pod.NominatedNode}, b.Node)
		pods = append(pods, b.Pod)
	}
	for _, victim := range result.Plan.Victims {
		pods = append(pods, victim.Pod)
	}
	return pods
}

func TestAfterAnyEventsTheMirrorEqualsAFreshSnapshot(t *testing.T) {
	committed := 0
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 0))
		name := func() string { return names[rng.IntN(len(names))] }
		f := follower{newMirror(Options{Logger: slog.New(slog.DiscardHandler)}), kube.Changes{}}
		handler, server := f.handler(), map[string]metav1.Object{}
		var assumed []string
		for step := range 400 {
			object := parse(t, fmt.Sprintf(templates[rng.IntN(len(templates))], name(), name(), name(), 1+rng.IntN(3)))
			key := fmt.Sprint(object.GroupVersionKind().GroupKind(), object.GetName())
			switch rng.IntN(12) {
			case 0:
				handler.OnDelete(object)
				delete(server, key)
			case 1:
				handler.OnDelete(cache.DeletedFinalStateUnknown{Key: object.GetName(), Obj: object})
				delete(server, key)
			case 2, 3:
				assumed = append(assumed, f.commit(t, rng)...)
			default:
				handler.OnAdd(object, false)
				server[key] = object
			}
			if rng.IntN(10) > 0 {
				continue
			}
			f.Forget("default", assumed...)
			committed, assumed = committed+len(assumed), nil
			fresh, err := kube.Load(slices.Collect(maps.Values(server))...)
			require.NoError(t, err)
			require.Equal(t, viewOf(fresh.Snapshot, fresh.Pending), viewOf(f.poll()), "seed %d, step %d", seed, step)
		}
	}
	assert.Greater(t, committed, 100, "too few plans were committed to test anything")
}

func TestARelistGivesAQueueNothingToRetry(t *testing.T) {
	m, rng := newMirror(Options{}), rand.New(rand.NewPCG(1, 0))
	objects := []*unstructured.Unstructured{parse(t, `{apiVersion: v1, kind: Pod, metadata: {name: vast}, spec: {containers: [{resources: {requests: {cpu: 99}}}]}}`)}
	for _, template := range templates {
		objects = append(objects, parse(t, fmt.Sprintf(template, "a", "a", "a", 1+rng.IntN(3))))
	}
	list := func() (*snapshot.Snapshot, kube.Changes) {
		for _, object := range objects {
			m.handler().OnUpdate(object, object)
		}
		return m.Poll()
	}
	snap, changes := list()
	queue := muster.NewQueue(nil, muster.QueueOptions{})
	for id, g := range changes {
		if id.Name == "pod/vast" {
			require.NoError(t, queue.Push(muster.Entry{Group: g.PodGroup}))
		}
	}
	decision, _, err := queue.Next(t.Context(), snap, time.Time{})
	require.NoError(t, err)
	require.Equal(t, muster.Unschedulable, decision.Result.Verdict)

	snap, changes = list()
	assert.Empty(t, changes)
	_, retried, err := queue.Next(t.Context(), snap, time.Time{})
	require.NoError(t, err)
	assert.False(t, retried)
}

func TestStartReadsWhatTheServerHas(t *testing.T) {
	groups := schema.GroupVersionResource{Group: "scheduling.k8s.io", Version: "v1beta1", Resource: "podgroups"}
	untyped := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(),
		parse(t, `{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {namespace: default, name: g}, spec: {schedulingPolicy: {gang: {minCount: 2}}}}`))
	client := fake.NewClientset(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}})
	client.Resources = []*metav1.APIResourceList{
		{GroupVersion: "scheduling.k8s.io/v1", APIResources: []metav1.APIResource{{Name: "priorityclasses"}}},
		{GroupVersion: "scheduling.k8s.io/v1beta1", APIResources: []metav1.APIResource{{Name: "podgroups"}, {Name: "podgroups/status"}}},
		{GroupVersion: "scheduling.k8s.io/v1alpha3", APIResources: []metav1.APIResource{{Name: "podgroups"}}},
		{GroupVersion: "resource.k8s.io/v1beta1", APIResources: []metav1.APIResource{{Name: "resourceslices"}}},
	}
	shared := new(snapshot.Shared)
	m, err := Start(t.Context(), Options{Client: client, Dynamic: untyped, Shared: shared})
	require.NoError(t, err)

	assert.Equal(t, map[schema.GroupResource]schema.GroupVersionResource{groups.GroupResource(): groups}, m.resources)
	_, found := shared.Fork().Node("n")
	assert.True(t, found)
	<-m.Changed()
	_, pending := follower{m, kube.Changes{}}.poll()
	require.Len(t, pending, 1)
	assert.Equal(t, 2, pending[0].PodGroup.MinCount)

	_, err = Start(t.Context(), Options{Client: client})
	assert.Error(t, err)
}

func TestAGroupThatComesAndGoesUnseenLeavesNoChange(t *testing.T) {
	m, pod := newMirror(Options{}), parse(t, `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {`+container+`}}`)
	for _, seen := range []bool{false, true, false} {
		m.handler().OnAdd(pod, false)
		m.update(func() {})
		if seen {
			m.Poll()
		}
		m.handler().OnDelete(pod)
		_, changes := m.Poll()
		assert.Equal(t, seen, len(changes) == 1)
		assert.Empty(t, m.polled)
	}
}
