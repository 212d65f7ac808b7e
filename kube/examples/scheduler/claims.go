package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

var errClaimChanged = errors.New("it has changed since the plan was made")

// reserve writes the devices and the consumers of each claim, which a kubelet expects to find
// as soon as a pod is bound. It returns those whose devices are not ready, whoever allocated them.
func (s *scheduler) reserve(ctx context.Context, namespace string, reservations []kube.Reservation) (unready []kube.Reservation, err error) {
	for _, r := range reservations {
		var ready bool
		err := s.updateClaim(ctx, namespace, r.Claim, func(claim *resourcev1.ResourceClaim) error {
			switch status := &claim.Status; {
			case claim.UID != r.UID, claim.DeletionTimestamp != nil, status.Allocation == nil && r.Allocation == nil:
				return errClaimChanged
			case status.Allocation == nil:
				status.Allocation = r.Allocation.DeepCopy()
				status.Allocation.AllocationTimestamp = new(metav1.Now()) // which cannot be added later
			case r.Allocation != nil && !slices.EqualFunc(status.Allocation.Devices.Results, r.Allocation.Devices.Results, isSameDevice):
				return errClaimChanged
			}
			for _, pod := range r.Pods {
				if !slices.Contains(claim.Status.ReservedFor, pod) {
					claim.Status.ReservedFor = append(claim.Status.ReservedFor, pod)
				}
			}
			ready, _ = isReady(claim) // the wait reports a failure
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("reserving claim %q: %w", r.Claim, err)
		}
		if !ready {
			unready = append(unready, r)
		}
	}
	return unready, nil
}

// isSameDevice passes over the fields that a server drops unless it has their features.
func isSameDevice(a, b resourcev1.DeviceRequestAllocationResult) bool {
	return a.Request == b.Request && a.Driver == b.Driver && a.Pool == b.Pool && a.Device == b.Device && ptr.Equal(a.ShareID, b.ShareID)
}

// unreserve takes pods off a claim, and frees its devices if they were its last. An allocation
// without the finalizer is not a scheduler's, and stays unless it has failed.
func (s *scheduler) unreserve(ctx context.Context, namespace, name string, pods []string) {
	err := s.updateClaim(ctx, namespace, name, func(claim *resourcev1.ResourceClaim) error {
		before := len(claim.Status.ReservedFor)
		claim.Status.ReservedFor = slices.DeleteFunc(claim.Status.ReservedFor, func(c resourcev1.ResourceClaimConsumerReference) bool {
			return c.APIGroup == "" && c.Resource == "pods" && slices.Contains(pods, c.Name)
		})
		_, failure := isReady(claim)
		if before > 0 && len(claim.Status.ReservedFor) == 0 && (failure != nil || slices.Contains(claim.Finalizers, resourcev1.Finalizer)) {
			claim.Status = resourcev1.ResourceClaimStatus{}
		}
		return nil
	})
	if err != nil && !apierrors.IsNotFound(err) {
		slog.Warn("a claim could not be released", "namespace", namespace, "claim", name, "error", err)
	}
}

// release takes the pending pods of a group off the claims that are reserved for them.
func (s *scheduler) release(ctx context.Context, snap *snapshot.Snapshot, g *snapshot.PodGroup) {
	holders := map[string][]string{}
	for pod := range g.Members() {
		for _, entry := range pod.Claims {
			if claim := snap.ClaimOf(g.Namespace, g, pod.Name, entry).Claim; claim != nil && slices.Contains(claim.Pods, pod.Name) {
				holders[claim.Name] = append(holders[claim.Name], pod.Name)
			}
		}
	}
	for claim, pods := range holders {
		s.unreserve(ctx, g.Namespace, claim, pods)
	}
	for _, subgroup := range g.Subgroups {
		s.release(ctx, snap, subgroup)
	}
}

// updateClaim writes what change does to the status of a claim, if anything.
func (s *scheduler) updateClaim(ctx context.Context, namespace, name string, change func(*resourcev1.ResourceClaim) error) error {
	claims := s.client.ResourceV1().ResourceClaims(namespace)
	update := func() error {
		claim, err := claims.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		changed := claim.DeepCopy()
		if err := change(changed); err != nil || equality.Semantic.DeepEqual(claim.Status, changed.Status) {
			return err
		}
		// The finalizer keeps a claim from being deleted while its devices are in use. It also has a controller
		// free them after their last pod, so it must not be added to an allocation that another has made.
		if claim.Status.Allocation == nil && changed.Status.Allocation != nil && !slices.Contains(claim.Finalizers, resourcev1.Finalizer) {
			claim.Finalizers = append(claim.Finalizers, resourcev1.Finalizer)
			claim, err = claims.Update(ctx, claim, metav1.UpdateOptions{})
			if err != nil {
				return err
			}
		}
		claim.Status = changed.Status
		_, err = claims.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
		return err
	}
	return persist(ctx, func() error { return retry.RetryOnConflict(retry.DefaultRetry, update) })
}
