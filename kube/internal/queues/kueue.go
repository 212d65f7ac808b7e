package queues

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// cohortPrefix begins the name of a cohort in the model, since a ClusterQueue may have the same.
const cohortPrefix = "cohort/"

type kueueSet struct {
	queues     map[string]*kueueQueue // ClusterQueues and Cohorts, by their names in the model
	local      map[object.Ref]*localQueue
	flavors    map[string]kueueFlavor
	priorities map[string]int32
	fairShare  snapshot.FairShare
	configured bool
}

func newKueueSet() kueueSet {
	return kueueSet{queues: map[string]*kueueQueue{}, local: map[object.Ref]*localQueue{}, flavors: map[string]kueueFlavor{}, priorities: map[string]int32{}}
}

type kueueQueue struct {
	snapshot.Queue
	source     *object.Object
	namespaces snapshot.Selector
}

type localQueue struct {
	clusterQueue string
	held         bool
}

type kueueFlavor struct {
	snapshot.Flavor
	hasTopology bool
}

// AddClusterQueue adds one, as the methods below do.
func (s *Set) AddClusterQueue(f *object.Findings, cq *ClusterQueue) {
	spec := &cq.Spec
	q := spec.queue(f, cq.Name, cmp.Or(spec.CohortName, spec.Cohort))
	q.OnlyListed, q.namespaces = true, convert.LabelSelector(f, "spec.namespaceSelector", spec.NamespaceSelector)
	q.Strict = oneOf(f, "spec.queueingStrategy", spec.QueueingStrategy, map[string]bool{"": false, "BestEffortFIFO": false, "StrictFIFO": true})
	q.Suspended, q.Evicts, q.Prefers = isHeld(f, spec.StopPolicy), spec.Preemption.policy(f), spec.FlavorFungibility.policy(f)
	if spec.NamespaceSelector == nil {
		f.Warnf("spec.namespaceSelector", "is missing, so the queue admits nothing, as in Kueue: {} admits every namespace")
	}
	const passed = "a plan takes every check to pass"
	notExpressed(f, len(spec.AdmissionChecks) > 0, "spec.admissionChecks", passed)
	notExpressed(f, spec.AdmissionChecksStrategy != nil, "spec.admissionChecksStrategy", passed)
	notExpressed(f, spec.ConcurrentAdmission != nil, "spec.concurrentAdmissionPolicy", "a workload keeps the flavor that it starts in")
	notExpressed(f, spec.AdmissionScope.Mode == "UsageBasedAdmissionFairSharing", "spec.admissionScope", "past use does not change the order")
	s.kueue.queues[q.Name] = q
}

// AddCohort adds one.
func (s *Set) AddCohort(f *object.Findings, c *Cohort) {
	q := c.Spec.queue(f, cohortPrefix+c.Name, cmp.Or(c.Spec.ParentName, c.Spec.Parent))
	s.kueue.queues[q.Name] = q
}

func (s *shareSpec) queue(f *object.Findings, name, cohort string) *kueueQueue {
	q := &kueueQueue{Queue: snapshot.Queue{Name: name}, source: f.Source}
	if cohort != "" {
		q.Parent = cohortPrefix + cohort
	}
	if weight := s.FairSharing.Weight; weight != nil {
		q.Weight = new(weight.AsApproximateFloat64())
		f.Require(*q.Weight >= 0 && *q.Weight < snapshot.Unlimited, "spec.fairSharing.weight", "is negative or too large")
	}
	covered := map[corev1.ResourceName]bool{}
	for i, group := range s.ResourceGroups {
		field := object.Item("spec.resourceGroups", i)
		for _, resource := range group.CoveredResources {
			f.Require(!covered[resource], field+".coveredResources", fmt.Sprintf("repeats %s", resource))
			covered[resource] = true
		}
		for k, flavor := range group.Flavors {
			at := object.Item(field+".flavors", k)
			f.Require(flavor.Name != "", at+".name", "is missing")
			f.Require(!slices.ContainsFunc(q.Flavors, func(other snapshot.FlavorQuota) bool { return other.Flavor == flavor.Name }), at+".name", "is repeated")
			q.Flavors = append(q.Flavors, flavor.quotas(f, at, group.CoveredResources))
		}
	}
	return q
}

