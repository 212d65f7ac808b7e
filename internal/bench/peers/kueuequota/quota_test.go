package kueuequota

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueuecache "sigs.k8s.io/kueue/pkg/cache/scheduler"
	"sigs.k8s.io/kueue/pkg/resources"
	"sigs.k8s.io/kueue/pkg/workload"

	"github.com/muster/muster/snapshot"
)

var seeds = flag.Uint64("seeds", 200, "number of random forests")

var (
	flavors       = []string{"fast", "slow"}
	resourceNames = []corev1.ResourceName{"example.com/gpu", corev1.ResourceMemory}
)

// An emptyClient has no objects. Listing is all that Kueue's cache asks of it.
type emptyClient struct{ client.Client }

func (emptyClient) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

// A pair is one random forest in Kueue's cache and in a snapshot.
type pair struct {
	*rand.Rand
	t       *testing.T
	ctx     context.Context
	cache   *kueuecache.Cache
	snap    *snapshot.Snapshot
	leaves  []string
	running []*kueue.Workload
}

// quotas returns the same random ones in both forms. A root has no limits, as Kueue's webhook insists.
func (p *pair) quotas(name, parent string) (snapshot.Queue, []kueue.ResourceGroup, *kueue.FairSharing) {
	weight := []float64{1, 1, 2, 0.5, 3, 0}[p.IntN(6)]
	queue, group := snapshot.Queue{Name: name, Parent: parent, Weight: &weight}, kueue.ResourceGroup{CoveredResources: resourceNames}
	limit := func(most int64) (*int64, *resource.Quantity) {
		if parent == "" || p.IntN(3) > 0 {
			return nil, nil
		}
		amount := p.Int64N(most + 1)
		return &amount, resource.NewQuantity(amount, resource.DecimalSI)
	}
	for _, flavor := range flavors[:1+p.IntN(2)] {
		ours, theirs := snapshot.FlavorQuota{Flavor: flavor, Resources: map[string]snapshot.Quota{}}, kueue.FlavorQuotas{Name: kueue.ResourceFlavorReference(flavor)}
		for _, name := range resourceNames {
			q := snapshot.Quota{Nominal: p.Int64N(3) * p.Int64N(9)}
			r := kueue.ResourceQuota{Name: name, NominalQuota: *resource.NewQuantity(q.Nominal, resource.DecimalSI)}
			q.Borrow, r.BorrowingLimit = limit(10)
			q.Lend, r.LendingLimit = limit(q.Nominal)
			ours.Resources[string(name)], theirs.Resources = q, append(theirs.Resources, r)
		}
		queue.Flavors, group.Flavors = append(queue.Flavors, ours), append(group.Flavors, theirs)
	}
	return queue, []kueue.ResourceGroup{group}, &kueue.FairSharing{Weight: resource.NewMilliQuantity(int64(1000*weight), resource.DecimalSI)}
}

