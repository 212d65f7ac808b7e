package plugin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// countInPlanOrder makes the filters after this one count the members that come before a pod in the
// plan, and no others. A plan is valid in its own order, but the scheduler goes by arrival: a worker would
// be refused for its affinity to a leader that was made after it.
//
// It costs time in proportion to the group, so it is done only for a pod on which the order bears.
func (g *gangs) countInPlanOrder(ctx context.Context, state fwk.CycleState, a *assignment, pod *corev1.Pod, own fwk.NodeInfo) *fwk.Status {
	if a.inPlanOrder || !dependsOnOrder(pod) {
		return nil
	}
	a.inPlanOrder = true
	for i, b := range a.plan.Bindings {
		node := own // which may be a copy, with the pods that are nominated to it
		if b.Node != own.Node().Name {
			var err error
			node, err = g.handle.SnapshotSharedLister().NodeInfos().Get(b.Node)
			if err != nil {
				return fwk.AsStatus(err)
			}
		}
		member := a.members[b.Pod]
		at := slices.IndexFunc(node.GetPods(), func(p fwk.PodInfo) bool { return p.GetPod().UID == member.UID })
		var status *fwk.Status
		switch counted := at >= 0; {
		case counted && i > a.position:
			status = g.handle.RunPreFilterExtensionRemovePod(ctx, state, pod, node.GetPods()[at], node)
		case !counted && i < a.position:
			info, err := framework.NewPodInfo(member)
			if err != nil {
				return fwk.AsStatus(err)
			}
			status = g.handle.RunPreFilterExtensionAddPod(ctx, state, pod, info, node)
		}
		if !status.IsSuccess() {
			return status
		}
	}
	return nil
}

// dependsOnOrder reports whether a pod has a rule that it may pass after some pods and fail before them.
func dependsOnOrder(pod *corev1.Pod) bool {
	return len(fwk.GetPodAffinityTerms(pod.Spec.Affinity)) > 0 ||
		slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable == corev1.DoNotSchedule
		})
}
