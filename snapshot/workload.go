package snapshot

import (
	"fmt"
	"slices"
)

// A Workload is a static set of templates from which groups are made. The
// scheduler reads the groups and never the Workload.
type Workload struct {
	Namespace, Name string
	// Templates are looked up by their Name.
	Templates []*PodGroup
}

// Stamp returns a new group with the given name, made from a template of w.
// So that any number of groups can be made from one template, its subgroups,
// pods and replicas are renamed to "<name>-<name in the template>". The
// group shares the template's maps, constraints, claims and topology. A claim with
// a Spec is made anew for each group or pod, and one with a name is common to all.
func (w *Workload) Stamp(template, name string) (*PodGroup, error) {
	if name == "" {
		return nil, invalid(objectName("workload", w.Namespace, w.Name), "", "cannot stamp a group without a name")
	}
	i := slices.IndexFunc(w.Templates, func(t *PodGroup) bool { return t != nil && t.Name == template })
	if i < 0 {
		return nil, invalid(objectName("workload", w.Namespace, w.Name), "Templates", fmt.Sprintf("none is named %q", template))
	}
	if err := w.Templates[i].Validate(); err != nil {
		return nil, err
	}
	group := stamp(w.Templates[i], w.Namespace, name+"-")
	group.Name = name
	return group, nil
}

func stamp(template *PodGroup, namespace, prefix string) *PodGroup {
	g := *template
	g.Namespace, g.Name, g.Conditions = namespace, prefix+g.Name, nil
	g.Pods, g.Replicas, g.Subgroups = slices.Clone(g.Pods), slices.Clone(g.Replicas), slices.Clone(g.Subgroups)
	rename := func(pod *Pod) {
		pod.Namespace, pod.Name, pod.UID, pod.Group = namespace, prefix+pod.Name, "", ""
	}
	for i := range g.Pods {
		rename(&g.Pods[i])
	}
	for i := range g.Replicas {
		rename(&g.Replicas[i].Template)
	}
	for i, sub := range g.Subgroups {
		g.Subgroups[i] = stamp(sub, namespace, prefix)
	}
	return &g
}