func (p *pair) grow() {
	for _, name := range flavors {
		p.cache.AddOrUpdateResourceFlavor(logr.Discard(), &kueue.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	parents := []string{""}
	for i := range 1 + p.IntN(5) {
		name, parent := fmt.Sprint("cohort-", i), parents[p.IntN(len(parents))]
		queue, groups, sharing := p.quotas(name, parent)
		require.NoError(p.t, p.snap.SetQueue(queue))
		spec := kueue.CohortSpec{ParentName: kueue.CohortReference(parent), ResourceGroups: groups, FairSharing: sharing}
		require.NoError(p.t, p.cache.AddOrUpdateCohort(&kueue.Cohort{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}))
		parents = append(parents, name)
	}
	for i := range 2 + p.IntN(7) {
		name, parent := fmt.Sprint("queue-", i), parents[p.IntN(len(parents))]
		queue, groups, sharing := p.quotas(name, parent)
		require.NoError(p.t, p.snap.SetQueue(queue))
		spec := kueue.ClusterQueueSpec{CohortName: kueue.CohortReference(parent), ResourceGroups: groups, FairSharing: sharing, NamespaceSelector: &metav1.LabelSelector{}}
		require.NoError(p.t, p.cache.AddClusterQueue(p.ctx, &kueue.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}))
		p.leaves = append(p.leaves, name)
	}
}

// admit starts a workload whatever the quota, so that some trees are overdrawn.
func (p *pair) admit(name string) {
	queue, _ := p.snap.Queue(p.leaves[p.IntN(len(p.leaves))])
	flavor := queue.Flavors[p.IntN(len(queue.Flavors))].Flavor
	pod := snapshot.Pod{Name: name, Node: "node", Requests: snapshot.Resources{}, Charge: &snapshot.Charge{Queue: queue.Name, Flavors: map[string]string{}}}
	assignment := kueue.PodSetAssignment{Name: "main", Count: new(int32(1)), ResourceUsage: corev1.ResourceList{}, Flavors: map[corev1.ResourceName]kueue.ResourceFlavorReference{}}
	for _, r := range resourceNames {
		amount := p.Int64N(7)
		pod.Requests[string(r)], pod.Charge.Flavors[string(r)] = amount, flavor
		assignment.ResourceUsage[r], assignment.Flavors[r] = *resource.NewQuantity(amount, resource.DecimalSI), kueue.ResourceFlavorReference(flavor)
	}
	w := &kueue.Workload{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: kueue.WorkloadSpec{PodSets: []kueue.PodSet{{Name: "main", Count: 1}}}}
	w.Status.Admission = &kueue.Admission{ClusterQueue: kueue.ClusterQueueReference(queue.Name), PodSetAssignments: []kueue.PodSetAssignment{assignment}}
	w.Status.Conditions = []metav1.Condition{{Type: kueue.WorkloadQuotaReserved, Status: metav1.ConditionTrue}}
	require.NoError(p.t, p.snap.SetPod(pod))
	require.True(p.t, p.cache.AddOrUpdateWorkload(logr.Discard(), w))
	p.running = append(p.running, w)
}

func (p *pair) finish() {
	w := p.running[0]
	p.running = p.running[1:]
	require.True(p.t, p.snap.Release("", w.Name))
	require.NoError(p.t, p.cache.DeleteWorkload(logr.Discard(), workload.Key(w)))
}

// A tally counts what has been compared.
type tally struct{ amounts, overdrawn, shares, borrowing int }

func (p *pair) compare(seen *tally) {
	theirs, err := p.cache.Snapshot(p.ctx)
	require.NoError(p.t, err)
	sameShare := func(name string, drs kueuecache.DRS) {
		want, got := drs.PreciseWeightedShare()/1000, p.snap.QueueShare(name) // Kueue counts in thousandths
		require.True(p.t, want == got || math.Abs(want-got) < 1e-12*want, "the share of %s is %v, and in Kueue %v", name, got, want)
		seen.shares++
		if got > 0 {
			seen.borrowing++
		}
	}
	for _, name := range p.leaves {
		cq := theirs.ClusterQueue(kueue.ClusterQueueReference(name))
		for _, u := range p.snap.QueueUsage(name) {
			fr := resources.FlavorResource{Flavor: kueue.ResourceFlavorReference(u.Flavor), Resource: corev1.ResourceName(u.Resource)}
			require.Equal(p.t, cq.Available(fr), max(u.Available, 0), "%s, %v", name, fr) // Kueue gives zero for less
			require.Equal(p.t, cq.Borrowing(fr), u.Used > u.Total, "%s, %v", name, fr)
			seen.amounts++
			if u.Available < 0 {
				seen.overdrawn++
			}
		}
		sameShare(name, cq.DominantResourceShare())
		for cohort := range cq.PathParentToRoot() {
			sameShare(string(cohort.GetName()), cohort.DominantResourceShare())
		}
	}
}

func TestAmountsAndSharesAreKueues(t *testing.T) {
	var seen tally
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			p := &pair{
				Rand: rand.New(rand.NewPCG(seed, 0)), t: t, ctx: logr.NewContext(t.Context(), logr.Discard()),
				cache: kueuecache.New(emptyClient{}), snap: new(snapshot.Snapshot),
			}
			p.grow()
			for step := range 20 {
				if len(p.running) > 0 && p.IntN(4) == 0 {
					p.finish()
				} else {
					p.admit(fmt.Sprint("workload-", step))
				}
				p.compare(&seen)
			}
		})
	}
	t.Logf("%+v", seen)
	require.Positive(t, min(seen.overdrawn, seen.borrowing))
}
