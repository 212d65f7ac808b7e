package kinds

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// The fields of which the model cannot express every use. A caller that enforces one
// gives its name in gang.Options.Enforced.
const (
	minTaskMember   = "minTaskMember"
	subGroupPolicy  = "subGroupPolicy"
	networkTopology = "networkTopology"
)

const volcanoTask = "volcano.sh/task-spec"

// volcanoGroup is the PodGroup of Volcano.
type volcanoGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec volcanoSpec `json:"spec"`
}

type volcanoSpec struct {
	quorumSpec `json:",inline"`

	MinTaskMember     map[string]int32 `json:"minTaskMember"`
	PriorityClassName string           `json:"priorityClassName"`
	NetworkTopology   *volcanoNetwork  `json:"networkTopology"`
	SubGroupPolicy    []volcanoPolicy  `json:"subGroupPolicy"`
}

// A volcanoPolicy cuts the pods that it selects into subgroups, one for each
// combination of the values of MatchLabelKeys.
type volcanoPolicy struct {
	Name            string                `json:"name"`
	SubGroupSize    int32                 `json:"subGroupSize"`
	MinSubGroups    int32                 `json:"minSubGroups"`
	LabelSelector   *metav1.LabelSelector `json:"labelSelector"`
	MatchLabelKeys  []string              `json:"matchLabelKeys"`
	NetworkTopology *volcanoNetwork       `json:"networkTopology"`
}

func declareVolcano(l *Loader, f *object.Findings, d *group.Declaration, g *volcanoGroup) {
	applyQuorum(f, d, g.Spec.quorumSpec)
	checkVolcano(f, &g.Spec)
	l.Groups.ApplyPriority(d, nil, g.Spec.PriorityClassName, "")
	d.Divide = func(whole *group.Part) { g.Spec.divide(&l.network, d, whole) }
}

func checkVolcano(f *object.Findings, spec *volcanoSpec) {
	for _, task := range slices.Sorted(maps.Keys(spec.MinTaskMember)) {
		f.Require(task != "", "spec.minTaskMember", "has a task without a name")
		f.Require(spec.MinTaskMember[task] >= 0, "spec.minTaskMember."+task, "is negative")
	}
	if spec.taskTotal() > int64(spec.MinMember) {
		f.Warnf("spec.minTaskMember", "has no effect, as in Volcano, because it adds up to more than minMember")
	}
	checkNetwork(f, "spec.networkTopology", spec.NetworkTopology)
	for i, policy := range spec.SubGroupPolicy {
		field := object.Item("spec.subGroupPolicy", i)
		f.Require(policy.SubGroupSize >= 0, field+".subGroupSize", "is negative")
		f.Require(policy.MinSubGroups >= 0, field+".minSubGroups", "is negative")
		convert.LabelSelector(f, field+".labelSelector", policy.LabelSelector)
		checkNetwork(f, field+".networkTopology", policy.NetworkTopology)
	}
}

func (s *volcanoSpec) taskTotal() (total int64) {
	for _, count := range s.MinTaskMember {
		total += int64(count)
	}
	return total
}

func taskOf(m *group.Member) string { return cmp.Or(m.Annotations[volcanoTask], m.Labels[volcanoTask]) }

// Volcano has a quorum of pods beside its quorums of tasks and subgroups, and
// lets some of those be optional. A tree of k-of-n groups can say the same only
// when the one follows from the others; otherwise the field is unsupported.
func (s *volcanoSpec) divide(w *network, d *group.Declaration, whole *group.Part) {
	whole.Topology = w.topology(d, s.NetworkTopology)
	if len(whole.Members) < max(whole.MinCount, 1) {
		return // the group waits anyway
	}
	total := s.taskTotal()
	hasTasks := total > 0 && total <= int64(s.MinMember)
	switch {
	case len(s.SubGroupPolicy) > 0:
		if hasTasks && !s.tasksFollowFromQuorum(whole) {
			d.Unsupported = append(d.Unsupported, minTaskMember)
		}
		divided := divideByPolicy(w, d, *whole, s.SubGroupPolicy)
		if divided != nil {
			*whole = *divided
		} else {
			d.Unsupported = append(d.Unsupported, subGroupPolicy)
		}
	case hasTasks && !s.tasksFollowFromQuorum(whole):
		if divided := s.divideByTask(*whole); divided != nil {
			*whole = *divided
		} else {
			d.Unsupported = append(d.Unsupported, minTaskMember)
		}
	}
}

