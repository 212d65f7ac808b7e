package differential

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/bench/peers/object"
)

// pendingClaims returns those that a pending pod mounts.
func (d difference) pendingClaims() []*corev1.PersistentVolumeClaim {
	return slices.DeleteFunc(object.Only[*corev1.PersistentVolumeClaim](d.cluster.Others), func(claim *corev1.PersistentVolumeClaim) bool {
		return !slices.ContainsFunc(d.gang.Pods, func(pod *corev1.Pod) bool { return mounts(pod, claim.Name) })
	})
}

// countedTwice: upstream counts a volume that is attached to the node, but used by no pod there,
// once more for the pod that is to use it.
func (d difference) countedTwice() bool {
	attached := func(claim *corev1.PersistentVolumeClaim, a *storagev1.VolumeAttachment) bool {
		return claim.Spec.VolumeName == *a.Spec.Source.PersistentVolumeName && (d.node == "" || d.node == a.Spec.NodeName)
	}
	return d.refusedFor("exceed max volume count") && anyPair(d.pendingClaims(), object.Only[*storagev1.VolumeAttachment](d.cluster.Others), attached)
}

// nomineeAttaches: on a node that its nominees put above its limit, upstream lets a pod share
// their volumes.
func (d difference) nomineeAttaches() bool {
	return d.short() && d.blames(gang.RuleAttachLimit, "") && anyPair(d.nominees(), d.pendingClaims(), func(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) bool {
		return mounts(pod, claim.Name) || claim.Spec.VolumeName != "" && d.isInTree(claim.Spec.VolumeName)
	})
}

// isInTree reports whether a volume may have the handle of another.
func (d difference) isInTree(name string) bool {
	return named(object.Only[*corev1.PersistentVolume](d.cluster.Others), name).Spec.AWSElasticBlockStore != nil
}

// reservedElsewhere: upstream provisions a second volume for a claim whose reserved one is out of
// reach, be it reserved for an earlier member. The claim is bound to the first all the same.
func (d difference) reservedElsewhere() bool {
	reserved := func(claim *corev1.PersistentVolumeClaim, disk *corev1.PersistentVolume) bool {
		if ref := disk.Spec.ClaimRef; ref != nil {
			return claim.Spec.VolumeName == "" && ref.Name == claim.Name
		}
		users := slices.DeleteFunc(slices.Clone(d.gang.Pods), func(pod *corev1.Pod) bool { return !mounts(pod, claim.Name) })
		return claim.Spec.VolumeName == "" && len(users) > 1 && disk.Spec.NodeAffinity != nil
	}
	provisionable := slices.DeleteFunc(d.pendingClaims(), func(claim *corev1.PersistentVolumeClaim) bool {
		return claim.Spec.StorageClassName == nil || *claim.Spec.StorageClassName == "local"
	})
	return d.short() && d.blames(gang.RuleVolumeClaim, "") && anyPair(provisionable, object.Only[*corev1.PersistentVolume](d.cluster.Others), reserved)
}
