package kube_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

// An operator asks how many workers would fit. Its own typed object does as well as this
// unstructured one, if its apiVersion and kind are set.
func ExampleCluster_Expand() {
	var in kube.Input
	if err := in.ReadPath("examples/cluster.yaml"); err != nil {
		log.Fatal(err)
	}
	cluster, err := in.Load()
	if err != nil {
		log.Fatal(err)
	}
	for _, workers := range []int{11, 12} {
		var job unstructured.Unstructured
		err := job.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "tune"},
			"spec": {"pytorchReplicaSpecs": {"Worker": {"replicas": %d, "template": {"spec": {"containers": [
				{"name": "pytorch", "resources": {"limits": {"nvidia.com/gpu": 8}}}]}}}}}}`, workers))
		if err != nil {
			log.Fatal(err)
		}
		trial, err := cluster.Expand(&job)
		if err != nil {
			log.Fatal(err)
		}
		result, err := muster.New(muster.Options{}).Schedule(context.Background(), trial.Snapshot, trial.Pending[0].PodGroup)
		fmt.Println(workers, result.Verdict, err)
	}
	// Output:
	// 11 Scheduled <nil>
	// 12 Unschedulable <nil>
}

func TestExpandSeesTheClusterAndLeavesItAlone(t *testing.T) {
	cluster, err := load(`
{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {pods: 9}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: agent-0}, spec: {nodeName: a}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 7}`)
	require.NoError(t, err)
	before := describe(cluster, nil)
	var daemons unstructured.Unstructured
	require.NoError(t, daemons.UnmarshalJSON([]byte(`{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"},
		"spec": {"template": {"spec": {"priorityClassName": "high", "containers": [{"name": "c"}]}}}}`)))

	trial, err := cluster.Expand(&daemons, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "b"}})
	require.NoError(t, err)
	require.Len(t, trial.Warnings, 1)
	require.ErrorContains(t, trial.Warnings[0], `Node "b": kind: has no effect`)
	require.Len(t, trial.Pending, 1)
	assert.Equal(t, "agent-daemonset-0", trial.Pending[0].Name, "the name agent-0 is taken")
	assert.EqualValues(t, 7, trial.Pending[0].PodGroup.Priority)

	result, err := muster.New(muster.Options{}).Schedule(t.Context(), trial.Snapshot, trial.Pending[0].PodGroup)
	require.NoError(t, err)
	require.Len(t, result.Plan.Bindings, 1)
	require.NoError(t, trial.Snapshot.Apply(result.Plan))
	assert.Equal(t, before, describe(cluster, nil))

	trial, err = new(kube.Cluster).Expand(&daemons)
	require.NoError(t, err)
	assert.Empty(t, trial.Pending)
	_, err = cluster.Expand(nil)
	require.ErrorIs(t, err, snapshot.ErrInvalid)
}

func TestSharedCardsHaveNoClaimToWriteAndRefuseALatePod(t *testing.T) {
	cluster, err := load(`
{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {pods: 9, nvidia.com/gpu: 2}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: half, annotations: {gpu-fraction: "0.5"}}, spec: {containers: [{name: c}]}}`)
	require.NoError(t, err)
	result, err := muster.New(muster.Options{}).Schedule(t.Context(), cluster.Snapshot, cluster.Pending[0].PodGroup)
	require.NoError(t, err)
	allocations, err := cluster.Allocations(result.Plan)
	require.NoError(t, err)
	assert.Equal(t, []kube.Allocation{{}}, allocations)

	_, _, err = cluster.Pod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "whole"}, Spec: corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{
		{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}}},
	}}})
	require.ErrorIs(t, err, snapshot.ErrUnsupported)
}

// A live scheduler can bind only pods that exist, and does not see KAI's cards.
func TestTrackerMakesNoPlaceholdersAndRefusesShares(t *testing.T) {
	pod := func(name, key, value string) *corev1.Pod {
		meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"applicationId": "pi"}, Annotations: map[string]string{key: value}}
		return &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c"}}}}
	}
	state := track(pod("driver", "yunikorn.apache.org/task-groups", `[{"name": "executor", "minMember": 2}]`), pod("half", "gpu-fraction", "0.5")).String()
	assert.Contains(t, state, "pod {Name:driver}")
	assert.NotContains(t, state, "tg-pi")
	assert.Contains(t, state, "pod {Name:half Constraints:{Unsupported:[gpuShares]}}")
}
