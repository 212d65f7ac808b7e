package upstream

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Filter runs every filter for a pod on a node. The status is a success, a
// rejection or an error.
func (s *Scheduler) Filter(ctx context.Context, pod *corev1.Pod, node string) *fwk.Status {
	return s.filter(ctx, framework.NewCycleState(), pod, node)
}

func (s *Scheduler) filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	info, err := s.snapshot.Get(node)
	if err != nil {
		return fwk.AsStatus(err)
	}
	narrowed, status, _ := s.framework.RunPreFilterPlugins(ctx, state, pod)
	if !status.IsSuccess() {
		return status
	}
	if !narrowed.AllNodes() && !narrowed.NodeNames.Has(node) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "a pre-filter rules the node out")
	}
	return s.framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, info)
}

// Allocate returns what each of some unallocated claims of a pod would get on a
// node. The error says why the pod does not fit.
func (s *Scheduler) Allocate(ctx context.Context, pod *corev1.Pod, node string, claims []*resourcev1.ResourceClaim) ([]*resourcev1.AllocationResult, error) {
	state := framework.NewCycleState()
	if status := s.filter(ctx, state, pod, node); !status.IsSuccess() {
		return nil, status.AsError()
	}
	defer s.framework.RunReservePluginsUnreserve(ctx, state, pod, node)
	if status := s.framework.RunReservePluginsReserve(ctx, state, pod, node); !status.IsSuccess() {
		return nil, status.AsError()
	}
	results := make([]*resourcev1.AllocationResult, len(claims))
	for i, claim := range claims {
		results[i] = s.claims().GetPendingAllocation(claim.UID)
		if results[i] == nil {
			return nil, errors.New("nothing was allocated for " + claim.Name)
		}
	}
	return results, nil
}

// UpdateClaim replaces a claim with one of a higher resourceVersion.
func (s *Scheduler) UpdateClaim(claim *resourcev1.ResourceClaim) error {
	return s.claims().AssumeClaimAfterAPICall(claim)
}

// HoldExtended takes the devices that serve the extended resources of a pod.
func (s *Scheduler) HoldExtended(pod *corev1.Pod, result *resourcev1.AllocationResult) error {
	// By this name kube-scheduler knows that the API server has no such claim yet.
	claim := &resourcev1.ResourceClaim{Status: resourcev1.ResourceClaimStatus{Allocation: result}}
	claim.Name, claim.UID = "<extended-resources>", pod.UID
	return s.claims().SignalClaimPendingAllocation(claim.UID, claim)
}

func (s *Scheduler) claims() fwk.ResourceClaimTracker {
	return s.framework.SharedDRAManager().ResourceClaims()
}
