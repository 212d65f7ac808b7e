package kinds

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
)

// A kueueWorkload makes no pods, and mostly describes another object that does.
type kueueWorkload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		PodSets   []kueuePodSet `json:"podSets"`
		QueueName string        `json:"queueName"`
		Priority  *int32        `json:"priority"`
	} `json:"spec"`
	Status struct {
		conditionList `json:",inline"`

		Admission *struct{} `json:"admission"`
	} `json:"status"`
}

type kueuePodSet struct {
	Name     string                 `json:"name"`
	Count    *int32                 `json:"count"`
	MinCount *int32                 `json:"minCount"`
	Template corev1.PodTemplateSpec `json:"template"`
	Topology kueueTopologyRequest   `json:"topologyRequest"`
}

type kueueTopologyRequest struct {
	Required      string          `json:"required"`
	Preferred     string          `json:"preferred"`
	Unconstrained bool            `json:"unconstrained"`
	GroupName     string          `json:"podSetGroupName"`
	SliceTopology string          `json:"podSetSliceRequiredTopology"`
	SliceSize     *int32          `json:"podSetSliceSize"`
	NestedSlices  json.RawMessage `json:"podsetSliceRequiredTopologyConstraints"`
	// These say where the pods of the described object have their ranks.
	PodIndexLabel      string `json:"podIndexLabel"`
	SubGroupIndexLabel string `json:"subGroupIndexLabel"`
	SubGroupCount      int32  `json:"subGroupCount"`
}

// annotations returns those that mean the same.
func (r *kueueTopologyRequest) annotations() map[string]string {
	all := map[string]string{
		convert.PodSetRequired: r.Required, convert.PodSetPreferred: r.Preferred, convert.PodSetGroupName: r.GroupName,
		convert.PodSetSlice: r.SliceTopology, convert.PodSetNestedSlices: string(r.NestedSlices),
	}
	if r.Unconstrained {
		all[convert.PodSetUnconstrained] = "true"
	}
	if r.SliceSize != nil {
		all[convert.PodSetSliceSize] = strconv.Itoa(int(*r.SliceSize))
	}
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

func (w *kueueWorkload) isFinished() bool { return w.Status.hasAny("Finished") }

// expandKueueWorkload stands for the pods of one that nothing else describes, and that is yet to be admitted.
func expandKueueWorkload(x *expander, w *kueueWorkload) {
	if len(w.OwnerReferences) > 0 || w.Status.Admission != nil {
		return
	}
	x.Require(len(w.Spec.PodSets) > 0, "spec.podSets", "is missing")
	g, named := gangSpec{}, map[string]bool{}
	for i := range w.Spec.PodSets {
		set, field := &w.Spec.PodSets[i], object.Item("spec.podSets", i)
		name := cmp.Or(set.Name, "main")
		x.Require(!named[name], field+".name", "is repeated")
		named[name] = true
		pods := &group.Replicas{
			Prefix: w.Name + "-" + name, Count: x.count(field+".count", set.Count, 1), CountField: field + ".count", Role: name,
			Template: labelled(&set.Template, map[string]string{"kueue.x-k8s.io/podset": name}), TemplateField: field + ".template",
		}
		pods.Template.Annotations = merged(pods.Template.Annotations, set.Topology.annotations())
		if set.MinCount != nil && x.wrapper == nil {
			pods.Optional = pods.Count - x.count(field+".minCount", set.MinCount, 0)
			x.Require(pods.Optional >= 0, field+".minCount", "is above count")
		}
		g.podSets = append(g.podSets, pods)
	}
	g.declare = func(d *group.Declaration) {
		if w.Spec.Priority != nil {
			x.loader.Groups.ApplyPriority(d, w.Spec.Priority, "", "")
		}
		if w.Spec.QueueName != "" {
			d.NameQueue(queues.Ref{System: queues.Kueue, Name: w.Spec.QueueName})
		}
	}
	x.addGang(g)
}
