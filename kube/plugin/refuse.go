package plugin

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// refuse ends the cycle of a group that muster cannot place, even by evicting.
//
// The refusal is proved for muster's model, but the profile may be more lenient than that. So one that
// lasts is put to the stock plugins from time to time, in a trial that writes nothing.
func (g *gangs) refuse(ctx context.Context, d *decision, group fwk.PodGroupInfo, try fwk.PodGroupSchedulingFunc) (*fwk.PodGroupPostFilterResult, *fwk.Status) {
	if h := d.history; time.Now().After(h.recheck) {
		if !h.recheck.IsZero() {
			if _, status := try(withTrial(ctx, &decision{outcome: fellBack})); status.IsSuccess() {
				h.next = refusalOverruled
			}
		}
		h.recheck = time.Now().Add(g.recheckInterval)
	}
	reason := g.explain(ctx, d, group)
	if slices.ContainsFunc(group.GetUnscheduledPods(), func(pod *corev1.Pod) bool { return pod.Status.NominatedNodeName != "" }) {
		// Only a success can withdraw nominations, which would hold room to no purpose.
		return d.nominations(group), fwk.NewStatus(fwk.Success, reason)
	}
	return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reason)
}

// explain sees that muster's sentence reaches a group that has to wait, and each of its pods.
// It returns what the scheduler is to append to the group's condition.
func (g *gangs) explain(ctx context.Context, d *decision, group fwk.PodGroupInfo) string {
	if g.features.EnableTopologyAwareWorkloadScheduling { // all have it from GeneratePlacements
		return "as decided by muster"
	}
	// The scheduler stops at the member that costs the quorum, and tells the others only that.
	if d.history.explained != d.message {
		d.history.explained = d.message
		for _, pod := range group.GetUnscheduledPods() {
			g.warn(ctx, pod, "GroupUnschedulable", d.message)
		}
	}
	return d.message
}
