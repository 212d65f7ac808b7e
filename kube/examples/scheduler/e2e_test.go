package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/controlplane"
)

const highPriority = "priorityClassName: high"

func TestEndToEndAGangIsBoundWithinOneRack(t *testing.T) {
	c := newCluster(t)
	c.startScheduler()
	c.create(strings.Replace(pod("foreign", "", ""), "muster", "other", 1))
	c.create(node("a1", "a"), node("b1", "b"), node("b2", "b"), node("c1", "c"), gangOf("train", 4, ""))

	c.awaitBound("train", "b1", "b1", "b2", "b2")
	c.awaitEvent("train-0", "Scheduled")
	assert.Empty(t, c.nodesOf(t, "foreign"))
}

func TestEndToEndAGangWaitsForANode(t *testing.T) {
	c := newCluster(t)
	c.create(node("a1", "a"), node("b1", "b"), gangOf("train", 4, ""))
	c.startScheduler()

	c.awaitCondition("train", corev1.PodScheduled, corev1.PodReasonUnschedulable)
	c.awaitEvent("train-0", "FailedScheduling")
	assert.Empty(t, c.nodesOf(t, "train"))

	c.create(node("b2", "b"))
	c.awaitBound("train", "b1", "b1", "b2", "b2")
}

// gpus publishes one small and two large ones.
func gpus(node string) string {
	return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s}, spec: {
  driver: gpu.example.com, nodeName: %[1]s, pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [
    {name: gpu-0, attributes: {large: {bool: false}}},
    {name: gpu-1, attributes: {large: {bool: true}}},
    {name: gpu-2, attributes: {large: {bool: true}}}]}}`, node)
}

func largeGPUClaim(name string) string {
	return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: default, name: %s}, spec: {devices: {requests: [
  {name: gpu, exactly: {deviceClassName: gpu, selectors: [{cel: {expression: 'device.attributes["gpu.example.com"].large'}}]}}]}}}`, name)
}

const usesOwnClaim = "resourceClaims: [{name: gpu, resourceClaimName: @}]"

func (c *cluster) claim(t require.TestingT, name string) *resourcev1.ResourceClaim {
	claim, err := c.client.ResourceV1().ResourceClaims("default").Get(c.t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return claim
}

// devicesOf checks that each of some pods has its claim, and returns their devices.
func (c *cluster) devicesOf(prefix string) (devices []string) {
	c.t.Helper()
	for _, p := range c.pods(c.t, prefix) {
		claim := c.claim(c.t, p.Name)
		assert.Equal(c.t, []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: p.Name, UID: p.UID}}, claim.Status.ReservedFor)
		assert.Contains(c.t, claim.Finalizers, resourcev1.Finalizer)
		require.NotNil(c.t, claim.Status.Allocation)
		assert.Equal(c.t, []string{p.Spec.NodeName}, claim.Status.Allocation.NodeSelector.NodeSelectorTerms[0].MatchFields[0].Values)
		for _, r := range claim.Status.Allocation.Devices.Results {
			devices = append(devices, r.Pool+"/"+r.Device)
		}
	}
	return devices
}

func TestEndToEndDevices(t *testing.T) {
	c := newCluster(t)
	c.startScheduler()
	c.create(node("a1", "a"), node("b1", "b"), node("b2", "b"), gpus("b2"))
	c.create(gangOf("train", 2, usesOwnClaim), largeGPUClaim("train-0"), largeGPUClaim("train-1"))

	c.awaitBound("train", "b2", "b2")
	assert.ElementsMatch(t, []string{"b2/gpu-1", "b2/gpu-2"}, c.devicesOf("train"))

	// The claim of a pod that has gone keeps its device, which leaves none.
	c.finish("train-0")
	c.create(largeGPUClaim("tune-0"), gangOf("tune", 1, usesOwnClaim))
	c.awaitCondition("tune", corev1.PodScheduled, corev1.PodReasonUnschedulable)
	assert.Nil(t, c.claim(t, "tune-0").Status.Allocation)

	c.create(gpus("a1"))
	c.awaitBound("tune", "a1")
	assert.Subset(t, []string{"a1/gpu-1", "a1/gpu-2"}, c.devicesOf("tune"))
}

func TestEndToEndPreemption(t *testing.T) {
	c := newCluster(t)
	c.create(node("a1", "a"), pod("low-0", "", "nodeName: a1"), pod("low-1", "", "nodeName: a1"))
	c.create(node("b1", "b"), pod("peer", "", "nodeName: b1, "+highPriority), pod("spared", "", "nodeName: b1"))
	c.create(gangOf("train", 2, highPriority))
	c.startScheduler()

	c.awaitCondition("low", corev1.DisruptionTarget, corev1.PodReasonPreemptionByScheduler)
	c.awaitCondition("train", corev1.PodScheduled, corev1.PodReasonUnschedulable)
	c.awaitEvent("low-0", "Preempted")
	for _, p := range c.pods(t, "low") {
		assert.NotNil(t, p.DeletionTimestamp, p.Name)
		assert.Equal(t, "muster: preempting to accommodate a higher priority podgroup", conditionOf(p, corev1.DisruptionTarget).Message)
		assert.EqualValues(t, 1, conditionOf(p, corev1.DisruptionTarget).ObservedGeneration)
	}
	for _, p := range c.pods(t, "train") {
		assert.Equal(t, "a1", p.Status.NominatedNodeName, p.Name)
	}

	// The room of the first victim to go is not for a passer-by.
	c.finish("low-0")
	c.create(pod("late", "", ""))
	c.awaitCondition("late", corev1.PodScheduled, corev1.PodReasonUnschedulable)
	assert.Empty(t, c.nodesOf(t, "train"))

	c.finish("low-1")
	c.awaitBound("train", "a1", "a1")
	assert.Empty(t, c.nodesOf(t, "late"))
	assert.Nil(t, c.pods(t, "spared")[0].DeletionTimestamp)
}

