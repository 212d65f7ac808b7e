package convert

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The annotations by which autoscalers are told to leave a pod or a node alone.
const (
	doNotDisrupt      = "karpenter.sh/do-not-disrupt"
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// A Pin says what may keep a bound pod from moving.
type Pin struct {
	Reason string
	// Unsupported are the constraints that its successor would have.
	Unsupported []string
}

// Unless returns why the pod cannot move if some constraints are taken as met, or "".
func (p Pin) Unless(enforced []string) string {
	for _, constraint := range p.Unsupported {
		if p.Reason == "" && !slices.Contains(enforced, constraint) {
			return fmt.Sprintf("its constraint %q is not supported", constraint)
		}
	}
	return p.Reason
}

// pinReason returns why a bound pod cannot move, or "". What its successor would wait for keeps it too.
func (c *podConverter) pinReason() string {
	switch annotations := c.pod.Annotations; {
	case metav1.GetControllerOfNoCopy(c.pod) == nil:
		return "no controller would make it again"
	case forbidsDisruption(annotations):
		return "it is annotated " + doNotDisrupt
	case strings.EqualFold(annotations[safeToEvict], "false"):
		return "it is annotated " + safeToEvict + "=false"
	case !c.isPreemptable():
		return "it is marked " + volcanoPreemptable + "=false"
	case len(c.constraints.Gates) > 0:
		return "its successor would wait for the " + strings.TrimPrefix(c.constraints.Gates[0], "the ")
	}
	return ""
}

// forbidsDisruption takes a duration, which Karpenter also allows, to be still running.
func forbidsDisruption(annotations map[string]string) bool {
	value, set := annotations[doNotDisrupt]
	return set && !strings.EqualFold(value, "false")
}

// IsKept reports whether a node may not be given up: it is of the control plane, or an autoscaler is told so.
func IsKept(node *corev1.Node) bool {
	_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
	return controlPlane || forbidsDisruption(node.Annotations) || strings.EqualFold(node.Annotations[scaleDownDisabled], "true")
}
