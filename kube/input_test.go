package kube_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func podSpec(cpu string) corev1.PodSpec {
	limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Resources: corev1.ResourceRequirements{Limits: limits}}}}
}

func TestTypedObjectsLoadLikeManifests(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: named("p"), Spec: podSpec("2")}
	pod.Spec.PriorityClassName = "high"
	before := pod.DeepCopy()
	typed, err := kube.Load(
		pod,
		&corev1.Node{ObjectMeta: named("a"), Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{"pods": resource.MustParse("4")}}},
		&schedulingv1.PriorityClass{ObjectMeta: named("high"), Value: 7},
		&appsv1.Deployment{ObjectMeta: named("d"), Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{Spec: podSpec("1")}}},
		&corev1.ConfigMap{ObjectMeta: named("unused")},
		&unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup",
			"metadata": map[string]any{"name": "g"}, "spec": map[string]any{"minMember": 2},
		}},
	)
	require.NoError(t, err)
	assert.Equal(t, before, pod, "the caller's object was changed")
	assert.Equal(t, describe(load(`[
		{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {priorityClassName: high, containers: [{resources: {limits: {cpu: 2}}}]}},
		{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {pods: 4}}},
		{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 7},
		{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {template: {spec: {containers: [{resources: {limits: {cpu: 1}}}]}}}},
		{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}]`)), describe(typed, nil))
}

func TestReadPathWalksFolders(t *testing.T) {
	dir := t.TempDir()
	for i, name := range []string{"a.yaml", "sub/b.YML", "sub/c.json", "notes.txt", ".hidden.yaml", ".git/d.yaml"} {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n%d"}}`, i), 0o644))
	}
	var in kube.Input
	require.NoError(t, in.ReadPath(dir))
	cluster, err := in.Load()
	require.NoError(t, err)
	var names []string
	for node := range cluster.Snapshot.Nodes() {
		names = append(names, node.Name)
	}
	assert.Equal(t, []string{"n0", "n1", "n2"}, names)

	require.ErrorContains(t, in.ReadPath(t.TempDir()), "has no .yaml")
	require.ErrorIs(t, in.ReadPath(filepath.Join(dir, "absent")), os.ErrNotExist)
}

func TestReadReportsAFailedStream(t *testing.T) {
	require.EqualError(t, new(kube.Input).Read("pipe", iotest.ErrReader(iotest.ErrTimeout)), "pipe: timeout")
}

func TestNamespacesHaveTheirLabelsAndName(t *testing.T) {
	cluster, err := load(`[
		{apiVersion: v1, kind: Namespace, metadata: {name: ml, labels: {team: research}}},
		{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: undeclared}, spec: {nodeName: a}}]`)
	require.NoError(t, err)
	selects := func(key, value, namespace string) bool {
		term := snapshot.PodTerm{NamespaceSelector: snapshot.MatchLabels(map[string]string{key: value})}
		return cluster.Snapshot.Selects(term, "default", &snapshot.Pod{Namespace: namespace})
	}
	assert.True(t, selects("team", "research", "ml"))
	assert.True(t, selects(corev1.LabelMetadataName, "undeclared", "undeclared"))
	assert.False(t, selects("team", "research", "undeclared"))
}

func TestLaterNodesAndPods(t *testing.T) {
	cluster, err := load(`[
		{apiVersion: scheduling.k8s.io/v1alpha2, kind: PodGroup, metadata: {name: g}, spec: {priority: 9, schedulingPolicy: {basic: {}}}},
		{apiVersion: v1, kind: Pod, spec: {nodeName: a, schedulingGroup: {podGroupName: sliced}}, metadata: {name: s, annotations: {
			kueue.x-k8s.io/podset-slice-required-topology: rack, kueue.x-k8s.io/podset-slice-size: 1}}}]`)
	require.NoError(t, err)

	node, err := kube.Node(&corev1.Node{ObjectMeta: named("a"), Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4")}}})
	require.NoError(t, err)
	assert.Equal(t, snapshot.Node{Name: "a", Allocatable: snapshot.Resources{"cpu": 4000}}, node)

	pod := &corev1.Pod{ObjectMeta: named("p"), Spec: podSpec("1")}
	pod.Spec.NodeName, pod.Spec.SchedulingGroup = "a", &corev1.PodSchedulingGroup{PodGroupName: new("g")}
	converted, live, err := cluster.Pod(pod)
	require.NoError(t, err)
	assert.True(t, live)
	assert.Equal(t, snapshot.Pod{Namespace: "default", Name: "p", Group: "g", Priority: 9, Node: "a", Requests: snapshot.Resources{"cpu": 1000}}, converted)

	pod.Spec.SchedulingGroup.PodGroupName = new("sliced")
	_, _, err = cluster.Pod(pod)
	require.ErrorIs(t, err, snapshot.ErrUnsupported)

	pod.Status.Phase = corev1.PodSucceeded
	_, live, err = cluster.Pod(pod)
	require.NoError(t, err)
	assert.False(t, live)
}

func TestTypedPodsShareATemplateAndNothingElse(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}}
	var in kube.Input
	for i, cores := range []int64{1, 1, 2, 2, 1} { // one value, which is changed after each is added
		pod.Name, pod.Labels = "p"+strconv.Itoa(i), map[string]string{"second": strconv.FormatBool(i == 1)}
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": *resource.NewQuantity(cores, resource.DecimalSI)}
		require.NoError(t, in.Add(pod))
	}
	for range 2 {
		cluster, err := in.Load()
		require.NoError(t, err)
		var got []string
		for _, g := range cluster.Pending {
			p := g.PodGroup.Pods[0]
			got = append(got, fmt.Sprint(p.Name, " ", p.Requests["cpu"], " ", p.Labels["second"]))
		}
		assert.Equal(t, []string{"p0 1000 false", "p1 1000 true", "p2 2000 false", "p3 2000 false", "p4 1000 false"}, got)
	}
	assert.Nil(t, pod.Spec.Containers[0].Resources.Requests, "defaults go into a copy")
}
