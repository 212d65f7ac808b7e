package kinds

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/group"
)

// The labels of a LeaderWorkerSet's pods.
const (
	lwsName          = "leaderworkerset.sigs.k8s.io/name"
	lwsGroupIndex    = "leaderworkerset.sigs.k8s.io/group-index"
	lwsGroupKey      = "leaderworkerset.sigs.k8s.io/group-key"
	lwsWorkerIndex   = "leaderworkerset.sigs.k8s.io/worker-index"
	lwsSubgroupIndex = "leaderworkerset.sigs.k8s.io/subgroup-index"
	lwsSubgroupKey   = "leaderworkerset.sigs.k8s.io/subgroup-key"
)

// The annotations that give each group, or subgroup, a domain to itself.
const (
	lwsExclusive         = "leaderworkerset.sigs.k8s.io/exclusive-topology"
	lwsSubgroupExclusive = "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology"
)

// lwsSize is the annotation of a pod that has the size of its group.
const lwsSize = "leaderworkerset.sigs.k8s.io/size"

const lwsTemplates = "spec.leaderWorkerTemplate"

type leaderWorkerSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas      *int32 `json:"replicas"`
		StartupPolicy string `json:"startupPolicy"`
		Group         struct {
			Size           *int32                         `json:"size"`
			Leader         *corev1.PodTemplateSpec        `json:"leaderTemplate"`
			Worker         corev1.PodTemplateSpec         `json:"workerTemplate"`
			ClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
			Subgroups      *lwsSubgroups                  `json:"subGroupPolicy"`
		} `json:"leaderWorkerTemplate"`
	} `json:"spec"`
}

type lwsSubgroups struct {
	Size int32  `json:"subGroupSize"`
	Type string `json:"subGroupPolicyType"`
}

// of returns the subgroup of a pod in a group of some size, or false if it is in none.
func (s *lwsSubgroups) of(worker, size int) (subgroup int, ok bool) {
	switch {
	case s == nil || worker == 0 && s.Type == "LeaderExcluded":
		return 0, false
	case size%int(s.Size) == 0 && s.Type != "LeaderExcluded":
		return worker / int(s.Size), true
	}
	return max(worker-1, 0) / int(s.Size), true
}

// groupSize returns the number of pods in a group, and checks that its subgroups divide them.
func (x *expander) groupSize(set *leaderWorkerSet) int {
	size := x.count(lwsTemplates+".size", set.Spec.Group.Size, 1)
	x.Require(size >= 1, lwsTemplates+".size", "must be at least 1")
	if s := set.Spec.Group.Subgroups; s != nil {
		divides := func(n int) bool { return s.Size >= 1 && n%int(s.Size) == 0 }
		x.Require(s.Type == "" || s.Type == "LeaderWorker" || s.Type == "LeaderExcluded",
			lwsTemplates+".subGroupPolicy.subGroupPolicyType", "must be LeaderWorker or LeaderExcluded")
		x.Require(divides(size-1) || divides(size) && s.Type != "LeaderExcluded",
			lwsTemplates+".subGroupPolicy.subGroupSize", "must divide the number of workers or, if the leader is in a subgroup, the size")
	}
	return size
}

// expandLeaderWorkerSet makes a gang of each group that has no pods yet.
func expandLeaderWorkerSet(x *expander, set *leaderWorkerSet) {
	groups, size := x.count("spec.replicas", set.Spec.Replicas, 1), x.groupSize(set)
	if !x.loader.expansion.CheckCount(x.Findings, "spec.replicas", groups*size) {
		return
	}
	running := map[string]bool{}
	for _, pod := range x.livePods() {
		running[pod.Labels[lwsGroupIndex]] = true
	}
	if len(running) > 0 {
		x.Warnf("spec", "the groups that have pods are kept as they are")
	}
	for g := 0; g < groups && x.Err == nil; g++ {
		if !running[strconv.Itoa(g)] {
			x.addLeaderWorkerGroup(set, g, size)
		}
	}
}

func (x *expander) addLeaderWorkerGroup(set *leaderWorkerSet, index, size int) {
	leader, workers := x.leaderAndWorkers(set, index, size)
	x.addGang(gangSpec{name: leader.Prefix, podSets: []*group.Replicas{leader, workers}, declare: func(d *group.Declaration) {
		d.Required = set.Annotations[lwsExclusive]
	}})
}

func (x *expander) leaderAndWorkers(set *leaderWorkerSet, index, size int) (leader, workers *group.Replicas) {
	name, templates := set.Name+"-"+strconv.Itoa(index), &set.Spec.Group
	finish := func(pod *corev1.Pod, worker int) {
		pod.Labels[lwsName], pod.Labels[lwsGroupKey] = set.Name, x.distinctID(name)
		pod.Labels[lwsGroupIndex] = strconv.Itoa(index)
		pod.Labels[lwsWorkerIndex] = strconv.Itoa(worker)
		subgroup, inSubgroup := templates.Subgroups.of(worker, size)
		if inSubgroup {
			pod.Labels[lwsSubgroupIndex] = strconv.Itoa(subgroup)
			pod.Labels[lwsSubgroupKey] = x.distinctID(name, strconv.Itoa(subgroup))
		}
		if key := set.Annotations[lwsExclusive]; key != "" {
			keepFromOthers(pod, lwsGroupKey, key)
			if _, named := group.Named(&pod.ObjectMeta, &pod.Spec); named { // otherwise the gang requires the domain
				keepWithPeers(pod, lwsGroupKey, key)
			}
		}
		if key := set.Annotations[lwsSubgroupExclusive]; key != "" && inSubgroup {
			keepWithPeers(pod, lwsSubgroupKey, key)
			keepFromOthers(pod, lwsSubgroupKey, key)
		}
		x.withClaimTemplates(pod, templates.ClaimTemplates)
	}
	workers = &group.Replicas{
		Prefix: name, First: 1, Count: size - 1, CountField: lwsTemplates + ".size", Role: "worker",
		Template: &templates.Worker, TemplateField: lwsTemplates + ".workerTemplate", Finish: finish,
	}
	leader = new(*workers)
	leader.First, leader.Count, leader.Suffix, leader.Template = 0, 1, noSuffix, cmp.Or(templates.Leader, workers.Template)
	if templates.Leader != nil {
		leader.Role, leader.TemplateField = "leader", lwsTemplates+".leaderTemplate"
	}
	return leader, workers
}

// noSuffix names a pod that is the only one of its template.
func noSuffix(int) string { return "" }
