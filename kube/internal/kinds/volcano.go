package kinds

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

// The fields of which the model cannot express every use. A caller that enforces one
// gives its name in gang.Options.Enforced.
const (
	minTaskMember   = "minTaskMember"
	subGroupPolicy  = "subGroupPolicy"
	networkTopology = "networkTopology"
)

// volcanoGroup is the PodGroup of Volcano.
type volcanoGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   volcanoSpec `json:"spec"`
	Status phaseStatus `json:"status"`
}

type volcanoSpec struct {
	quorumSpec `json:",inline"`

	Queue             string           `json:"queue"`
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
	d.NameQueue(queues.Ref{System: queues.Volcano, Name: g.Spec.Queue})
	d.HasHadPods = g.Status.Phase == "Completed"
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
		if len(policy.MatchLabelKeys) == 0 {
			f.Warnf(field, "has no effect, as in Volcano, because it has no matchLabelKeys")
		}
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

// Volcano has a quorum of pods beside its quorums of tasks and subgroups. A tree of k-of-n
// groups can say the same only when the one follows from the others; otherwise the field is
// unsupported.
func (s *volcanoSpec) divide(w *network, d *group.Declaration, whole *group.Part) {
	tasks := s.remainingTasks(d)
	if len(d.Succeeded) > 0 { // Volcano counts them towards the minimums
		d.MinCount = max(d.MinCount-len(d.Succeeded), min(d.MinCount, 1))
	}
	whole.MinCount, whole.Topology = d.MinCount, w.topology(d, s.NetworkTopology)
	if len(whole.Members) < max(whole.MinCount, 1) {
		return // the group waits anyway
	}
	// Volcano forms subgroups from the values of those keys, so without any it forms none.
	policies := slices.DeleteFunc(slices.Clone(s.SubGroupPolicy), func(p volcanoPolicy) bool { return len(p.MatchLabelKeys) == 0 })
	if !tasks.followFromQuorum(whole) {
		if divided := tasks.divide(*whole); divided != nil && dividePartsByPolicy(w, d, divided, policies) {
			*whole = *divided
			return
		}
		d.Unsupported = append(d.Unsupported, minTaskMember)
	}
	if len(policies) == 0 {
		return
	}
	if divided := divideByPolicy(w, d, *whole, policies); divided != nil {
		*whole = *divided
	} else {
		d.Unsupported = append(d.Unsupported, subGroupPolicy)
	}
}

// taskMinimums are by the name of the task.
type taskMinimums map[string]int

// remainingTasks returns the minimums that the pods which have not succeeded must meet. There
// are none if they add up to more than the group's own.
func (s *volcanoSpec) remainingTasks(d *group.Declaration) taskMinimums {
	tasks := taskMinimums{}
	if s.taskTotal() > int64(d.MinCount) {
		return tasks
	}
	for task, count := range s.MinTaskMember {
		tasks[task] = int(count)
	}
	for _, task := range d.Succeeded {
		tasks[task] = max(tasks[task]-1, 0)
	}
	return tasks
}

// followFromQuorum reports whether every task has its minimum, whichever
// members the group's own quorum leaves out.
func (t taskMinimums) followFromQuorum(whole *group.Part) bool {
	_, members := group.Partition(whole.Members, (*group.Member).Task)
	spare := len(whole.Members) - whole.MinCount
	for task, count := range t {
		if count > 0 && len(members[task])-spare < count {
			return false
		}
	}
	return true
}

// divide gives a group a part for each task. It returns nil if their minimums could be met
// and that of the group not.
func (t taskMinimums) divide(whole group.Part) *group.Part {
	quorum, needed, complete := whole.MinCount, 0, true
	whole.DivideBy((*group.Member).Task, t)
	for _, task := range whole.Parts {
		needed, complete = needed+task.MinCount, complete && len(task.Members) >= task.MinCount
	}
	if complete && needed < quorum {
		return nil
	}
	return &whole
}

// dividePartsByPolicy applies each policy to the one task whose pods it selects, and reports
// whether that could be done.
func dividePartsByPolicy(w *network, d *group.Declaration, whole *group.Part, policies []volcanoPolicy) bool {
	byPart := make([][]volcanoPolicy, len(whole.Parts))
	for _, policy := range policies {
		parts := 0
		for i, part := range whole.Parts {
			if selected, _ := policy.split(part.Members); len(selected) > 0 {
				byPart[i], parts = append(byPart[i], policy), parts+1
			}
		}
		if parts > 1 || parts == 0 && policy.MinSubGroups > 0 {
			return false
		}
	}
	for i, own := range byPart {
		if len(own) > 0 {
			whole.Parts[i] = divideByPolicy(w, d, *whole.Parts[i], own)
		}
	}
	return !slices.Contains(whole.Parts, nil)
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
