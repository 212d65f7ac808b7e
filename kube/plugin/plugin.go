package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/topologyaware"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
)

// The names by which a KubeSchedulerConfiguration enables the plugins.
const (
	gangsName   = "Muster"
	devicesName = "MusterDynamicResources"
)

// Register adds the plugins Muster and MusterDynamicResources to a registry. It is an option
// of NewSchedulerCommand in k8s.io/kubernetes/cmd/kube-scheduler/app.
func Register(registry frameworkruntime.Registry) error {
	return registry.Merge(frameworkruntime.Registry{gangsName: newGangs, devicesName: newDevices})
}

// gangs is the plugin Muster. The scheduler runs one cycle at a time, so it needs no lock.
type gangs struct {
	settings
	handle   framework.Framework
	features feature.Features
	cluster  *cluster
	// histories has a *history for each group that was tried of late, by its UID.
	histories *cache.Expiring
	resumed   bool // see resume

	stockPlacements fwk.PlacementGeneratePlugin
	evictor         *preemption.Executor
}

var _ interface {
	fwk.PlacementGeneratePlugin
	fwk.PreFilterPlugin
	fwk.FilterPlugin
	fwk.PermitPlugin
	fwk.PodGroupPostFilterPlugin
	fwk.EnqueueExtensions
	fwk.SignPlugin
} = (*gangs)(nil)

func newGangs(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	if !features.EnableGenericWorkload {
		return nil, errors.New("there are no PodGroups without --feature-gates=GenericWorkload=true")
	}
	whole, ok := handle.(framework.Framework)
	if !ok {
		return nil, fmt.Errorf("the handle is a %T, and not kube-scheduler's framework", handle)
	}
	settings, err := parseSettings(args)
	if err != nil {
		return nil, err
	}
	stockPlacements, err := topologyaware.New(ctx, nil, handle, features)
	if err != nil {
		return nil, err
	}
	cluster := newCluster(handle.SharedInformerFactory().Core().V1().Pods().Lister())
	if err := cluster.watch(handle.SharedInformerFactory(), features.EnableCompositePodGroup); err != nil {
		return nil, err
	}
	registerMetrics()
	return &gangs{
		settings: settings, handle: whole, features: features, cluster: cluster, histories: cache.NewExpiring(),
		stockPlacements: stockPlacements, evictor: preemption.NewExecutor(handle, features),
	}, nil
}

func (*gangs) Name() string { return gangsName }

// EventsToRegister names none, since the queue retries every refused group after its backoff.
// It is the first call after the profile is complete, and so the place to check that.
func (g *gangs) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	if err := checkProfile(g.handle.ListPlugins()); err != nil {
		return nil, fmt.Errorf("profile %q: %w", g.handle.ProfileName(), err)
	}
	return nil, nil
}

// SignPod keeps batching on for lone pods. Members that look alike have different nodes.
func (*gangs) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	if pod.Spec.SchedulingGroup != nil {
		return nil, fwk.NewStatus(fwk.Unschedulable, "the members of a group are placed together")
	}
	return nil, nil
}

// GeneratePlacements offers the planned nodes as the only placement. It begins a group's cycle
// if TopologyAwareWorkloadScheduling is on, and is not called otherwise.
func (g *gangs) GeneratePlacements(ctx context.Context, state fwk.PodGroupCycleState, group fwk.PodGroupInfo, parent *fwk.Placement) (*fwk.GeneratePlacementsResult, *fwk.Status) {
	g.resume(ctx)
	d := decisionOf(ctx, state)
	if d == nil {
		d = g.decide(ctx, group)
		state.Write(decisionKey, d)
	}
	switch d.outcome {
	case fellBack:
		return g.stockPlacements.GeneratePlacements(ctx, state, group, parent)
	case refused, preempting:
		// The scheduler logs any other kind of error as a fault of its own.
		return nil, fwk.NewStatus(fwk.Unschedulable).WithError(&framework.FitError{
			NumAllNodes: len(parent.Nodes), Diagnosis: framework.Diagnosis{PreFilterMsg: d.message},
		})
	}
	placement := &fwk.Placement{Name: gangsName}
	for name := range d.nodes() {
		node, err := g.handle.SnapshotSharedLister().NodeInfos().Get(name)
		if err != nil {
			return nil, fwk.AsStatus(err)
		}
		placement.Nodes = append(placement.Nodes, node)
	}
	return &fwk.GeneratePlacementsResult{Placements: []*fwk.Placement{placement}}, nil
}

