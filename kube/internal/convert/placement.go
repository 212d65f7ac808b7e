package convert

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// SamePlacement reports whether a pod that a template would make agrees with one that exists
// in all that bears on where it fits. It overlooks what admission adds to most pods: labels,
// annotations and some tolerations.
func (c *Catalog) SamePlacement(made, existing *corev1.Pod) bool {
	for key, value := range made.Labels {
		if existing.Labels[key] != value {
			return false
		}
	}
	a, b := c.placementOf(made), c.placementOf(existing)
	if made.Spec.NodeName == "" {
		b.node = ""
	}
	if by := metav1.GetControllerOfNoCopy(existing); by != nil && by.Kind == "DaemonSet" { // which has put its node there
		a.constraints.NodeAffinity, b.constraints.NodeAffinity = nil, nil
	}
	if made.Spec.PriorityClassName == "" && made.Spec.Priority == nil { // the default class may not be in the input
		b.priorityClass = ""
	}
	return reflect.DeepEqual(a, b)
}

// SameTemplate is SamePlacement for two pods that admission has not seen.
func (c *Catalog) SameTemplate(a, b *corev1.Pod) bool {
	return maps.Equal(a.Labels, b.Labels) && reflect.DeepEqual(c.placementOf(a), c.placementOf(b))
}

// DaemonNode returns the node that a DaemonSet has made a pod for.
func DaemonNode(pod *corev1.Pod) string {
	affinity := cmp.Or(cmp.Or(pod.Spec.Affinity, &corev1.Affinity{}).NodeAffinity, &corev1.NodeAffinity{})
	for _, term := range cmp.Or(affinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{}).NodeSelectorTerms {
		if len(term.MatchFields) == 1 && len(term.MatchFields[0].Values) == 1 {
			return cmp.Or(pod.Spec.NodeName, term.MatchFields[0].Values[0])
		}
	}
	return pod.Spec.NodeName
}

// A placement is what bears on where a pod fits.
type placement struct {
	requests      snapshot.Resources
	constraints   snapshot.Constraints
	share         GPUShare
	node          string
	priorityClass string
	claims        []corev1.PodResourceClaim
	volumeClaims  []string
}

func (c *Catalog) placementOf(source *corev1.Pod) placement {
	pod := source.DeepCopy()
	p := placement{node: pod.Spec.NodeName, priorityClass: pod.Spec.PriorityClassName, claims: append([]corev1.PodResourceClaim(nil), pod.Spec.ResourceClaims...)}
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			p.volumeClaims = append(p.volumeClaims, v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
			p.volumeClaims = append(p.volumeClaims, cmp.Or(v.Ephemeral.VolumeClaimTemplate.Name, v.Name))
		}
	}
	slices.Sort(p.volumeClaims)
	pod.Spec.NodeName, pod.Spec.Volumes, pod.Spec.ResourceClaims, pod.Status = "", nil, nil, corev1.PodStatus{}

	f := &object.Findings{Source: object.New(pod)} // its faults are reported where it is converted for use
	converted := Pod(f, c, pod, PodOptions{})
	p.requests, p.constraints = converted.Requests, *cmp.Or(converted.Constraints, &snapshot.Constraints{})
	p.share, _ = ParseGPUShare(f, pod.Annotations, nil)
	p.constraints.Gates, p.constraints.Unsupported = nil, nil
	p.constraints.Tolerations = append([]snapshot.Toleration(nil), slices.DeleteFunc(p.constraints.Tolerations, func(t snapshot.Toleration) bool {
		return strings.HasPrefix(t.Key, "node.kubernetes.io/") || p.requests[t.Key] > 0
	})...)
	if len(p.constraints.NodeSelector) == 0 {
		p.constraints.NodeSelector = nil
	}
	return p
}