// tasksFollowFromQuorum reports whether every task has its minimum, whichever
// members the group's own quorum leaves out.
func (s *volcanoSpec) tasksFollowFromQuorum(whole *group.Part) bool {
	_, tasks := group.Partition(whole.Members, taskOf)
	spare := len(whole.Members) - whole.MinCount
	for task, count := range s.MinTaskMember {
		if count > 0 && len(tasks[task])-spare < int(count) {
			return false
		}
	}
	return true
}

func (s *volcanoSpec) divideByTask(whole group.Part) *group.Part {
	_, tasks := group.Partition(whole.Members, taskOf)
	needed, complete := 0, true
	for _, task := range slices.Sorted(maps.Keys(s.MinTaskMember)) {
		if count := int(s.MinTaskMember[task]); count > 0 {
			whole.Add(task, count, tasks[task])
			needed, complete = needed+count, complete && len(tasks[task]) >= count
			delete(tasks, task)
		}
	}
	if complete && (len(tasks) > 0 || needed < whole.MinCount) {
		return nil
	}
	whole.RequireAllParts()
	if len(tasks) > 0 { // the group waits for a task, and these pods with it
		rest := whole.Add("", 0, nil)
		for _, task := range slices.Sorted(maps.Keys(tasks)) {
			rest.Members = append(rest.Members, tasks[task]...)
		}
		whole.MinCount++
	}
	return &whole
}

func divideByPolicy(w *network, d *group.Declaration, whole group.Part, policies []volcanoPolicy) *group.Part {
	needsAll, rest := len(whole.Members) == whole.MinCount, whole.Members
	guaranteed := 0 // members that run if every policy has its quorum
	for i := range policies {
		policy := &policies[i]
		var selected []*group.Member
		selected, rest = policy.split(rest)
		size, subgroups := max(int(policy.SubGroupSize), 1), whole.Add(strconv.Itoa(i), int(policy.MinSubGroups), nil)
		keys, byKey := group.Partition(selected, policy.subgroupOf)
		uniform := true
		for _, key := range keys {
			subgroup := subgroups.Add(key, size, byKey[key])
			subgroup.Topology, uniform = w.topology(d, policy.NetworkTopology), uniform && len(byKey[key]) <= size
			if needsAll {
				subgroup.MinCount = max(size, len(byKey[key]))
			}
		}
		switch {
		case subgroups.MinCount+len(keys) == 0:
			whole.Parts = whole.Parts[:len(whole.Parts)-1]
		case needsAll:
			subgroups.MinCount = max(subgroups.MinCount, len(keys))
		case len(policies) == 1 && uniform:
			subgroups.MinCount = max(subgroups.MinCount, (whole.MinCount+size-1)/size)
		case subgroups.MinCount == 0 && len(policies) > 1:
			return nil
		}
		guaranteed += max(subgroups.MinCount, 1) * size
	}
	if !needsAll && (len(rest) > 0 || guaranteed < whole.MinCount) {
		return nil
	}
	if len(rest) > 0 {
		whole.Add("rest", len(rest), rest)
	}
	whole.RequireAllParts()
	return &whole
}

// split returns the members that the policy selects, and the others.
func (p *volcanoPolicy) split(members []*group.Member) (selected, rest []*group.Member) {
	var selector snapshot.Selector
	if p.LabelSelector != nil {
		selector = convert.LabelSelector(new(object.Findings), "", p.LabelSelector) // checkVolcano has passed it
	}
	for _, key := range p.MatchLabelKeys {
		selector = append(selector, snapshot.Requirement{Key: key, Operator: snapshot.Exists})
	}
	for _, m := range members {
		if selector.Matches(m.Labels) {
			selected = append(selected, m)
		} else {
			rest = append(rest, m)
		}
	}
	return selected, rest
}

func (p *volcanoPolicy) subgroupOf(m *group.Member) string {
	values := []string{p.Name}
	for _, key := range p.MatchLabelKeys {
		values = append(values, m.Labels[key])
	}
	return strings.Join(values, ",")
}
