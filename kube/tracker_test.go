package kube_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/golden"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/snapshot"
)

// tracked is a tracker with all that it has said.
type tracked struct {
	*kube.Tracker
	snap    *snapshot.Snapshot
	pending kube.Changes
}

func track(objects ...metav1.Object) *tracked {
	tr := &tracked{new(kube.Tracker), new(snapshot.Snapshot), kube.Changes{}}
	_ = tr.set(objects...) // some tests give objects that cannot be used
	return tr
}

func (tr *tracked) set(objects ...metav1.Object) (err error) {
	for _, o := range objects {
		err = cmp.Or(err, tr.Set(o))
	}
	return cmp.Or(err, tr.sync())
}

func (tr *tracked) sync() error {
	changes, err := tr.Sync(tr.snap)
	maps.Copy(tr.pending, changes)
	maps.DeleteFunc(tr.pending, func(_ types.NamespacedName, g *kube.Group) bool { return g == nil })
	return err
}

func (tr *tracked) String() string {
	return describeUnordered(tr.snap, slices.Collect(maps.Values(tr.pending)))
}

func describeUnordered(snap *snapshot.Snapshot, groups []*kube.Group) string {
	var parts []string
	for _, g := range groups {
		cluster := &kube.Cluster{Snapshot: new(snapshot.Snapshot), Pending: []*kube.Group{g}}
		parts = append(parts, fmt.Sprintln(describe(cluster, nil), g.SchedulerName, g.Created, g.RunTime, g.Partial))
	}
	slices.Sort(parts)
	return describe(&kube.Cluster{Snapshot: snap}, nil) + strings.Join(parts, "")
}

func (tr *tracked) facts() map[string]string {
	facts := map[string]string{}
	for r, f := range tr.Entries() {
		if value := reflect.ValueOf(f); value.Field(0).CanInterface() {
			facts[fmt.Sprint(r)] = format(value)
		} else { // a namespace, which has no pointers
			facts[fmt.Sprint(r)] = fmt.Sprint(f)
		}
	}
	return facts
}

// objectsOf returns the objects among some manifests that an API server could hold,
// and that bear on a tracker as they do on Load.
func objectsOf(manifests string) []metav1.Object {
	return objectsOfKinds(manifests, func(kind string) bool { return slices.Contains(followedKinds, kind) })
}

func objectsOfKinds(manifests string, wanted func(kind string) bool) (objects []metav1.Object) {
	documents, _ := manifest.Documents(strings.NewReader(manifests))
	for _, document := range documents {
		decoded, _, err := unstructured.UnstructuredJSONScheme.Decode(document, nil, nil)
		var items []unstructured.Unstructured
		if list, isList := decoded.(*unstructured.UnstructuredList); err == nil && isList {
			items = list.Items
		} else if one, isOne := decoded.(*unstructured.Unstructured); err == nil && isOne {
			items = append(items, *one)
		}
		for i := range items {
			if o := &items[i]; o.GetName() != "" && wanted(o.GetKind()) {
				objects = append(objects, o)
			}
		}
	}
	return objects
}

var followedKinds = strings.Fields(`Node Pod Namespace PersistentVolume PersistentVolumeClaim StorageClass CSINode CSIDriver
	CSIStorageCapacity VolumeAttachment PriorityClass PodDisruptionBudget DeviceClass DeviceTaintRule ResourceSlice ResourceClaim Topology PodGroup CompositePodGroup`)

func identify(o metav1.Object) string {
	u, _ := o.(*unstructured.Unstructured)
	return fmt.Sprint(u.GroupVersionKind().GroupKind(), " ", cmp.Or(o.GetNamespace(), "default"), " ", o.GetName())
}

// TestTrackerDependsOnlyOnItsObjects sets and deletes the objects of golden cases at
// random. They share names, so they replace and refer to each other, and many are bad.
func TestTrackerDependsOnlyOnItsObjects(t *testing.T) {
	files, err := filepath.Glob(goldenFiles)
	require.NoError(t, err)
	all, loaded := golden.Cases(t, goldenFiles), 0
	for _, file := range files {
		cases := golden.Cases(t, file)
		for i, c := range cases {
			for seed := range uint64(4) {
				rng := rand.New(rand.NewPCG(seed, uint64(i)))
				pool := objectsOf(c.Input)
				for _, from := range [][]golden.Case{cases, cases, all}[:seed] {
					pool = append(pool, objectsOf(from[rng.IntN(len(from))].Input)...)
				}
				t.Run(fmt.Sprint(c.Title, "/", seed), func(t *testing.T) { loaded += churn(t, rng, pool) })
			}
		}
	}
	assert.Greater(t, loaded, 1000, "too few states could be compared with Load")
}

