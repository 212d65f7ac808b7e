package kube_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/internal/golden"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

// storedPod is a running pod as a cluster has it. Its arguments are its number and its controller's.
const storedPod = `{"apiVersion": "v1", "kind": "Pod",
  "metadata": {"name": "app%[2]d-%[1]d", "uid": "u%[1]d", "resourceVersion": "%[1]d", "creationTimestamp": "2026-01-01T00:00:00Z",
    "labels": {"app": "app%[2]d"}, "ownerReferences": [{"kind": "ReplicaSet", "name": "app%[2]d", "controller": true}]},
  "spec": {"nodeName": "n%[1]d", "activeDeadlineSeconds": 60, "priority": 3, "tolerations": [{"key": "a", "operator": "Exists"}],
    "containers": [{"name": "c", "image": "app:1", "env": [{"name": "A", "value": "b"}], "ports": [{"containerPort": 80, "hostPort": 80}],
      "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}, "volumeMounts": [{"name": "token-%[1]d", "mountPath": "/token"}]}],
    "volumes": [{"name": "token-%[1]d", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}]},
  "status": {"phase": "Running", "startTime": "2026-01-01T00:00:0%[3]dZ", "podIP": "10.0.0.%[1]d",
    "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:0%[3]dZ"}],
    "containerStatuses": [{"name": "c", "containerID": "id%[1]d", "allocatedResources": {"cpu": "2"}, "resources": {}}]}}`

func storedPods(count, perController int) (pods []string) {
	for i := range count {
		pods = append(pods, fmt.Sprintf(storedPod, i, i/perController, i%10))
	}
	return pods
}

func asList(items []string) string {
	return `{"apiVersion": "v1", "items": [` + strings.Join(items, ",") + `], "kind": "List"}`
}

// Objects that are added are decoded whole and converted one by one, which reading avoids.
func TestReadingLosesNothingOfAPod(t *testing.T) {
	cases := []string{asList(storedPods(6, 3))}
	for _, c := range golden.Cases(t, goldenFiles) {
		cases = append(cases, c.Input)
	}
	compared := 0
	for _, manifests := range cases {
		objects := objectsOf(manifests)
		for _, o := range slices.Clone(objects) {
			if twin := o.(*unstructured.Unstructured).DeepCopy(); twin.GetKind() == "Pod" {
				o.SetUID("first")
				twin.SetName(o.GetName() + "-twin")
				twin.SetUID("second")
				objects = append(objects, twin)
			}
		}
		text, err := json.Marshal(objects)
		require.NoError(t, err)
		if added, err := kube.Load(objects...); err == nil && len(objects) > 0 {
			assert.Equal(t, describe(added, nil), strings.ReplaceAll(describe(load(string(text))), "in.yaml: ", ""))
			compared++
		}
	}
	assert.Greater(t, compared, 100)
}

func TestPodsOfOneTemplateKeepTheirOwnLabelsAndAnnotations(t *testing.T) {
	pods := storedPods(6, 6)
	for i, metadata := range []string{
		`"labels": {"a": "1"}`, `"labels": {"a": "2"}`, `"labels": {"a": "2"}, "annotations": {"muster/draws": "{\"watts\": 1}"}`,
		`"labels": {"a": "2"}, "annotations": {"muster/draws": "{\"watts\": 2}"}`, `"labels": {}`, `"labels": {"a": "1"}`,
	} {
		pods[i] = strings.Replace(pods[i], `"labels": {"app": "app0"}`, metadata, 1)
	}
	added, err := kube.Load(objectsOf(asList(pods))...)
	require.NoError(t, err)
	read, err := load(asList(pods))
	require.NoError(t, err)
	assert.Equal(t, describe(added, nil), describe(read, nil))
	assert.Len(t, slices.Collect(read.Snapshot.Pods()), len(pods))

	_, err = load(strings.Replace(asList(pods), `{"a": "2"}`, `{"a": 2}`, 1))
	require.ErrorContains(t, err, `Pod "app0-1": metadata.labels.a: 2 is not a string`)
}

func TestPodsOfOneTemplateShareTheirMemory(t *testing.T) {
	const deployment = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d"}, "spec": {"replicas": 2, "template": {
	  "metadata": {"labels": {"a": "b", "scheduling.x-k8s.io/pod-group": "missing"}},
	  "spec": {"nodeSelector": {"a": "b"}, "containers": [{"resources": {"requests": {"cpu": 1}}}]}}}}`
	assertShared := func(a, b *snapshot.Pod) {
		t.Helper()
		assert.Same(t, a.Constraints, b.Constraints)
		assert.Equal(t, reflect.ValueOf(a.Labels).Pointer(), reflect.ValueOf(b.Labels).Pointer())
		assert.Equal(t, reflect.ValueOf(a.Requests).Pointer(), reflect.ValueOf(b.Requests).Pointer())
	}
	pods := storedPods(2, 2)
	cluster, err := load(asList(append(pods, deployment)))
	require.NoError(t, err)
	pending := cluster.Pending[0].PodGroup.Pods
	assertShared(&pending[0], &pending[1])

	tr := track(objectsOf(pods[0])...)
	require.NoError(t, tr.set(objectsOf(pods[1])...))
	for _, snap := range []*snapshot.Snapshot{cluster.Snapshot, tr.snap} {
		running := slices.Collect(snap.Pods())
		assertShared(running[0], running[1])
	}
}

func TestReadTakesAnyPieces(t *testing.T) {
	for _, manifests := range []string{asList(storedPods(2, 1)), "# YAML\n" + asList(storedPods(2, 1))} {
		var in kube.Input
		require.NoError(t, in.Read("in", iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(manifests)))))
		cluster, err := in.Load()
		require.NoError(t, err)
		assert.Len(t, slices.Collect(cluster.Snapshot.Pods()), 2)
	}
}

func TestABadCharacterHasItsLine(t *testing.T) {
	for _, bad := range []string{"\x01", "\xff"} {
		_, err := load(strings.Repeat("# é\n", 1000) + "kind: " + bad + "\n")
		require.ErrorContains(t, err, "in.yaml: line 1001: ")
	}
}

func TestAStreamThatFailsLateAddsNothing(t *testing.T) {
	node := `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}`
	for _, start := range []string{`{"items": [` + node + strings.Repeat(" ", 17<<20), "items:\n- " + node + strings.Repeat("\n#"+strings.Repeat(" ", 1<<20)+"\n- {}", 17)} {
		var in kube.Input
		require.EqualError(t, in.Read("pipe", io.MultiReader(strings.NewReader(start), iotest.ErrReader(iotest.ErrTimeout))), "pipe: timeout")
		assert.Empty(t, describe(in.Load()))
	}
}

// BenchmarkRead reads and loads running pods, of few controllers and of one each.
func BenchmarkRead(b *testing.B) {
	for _, perController := range []int{30, 1} {
		var indented bytes.Buffer
		require.NoError(b, json.Indent(&indented, []byte(asList(storedPods(30_000, perController))), "", "    "))
		b.Run(fmt.Sprint("replicas=", perController), func(b *testing.B) {
			b.SetBytes(int64(indented.Len()))
			for b.Loop() {
				_, err := load(indented.String())
				require.NoError(b, err)
			}
		})
	}
}
