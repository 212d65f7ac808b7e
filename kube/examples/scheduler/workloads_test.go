package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const oneCPU = `spec: {schedulerName: muster, containers: [{name: c, image: c, resources: {requests: {cpu: 1}}}]}`

// In these tests a pod on its own would take rack a, which is the tightest and too small for its gang.

func TestEndToEndAJobWaitsForAllItsPods(t *testing.T) {
	c := newCluster(t)
	c.StartControllers(t, "job,resourcequota")
	c.create(node("a1", "a"), node("b1", "b"), node("b2", "b"), node("b3", "b"), node("b4", "b"))
	c.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: default, name: one}, spec: {hard: {pods: 1}}}`)
	quotas := c.client.CoreV1().ResourceQuotas("default")
	c.eventually(func(collect *assert.CollectT) {
		quota, err := quotas.Get(t.Context(), "one", metav1.GetOptions{})
		require.NoError(collect, err)
		assert.NotEmpty(collect, quota.Status.Hard)
	})
	c.startScheduler()
	c.create(`{apiVersion: batch/v1, kind: Job, metadata: {namespace: default, name: train}, spec: {parallelism: 8, template: {
  metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: rack}},
  spec: {restartPolicy: Never, schedulerName: muster, containers: [{name: c, image: c, resources: {requests: {cpu: 1}}}]}}}}`)

	c.eventually(func(t *assert.CollectT) { assert.Len(t, c.pods(t, "train"), 1) })
	c.awaitEvent(c.pods(t, "train")[0].Name, "Waiting")
	assert.Empty(t, c.nodesOf(t, "train"))

	require.NoError(t, quotas.Delete(t.Context(), "one", metav1.DeleteOptions{}))
	c.awaitBound("train", "b1", "b1", "b2", "b2", "b3", "b3", "b4", "b4")
}

// exclusive is what the webhooks of JobSet and LeaderWorkerSet give a leader.
func exclusive(label, key string) string {
	return fmt.Sprintf(`affinity: {
  podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack, labelSelector: {matchLabels: {%[1]s: %[2]s}}}]},
  podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack, labelSelector: {matchExpressions: [
    {key: %[1]s, operator: Exists}, {key: %[1]s, operator: NotIn, values: [%[2]s]}]}}]}}`, label, key)
}

// The test stands in for the controller, and makes the other pods only once the leader is bound.
func TestEndToEndALeaderComesFirst(t *testing.T) {
	c := newCluster(t)
	c.create(node("a1", "a"), node("b1", "b"), node("b2", "b"), node("c1", "c"), node("c2", "c"), node("c3", "c"))
	first := c.startScheduler()

	c.create(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {namespace: default, name: train}, spec: {minMember: 4}}`,
		`{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet,
  metadata: {namespace: default, name: train, annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}},
  spec: {replicatedJobs: [{name: w, template: {spec: {parallelism: 4, completions: 4, template: {
    metadata: {labels: {scheduling.x-k8s.io/pod-group: train}}, `+oneCPU+`}}}}]}}`)
	ofJob := func(index int, spec string) string {
		return pod(fmt.Sprint("train-w-0-", index), fmt.Sprintf(`labels: {scheduling.x-k8s.io/pod-group: train, jobset.sigs.k8s.io/jobset-name: train,
  jobset.sigs.k8s.io/replicatedjob-name: w, jobset.sigs.k8s.io/job-index: "0", jobset.sigs.k8s.io/job-key: k, batch.kubernetes.io/job-completion-index: "%d"}`, index), spec)
	}
	c.create(ofJob(0, exclusive("jobset.sigs.k8s.io/job-key", "k")))
	c.eventually(func(t *assert.CollectT) { assert.Regexp(t, `^\[b\d\]$`, fmt.Sprint(c.nodesOf(t, "train"))) })

	// The room of the others is held, and a new scheduler holds it again.
	first.Kill()
	require.NoError(t, c.client.CoordinationV1().Leases("kube-system").Delete(t.Context(), "muster", metav1.DeleteOptions{}))
	c.create(pod("passer-by", "", "nodeSelector: {rack: b}"))
	c.startScheduler()
	c.awaitCondition("passer-by", corev1.PodScheduled, corev1.PodReasonUnschedulable)
	c.create(ofJob(1, "nodeSelector: {rack: b}"))
	c.eventually(func(t *assert.CollectT) { assert.Len(t, c.nodesOf(t, "train"), 2) })
	c.create(ofJob(2, "nodeSelector: {rack: b}"), ofJob(3, "nodeSelector: {rack: b}"))
	c.awaitBound("train", "b1", "b1", "b2", "b2")

	c.create(`{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet,
  metadata: {namespace: default, name: serve, annotations: {leaderworkerset.sigs.k8s.io/exclusive-topology: rack}},
  spec: {startupPolicy: LeaderReady, leaderWorkerTemplate: {size: 6, workerTemplate: {` + oneCPU + `}}}}`)
	ofGroup := func(name string, index int, spec string) string {
		return pod(name, fmt.Sprintf(`labels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/group-index: "0",
  leaderworkerset.sigs.k8s.io/group-key: k, leaderworkerset.sigs.k8s.io/worker-index: "%d"}`, index), spec)
	}
	c.create(ofGroup("serve-0", 0, exclusive("leaderworkerset.sigs.k8s.io/group-key", "k")))
	c.eventually(func(t *assert.CollectT) { assert.Regexp(t, `^\[c\d\]$`, fmt.Sprint(c.nodesOf(t, "serve"))) })
	for i := 1; i < 6; i++ {
		c.create(ofGroup(fmt.Sprint("serve-0-", i), i, "nodeSelector: {rack: c}"))
	}
	c.awaitBound("serve", "c1", "c1", "c2", "c2", "c3", "c3")
	assert.Empty(t, c.nodesOf(t, "passer-by"))
}
