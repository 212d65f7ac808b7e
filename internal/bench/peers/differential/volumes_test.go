package differential

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/muster/muster/internal/bench/peers/object"
)

// scratch ends the name of the claim of an ephemeral volume.
const scratch = "-scratch"

// sharedVolume names a claim that is new, another pod's or missing.
func (c *trial) sharedVolume() corev1.Volume {
	name := "missing"
	if claims := object.Only[*corev1.PersistentVolumeClaim](c.cluster.Others); len(claims) > 0 && c.chance(70) {
		name = pick(c, claims...).Name
	} else if c.chance(92) {
		name = c.addVolumeClaim(c.fresh("data")).Name
	}
	return corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name},
	}}
}

// ephemeralVolume has a claim that the pod mostly owns.
func (c *trial) ephemeralVolume(pod *corev1.Pod) corev1.Volume {
	claim := c.addVolumeClaim(pod.Name + scratch)
	if c.chance(85) {
		claim.OwnerReferences = ownedBy(pod)
	}
	template := &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{AccessModes: claim.Spec.AccessModes}}
	return corev1.Volume{Name: "scratch", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}}}
}

func ownedBy(pod *corev1.Pod) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))}
}

func (c *trial) addVolumeClaim(name string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: object.Namespaced(name)}
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{pick(c, corev1.ReadWriteMany, corev1.ReadWriteOncePod)}
	c.add(claim)
	if c.chance(5) {
		claim.Status.Phase = corev1.ClaimPending
		return claim
	}
	claim.Annotations = map[string]string{volume.AnnBindCompleted: "yes"}
	claim.Spec.VolumeName, claim.Status.Phase = name, corev1.ClaimBound
	switch percent := c.IntN(100); {
	case percent < 4:
		claim.Status.Phase = corev1.ClaimLost
	case percent < 8:
		claim.DeletionTimestamp = &past
	}

	disk := &corev1.PersistentVolume{ObjectMeta: object.Named(name)}
	disk.Spec.AccessModes, disk.Spec.HostPath = claim.Spec.AccessModes, &corev1.HostPathVolumeSource{Path: "/data"}
	if c.chance(50) {
		disk.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: some(c, 100, c.nodeTerm)}}
	}
	if c.chance(15) {
		disk.Labels = map[string]string{zone: pick(c, "a", "b__c")}
	}
	c.add(disk)
	return claim
}
