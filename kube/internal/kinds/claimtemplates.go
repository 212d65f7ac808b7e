package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// withClaimTemplates gives a pod of a StatefulSet a volume for each of the set's templates. A
// claim that is left from before is used again.
func (x *expander) withClaimTemplates(pod *corev1.Pod, templates []corev1.PersistentVolumeClaim) {
	for i := range templates {
		template := &templates[i]
		claim := template.Name + "-" + pod.Name
		source := existingClaim(claim)
		if x.loader.Catalog.Claim(pod.Namespace, claim) == nil {
			source = newClaim(claim, template.Annotations, &template.Spec)
		}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == template.Name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: template.Name, VolumeSource: source})
	}
}

func existingClaim(name string) corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

// newClaim writes one that a controller is yet to make as an ephemeral volume, whose template has its name.
func newClaim(name string, annotations map[string]string, spec *corev1.PersistentVolumeClaimSpec) corev1.VolumeSource {
	template := &corev1.PersistentVolumeClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}, Spec: *spec.DeepCopy()}
	return corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}}
}
