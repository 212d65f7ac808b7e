package side

import (
	"context"
	"errors"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueuecache "sigs.k8s.io/kueue/pkg/cache/scheduler"
	"sigs.k8s.io/kueue/pkg/util/tas"
	"sigs.k8s.io/kueue/pkg/workload"

	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/scenario"
	_ "github.com/muster/muster/internal/bench/peers/side/sharedgates" // or Kueue panics at start
	"github.com/muster/muster/internal/bench/peers/stopwatch"
)

// kueueName names the one topology, flavor and queue.
const kueueName = "all"

type kueueSide struct {
	cache   *kueuecache.Cache
	podSets []kueue.PodSet // one for each role, as a Workload holds templates and not pods
}

// An emptyClient has no objects. Listing is all that Kueue's cache asks of it.
type emptyClient struct{ client.Client }

func (emptyClient) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func newKueue(ctx context.Context, s scenario.Scenario, cluster object.Cluster) (Side, error) {
	cache, log := kueuecache.New(emptyClient{}), logr.Discard()
	cache.AddOrUpdateTopology(log, &kueue.Topology{
		ObjectMeta: object.Named(kueueName),
		Spec:       kueue.TopologySpec{Levels: []kueue.TopologyLevel{{NodeLabel: object.Block}, {NodeLabel: object.Rack}, {NodeLabel: object.Host}}},
	})
	cache.AddOrUpdateResourceFlavor(log, &kueue.ResourceFlavor{
		ObjectMeta: object.Named(kueueName),
		Spec:       kueue.ResourceFlavorSpec{TopologyName: new(kueue.TopologyReference(kueueName)), NodeLabels: s.GPUNodes},
	})
	// The queue is there only because a snapshot has the topologies of its queues.
	queue := &kueue.ClusterQueue{ObjectMeta: object.Named(kueueName), Spec: kueue.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		ResourceGroups: []kueue.ResourceGroup{{
			CoveredResources: []corev1.ResourceName{object.GPU},
			Flavors:          []kueue.FlavorQuotas{{Name: kueueName, Resources: []kueue.ResourceQuota{{Name: object.GPU}}}},
		}},
	}}
	if err := cache.AddClusterQueue(logr.NewContext(ctx, log), queue); err != nil {
		return nil, err
	}
	for _, node := range cluster.Nodes {
		cache.TASCache().SyncNode(node)
	}
	k := &kueueSide{cache: cache, podSets: podSets(s)}
	return k, k.Update(ctx, scenario.Change{Started: cluster.Pods})
}

func podSets(s scenario.Scenario) (sets []kueue.PodSet) {
	topology := &kueue.PodSetTopologyRequest{Unconstrained: new(true)}
	if s.Topology != "" {
		topology = &kueue.PodSetTopologyRequest{Required: &s.Topology}
	}
	for _, role := range s.Roles {
		sets = append(sets, kueue.PodSet{
			Name: kueue.PodSetReference(role.Name), Count: int32(role.Count), TopologyRequest: topology,
			Template: corev1.PodTemplateSpec{Spec: s.Pod(role.Name, role).Spec},
		})
	}
	return sets
}

func (k *kueueSide) Schedule(ctx context.Context, gang object.Gang) (c Cycle, err error) {
	log := logr.Discard()
	pending := &kueue.Workload{ObjectMeta: gang.Group.ObjectMeta, Spec: kueue.WorkloadSpec{PodSets: k.podSets}}

	watch := stopwatch.Start()
	info := workload.NewInfo(pending)
	requests := make(kueuecache.FlavorTASRequests, len(k.podSets))
	for i, set := range info.TotalRequests {
		requests[i] = kueuecache.TASPodSetRequests{
			PodSet: &k.podSets[i], Count: set.Count, Flavor: kueueName, SinglePodRequests: set.SinglePodRequests(),
		}
	}
	c.Making = watch.Lap()

	snapshot, err := k.cache.Snapshot(logr.NewContext(ctx, log))
	if err != nil {
		return Cycle{}, err
	}
	queue := snapshot.ClusterQueue(kueueName)
	if queue == nil {
		return Cycle{}, errors.New("the ClusterQueue is not active")
	}
	c.Refreshing = watch.Lap()

	result := queue.TASFlavors[kueueName].FindTopologyAssignmentsForFlavor(requests)
	c.Deciding, c.Placed = watch.Lap(), result.Failure() == nil
	if !c.Placed {
		return c, nil
	}

	added := k.cache.AddOrUpdateWorkload(log, admitted(info, result))
	c.Applying = watch.Lap()
	if !added {
		return Cycle{}, errors.New("the cache refuses the admitted workload")
	}
	return c, k.cache.DeleteWorkload(log, workload.Key(pending))
}

// admitted returns a workload with its nodes, in the form that Kueue assumes in its cache.
func admitted(info *workload.Info, result kueuecache.TASAssignmentsResult) *kueue.Workload {
	admission := &kueue.Admission{ClusterQueue: kueueName}
	for _, set := range info.TotalRequests {
		admission.PodSetAssignments = append(admission.PodSetAssignments, kueue.PodSetAssignment{
			Name: set.Name, Count: &set.Count, ResourceUsage: set.Requests.ToResourceList(),
			Flavors:            map[corev1.ResourceName]kueue.ResourceFlavorReference{object.GPU: kueueName},
			TopologyAssignment: tas.V1Beta2From(result[set.Name].TopologyAssignment),
		})
	}
	w := info.Obj.DeepCopy()
	w.Status.Admission = admission
	w.Status.Conditions = []metav1.Condition{{Type: kueue.WorkloadQuotaReserved, Status: metav1.ConditionTrue}}
	return w
}

func (k *kueueSide) Update(_ context.Context, change scenario.Change) error {
	for _, pod := range change.Finished {
		k.cache.TASCache().DeletePodByKey(client.ObjectKeyFromObject(pod))
	}
	for _, pod := range slices.Concat(change.Bound, change.Started) {
		k.cache.TASCache().Update(pod, logr.Discard())
	}
	return nil
}
