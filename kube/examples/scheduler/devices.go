package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube"
)

// bindingTimeout is how long a plan waits for its volumes and devices, as in kube-scheduler.
const bindingTimeout = 10 * time.Minute

// poll asks often at first and then every five seconds, through any outage of the server.
func poll(ctx context.Context, isDone wait.ConditionWithContextFunc) error {
	backoff := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 1.5, Cap: 5 * time.Second, Steps: math.MaxInt}
	return backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		done, err := isDone(ctx)
		if isPassing(err) {
			return false, nil
		}
		return done, err
	})
}

var errDeviceUnusable = errors.New("cannot be bound to")

// awaitDevices waits until the binding conditions of some claims are all true.
func (s *scheduler) awaitDevices(ctx context.Context, namespace string, claims []kube.Reservation) error {
	err := poll(ctx, func(ctx context.Context) (allReady bool, _ error) {
		allReady = true
		for _, r := range claims {
			claim, err := s.client.ResourceV1().ResourceClaims(namespace).Get(ctx, r.Claim, metav1.GetOptions{})
			if err != nil {
				return false, err
			}
			ready, err := isReady(claim)
			if claim.UID != r.UID || claim.Status.Allocation == nil {
				err = errClaimChanged
			}
			if err != nil {
				return false, fmt.Errorf("claim %q: %w", r.Claim, err)
			}
			allReady = allReady && ready
		}
		return allReady, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for devices: %w", err)
	}
	return nil
}

// isReady reports whether pods may be bound to the devices of a claim. It fails if one of them
// has a failure condition, or has not become ready in time.
func isReady(claim *resourcev1.ResourceClaim) (bool, error) {
	allocation, ready := ptr.Deref(claim.Status.Allocation, resourcev1.AllocationResult{}), true
	for _, r := range allocation.Devices.Results {
		conditions := conditionsOf(claim, &r)
		isTrue := func(name string) bool { return meta.IsStatusConditionTrue(conditions, name) }
		if i := slices.IndexFunc(r.BindingFailureConditions, isTrue); i >= 0 {
			failure := meta.FindStatusCondition(conditions, r.BindingFailureConditions[i])
			return false, fmt.Errorf("device %q %w: %s: %s", r.Device, errDeviceUnusable, failure.Type, failure.Message)
		}
		if i := slices.IndexFunc(r.BindingConditions, func(name string) bool { return !isTrue(name) }); i >= 0 {
			if since := allocation.AllocationTimestamp; since != nil && time.Since(since.Time) > bindingTimeout {
				return false, fmt.Errorf("device %q %w: %s is not true after %v", r.Device, errDeviceUnusable, r.BindingConditions[i], bindingTimeout)
			}
			ready = false
		}
	}
	return ready, nil
}

// conditionsOf returns what the driver has said of a device, or of the claim's share of it.
func conditionsOf(claim *resourcev1.ResourceClaim, r *resourcev1.DeviceRequestAllocationResult) []metav1.Condition {
	for _, d := range claim.Status.Devices {
		if d.Driver == r.Driver && d.Pool == r.Pool && d.Device == r.Device && (d.ShareID == nil || *d.ShareID == string(ptr.Deref(r.ShareID, ""))) {
			return d.Conditions
		}
	}
	return nil
}
