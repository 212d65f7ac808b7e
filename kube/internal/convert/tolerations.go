package convert

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

func (c *podConverter) convertTolerations() {
	c.constraints.Tolerations = Tolerations(c.Findings, c.pod.Spec.Tolerations)
}

// Tolerations converts those of the field spec.tolerations.
func Tolerations(f *object.Findings, tolerations []corev1.Toleration) (all []snapshot.Toleration) {
	for i, t := range tolerations {
		field := object.Item("spec.tolerations", i)
		converted := snapshot.Toleration{Key: t.Key, Value: t.Value}
		if t.Effect != "" {
			converted.Effect = taintEffect(f, field, t.Effect)
		}
		switch t.Operator {
		case "", corev1.TolerationOpEqual:
		case corev1.TolerationOpExists, corev1.TolerationOpGt, corev1.TolerationOpLt:
			converted.Operator = snapshot.Operator(t.Operator)
		default:
			f.Failf(field+".operator", "%q is not Equal, Exists, Gt or Lt", t.Operator)
		}
		all = append(all, converted)
	}
	return all
}

// Taints converts those of a field.
func Taints(f *object.Findings, field string, taints []corev1.Taint) (all []snapshot.Taint) {
	for i, taint := range taints {
		all = append(all, snapshot.Taint{Key: taint.Key, Value: taint.Value, Effect: taintEffect(f, object.Item(field, i), taint.Effect)})
	}
	return all
}

func taintEffect(f *object.Findings, parent string, effect corev1.TaintEffect) snapshot.Effect {
	converted := snapshot.Effect(effect)
	if converted != snapshot.NoSchedule && converted != snapshot.NoExecute && converted != snapshot.PreferNoSchedule {
		f.Failf(parent+".effect", "%q is not NoSchedule, NoExecute or PreferNoSchedule", effect)
	}
	return converted
}
