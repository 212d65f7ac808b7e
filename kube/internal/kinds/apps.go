package kinds

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
)

func appsReplicas(name string, count *int32, template *corev1.PodTemplateSpec) *group.Replicas {
	return &group.Replicas{Prefix: name, Count: int(ptr.Deref(count, 1)), CountField: "spec.replicas", Template: template, TemplateField: "spec.template"}
}

func expandReplicaSet(l *Loader, f *object.Findings, set *appsv1.ReplicaSet) {
	l.expansion.Add(f, appsReplicas(set.Name, set.Spec.Replicas, &set.Spec.Template))
}

func expandDeployment(l *Loader, f *object.Findings, d *appsv1.Deployment) {
	template := d.Spec.Template.DeepCopy()
	metav1.SetMetaDataLabel(&template.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, d.Name) // for matchLabelKeys
	l.expansion.Add(f, appsReplicas(d.Name, d.Spec.Replicas, template))
}

func expandStatefulSet(l *Loader, f *object.Findings, set *appsv1.StatefulSet) {
	pods := appsReplicas(set.Name, set.Spec.Replicas, &set.Spec.Template)
	pods.Finish = func(pod *corev1.Pod, index int) {
		pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, strconv.Itoa(index)
		pod.Labels[appsv1.StatefulSetRevisionLabel] = set.Name // for matchLabelKeys
		for i := range set.Spec.VolumeClaimTemplates {
			name := set.Spec.VolumeClaimTemplates[i].Name
			source := corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}} // that is, yet to be provisioned
			if claim := name + "-" + set.Name + "-" + strconv.Itoa(index); l.Catalog.Claim(set.Namespace, claim) != nil {
				source = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
			}
			pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		}
	}
	if ordinals := set.Spec.Ordinals; ordinals != nil {
		f.Require(ordinals.Start >= 0, "spec.ordinals.start", "is negative")
		pods.First = int(ordinals.Start)
	}
	l.expansion.Add(f, pods)
}
