package kube

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/snapshot"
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

func (f *findings) checkVolcano(group *volcanoGroup) {
	spec := &group.Spec
	for _, task := range slices.Sorted(maps.Keys(spec.MinTaskMember)) {
		f.require(task != "", "spec.minTaskMember", "has a task without a name")
		f.require(spec.MinTaskMember[task] >= 0, "spec.minTaskMember."+task, "is negative")
	}
	if spec.taskTotal() > int64(spec.MinMember) {
		f.warnf("spec.minTaskMember", "has no effect, as in Volcano, because it adds up to more than minMember")
	}
	f.checkNetwork("spec.networkTopology", spec.NetworkTopology)
	for i, policy := range spec.SubGroupPolicy {
		field := item("spec.subGroupPolicy", i)
		f.require(policy.SubGroupSize >= 0, field+".subGroupSize", "is negative")
		f.require(policy.MinSubGroups >= 0, field+".minSubGroups", "is negative")
		f.labelSelector(field+".labelSelector", policy.LabelSelector)
		f.checkNetwork(field+".networkTopology", policy.NetworkTopology)
	}
}

func (s *volcanoSpec) taskTotal() (total int64) {
	for _, count := range s.MinTaskMember {
		total += int64(count)
	}
	return total
}

func taskOf(m *member) string { return cmp.Or(m.annotations[volcanoTask], m.Labels[volcanoTask]) }

// Volcano has a quorum of pods beside its quorums of tasks and subgroups, and
// lets some of those be optional. A tree of k-of-n groups can say the same only
// when the one follows from the others; otherwise the field is unsupported.
func (l *loader) divideVolcano(d *declaration, whole *part, spec *volcanoSpec) {
	whole.topology = l.networkTopology(d, spec.NetworkTopology)
	if len(whole.members) < max(whole.minCount, 1) {
		return // the group waits anyway
	}
	total := spec.taskTotal()
	hasTasks := total > 0 && total <= int64(spec.MinMember)
	switch {
	case len(spec.SubGroupPolicy) > 0:
		if hasTasks && !spec.tasksFollowFromQuorum(whole) {
			d.unsupported = append(d.unsupported, minTaskMember)
		}
		if divided := l.divideByPolicy(d, *whole, spec.SubGroupPolicy); divided != nil {
			*whole = *divided
		} else {
			d.unsupported = append(d.unsupported, subGroupPolicy)
		}
	case hasTasks && !spec.tasksFollowFromQuorum(whole):
		if divided := spec.divideByTask(*whole); divided != nil {
			*whole = *divided
		} else {
			d.unsupported = append(d.unsupported, minTaskMember)
		}
	}
}

// tasksFollowFromQuorum reports whether every task has its minimum, whichever
// members the group's own quorum leaves out.
func (s *volcanoSpec) tasksFollowFromQuorum(whole *part) bool {
	_, tasks := partition(whole.members, taskOf)
	spare := len(whole.members) - whole.minCount
	for task, count := range s.MinTaskMember {
		if count > 0 && len(tasks[task])-spare < int(count) {
			return false
		}
	}
	return true
}

func (s *volcanoSpec) divideByTask(whole part) *part {
	_, tasks := partition(whole.members, taskOf)
	needed, complete := 0, true
	for _, task := range slices.Sorted(maps.Keys(s.MinTaskMember)) {
		if count := int(s.MinTaskMember[task]); count > 0 {
			whole.add(task, count, tasks[task])
			needed, complete = needed+count, complete && len(tasks[task]) >= count
			delete(tasks, task)
		}
	}
	if complete && (len(tasks) > 0 || needed < whole.minCount) {
		return nil
	}
	whole.requireAllParts()
	if len(tasks) > 0 { // the group waits for a task, and these pods with it
		rest := whole.add("", 0, nil)
		for _, task := range slices.Sorted(maps.Keys(tasks)) {
			rest.members = append(rest.members, tasks[task]...)
		}
		whole.minCount++
	}
	return &whole
}

func (l *loader) divideByPolicy(d *declaration, whole part, policies []volcanoPolicy) *part {
	needsAll, rest := len(whole.members) == whole.minCount, whole.members
	guaranteed := 0 // members that run if every policy has its quorum
	for i := range policies {
		policy := &policies[i]
		var selected []*member
		selected, rest = policy.split(rest)
		size, subgroups := max(int(policy.SubGroupSize), 1), whole.add(strconv.Itoa(i), int(policy.MinSubGroups), nil)
		keys, byKey := partition(selected, policy.subgroupOf)
		uniform := true
		for _, key := range keys {
			subgroup := subgroups.add(key, size, byKey[key])
			subgroup.topology, uniform = l.networkTopology(d, policy.NetworkTopology), uniform && len(byKey[key]) <= size
			if needsAll {
				subgroup.minCount = max(size, len(byKey[key]))
			}
		}
		switch {
		case subgroups.minCount+len(keys) == 0:
			whole.parts = whole.parts[:len(whole.parts)-1]
		case needsAll:
			subgroups.minCount = max(subgroups.minCount, len(keys))
		case len(policies) == 1 && uniform:
			subgroups.minCount = max(subgroups.minCount, (whole.minCount+size-1)/size)
		case subgroups.minCount == 0 && len(policies) > 1:
			return nil
		}
		guaranteed += max(subgroups.minCount, 1) * size
	}
	if !needsAll && (len(rest) > 0 || guaranteed < whole.minCount) {
		return nil
	}
	if len(rest) > 0 {
		whole.add("rest", len(rest), rest)
	}
	whole.requireAllParts()
	return &whole
}

// split returns the members that the policy selects, and the others.
func (p *volcanoPolicy) split(members []*member) (selected, rest []*member) {
	var selector snapshot.Selector
	if p.LabelSelector != nil {
		selector = new(findings).labelSelector("", p.LabelSelector) // checkVolcano has passed it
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

func (p *volcanoPolicy) subgroupOf(m *member) string {
	values := []string{p.Name}
	for _, key := range p.MatchLabelKeys {
		values = append(values, m.Labels[key])
	}
	return strings.Join(values, ",")
}