func (q *flavorQuotas) quotas(f *object.Findings, field string, covered []corev1.ResourceName) snapshot.FlavorQuota {
	listed := snapshot.FlavorQuota{Flavor: q.Name, Resources: map[string]snapshot.Quota{}}
	for i, r := range q.Resources {
		at := object.Item(field+".resources", i)
		amount := func(field string, quantity *resource.Quantity) *int64 {
			if quantity == nil {
				return nil
			}
			return new(amounts(f, at+field, corev1.ResourceList{r.Name: *quantity})[string(r.Name)])
		}
		f.Require(slices.Contains(covered, r.Name), at+".name", "is not among the coveredResources")
		f.Require(r.NominalQuota != nil, at+".nominalQuota", "is missing")
		listed.Resources[string(r.Name)] = snapshot.Quota{
			Nominal: *amount(".nominalQuota", cmp.Or(r.NominalQuota, new(resource.Quantity))),
			Borrow:  amount(".borrowingLimit", r.BorrowingLimit), Lend: amount(".lendingLimit", r.LendingLimit),
		}
	}
	f.Require(len(listed.Resources) == len(covered) && len(q.Resources) == len(covered), field+".resources", "must list each of the coveredResources once")
	return listed
}

func isHeld(f *object.Findings, stopPolicy string) bool {
	notExpressed(f, stopPolicy == "HoldAndDrain", "spec.stopPolicy", "HoldAndDrain is taken for Hold, and evicts nobody")
	return oneOf(f, "spec.stopPolicy", stopPolicy, map[string]bool{"": false, "None": false, "Hold": true, "HoldAndDrain": true})
}

func (p *preemptionSpec) policy(f *object.Findings) snapshot.EvictionPolicy {
	const field = "spec.preemption."
	type victims = map[string]snapshot.Evictable
	policy := snapshot.EvictionPolicy{
		Own: oneOf(f, field+"withinClusterQueue", p.WithinClusterQueue,
			victims{"": snapshot.EvictNone, "Never": snapshot.EvictNone, "LowerPriority": snapshot.EvictLower, "LowerOrNewerEqualPriority": snapshot.EvictLowerOrNewer}),
		Borrowers: oneOf(f, field+"reclaimWithinCohort", p.ReclaimWithinCohort,
			victims{"": snapshot.EvictNone, "Never": snapshot.EvictNone, "LowerPriority": snapshot.EvictLower, "Any": snapshot.EvictAny}),
		WhileBorrowing:    oneOf(f, field+"borrowWithinCohort.policy", p.BorrowWithinCohort.Policy, map[string]bool{"": false, "Never": false, "LowerPriority": true}),
		MaxVictimPriority: p.BorrowWithinCohort.MaxPriorityThreshold,
	}
	f.Require(!policy.WhileBorrowing || policy.Borrowers != snapshot.EvictNone, field+"borrowWithinCohort", "needs reclaimWithinCohort")
	return policy
}

func (p *fungibilitySpec) policy(f *object.Findings) snapshot.FlavorPolicy {
	const field = "spec.flavorFungibility."
	return snapshot.FlavorPolicy{
		LookPastBorrowing: oneOf(f, field+"whenCanBorrow", p.WhenCanBorrow, map[string]bool{"": false, "MayStopSearch": false, "Borrow": false, "TryNextFlavor": true}),
		StopAtVictims:     oneOf(f, field+"whenCanPreempt", p.WhenCanPreempt, map[string]bool{"": false, "TryNextFlavor": false, "MayStopSearch": true, "Preempt": true}),
		VictimsOverBorrowing: oneOf(f, field+"preference", p.Preference,
			map[string]bool{"": false, "BorrowingOverPreemption": false, "PreemptionOverBorrowing": true}),
	}
}

// AddLocalQueue adds one.
func (s *Set) AddLocalQueue(f *object.Findings, q *LocalQueue) {
	f.Require(q.Spec.ClusterQueue != "", "spec.clusterQueue", "is missing")
	s.kueue.local[object.Ref{Namespace: q.Namespace, Name: q.Name}] = &localQueue{q.Spec.ClusterQueue, isHeld(f, q.Spec.StopPolicy)}
}

// AddFlavor adds one.
func (s *Set) AddFlavor(f *object.Findings, flavor *ResourceFlavor) {
	spec := &flavor.Spec
	s.kueue.flavors[flavor.Name] = kueueFlavor{snapshot.Flavor{
		Name: flavor.Name, NodeLabels: spec.NodeLabels,
		Taints: convert.Taints(f, "spec.nodeTaints", spec.NodeTaints), Tolerations: convert.Tolerations(f, spec.Tolerations),
	}, spec.TopologyName != ""}
}

// AddPriorityClass adds one.
func (s *Set) AddPriorityClass(_ *object.Findings, class *WorkloadPriorityClass) {
	s.kueue.priorities[class.Name] = class.Value
}

