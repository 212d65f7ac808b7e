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
	"sigs.k8s.io/kueue/pkg/resources"

	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/scenario"
	_ "github.com/muster/muster/internal/bench/peers/side/sharedgates" // or Kueue panics at start
	"github.com/muster/muster/internal/bench/peers/stopwatch"
)

// kueueName names the one topology, flavor and queue.
const kueueName = "all"

type kueueSide struct {
	scenario scenario.Scenario
	cache    *kueuecache.Cache
	snapshot *kueuecache.TASFlavorSnapshot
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
		Spec:       kueue.ResourceFlavorSpec{TopologyName: new(kueue.TopologyReference(kueueName))},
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
	k := &kueueSide{scenario: s, cache: cache}
	return k, k.Update(ctx, scenario.Change{Started: cluster.Pods})
}

// Decide asks for one PodSet for each role, as a Workload of Kueue holds templates
// and not pods.
func (k *kueueSide) Decide(context.Context, object.Gang) (Decision, error) {
	watch := stopwatch.Start()
	topology := &kueue.PodSetTopologyRequest{Unconstrained: new(true)}
	if k.scenario.Topology != "" {
		topology = &kueue.PodSetTopologyRequest{Required: &k.scenario.Topology}
	}
	var requests kueuecache.FlavorTASRequests
	for _, role := range k.scenario.Roles {
		set := &kueue.PodSet{Name: kueue.PodSetReference(role.Name), Count: int32(role.Count), TopologyRequest: topology}
		requests = append(requests, kueuecache.TASPodSetRequests{
			PodSet: set, Count: set.Count, Flavor: kueueName, SinglePodRequests: resources.NewRequests(role.Requests),
		})
	}
	preparing := watch.Elapsed()
	watch = stopwatch.Start()
	result := k.snapshot.FindTopologyAssignmentsForFlavor(requests)
	deciding := watch.Elapsed()
	return Decision{Placed: result.Failure() == nil, Preparing: preparing, Deciding: deciding}, nil
}

// Update ends with a new snapshot, which Kueue takes in every cycle.
func (k *kueueSide) Update(ctx context.Context, change scenario.Change) error {
	for _, pod := range change.Finished {
		k.cache.TASCache().DeletePodByKey(client.ObjectKeyFromObject(pod))
	}
	for _, pod := range slices.Concat(change.Bound, change.Started) {
		k.cache.TASCache().Update(pod, logr.Discard())
	}
	snapshot, err := k.cache.Snapshot(logr.NewContext(ctx, logr.Discard()))
	if err != nil {
		return err
	}
	queue := snapshot.ClusterQueue(kueueName)
	if queue == nil {
		return errors.New("the ClusterQueue is not active")
	}
	k.snapshot = queue.TASFlavors[kueueName]
	return nil
}
