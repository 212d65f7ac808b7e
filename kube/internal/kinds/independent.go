package kinds

import (
	"slices"
	"strconv"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
)

const volcanoMinMember = "scheduling.volcano.sh/group-min-member"

// addIndependent adds pods of one template that their controller does not start together,
// beside some that it has already. A scheduler may still make a group of them.
func (x *expander) addIndependent(existing int, podSets ...*group.Replicas) {
	g := gangSpec{podSets: podSets, minCount: 1}
	_, asksKAI := x.kaiTopology()
	switch {
	case x.wrapper != nil:
		g.minCount = 0
	case slices.ContainsFunc(podSets, x.isGroupedByVolcano):
		g.minCount = max(x.volcanoMinimum()-existing, 1)
	case asksKAI && x.Source.GVK.Kind != "Deployment": // of whose pods KAI makes a group each
	default:
		for _, pods := range podSets {
			x.loader.expansion.Add(x.Findings, pods)
		}
		return
	}
	x.addGang(g)
}

// isGroupedByVolcano reports whether the group that Volcano makes of a workload's pods is the
// one to plan. A topology annotation has Kueue admit them, unless the workload states a minimum.
func (x *expander) isGroupedByVolcano(pods *group.Replicas) bool {
	return pods.Template.Spec.SchedulerName == "volcano" && (x.annotations[volcanoMinMember] != "" || !convert.AsksForTopology(pods.Template.Annotations))
}

// volcanoMinimum is 1 unless the workload's annotation has a higher number.
func (x *expander) volcanoMinimum() int {
	n, err := strconv.ParseInt(x.annotations[volcanoMinMember], 10, 32)
	if err != nil {
		return 1
	}
	return int(max(n, 1))
}