// AddConfiguration reads whether fair sharing is on.
func (s *Set) AddConfiguration(f *object.Findings, c *Configuration) {
	notExpressed(f, c.AdmissionFairSharing != nil, "admissionFairSharing", "past use does not change the order")
	notExpressed(f, len(c.Resources.Excluded) > 0, "resources.excludeResourcePrefixes", "a queue must cover those resources too")
	notExpressed(f, len(c.Resources.Transformations) > 0, "resources.transformations", "pods are charged what they request")
	notExpressed(f, len(c.Resources.DeviceClasses) > 0, "resources.deviceClassMappings", "claims are charged to no queue")
	s.kueue.configured = true
	if c.FairSharing == nil || f.Source.GVK.Version == "v1beta1" && !c.FairSharing.Enable {
		return
	}
	const after, before = "LessThanOrEqualToFinalShare", "LessThanInitialShare"
	switch strategies := c.FairSharing.Strategies; {
	case len(strategies) == 0 || slices.Equal(strategies, []string{after, before}):
		s.kueue.fairShare = snapshot.FairShareEither
	case slices.Equal(strategies, []string{after}):
		s.kueue.fairShare = snapshot.FairShareAfter
	case slices.Equal(strategies, []string{before}):
		s.kueue.fairShare = snapshot.FairShareBefore
	default:
		f.Failf("fairSharing.preemptionStrategies", "must be %s, %s, or both in that order", after, before)
	}
}

func (k *kueueSet) resolve(ref Ref, namespace string, labelsOf func(string) map[string]string) Account {
	account := Account{Queue: ref.ClusterQueue, Whole: true}
	if priority, found := k.priorities[ref.PriorityClass]; found {
		account.Priority = &priority
	} else if ref.PriorityClass != "" {
		account.Gate = convert.Missing("WorkloadPriorityClass", ref.PriorityClass)
	}
	if account.Queue != "" {
		return account
	}
	local := k.local[object.Ref{Namespace: namespace, Name: ref.Name}]
	if local == nil {
		account.Gate = convert.Missing("LocalQueue", ref.Name)
		return account
	}
	account.Queue = local.clusterQueue
	switch q := k.queues[local.clusterQueue]; {
	case local.held:
		account.Gate = fmt.Sprintf("the end of the hold on the LocalQueue %q of the ClusterQueue %q", ref.Name, local.clusterQueue)
	case q != nil && !q.namespaces.Matches(convert.NewNamespace(namespace, labelsOf(namespace)).Labels):
		account.Gate = fmt.Sprintf("the namespaceSelector of the ClusterQueue %q to select %q", q.Name, namespace)
	}
	return account
}

// Flavors returns, for a pod of a queue that runs on a node, the first flavor of each resource that has the node.
// Where none has, or the node is not known, it is the first.
func (s *Set) Flavors(queue string, node *snapshot.Node) map[string]string {
	q := s.kueue.queues[queue]
	if q == nil {
		return nil
	}
	flavors := map[string]string{}
	for _, matching := range []bool{false, true} {
		for _, listed := range slices.Backward(q.Flavors) {
			if flavor, found := s.kueue.flavors[listed.Flavor]; !matching || found && flavor.Has(node) {
				for resource := range listed.Resources {
					flavors[resource] = listed.Flavor
				}
			}
		}
	}
	return flavors
}

func (k *kueueSet) addTo(f *Forest) {
	for _, name := range slices.Sorted(maps.Keys(k.flavors)) {
		f.Flavors = append(f.Flavors, k.flavors[name].Flavor)
	}
	var queues []snapshot.Queue
	var weighted *object.Object
	named := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(k.queues)) {
		q := k.queues[name]
		queues = append(queues, q.Queue)
		queues[len(queues)-1].Protected = q.Suspended || q.OnlyListed && !k.checkFlavors(f, q)
		if q.Parent != "" && k.queues[q.Parent] == nil && !named[q.Parent] {
			named[q.Parent], queues = true, append(queues, snapshot.Queue{Name: q.Parent})
		}
		if q.Weight != nil && *q.Weight != 1 {
			weighted = cmp.Or(weighted, q.source)
		}
	}
	if weighted != nil && !k.configured {
		f.warn(weighted, "spec.fairSharing.weight", "has no effect unless the input has Kueue's Configuration, with fairSharing")
	}
	f.breakCycles(queues, func(name string) *object.Object { return k.queues[name].source })
	for i := range queues {
		queues[i].FairShare = k.fairShare
	}
	f.Queues = append(f.Queues, queues...)
}

// checkFlavors reports whether all that a ClusterQueue lists exist.
func (k *kueueSet) checkFlavors(f *Forest, q *kueueQueue) (complete bool) {
	complete, topologies := true, map[bool]bool{}
	for _, listed := range q.Flavors {
		flavor, found := k.flavors[listed.Flavor]
		complete, topologies[flavor.hasTopology] = complete && found, true
	}
	if complete && len(topologies) > 1 {
		f.warn(q.source, "spec.resourceGroups", "has flavors with and without a topologyName: Kueue chooses between those by a workload's topology request, and the plan tries them all")
	}
	return complete
}
