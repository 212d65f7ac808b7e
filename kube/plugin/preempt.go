package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/muster/muster/snapshot"
)

// evictionLag is how long a group waits for its evictions to show, before it may evict others.
const evictionLag = time.Minute

// lingers reports whether a victim's room looks taken for good: its deletion has not been seen, or
// it has gone and no controller has freed its devices yet. muster waits for a terminating pod by itself.
func lingers(snap *snapshot.Snapshot, victim snapshot.Eviction) bool {
	if pod, found := snap.Pod(victim.Namespace, victim.Pod); found && pod.UID == victim.UID {
		return pod.Node != "" && !pod.Terminating
	}
	return snap.HoldsClaims(victim.Namespace, victim.Pod)
}

// preempt evicts the victims of a plan, if the stock filters accept it without them, and nominates its pods.
func (g *gangs) preempt(ctx context.Context, d *decision, group fwk.PodGroupInfo, try fwk.PodGroupSchedulingFunc) (result *fwk.PodGroupPostFilterResult, status *fwk.Status) {
	if len(d.plan.Bindings) == 0 { // the nominations of an earlier plan stand
		return &fwk.PodGroupPostFilterResult{}, fwk.NewStatus(fwk.Success, g.explain(ctx, d, group))
	}
	if len(d.plan.Victims) > 0 {
		defer func() { metrics.WorkloadPreemptionAttempts.WithLabelValues(status.Code().String()).Inc() }()
		g.dropNominations(group)
		accepted, err := g.tryWithoutVictims(ctx, d, try)
		if err != nil {
			return nil, fwk.AsStatus(err)
		}
		if !accepted {
			d.history.next = planRejected
			return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, planRejected.detail)
		}
		if err := g.evict(ctx, group, d.plan.Victims); err != nil {
			return nil, fwk.AsStatus(err)
		}
		d.history.victims, d.history.evicted = d.plan.Victims, time.Now()
	}
	return d.nominations(group), fwk.NewStatus(fwk.Success, g.explain(ctx, d, group))
}

// nominations gives each member its planned node, and withdraws the nomination of any other.
func (d *decision) nominations(group fwk.PodGroupInfo) *fwk.PodGroupPostFilterResult {
	all := map[types.NamespacedName]*fwk.NominatingInfo{}
	for _, pod := range group.GetUnscheduledPods() {
		nomination := &fwk.NominatingInfo{NominatingMode: fwk.ModeOverride}
		if i, planned := d.position[pod.Name]; planned {
			nomination.NominatedNodeName = d.plan.Bindings[i].Node
		}
		all[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = nomination
	}
	return &fwk.PodGroupPostFilterResult{NominatingInfos: all}
}

// tryWithoutVictims takes the plan through the scheduler's cycle, on a snapshot without the pods that it waits for.
func (g *gangs) tryWithoutVictims(ctx context.Context, d *decision, try fwk.PodGroupSchedulingFunc) (accepted bool, err error) {
	snap := g.handle.MutableSnapshotSharedLister()
	if err := snap.StartMutations(); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, snap.EndMutations()) }()
	for _, e := range d.plan.WaitFor {
		if err := snap.RemovePod(klog.FromContext(ctx), g.cluster.pod(e.Namespace, e.Pod), e.Node); err != nil {
			return false, err
		}
	}
	trial := *d
	trial.outcome, trial.victimsGone = placed, true
	_, status := try(withTrial(ctx, &trial))
	return status.IsSuccess(), nil
}

// evict does to each victim what the stock preemption does: its condition, its deletion and its event.
func (g *gangs) evict(ctx context.Context, group fwk.PodGroupInfo, victims []snapshot.Eviction) error {
	metrics.WorkloadPreemptionVictims.Observe(float64(len(victims)))
	errs := make([]error, len(victims))
	g.handle.Parallelizer().Until(ctx, len(victims), func(i int) {
		pod := g.cluster.pod(victims[i].Namespace, victims[i].Pod)
		if _, err := g.evictor.PreemptPod(ctx, onNode(pod.Spec.NodeName), preemptor{group}, pod, gangsName); err != nil {
			errs[i] = fmt.Errorf("evicting %s: %w", klog.KObj(pod), err)
		}
	}, gangsName)
	return errors.Join(errs...)
}

// onNode is the preemption.Candidate of one victim, of which PreemptPod reads only the name.
type onNode string

func (n onNode) Name() string               { return string(n) }
func (onNode) Victims() *extenderv1.Victims { return &extenderv1.Victims{} }
func (onNode) NumPodGroupDisruptions() int  { return 0 }

// A preemptor is a group as a preemption.ExecutorPreemptor. The scheduler has checked that its
// members agree on their scheduler and priority.
type preemptor struct{ fwk.PodGroupInfo }

func (p preemptor) UID() types.UID        { return objectOf(p).GetUID() }
func (p preemptor) Obj() runtime.Object   { return objectOf(p) }
func (p preemptor) Type() string          { return string(p.GetType()) }
func (p preemptor) SchedulerName() string { return p.GetUnscheduledPods()[0].Spec.SchedulerName }
func (p preemptor) Priority() int32       { return corehelpers.PodPriority(p.GetUnscheduledPods()[0]) }

func (p preemptor) Pods() map[string]*corev1.Pod {
	pods := map[string]*corev1.Pod{}
	for _, pod := range p.GetUnscheduledPods() {
		pods[pod.Name] = pod
	}
	return pods
}
