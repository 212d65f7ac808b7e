package main

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func conditionOf(pod corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func TestEndToEndPodConditions(t *testing.T) {
	const member = "labels: {scheduling.x-k8s.io/pod-group: big}, annotations: {kueue.x-k8s.io/podset-required-topology: rack}"
	c := newCluster(t)
	scheduled := func(t require.TestingT, name string) corev1.PodCondition {
		return conditionOf(c.pods(t, name)[0], corev1.PodScheduled)
	}
	c.create(node("a1", "a"), gangOf("big", 3, ""), pod("gated", member, "schedulingGates: [{name: example.com/hold}]"),
		pod("no-volume", "", "volumes: [{name: v, persistentVolumeClaim: {claimName: absent}}]"),
		pod("no-claim", "", "resourceClaims: [{name: gpu, resourceClaimName: absent}]"))
	c.create(node("b1", "b"), gangOf("half", 2, "nodeSelector: {rack: b}"))
	long := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	_, err := c.client.CoreV1().Pods("default").Patch(t.Context(), "big-0", types.StrategicMergePatchType,
		[]byte(`{"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Earlier", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`),
		metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	first := c.startSchedulerBehind(func(w http.ResponseWriter, r *http.Request) bool {
		refused := strings.HasSuffix(r.URL.Path, "/half-1/binding")
		if refused {
			w.WriteHeader(http.StatusForbidden)
		}
		return refused
	})

	c.awaitCondition("big", corev1.PodScheduled, corev1.PodReasonUnschedulable)
	c.awaitCondition("no-volume", corev1.PodScheduled, corev1.PodReasonUnschedulable)
	c.awaitCondition("half-1", corev1.PodScheduled, corev1.PodReasonSchedulerError)
	c.awaitEvent("no-claim", "Waiting")
	assert.Equal(t, long, scheduled(t, "big-0").LastTransitionTime.UTC(), "its status has not changed")
	assert.EqualValues(t, 1, scheduled(t, "big-0").ObservedGeneration)
	assert.Equal(t, corev1.PodReasonSchedulingGated, scheduled(t, "gated").Reason)
	assert.Zero(t, scheduled(t, "no-claim"))
	assert.Equal(t, corev1.ConditionTrue, scheduled(t, "half-0").Status, "it was bound before the failure")

	// A new scheduler finds nothing to write.
	first.Kill()
	require.NoError(t, c.client.CoordinationV1().Leases("kube-system").Delete(t.Context(), "muster", metav1.DeleteOptions{}))
	var reads, patches atomic.Int32
	c.startSchedulerBehind(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/pods/no-volume") && r.Method == http.MethodGet {
			reads.Add(1)
		} else if strings.Contains(r.URL.Path, "/pods/no-volume") {
			patches.Add(1)
		}
		return false
	})
	c.eventually(func(t *assert.CollectT) { assert.Positive(t, reads.Load()) })
	c.create(node("c1", "c"), pod("after", "", "nodeSelector: {rack: c}"))
	c.awaitBound("after", "c1")
	assert.Zero(t, patches.Load())
}
