package kinds

import (
	"encoding/json"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/kube/internal/object"
)

// An AppWrapper holds whole objects, whose pods all start together.
type AppWrapper struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Components []Component `json:"components"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
	} `json:"status"`
}

// A Component is one object of an AppWrapper.
type Component struct {
	Template json.RawMessage `json:"template"`
	// PodSets say where a template of an unknown kind has its pods.
	PodSets []struct {
		Path     string `json:"path"`
		Replicas *int32 `json:"replicas"`
	} `json:"podSets"`

	// Object is Template as the reader has decoded it. It and Kind are nil if that is of no use.
	Object *object.Object `json:"-"`
	Kind   *Kind          `json:"-"`
}

func (w *AppWrapper) isFinished() bool {
	return w.Status.Phase == "Succeeded" || w.Status.Phase == "Failed"
}

// expandAppWrapper makes a group that needs the groups of all components.
func expandAppWrapper(x *expander, w *AppWrapper) {
	x.Require(x.wrapper == nil, "kind", "cannot be a component of another")
	x.Require(len(w.Spec.Components) > 0, "spec.components", "is missing")
	d := x.loader.Groups.DeclareFor(x.groupKey(""), x.Source)
	for i := 0; i < len(w.Spec.Components) && x.Err == nil; i++ {
		c := &w.Spec.Components[i]
		inner := x.loader.newExpander(x.Findings)
		if c.Object != nil {
			inner = x.loader.newExpander(&object.Findings{Source: c.Object})
		}
		inner.wrapper = d
		switch {
		case len(c.PodSets) > 0 && (c.Object == nil || c.Kind == unknownKind):
			inner.Findings = x.Findings
			inner.addDeclaredPodSets(i, c)
		case c.Object != nil && c.Kind.MakesPods():
			inner.expandComponent(c.Kind)
			x.Err, x.Warnings = inner.Err, append(x.Warnings, inner.Warnings...)
		}
	}
	x.applyKAITopology(d)
}

func (x *expander) expandComponent(k *Kind) {
	pod, isPod := x.Source.Value.(*corev1.Pod)
	if !isPod {
		k.expand(x)
		return
	}
	template := &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	x.addGang(gangSpec{podSets: []*group.Replicas{{Prefix: pod.Name, Suffix: noSuffix, Count: 1, Template: template}}})
}

// addDeclaredPodSets adds the pods of the wrapper's component of some index, whose kind is not known.
func (x *expander) addDeclaredPodSets(index int, c *Component) {
	g := gangSpec{name: x.Source.Value.GetName() + "-" + strconv.Itoa(index)}
	for i, set := range c.PodSets {
		component := object.Item("spec.components", index)
		field, template := object.Item(component+".podSets", i), new(corev1.PodTemplateSpec)
		path, inside := strings.CutPrefix(set.Path+".", "template.")
		document, found := manifest.At(c.Template, path)
		if !inside || !found {
			x.Failf(field+".path", "%q leads to nothing in the component", set.Path)
			return
		}
		if _, fault := manifest.Decode(document, template); fault != nil {
			x.Failf(component+"."+set.Path, "%v", fault)
			return
		}
		g.podSets = append(g.podSets, &group.Replicas{
			Prefix: g.name + "-" + strconv.Itoa(i), Count: x.count(field+".replicas", set.Replicas, 1), CountField: field + ".replicas",
			Role: strconv.Itoa(i), Template: template, TemplateField: component + "." + set.Path,
		})
	}
	x.addGang(g)
}
