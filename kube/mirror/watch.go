package mirror

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic/dynamicinformer"
	coreinformers "k8s.io/client-go/informers/core/v1"
	policyinformers "k8s.io/client-go/informers/policy/v1"
	schedulinginformers "k8s.io/client-go/informers/scheduling/v1"
	storageinformers "k8s.io/client-go/informers/storage/v1"
	"k8s.io/client-go/tools/cache"
)

// optional are the resources that a server may lack. An empty version is any. They
// are read untyped, so that a field which this build does not know is noticed.
var optional = []schema.GroupVersionResource{
	{Group: "scheduling.k8s.io", Resource: "podgroups"},
	{Group: "scheduling.k8s.io", Resource: "compositepodgroups"},
	{Group: "scheduling.x-k8s.io", Resource: "podgroups"},
	{Group: "scheduling.volcano.sh", Resource: "podgroups"},
	{Group: "kueue.x-k8s.io", Resource: "topologies"},
	{Group: "resource.k8s.io", Version: "v1", Resource: "deviceclasses"},
	{Group: "resource.k8s.io", Version: "v1", Resource: "resourceslices"},
	{Group: "resource.k8s.io", Version: "v1", Resource: "resourceclaims"},
	{Group: "resource.k8s.io", Resource: "devicetaintrules"},
}

// ofQuota are the optional resources that only [Options.Quota] asks for.
var ofQuota = []schema.GroupVersionResource{
	{Group: "kueue.x-k8s.io", Resource: "clusterqueues"},
	{Group: "kueue.x-k8s.io", Resource: "cohorts"},
	{Group: "kueue.x-k8s.io", Resource: "localqueues"},
	{Group: "kueue.x-k8s.io", Resource: "resourceflavors"},
	{Group: "kueue.x-k8s.io", Resource: "workloadpriorityclasses"},
	{Group: "scheduling.volcano.sh", Resource: "queues"},
	{Group: "scheduling.run.ai", Resource: "queues"},
}

// ofWorkloads are those that only [Options.Workloads] asks for.
var ofWorkloads = []schema.GroupVersionResource{
	{Group: "batch", Resource: "jobs"},
	{Group: "apps", Resource: "statefulsets"},
	{Group: "jobset.x-k8s.io", Resource: "jobsets"},
	{Group: "leaderworkerset.x-k8s.io", Resource: "leaderworkersets"},
	{Group: "ray.io", Resource: "rayclusters"},
	{Group: "kubeflow.org", Resource: "pytorchjobs"},
	{Group: "kubeflow.org", Resource: "tfjobs"},
	{Group: "kubeflow.org", Resource: "xgboostjobs"},
	{Group: "kubeflow.org", Resource: "paddlejobs"},
	{Group: "kubeflow.org", Resource: "jaxjobs"},
	{Group: "kubeflow.org", Resource: "mpijobs"},
	{Group: "resource.k8s.io", Version: "v1", Resource: "resourceclaimtemplates"},
}

// discover finds each optional resource in the first version that has it; a server
// lists its preferred ones first. It asks about no other group, so that an
// aggregated API which is down does not stop it.
func discover(server discovery.DiscoveryInterface, options Options) (map[schema.GroupResource]schema.GroupVersionResource, error) {
	sought := optional
	if options.Quota {
		sought = slices.Concat(sought, ofQuota)
	}
	if options.Workloads {
		sought = slices.Concat(sought, ofWorkloads)
	}
	groups, err := server.ServerGroups()
	if err != nil {
		return nil, fmt.Errorf("mirror: listing the server's APIs: %w", err)
	}
	found := map[schema.GroupResource]schema.GroupVersionResource{}
	for _, group := range groups.Groups {
		if !slices.ContainsFunc(sought, func(r schema.GroupVersionResource) bool { return r.Group == group.Name }) {
			continue
		}
		for _, version := range group.Versions {
			served, err := server.ServerResourcesForGroupVersion(version.GroupVersion)
			if err != nil {
				return nil, fmt.Errorf("mirror: listing the resources of %s: %w", version.GroupVersion, err)
			}
			for _, resource := range served.APIResources {
				name := schema.GroupResource{Group: group.Name, Resource: resource.Name}
				wanted := slices.Contains(sought, name.WithVersion("")) || slices.Contains(sought, name.WithVersion(version.Version))
				if _, have := found[name]; wanted && !have {
					found[name] = name.WithVersion(version.Version)
				}
			}
		}
	}
	return found, nil
}

func informers(options Options, found map[schema.GroupResource]schema.GroupVersionResource) []cache.SharedIndexInformer {
	const everywhere = metav1.NamespaceAll
	c := options.Client
	all := []cache.SharedIndexInformer{
		coreinformers.NewFilteredNodeInformer(c, 0, nil, fresh),
		coreinformers.NewFilteredPodInformer(c, everywhere, 0, nil, fresh),
		coreinformers.NewFilteredNamespaceInformer(c, 0, nil, fresh),
		coreinformers.NewFilteredPersistentVolumeInformer(c, 0, nil, fresh),
		coreinformers.NewFilteredPersistentVolumeClaimInformer(c, everywhere, 0, nil, fresh),
		storageinformers.NewFilteredStorageClassInformer(c, 0, nil, fresh),
		storageinformers.NewFilteredCSINodeInformer(c, 0, nil, fresh),
		storageinformers.NewFilteredCSIDriverInformer(c, 0, nil, fresh),
		storageinformers.NewFilteredCSIStorageCapacityInformer(c, everywhere, 0, nil, fresh),
		storageinformers.NewFilteredVolumeAttachmentInformer(c, 0, nil, fresh),
		schedulinginformers.NewFilteredPriorityClassInformer(c, 0, nil, fresh),
		policyinformers.NewFilteredPodDisruptionBudgetInformer(c, everywhere, 0, nil, fresh),
	}
	for _, resource := range found {
		all = append(all, dynamicinformer.NewFilteredDynamicInformer(options.Dynamic, resource, everywhere, 0, nil, fresh).Informer())
	}
	return all
}

// fresh makes the first list a consistent one. By default it may come from a cache
// that lacks the last bindings of the scheduler which ran before.
func fresh(options *metav1.ListOptions) {
	if options.ResourceVersion == "0" {
		options.ResourceVersion = ""
	}
}

// trim drops the largest part of most objects, which nothing here reads.
func trim(object any) (any, error) {
	if o, ok := object.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	return object, nil
}
