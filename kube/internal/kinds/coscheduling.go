package kinds

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
)

// coschedulingGroup is the PodGroup of scheduler-plugins.
type coschedulingGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   quorumSpec  `json:"spec"`
	Status phaseStatus `json:"status"`
}

type phaseStatus struct {
	Phase string `json:"phase"`
}

// quorumSpec is what the PodGroups of scheduler-plugins and Volcano share.
type quorumSpec struct {
	MinMember    int32               `json:"minMember"`
	MinResources corev1.ResourceList `json:"minResources"`
}

func declareCoscheduling(_ *Loader, f *object.Findings, d *group.Declaration, g *coschedulingGroup) {
	applyQuorum(f, d, g.Spec)
	d.HasHadPods = g.Status.Phase == "Finished" || g.Status.Phase == "Failed"
	d.RefuseJointGangs()
}

func applyQuorum(f *object.Findings, d *group.Declaration, spec quorumSpec) {
	f.Require(spec.MinMember >= 0, "spec.minMember", "is negative")
	convert.CheckQuantities(f, "spec.minResources", spec.MinResources)
	d.MinCount, d.MinResources = int(spec.MinMember), spec.MinResources
}
