package differential

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/snapshot"
)

// The drivers of the trials. The second has taken over from the plugin inTree.
const (
	diskDriver = "disk.example.com"
	ebsDriver  = "ebs.csi.aws.com"
	inTree     = "kubernetes.io/aws-ebs"
)

// addStorage makes plain nodes, with few free volumes and few places to attach one.
func (c *trial) addStorage() {
	for i := range c.between(2, 5) {
		name := fmt.Sprint("n", i)
		labels := map[string]string{corev1.LabelHostname: name, zone: pick(c, "a", "b"), object.Rack: pick(c, "r1", "r2")}
		capacity := object.Resources(c.between(1, 5), 8, 0)
		capacity[corev1.ResourcePods] = object.Count(110)
		c.cluster.Nodes = append(c.cluster.Nodes, object.Node(name, capacity, labels))
		if c.chance(80) {
			c.add(c.csiNode(name))
		}
	}
	driver := &storagev1.CSIDriver{ObjectMeta: object.Named(diskDriver)}
	driver.Spec.StorageCapacity, driver.Spec.PreventPodSchedulingIfMissing = new(c.chance(40)), new(c.chance(15))
	c.add(driver)
	c.addStorageClass("local", volume.NotSupportedProvisioner, storagev1.VolumeBindingWaitForFirstConsumer)
	c.addStorageClass("zonal", diskDriver, storagev1.VolumeBindingWaitForFirstConsumer)
	c.addStorageClass("legacy", inTree, storagev1.VolumeBindingWaitForFirstConsumer)
	c.addStorageClass("eager", diskDriver, storagev1.VolumeBindingImmediate)
	for range c.between(0, 4) {
		c.add(c.storageCapacity())
	}
	for range c.between(0, 9) {
		c.add(c.freeVolume())
	}
	for i := range c.between(0, 5) {
		pod := c.mountingRole()(fmt.Sprint("pod-", i))
		pod.Spec.Priority, pod.Spec.Containers[0].Resources = new(pick[int32](c, 0, 20)), corev1.ResourceRequirements{}
		if c.chance(12) {
			pod.Status.NominatedNodeName = c.node()
		} else {
			pod.Spec.NodeName, pod.Status.Phase = c.node(), corev1.PodRunning
		}
		c.cluster.Pods = append(c.cluster.Pods, pod)
	}
	for _, disk := range object.Only[*corev1.PersistentVolume](c.cluster.Others) {
		if c.chance(15) {
			source := storagev1.VolumeAttachmentSource{PersistentVolumeName: &disk.Name}
			c.add(&storagev1.VolumeAttachment{
				ObjectMeta: object.Named(c.fresh("attachment")), Spec: storagev1.VolumeAttachmentSpec{Attacher: diskDriver, NodeName: c.node(), Source: source},
			})
		}
	}
}

func (c *trial) csiNode(name string) *storagev1.CSINode {
	node := &storagev1.CSINode{ObjectMeta: object.Named(name)}
	for _, driver := range []string{diskDriver, ebsDriver} {
		entry := storagev1.CSINodeDriver{Name: driver, NodeID: name}
		if c.chance(80) {
			entry.Allocatable = &storagev1.VolumeNodeResources{Count: new(pick[int32](c, 0, 1, 1, 2, 2, 3, 4))}
		}
		if c.chance(90) {
			node.Spec.Drivers = append(node.Spec.Drivers, entry)
		}
	}
	return node
}

func (c *trial) addStorageClass(name, provisioner string, mode storagev1.VolumeBindingMode) {
	class := &storagev1.StorageClass{ObjectMeta: object.Named(name), Provisioner: provisioner, VolumeBindingMode: &mode}
	class.AllowedTopologies = some(c, 35, func() corev1.TopologySelectorTerm {
		return corev1.TopologySelectorTerm{MatchLabelExpressions: some(c, 95, func() corev1.TopologySelectorLabelRequirement {
			key, value := c.place()
			return corev1.TopologySelectorLabelRequirement{Key: key, Values: []string{value}}
		})}
	})
	c.add(class)
}

// place returns a label of some node.
func (c *trial) place() (key, value string) {
	key = pick(c, corev1.LabelHostname, corev1.LabelHostname, zone, object.Rack)
	return key, pick(c, c.cluster.Nodes...).Labels[key]
}

func (c *trial) size(choices ...int) resource.Quantity {
	return resource.MustParse(fmt.Sprint(pick(c, choices...), "Gi"))
}

func (c *trial) storageCapacity() *storagev1.CSIStorageCapacity {
	report := &storagev1.CSIStorageCapacity{ObjectMeta: object.Namespaced(c.fresh("capacity")), StorageClassName: pick(c, "zonal", "zonal", "zonal", "eager")}
	report.Namespace = pick(c, report.Namespace, "storage")
	key, value := c.place()
	report.NodeTopology = pick(c, nil, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{key: value}})
	if c.chance(90) {
		report.Capacity = new(c.size(1, 2, 3))
	}
	if report.Capacity != nil && c.chance(25) { // upstream's scorer panics on a maximum without a capacity
		report.MaximumVolumeSize = new(c.size(1, 2, 3))
	}
	return report
}

