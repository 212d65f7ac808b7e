package kube

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/write"
	"github.com/muster/muster/snapshot"
)

// A Cluster is a set of Kubernetes objects in muster's terms.
type Cluster struct {
	// Snapshot holds the nodes, devices, claims and budgets, and the pods that are
	// bound or nominated.
	Snapshot *snapshot.Snapshot
	// Pending are the groups to schedule, in queue order: by priority, then
	// creation time, then namespace and name. What has no creation time is
	// about to be created, and so comes after what has one.
	Pending []*Group
	// Warnings name what was read but has no effect, or not the likely one.
	Warnings []error

	catalog *convert.Catalog
	groups  *group.Builder
}

// Node converts one node. The result shares no memory with it.
func Node(node *corev1.Node) (snapshot.Node, error) {
	if node == nil {
		return snapshot.Node{}, object.ErrNil("Node")
	}
	f := object.Findings{Source: object.New(node)}
	f.Require(node.Name != "", "metadata.name", "is missing")
	converted := convert.Node(&f, node)
	return converted, f.Err
}

// Pod converts one more pod, to keep c.Snapshot up to date, with the classes,
// volumes, claims and groups that were loaded. It returns false for a pod that has
// finished. A member of a group that has roles or segments is an
// [snapshot.ErrUnsupported] error, since its place depends on the other members.
func (c *Cluster) Pod(pod *corev1.Pod) (converted snapshot.Pod, live bool, err error) {
	if pod == nil {
		return converted, false, object.ErrNil("Pod")
	}
	if convert.IsFinished(pod) {
		return converted, false, nil
	}
	pod = pod.DeepCopy()
	pod.Namespace = cmp.Or(pod.Namespace, metav1.NamespaceDefault)
	f, groups := object.Findings{Source: object.New(pod)}, c.groups
	f.Require(pod.Name != "", "metadata.name", "is missing")
	if groups == nil {
		groups = group.NewBuilder(convert.NewCatalog())
	}
	converted, err = groups.ConvertOne(&f, pod)
	return converted, err == nil, err
}

// An Allocation is an entry of a plan's claims, as an API server takes it.
type Allocation struct {
	// Claim names the ResourceClaim, in the namespace of the group. It is empty if
	// the claim is yet to be made, from a template or for extended resources.
	Claim string
	// Spec is that of the claim. One for extended resources has a request for each
	// device, in the plan's order: by resource, then by sidecar and container, and last
	// what only init containers need. Hand them out in that order, since two containers
	// may have shares of one device.
	Spec resourcev1.ResourceClaimSpec
	// Result is for the claim's status.allocation. It has no timestamp, and the ID
	// of a share follows from the claim, the request and the device.
	Result resourcev1.AllocationResult
}

// Allocations returns an Allocation for each of plan.Claims, in order. The plan
// must be for a group of c. The result shares no memory with either.
func (c *Cluster) Allocations(plan snapshot.Plan) (allocations []Allocation, err error) {
	written, err := write.Allocations(c.catalog, plan)
	for _, a := range written {
		allocations = append(allocations, Allocation(a))
	}
	return allocations, err
}
