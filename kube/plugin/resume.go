package plugin

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// resume holds room, in the profile's first cycle, for the rest of each gang that the scheduler before this
// one bound only in part. The queue does not put those first, and any pod that came before one could strand it.
func (g *gangs) resume(ctx context.Context) {
	if g.resumed {
		return
	}
	g.resumed = true
	groups, err := g.handle.SharedInformerFactory().Scheduling().V1beta1().PodGroups().Lister().List(labels.Everything())
	for _, group := range groups {
		if g.isPartlyBound(group) {
			err = errors.Join(err, g.nominateRest(ctx, group))
		}
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Muster could not hold room for every gang that is bound in part")
	}
}

func (g *gangs) isPartlyBound(group *schedulingv1beta1.PodGroup) bool {
	gang := group.Spec.SchedulingPolicy.Gang
	members, err := g.handle.SnapshotSharedLister().PodGroupStates().Get(group.Namespace, group.Name)
	if err != nil || gang == nil || group.Spec.ParentCompositePodGroupName != nil {
		return false
	}
	bound := members.ScheduledPodsCount()
	return 0 < bound && bound < int(gang.MinCount) && int(gang.MinCount) <= members.AllPodsCount()
}

// nominateRest nominates in memory only. The gang's own cycle then binds its pods, or ends their nominations.
func (g *gangs) nominateRest(ctx context.Context, object *schedulingv1beta1.PodGroup) error {
	group, err := lookUpGroup(g.handle.SnapshotSharedLister(), object.Namespace, object.Name)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(group.GetUnscheduledPods(), func(pod *corev1.Pod) bool { return pod.Spec.SchedulerName != g.handle.ProfileName() }) {
		return nil
	}
	d, _ := g.search(ctx, group, g.historyOf(group)) // its own cycle reports a fallback
	if d == nil || d.outcome != placed {
		return nil
	}
	for _, b := range d.plan.Bindings {
		info, err := framework.NewPodInfo(d.members[b.Pod])
		if err != nil {
			return err
		}
		g.handle.AddNominatedPod(klog.FromContext(ctx), info, &fwk.NominatingInfo{NominatingMode: fwk.ModeOverride, NominatedNodeName: b.Node})
	}
	return nil
}
