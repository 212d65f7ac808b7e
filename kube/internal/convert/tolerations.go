package convert

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

func (c *podConverter) convertTolerations() {
	for i, t := range c.pod.Spec.Tolerations {
		field := object.Item("spec.tolerations", i)
		converted := snapshot.Toleration{Key: t.Key, Value: t.Value}
		if t.Effect != "" {
			converted.Effect = taintEffect(c.Findings, field, t.Effect)
		}
		switch t.Operator {
		case "", corev1.TolerationOpEqual:
		case corev1.TolerationOpExists, corev1.TolerationOpGt, corev1.TolerationOpLt:
			converted.Operator = snapshot.Operator(t.Operator)
		default:
			c.Failf(field+".operator", "%q is not Equal, Exists, Gt or Lt", t.Operator)
		}
		c.constraints.Tolerations = append(c.constraints.Tolerations, converted)
	}
}

func taintEffect(f *object.Findings, parent string, effect corev1.TaintEffect) snapshot.Effect {
	converted := snapshot.Effect(effect)
	if converted != snapshot.NoSchedule && converted != snapshot.NoExecute && converted != snapshot.PreferNoSchedule {
		f.Failf(parent+".effect", "%q is not NoSchedule, NoExecute or PreferNoSchedule", effect)
	}
	return converted
}