// PreFilter holds a member to its planned node. If the group has no decision yet, it makes one.
func (g *gangs) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	g.resume(ctx)
	if !state.IsPodGroupSchedulingCycle() {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	d := decisionOf(ctx, state.GetPodGroupSchedulingCycle())
	if d == nil {
		group, err := lookUpGroup(g.handle.SnapshotSharedLister(), pod.Namespace, *pod.Spec.SchedulingGroup.PodGroupName)
		if err != nil {
			return nil, fwk.AsStatus(err)
		}
		d = g.decide(ctx, group)
		state.GetPodGroupSchedulingCycle().Write(decisionKey, d)
	}
	switch d.outcome {
	case fellBack:
		return nil, fwk.NewStatus(fwk.Skip)
	case refused, preempting:
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, d.message)
	}
	i, planned := d.position[pod.Name]
	if !planned {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "its group starts without it: "+d.message)
	}
	state.Write(assignmentKey, &assignment{decision: d, position: i})
	return &fwk.PreFilterResult{NodeNames: sets.New(d.plan.Bindings[i].Node)}, nil
}

func (*gangs) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// lookUpGroup returns a PodGroup with its pending members. It must not be part of a composite, and
// without the topology gate none is.
func lookUpGroup(lister fwk.SharedLister, namespace, name string) (fwk.PodGroupInfo, error) {
	object, err := lister.PodGroups().Get(namespace, name)
	if err != nil {
		return nil, err
	}
	members, err := lister.PodGroupStates().Get(namespace, name)
	if err != nil {
		return nil, err
	}
	group := &framework.PodGroupInfo{Namespace: namespace, Name: name, Type: fwk.PodGroupKeyType, PodGroup: object}
	for _, pod := range members.UnscheduledPods() {
		group.UnscheduledPods = append(group.UnscheduledPods, pod)
	}
	return group, nil
}

// Filter passes only the planned node. PreFilter's answer is not enough, since the scheduler tries
// a pod's nominated node whatever that says.
func (g *gangs) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	a := assignmentOf(state)
	if a == nil {
		return nil
	}
	if node.Node().Name != a.plan.Bindings[a.position].Node {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were not planned for it by muster")
	}
	return g.countInPlanOrder(ctx, state, a, pod, node)
}

// Permit notes that the scheduler has accepted the plan. Unlike Reserve, it is not called in trials.
func (*gangs) Permit(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ string) (*fwk.Status, time.Duration) {
	if a := assignmentOf(state); a != nil {
		a.history.next = fallback{}
	}
	return nil, 0
}

// PodGroupPostFilter follows a cycle that placed no pod. It never leaves the group to the plugins after it,
// but runs them itself for a group that has fallen back, so that their trials are marked as such.
func (g *gangs) PodGroupPostFilter(ctx context.Context, state fwk.PodGroupCycleState, group fwk.PodGroupInfo, try fwk.PodGroupSchedulingFunc) (*fwk.PodGroupPostFilterResult, *fwk.Status) {
	if trialOf(ctx) != nil { // this is that second run
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	switch d := decisionOf(ctx, state); {
	case d == nil || d.outcome == fellBack: // nil if the cycle ended before any pod was tried
		return g.stockPostFilter(ctx, state, group, try)
	case d.outcome == preempting:
		return g.preempt(ctx, d, group, try)
	case d.outcome == refused:
		return g.refuse(ctx, d, group, try)
	}
	return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, planRejected.detail)
}

func (g *gangs) stockPostFilter(ctx context.Context, state fwk.PodGroupCycleState, group fwk.PodGroupInfo, try fwk.PodGroupSchedulingFunc) (*fwk.PodGroupPostFilterResult, *fwk.Status) {
	whole, ok := state.(*framework.CycleState)
	if !ok {
		return nil, fwk.AsStatus(fmt.Errorf("the state is a %T, and not kube-scheduler's", state))
	}
	result, status := g.handle.RunPodGroupPostFilterPlugins(withTrial(ctx, &decision{outcome: fellBack}), whole, group, try)
	if status.Code() == fwk.Unschedulable {
		status = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, status.Reasons()...)
	}
	return result, status
}
