package kube

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/capacity"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/write"
	"github.com/muster/muster/move"
	"github.com/muster/muster/snapshot"
)

// A Cluster is a set of Kubernetes objects in muster's terms.
type Cluster struct {
	// Snapshot holds the nodes, devices, claims and budgets, and the pods that are
	// bound or nominated.
	Snapshot *snapshot.Snapshot
	// Pending are the groups to schedule, in queue order: by priority, then those
	// that are Partial, then by creation time, then namespace and name. What has no creation time is
	// about to be created, and so comes after what has one.
	Pending []*Group
	// Offers are the NodeOffers that are not sold out, in order of name, each with the pods of
	// the DaemonSets that would run on its nodes.
	Offers []capacity.Offer
	// Warnings name what was read but has no effect, or not the likely one.
	Warnings []error

	loader *kinds.Loader // nil in the zero value
}

func newCluster(snap *snapshot.Snapshot, l *kinds.Loader) *Cluster {
	c := &Cluster{Snapshot: snap, Offers: l.Offers, Warnings: l.Warnings, loader: l}
	for _, pending := range l.Pending {
		c.Pending = append(c.Pending, newGroup(pending))
	}
	l.Pending = nil
	return c
}

func (c *Cluster) loaded() *kinds.Loader {
	if c.loader == nil {
		return kinds.NewLoader(convert.NewCatalog())
	}
	return c.loader
}

// Expand answers "would this fit?" for workloads that are yet to be created: a JobSet, a
// RayCluster or any other kind that [Input] reads, as [Input.Add] takes it. It returns a
// cluster whose Pending are the groups that they would form, and whose Snapshot is a fork of
// c's, so that deciding and applying leave c as it is.
//
// The workloads see the classes, claims, templates, runtimes and topologies that were loaded
// into c. They do not see its workloads or groups: list a PodGroup beside the Job that names it.
func (c *Cluster) Expand(workloads ...metav1.Object) (*Cluster, error) {
	var in Input
	if err := in.Add(workloads...); err != nil {
		return nil, err
	}
	objects, err := in.read.Distinct()
	if err != nil {
		return nil, err
	}
	snap := cmp.Or(c.Snapshot, new(snapshot.Snapshot)).Fork()
	l, err := c.loaded().Expand(snap, objects)
	if err != nil {
		return nil, err
	}
	return newCluster(snap, l), nil
}

// OfferLike returns an offer, named "like-<node>", of any number of nodes like one of c.Snapshot: with
// its labels, and so in its domains, and with its room, devices, attach limits, DaemonSets and static
// pods. They are not cordoned, and lack the taints that say how a node is faring.
//
// The price is that of [Cluster.NodePrice], and so zero for a node that has none.
func (c *Cluster) OfferLike(node string) (capacity.Offer, error) {
	return c.loaded().OfferLike(c.Snapshot.Fork(), node)
}

// NodePrice returns that of a node's annotation muster/price. Priced is false if it has none.
func (c *Cluster) NodePrice(node string) (price float64, priced bool, err error) {
	return c.loaded().Price(node)
}

// MoveOptions returns the options of package move that place pods in some way, with what that package must know beside
// c.Snapshot: the groups that run, and the nodes and pods that must stay.
//
// A pod is pinned if it has no controller, or its Job has no retry left; if it has the annotation karpenter.sh/do-not-disrupt or
// cluster-autoscaler.kubernetes.io/safe-to-evict=false; or if it could not be judged if it were pending, as when its volume claim
// or its group was not loaded. So is one that was bound after loading.
//
// A node is kept if it is of the control plane, is the only one that reaches a claimed volume, or has the annotation
// karpenter.sh/do-not-disrupt or cluster-autoscaler.kubernetes.io/scale-down-disabled.
func (c *Cluster) MoveOptions(placing gang.Options) move.Options {
	l := c.loaded()
	pin := func(pod *snapshot.Pod) string { return l.Running.Pin(pod, placing.Enforced) }
	return move.Options{Running: slices.Clone(l.Running.Groups), Pinner: move.PinnerFunc(pin), KeptNodes: slices.Clone(l.KeptNodes), Gang: placing}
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
	f, l := object.Findings{Source: object.New(pod)}, c.loaded()
	f.Require(pod.Name != "", "metadata.name", "is missing")
	converted, err = l.Groups.ConvertOne(&f, pod, c.findNode)
	if l.SharesGPUs(converted.Node) && converted.Requests[convert.GPU] > 0 {
		return snapshot.Pod{}, false, f.Source.Errorf(snapshot.ErrUnsupported, "spec.nodeName", "names a node whose GPUs are shared, so it must be loaded with the cluster")
	}
	return converted, err == nil, err
}

func (c *Cluster) findNode(name string) (snapshot.Node, bool) {
	if node, found := cmp.Or(c.Snapshot, new(snapshot.Snapshot)).Node(name); found {
		return *node, true
	}
	return snapshot.Node{}, false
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
// must be for a group of c. The result shares no memory with either. That of a
// card which KAI shares is zero, since it has no claim.
func (c *Cluster) Allocations(plan snapshot.Plan) (allocations []Allocation, err error) {
	written, err := write.Allocations(c.loaded().Catalog, plan)
	for _, a := range written {
		allocations = append(allocations, Allocation(a))
	}
	return allocations, err
}