// churn returns how many of its states were compared with Load.
func churn(t *testing.T, rng *rand.Rand, pool []metav1.Object) (loaded int) {
	t.Helper()
	tr, present := track(), map[string]metav1.Object{}
	for range 6 * len(pool) {
		if o := pool[rng.IntN(len(pool))]; rng.IntN(4) == 0 {
			tr.Delete(o)
			delete(present, identify(o))
		} else {
			_ = tr.Set(o)
			present[identify(o)] = o
		}
		if rng.IntN(3) > 0 {
			continue
		}
		_ = tr.sync()
		objects := slices.Collect(maps.Values(present))
		fresh := track(objects...)
		require.Equal(t, fresh.facts(), tr.facts())
		require.Equal(t, fresh.String(), tr.String())
		awaitsClaim := strings.Contains(tr.String(), "which is yet to be made") // where Load plans from the template
		if cluster, err := kube.Load(objects...); err == nil && !awaitsClaim {
			want := describeUnordered(cluster.Snapshot, cluster.Pending)
			want = strings.ReplaceAll(want, "missing ResourceClaimTemplate", "the ResourceClaim that is to be made from template")
			require.Equal(t, want, tr.String())
			loaded++
		}
	}
	for _, o := range present {
		tr.Delete(o)
	}
	require.NoError(t, tr.sync())
	assert.Empty(t, tr.String())
	assert.Equal(t, new(kube.Tracker).Tables(), tr.Tables(), "all that is left is what an empty tracker has")
	return loaded
}

func TestTrackerContainsAFault(t *testing.T) {
	tr := track()
	err := tr.set(objectsOf(`
{apiVersion: v1, kind: Node, metadata: {name: n}, status: {allocatable: {cpu: 4, pods: 9}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: running, annotations: {muster/balanced: perhaps}},
 spec: {nodeName: n, containers: [{name: c, resources: {requests: {cpu: 3}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bad}, spec: {containers: [{name: c, resources: {requests: {cpu: -1}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: good}, spec: {containers: [{name: c}]}}
---
{apiVersion: scheduling.k8s.io/v1alpha3, kind: CompositePodGroup, metadata: {name: loop},
 spec: {parentCompositePodGroupName: loop, schedulingPolicy: {basic: {}}}}
---
{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: below},
 spec: {parentCompositePodGroupName: loop, schedulingPolicy: {gang: {minCount: 1}}}}`)...)

	require.ErrorIs(t, err, snapshot.ErrInvalid)
	assert.EqualValues(t, 1000, tr.snap.Free("n", snapshot.CPU), "a running pod keeps its room")
	require.ErrorContains(t, tr.group("pod/bad").Err, "is negative")
	require.ErrorContains(t, tr.group("below").Err, "cycle")
	assert.NoError(t, tr.group("pod/good").Err)
}

func (tr *tracked) group(name string) *kube.Group {
	return tr.pending[types.NamespacedName{Namespace: "default", Name: name}]
}

func TestTrackerDropsSelectorsThatAreNoLongerUsed(t *testing.T) {
	tr := track()
	for i := range 100 {
		require.NoError(t, tr.set(objectsOf(fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: a},
  spec: {devices: {requests: [{name: r, exactly: {deviceClassName: a, selectors: [{cel: {expression: 'device.driver == "d%d"'}}]}}]}}}`, i))...))
	}
	tables := tr.Tables()
	assert.Less(t, tables["specs"]+tables["Sources"]+tables["selectors"], 10)
	assert.Positive(t, min(tables["specs"], tables["Sources"], tables["selectors"]))
}

func TestWhatAQueueReadsOfAGroup(t *testing.T) {
	member := func(name, spec, status string) []metav1.Object {
		return objectsOf(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, ownerReferences: [{kind: DaemonSet, name: d, controller: %t}]},
  spec: {schedulerName: s, schedulingGroup: {podGroupName: g}, containers: [{name: c}], %s}, status: {%s}}`, name, name == "agent", spec, status))
	}
	tr := track(slices.Concat(
		objectsOf(`{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: g}, spec: {schedulingPolicy: {gang: {minCount: 2}}}}`),
		member("a", "activeDeadlineSeconds: 60", ""), member("b", "activeDeadlineSeconds: 90", ""))...)
	assert.Equal(t, "s 1m30s false", fmt.Sprint(tr.group("g").SchedulerName, " ", tr.group("g").RunTime, tr.group("g").Partial))

	require.NoError(t, tr.set(member("b", "activeDeadlineSeconds: 90, nodeName: n", `startTime: "2026-01-01T00:00:00Z"`)...))
	assert.True(t, tr.group("g").Partial)
	b, _ := tr.snap.Pod("default", "b")
	assert.Equal(t, "00:01:30", b.Ends.Format("15:04:05"))
	assert.False(t, b.Permanent)

	require.NoError(t, tr.set(slices.Concat(member("agent", "nodeName: n", ""), member("c", "", ""))...))
	assert.False(t, tr.group("g").Partial)
	assert.Zero(t, tr.group("g").RunTime)
	agent, _ := tr.snap.Pod("default", "agent")
	assert.True(t, agent.Permanent)
}
