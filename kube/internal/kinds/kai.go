package kinds

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

// kaiSubGroups is the unsupported constraint of a group that has subgroups, and a pod in none of them.
const kaiSubGroups = "subGroups"

// maxKAIDepth leaves the model room for the parts above and below KAI's subgroups.
const maxKAIDepth = 6

// kaiGroup is the PodGroup of the KAI scheduler.
type kaiGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		kaiRules `json:",inline"`

		Queue             string        `json:"queue"`
		PriorityClassName string        `json:"priorityClassName"`
		SubGroups         []kaiSubGroup `json:"subGroups"`
	} `json:"spec"`
}

type kaiSubGroup struct {
	kaiRules `json:",inline"`

	Name   string `json:"name"`
	Parent string `json:"parent"`
}

// kaiRules are those of a group or a subgroup. MinMember is read only in one that has no subgroups.
type kaiRules struct {
	MinMember   int32  `json:"minMember"`
	MinSubGroup *int32 `json:"minSubGroup"`
	Topology    struct {
		Name      string `json:"topology"`
		Required  string `json:"requiredTopologyLevel"`
		Preferred string `json:"preferredTopologyLevel"`
	} `json:"topologyConstraint"`
}

func declareKAI(l *Loader, f *object.Findings, d *group.Declaration, g *kaiGroup) {
	tree := kaiTree{}
	g.Spec.check(f, "spec")
	for i := range g.Spec.SubGroups {
		sub := &g.Spec.SubGroups[i]
		sub.check(f, object.Item("spec.subGroups", i))
		f.Require(sub.Name != "", object.Item("spec.subGroups", i)+".name", "is missing")
		tree[sub.Parent] = append(tree[sub.Parent], sub)
	}
	reached := map[string]bool{}
	f.Require(f.Err == nil && tree.reach("", maxKAIDepth, reached) && len(reached) == len(g.Spec.SubGroups),
		"spec.subGroups", "must form a tree of at most 6 levels, with distinct names and no missing parent")
	if f.Err != nil {
		return
	}
	d.MinCount, d.UsesLevels = int(max(g.Spec.MinMember, 1)), true
	d.NameQueue(queues.Ref{System: queues.KAI, Name: g.Spec.Queue})
	if g.Spec.PriorityClassName != "" {
		l.Groups.ApplyPriority(d, nil, g.Spec.PriorityClassName, "")
	}
	d.Divide = func(whole *group.Part) {
		_, members := group.Partition(whole.Members, func(m *group.Member) string { return m.Labels["kai.scheduler/subgroup-name"] })
		divided := *whole
		tree.fill(&divided, "", &g.Spec.kaiRules, members)
		if len(tree) > 0 && len(members) > 0 {
			d.Unsupported = append(d.Unsupported, kaiSubGroups)
		} else {
			*whole = divided
		}
	}
}

func (r *kaiRules) check(f *object.Findings, field string) {
	f.Require(r.MinMember >= 0, field+".minMember", "is negative")
	f.Require(r.MinSubGroup == nil || *r.MinSubGroup >= 0, field+".minSubGroup", "is negative")
}

// A kaiTree has the subgroups of each by its name, and those of the group under "".
type kaiTree map[string][]*kaiSubGroup

// reach notes the subgroups below one. It returns false if a name comes twice, or lies too deep.
func (t kaiTree) reach(name string, depth int, reached map[string]bool) bool {
	return !slices.ContainsFunc(t[name], func(sub *kaiSubGroup) bool {
		fresh := !reached[sub.Name]
		reached[sub.Name] = true
		return depth == 0 || !fresh || !t.reach(sub.Name, depth-1, reached)
	})
}

// fill gives p its topology and the parts below it, which take their members out of the map.
func (t kaiTree) fill(p *group.Part, name string, rules *kaiRules, members map[string][]*group.Member) {
	p.Topology = snapshot.Topology{Required: rules.Topology.Required, Preferred: rules.Topology.Preferred}
	for _, sub := range t[name] {
		if len(t[sub.Name]) > 0 {
			t.fill(p.Add(sub.Name, 0, nil), sub.Name, &sub.kaiRules, members)
			continue
		}
		t.fill(p.AddRole(sub.Name, int(sub.MinMember), members[sub.Name]), sub.Name, &sub.kaiRules, members)
		delete(members, sub.Name)
	}
	if len(p.Parts) > 0 {
		p.RequireAllParts()
		if rules.MinSubGroup != nil {
			p.MinCount = min(p.MinCount, int(*rules.MinSubGroup))
		}
		p.Optional = name != "" && p.MinCount == 0
	}
}

// kaiTopology returns what the annotations of a workload ask KAI for, if anything.
func (x *expander) kaiTopology() (t snapshot.Topology, asked bool) {
	t.Required, t.Preferred = x.annotations["kai.scheduler/topology-required-placement"], x.annotations["kai.scheduler/topology-preferred-placement"]
	return t, t.Required != "" || t.Preferred != ""
}

func (x *expander) applyKAITopology(d *group.Declaration) {
	t, asked := x.kaiTopology()
	if !asked {
		return
	}
	divide := d.Divide
	d.UsesLevels, d.Divide = true, func(whole *group.Part) {
		if divide != nil {
			divide(whole)
		}
		whole.Confine(t)
	}
}
