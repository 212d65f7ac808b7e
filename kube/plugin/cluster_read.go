package plugin

import (
	"errors"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelpers "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/muster/muster/snapshot"
)

// A seenNode is a node as it was at a generation of the scheduler's cache.
type seenNode struct {
	generation int64
	node       *corev1.Node
	pods       []*corev1.Pod
}

// readNodes takes the nodes from the scheduler's snapshot, with the pods that are bound, assumed or nominated
// to them, and adds the members of the cycle's group. No other pending pod bears on a decision.
func (c *cluster) readNodes(from caches, members []*corev1.Pod) error {
	infos, err := from.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return err
	}
	// before and after have the pods that may have changed.
	before, after := c.unbound, map[types.NamespacedName]*corev1.Pod{}
	c.unbound = slices.Clone(members)
	for _, info := range infos {
		node := info.Node()
		c.unbound = append(c.unbound, c.nominatedTo(from, node.Name)...)
		seen := c.nodes[node.Name]
		if seen != nil && seen.generation == info.GetGeneration() {
			continue
		}
		if seen != nil {
			before = append(before, seen.pods...)
		}
		seen = &seenNode{generation: info.GetGeneration(), node: node}
		for _, p := range info.GetPods() {
			seen.pods, after[nameOf(p.GetPod())] = append(seen.pods, p.GetPod()), p.GetPod()
		}
		c.nodes[node.Name] = seen
		c.set(node)
	}
	if len(c.nodes) > len(infos) {
		before = append(before, c.dropNodesOtherThan(infos)...)
	}
	for _, pod := range before {
		if name := nameOf(pod); after[name] == nil && lookup[*corev1.Pod](c, name) == pod {
			c.remove(pod)
		}
	}
	for _, pod := range after {
		c.set(pod)
	}
	for _, pod := range c.unbound {
		if known := lookup[*corev1.Pod](c, nameOf(pod)); known == nil || known.Spec.NodeName == "" {
			c.set(pod)
		}
	}
	return nil
}

// nominatedTo returns the pods that the scheduler has nominated to a node, whether or not the server
// shows that yet. Of a pod whose cycle is under way, the scheduler gives only the name.
func (c *cluster) nominatedTo(from caches, node string) (pods []*corev1.Pod) {
	for _, info := range from.NominatedPodsForNode(node) {
		named := info.GetPod()
		if stored, err := c.pods.Pods(named.Namespace).Get(named.Name); err == nil && stored.UID == named.UID {
			pod := *stored
			pod.Spec.NodeName, pod.Status.NominatedNodeName = "", node
			pods = append(pods, &pod)
		}
	}
	return pods
}

// dropNodesOtherThan returns the pods of the nodes that it drops.
func (c *cluster) dropNodesOtherThan(infos []fwk.NodeInfo) (pods []*corev1.Pod) {
	gone := sets.KeySet(c.nodes)
	for _, info := range infos {
		gone.Delete(info.Node().Name)
	}
	for name := range gone {
		pods = append(pods, c.nodes[name].pods...)
		c.remove(c.nodes[name].node)
		delete(c.nodes, name)
	}
	return pods
}

// readDevices takes them from the scheduler's inventory, whose slices have the taint rules applied.
// That costs a glance at every slice and claim, which a group without devices is spared.
func (c *cluster) readDevices(from fwk.SharedDRAManager, members []*corev1.Pod) error {
	classes, err := from.DeviceClasses().List()
	if err != nil {
		return err
	}
	replaceAll(c, classes)
	if !slices.ContainsFunc(members, func(pod *corev1.Pod) bool { return needsDevices(pod, from.DeviceClassResolver()) }) {
		return nil
	}
	resourceSlices, slicesErr := from.ResourceSlices().ListWithDeviceTaintRules()
	claims, claimsErr := from.ResourceClaims().List()
	if err := errors.Join(slicesErr, claimsErr); err != nil {
		return err
	}
	for i, claim := range claims {
		claims[i] = withPendingAllocation(claim, from.ResourceClaims())
	}
	replaceAll(c, resourceSlices)
	replaceAll(c, claims)
	return nil
}

func needsDevices(pod *corev1.Pod, classes fwk.DeviceClassResolver) bool {
	for name := range resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{}) {
		if classes.GetDeviceClass(name) != nil {
			return true
		}
	}
	return len(pod.Spec.ResourceClaims) > 0
}

// withPendingAllocation gives a claim the devices that a binding cycle is about to write to it.
func withPendingAllocation(claim *resourcev1.ResourceClaim, claims fwk.ResourceClaimTracker) *resourcev1.ResourceClaim {
	if claim.Status.Allocation != nil {
		return claim
	}
	if allocation := claims.GetPendingAllocation(claim.UID); allocation != nil {
		allocated := *claim
		allocated.Status.Allocation = allocation
		return &allocated
	}
	// It may have been written since the claims were listed.
	if again, err := claims.Get(claim.Namespace, claim.Name); err == nil {
		return again
	}
	return claim
}

// replaceAll makes objects the only ones of their kind.
func replaceAll[T metav1.Object](c *cluster, objects []T) {
	for _, o := range objects {
		c.set(o)
	}
	known := c.latest[reflect.TypeFor[T]()]
	if len(known) == len(objects) {
		return
	}
	gone := sets.KeySet(known)
	for _, o := range objects {
		gone.Delete(nameOf(o))
	}
	for name := range gone {
		c.remove(known[name])
	}
}

// A heldVolume is one that a plan has given to a claim. The scheduler keeps its own choice of volumes
// to itself until the server has it, so the next plan would count on the same ones.
type heldVolume struct {
	volume string
	claim  snapshot.VolumeClaimID
	pod    types.NamespacedName
}

func (c *cluster) holdVolumes(plan snapshot.Plan) {
	if len(plan.Volumes) == 0 {
		return
	}
	volumeOf := map[string]string{}
	for _, b := range plan.Volumes {
		volumeOf[b.Claim] = b.Volume
	}
	namespace := plan.Group.Namespace
	for _, pod := range membersOf(plan.Group) {
		if pod.Constraints == nil {
			continue
		}
		for _, m := range pod.Constraints.Mounts {
			if claim := m.ClaimName(pod.Name); volumeOf[claim] != "" {
				c.volumes = append(c.volumes, heldVolume{
					volumeOf[claim], snapshot.VolumeClaimID{Namespace: namespace, Name: claim, UID: m.ClaimUID},
					types.NamespacedName{Namespace: namespace, Name: pod.Name},
				})
			}
		}
	}
}

// withHeldVolumes returns a snapshot in which the held volumes are taken. A hold ends when its claim is
// bound, or its pod is on no node.
func (c *cluster) withHeldVolumes() (*snapshot.Snapshot, error) {
	c.volumes = slices.DeleteFunc(c.volumes, func(h heldVolume) bool {
		pod := lookup[*corev1.Pod](c, h.pod)
		claim := lookup[*corev1.PersistentVolumeClaim](c, types.NamespacedName{Namespace: h.claim.Namespace, Name: h.claim.Name})
		return pod == nil || pod.Spec.NodeName == "" || claim == nil || claim.Spec.VolumeName != ""
	})
	if len(c.volumes) == 0 {
		return c.snap, nil
	}
	fork := c.snap.Fork()
	for _, h := range c.volumes {
		if free, found := fork.Volume(h.volume); found && free.ReservedFor.Name == "" {
			taken := *free
			taken.ReservedFor = h.claim
			if err := fork.SetVolume(taken); err != nil {
				return nil, err
			}
		}
	}
	return fork, nil
}
