package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// attachedGPUs publishes devices that are ready only once a driver says so.
func attachedGPUs(node string) string {
	return strings.ReplaceAll(gpus(node), "attributes:", "bindingConditions: [Attached], bindingFailureConditions: [Broken], attributes:")
}

func (c *cluster) updateClaim(name string, change func(*resourcev1.ResourceClaimStatus)) {
	c.t.Helper()
	claim := c.claim(c.t, name)
	change(&claim.Status)
	_, err := c.client.ResourceV1().ResourceClaims("default").UpdateStatus(c.t.Context(), claim, metav1.UpdateOptions{})
	require.NoError(c.t, err)
}

// setDeviceCondition is what a driver does.
func (c *cluster) setDeviceCondition(claim, condition string) {
	c.t.Helper()
	c.updateClaim(claim, func(status *resourcev1.ResourceClaimStatus) {
		r := status.Allocation.Devices.Results[0]
		status.Devices = []resourcev1.AllocatedDeviceStatus{{Driver: r.Driver, Pool: r.Pool, Device: r.Device, Conditions: []metav1.Condition{
			{Type: condition, Status: metav1.ConditionTrue, Reason: "Test", Message: "said the driver", LastTransitionTime: metav1.Now()},
		}}}
	})
}

// allocateElsewhere makes a claim as another program would allocate it, without the finalizer.
func (c *cluster) allocateElsewhere(claim, node string, at *metav1.Time) {
	c.t.Helper()
	c.create(largeGPUClaim(claim))
	r := resourcev1.DeviceRequestAllocationResult{Request: "gpu", Driver: "gpu.example.com", Pool: node, Device: "gpu-1"}
	r.BindingConditions, r.BindingFailureConditions = []string{"Attached"}, []string{"Broken"}
	c.updateClaim(claim, func(status *resourcev1.ResourceClaimStatus) {
		status.Allocation = &resourcev1.AllocationResult{AllocationTimestamp: at}
		status.Allocation.Devices.Results = append(status.Allocation.Devices.Results, r)
	})
}

func TestEndToEndClaims(t *testing.T) {
	c := newCluster(t, "--feature-gates", "DRADeviceBindingConditions=true")
	var refuses atomic.Bool
	c.startSchedulerBehind(func(w http.ResponseWriter, r *http.Request) bool {
		refused := isBinding(r) && refuses.Load()
		if refused {
			w.WriteHeader(http.StatusForbidden)
		}
		return refused
	})
	// Each case has a rack of its own.
	in := func(t *testing.T, rack string) (*cluster, string) {
		t.Helper()
		own := *c
		own.t = t
		own.create(node(rack, rack))
		return &own, fmt.Sprintf("nodeSelector: {rack: %s}, %s", rack, usesOwnClaim)
	}

	t.Run("a gang waits for all its devices, and holds up no other", func(t *testing.T) {
		c, spec := in(t, "a")
		c.create(attachedGPUs("a"), largeGPUClaim("train-0"), largeGPUClaim("train-1"), gangOf("train", 2, spec))
		c.awaitEvent("train-1", "BindingConditionsPending")
		assert.NotNil(t, c.claim(t, "train-0").Status.Allocation.AllocationTimestamp)

		c.setDeviceCondition("train-0", "Attached")
		c.create(node("z", "z"), pod("other", "", ""))
		c.awaitBound("other", "z")
		assert.Empty(t, c.nodesOf(t, "train"))

		// One that fails frees all, and they are allocated afresh.
		c.setDeviceCondition("train-1", "Broken")
		c.awaitCondition("train", corev1.PodScheduled, corev1.PodReasonSchedulerError)
		assert.Contains(t, conditionOf(c.pods(t, "train")[0], corev1.PodScheduled).Message, "cannot be bound to: Broken: said the driver")
		for _, name := range []string{"train-0", "train-1"} {
			c.eventually(func(t *assert.CollectT) { assert.NotNil(t, c.claim(t, name).Status.Allocation) })
			assert.Empty(t, c.claim(t, name).Status.Devices)
			c.setDeviceCondition(name, "Attached")
		}
		c.awaitBound("train", "a", "a")
		assert.ElementsMatch(t, []string{"a/gpu-1", "a/gpu-2"}, c.devicesOf("train"))
	})

	t.Run("the allocation of another is waited for, and never made ours", func(t *testing.T) {
		c, spec := in(t, "b")
		c.allocateElsewhere("theirs-0", "b", nil)
		theirs := c.claim(t, "theirs-0").Status.Allocation
		refuses.Store(true)
		c.create(attachedGPUs("b"), gangOf("theirs", 1, spec))
		c.awaitEvent("theirs-0", "BindingConditionsPending")

		c.setDeviceCondition("theirs-0", "Attached")
		c.awaitCondition("theirs", corev1.PodScheduled, corev1.PodReasonSchedulerError)
		refuses.Store(false)
		c.awaitBound("theirs", "b")
		claim := c.claim(t, "theirs-0")
		assert.Equal(t, theirs, claim.Status.Allocation)
		assert.Len(t, claim.Status.ReservedFor, 1)
		assert.Empty(t, claim.Finalizers)
	})

	t.Run("an allocation that has timed out is replaced", func(t *testing.T) {
		c, spec := in(t, "c")
		c.allocateElsewhere("late-0", "c", &metav1.Time{Time: time.Now().Add(-bindingTimeout - time.Minute)})
		c.create(gpus("c"), gangOf("late", 1, spec))
		c.awaitBound("late", "c")
		assert.Empty(t, c.claim(t, "late-0").Status.Allocation.Devices.Results[0].BindingConditions)
	})
}