func isBinding(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/binding") }

func TestEndToEndAGangIsCompletedFirstAfterAKill(t *testing.T) {
	c := newCluster(t)
	c.create(node("a1", "a"), node("a2", "a"), gpus("a1"), gpus("a2"), gangOf("train", 4, usesOwnClaim))
	for i := range 4 {
		c.create(largeGPUClaim(fmt.Sprintf("train-%d", i)))
	}
	var bindings atomic.Int32
	first := c.startSchedulerBehind(func(_ http.ResponseWriter, r *http.Request) bool {
		if !isBinding(r) || bindings.Add(1) <= 2 {
			return false
		}
		_, _ = io.Copy(io.Discard, r.Body) // only then is a closed connection noticed
		<-r.Context().Done()
		return true
	})
	c.eventually(func(t *assert.CollectT) { assert.EqualValues(t, 3, bindings.Load()) })
	first.Kill()
	require.Len(t, c.nodesOf(t, "train"), 2)

	// By priority this pod would come first, and take room that the gang needs.
	c.create(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: patient}, value: 100, preemptionPolicy: Never}`)
	c.create(pod("rival", "", "priorityClassName: patient"))
	require.NoError(t, c.client.CoordinationV1().Leases("kube-system").Delete(t.Context(), "muster", metav1.DeleteOptions{}))
	c.startScheduler()

	c.awaitBound("train", "a1", "a1", "a2", "a2")
	c.awaitCondition("rival", corev1.PodScheduled, corev1.PodReasonUnschedulable)
	assert.ElementsMatch(t, []string{"a1/gpu-1", "a1/gpu-2", "a2/gpu-1", "a2/gpu-2"}, c.devicesOf("train"))
}

func TestEndToEndARefusedBindingIsTakenBack(t *testing.T) {
	c := newCluster(t)
	c.create(node("a1", "a"), gpus("a1"), largeGPUClaim("train-0"), largeGPUClaim("train-1"), gangOf("train", 2, usesOwnClaim))
	var allowed atomic.Bool
	c.startSchedulerBehind(func(w http.ResponseWriter, r *http.Request) bool {
		refused := isBinding(r) && !allowed.Load()
		if refused {
			w.WriteHeader(http.StatusForbidden)
		}
		return refused
	})
	c.awaitCondition("train", corev1.PodScheduled, corev1.PodReasonSchedulerError)
	c.eventually(func(t *assert.CollectT) { assert.Zero(t, c.claim(t, "train-0").Status) })

	allowed.Store(true)
	c.awaitBound("train", "a1", "a1")
	assert.ElementsMatch(t, []string{"a1/gpu-1", "a1/gpu-2"}, c.devicesOf("train"))
}

func TestEndToEndTheAPIServerRestarts(t *testing.T) {
	c := newCluster(t)
	c.create(node("a1", "a"), gangOf("first", 2, ""))
	c.startScheduler()
	c.awaitBound("first", "a1", "a1")
	c.create(gangOf("second", 2, ""))
	c.awaitCondition("second", corev1.PodScheduled, corev1.PodReasonUnschedulable)

	// The pods go while the server is at another address, so that no watch sees it.
	address := c.Address
	c.Server.Kill()
	c.Address = controlplane.FreeAddresses(t, 1)[0]
	c.StartServer(t)
	c.connect()
	c.finish("first-0")
	c.finish("first-1")
	c.Server.Kill()
	c.Address = address
	c.StartServer(t)
	c.connect()

	c.awaitBound("second", "a1", "a1")
	c.create(node("b1", "b"), gangOf("third", 2, ""))
	c.awaitBound("third", "b1", "b1")
}

func TestEndToEndAStandbyTakesOver(t *testing.T) {
	c := newCluster(t)
	c.create(node("a1", "a"), pod("first", "", ""))
	leader := c.startScheduler()
	c.awaitBound("first", "a1")

	var polls, others atomic.Int32
	c.startSchedulerBehind(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/leases/") {
			polls.Add(1)
		} else {
			others.Add(1)
		}
		return false
	})
	c.eventually(func(t *assert.CollectT) { assert.GreaterOrEqual(t, polls.Load(), int32(2)) })
	assert.Zero(t, others.Load(), "a standby only watches the lease")

	require.NoError(t, leader.Cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-leader.Exited:
		assert.Zero(t, leader.Cmd.ProcessState.ExitCode())
	case <-time.After(controlplane.Deadline):
		t.Fatal("the leader did not stop")
	}
	c.create(pod("second", "", ""))
	c.awaitBound("second", "a1")
}