func (c *trial) freeVolume() *corev1.PersistentVolume {
	disk := &corev1.PersistentVolume{ObjectMeta: object.Named(c.fresh("disk"))}
	disk.Labels = map[string]string{"media": pick(c, "flash", "flash", "tape")}
	disk.Spec = corev1.PersistentVolumeSpec{
		StorageClassName: pick(c, "local", "local", "local", "zonal"), Capacity: corev1.ResourceList{corev1.ResourceStorage: c.size(1, 2, 3, 3)},
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, pick(c, corev1.ReadWriteMany, corev1.ReadOnlyMany)},
	}
	disk.Spec.CSI, disk.Status.Phase = &corev1.CSIPersistentVolumeSource{Driver: diskDriver, VolumeHandle: disk.Name}, corev1.VolumeAvailable
	if terms := some(c, 85, c.placeTerm); terms != nil {
		disk.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	}
	switch c.IntN(25) {
	case 0:
		disk.Status.Phase = pick(c, corev1.VolumeReleased, corev1.VolumePending)
	case 1:
		disk.DeletionTimestamp = &past
	case 2:
		disk.Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	case 3:
		disk.Spec.VolumeAttributesClassName = new("gold")
	case 4:
		disk.Annotations = map[string]string{corev1.BetaStorageClassAnnotation: "zonal"}
	}
	return disk
}

func (c *trial) placeTerm() corev1.NodeSelectorTerm {
	key, value := c.place()
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}}
}

// mountingRole makes pods with claims of their own, and perhaps one that they share.
func (c *trial) mountingRole() func(string) *corev1.Pod {
	var shared []string
	if claims := object.Only[*corev1.PersistentVolumeClaim](c.cluster.Others); len(claims) > 0 && c.chance(20) {
		shared = append(shared, pick(c, claims...).Name)
	} else if c.chance(20) {
		shared = append(shared, c.addClaimFor(c.volumeClaimSpec(), c.chance(35)))
	}
	specs, bound := some(c, 85, c.volumeClaimSpec), c.chance(30)
	return func(name string) *corev1.Pod {
		pod, claims := object.Pod(name, object.Resources(1, 1, 0)), slices.Clone(shared)
		for _, spec := range specs {
			claims = append(claims, c.addClaimFor(spec, bound))
		}
		for _, claim := range claims {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: source})
		}
		return pod
	}
}

func (c *trial) volumeClaimSpec() corev1.PersistentVolumeClaimSpec {
	spec := corev1.PersistentVolumeClaimSpec{
		StorageClassName: new(pick(c, "local", "local", "zonal", "zonal", "zonal", "legacy")),
		AccessModes:      []corev1.PersistentVolumeAccessMode{pick(c, corev1.ReadWriteOnce, corev1.ReadWriteOnce, corev1.ReadWriteMany)},
	}
	spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: c.size(1, 1, 2, 3)}
	switch c.IntN(25) {
	case 0:
		spec.StorageClassName = pick(c, nil, new(""), new("eager"), new("missing"))
	case 1:
		spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	case 2, 3, 4:
		spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"media": "flash"}}
	}
	return spec
}

// addClaimFor returns the name of a new claim, which may be at any stage on its way to a volume.
func (c *trial) addClaimFor(spec corev1.PersistentVolumeClaimSpec, bound bool) string {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: object.Namespaced(c.fresh("claim")), Spec: spec}
	c.add(claim)
	ref := &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	switch percent := c.IntN(100); {
	case bound:
		disk := c.freeVolume()
		disk.Spec.ClaimRef, disk.Status.Phase, claim.Spec.VolumeName = ref, corev1.VolumeBound, disk.Name
		if percent < 15 {
			disk.Spec.CSI, disk.Spec.NodeAffinity = nil, nil
			disk.Spec.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: pick(c, "vol-1", "aws://a/vol-1", "vol-2")}
		} else if percent < 65 {
			disk.Spec.NodeAffinity = nil
		}
		if c.chance(97) {
			claim.Annotations = map[string]string{volume.AnnBindCompleted: "yes"}
		}
		c.add(disk)
	case percent < 7:
		claim.Annotations = map[string]string{volume.AnnSelectedNode: c.node()}
	case percent < 14:
		disk := c.freeVolume()
		ref.UID = pick(c, ref.UID, "", object.UID("earlier"))
		disk.Spec.ClaimRef = ref
		c.add(disk)
	}
	return claim.Name
}

// withVolumes returns the cluster with the writes that a plan calls for, so that upstream judges
// those choices and makes none. Upstream asks less of a volume that is reserved, so each is first
// put to its matcher as it was.
func withVolumes(t *testing.T, cluster object.Cluster, gang object.Gang, plan snapshot.Plan) object.Cluster {
	t.Helper()
	cluster.Others = slices.Clone(cluster.Others)
	for _, b := range plan.Volumes {
		claim := copyOf[*corev1.PersistentVolumeClaim](cluster.Others, b.Claim)
		if b.Node != "" {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, b.Node)
			continue
		}
		disk := copyOf[*corev1.PersistentVolume](cluster.Others, b.Volume)
		require.Equal(t, volume.GetPersistentVolumeClaimClass(claim), volume.GetPersistentVolumeClass(disk))
		for _, binding := range plan.Bindings {
			if !mounts(named(gang.Pods, binding.Pod), b.Claim) {
				continue
			}
			matched, err := volume.FindMatchingVolume(claim, []*corev1.PersistentVolume{disk}, named(cluster.Nodes, binding.Node), nil, true, true)
			require.NoError(t, err)
			require.NotNil(t, matched, "%s does not match %s on %s", b.Volume, b.Claim, binding.Node)
		}
		disk.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	}
	return cluster
}

func named[T metav1.Object](objects []T, name string) T {
	return objects[slices.IndexFunc(objects, func(o T) bool { return o.GetName() == name })]
}

// copyOf replaces an object with a copy, which it returns.
func copyOf[T object.Object](objects []object.Object, name string) T {
	original := named(object.Only[T](objects), name)
	copied := original.DeepCopyObject().(T)
	objects[slices.Index(objects, object.Object(original))] = copied
	return copied
}

func mounts(pod *corev1.Pod, claim string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
}
