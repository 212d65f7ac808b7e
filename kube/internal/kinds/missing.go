package kinds

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
)

// An Origin is the workload of a live cluster that has made a pod.
type Origin struct {
	Workload object.Ref
	// Gang is the same for the pods that the workload starts together, whichever group they name.
	Gang group.Key
	// IsGang is set if they are one even without a topology annotation.
	IsGang bool
}

// OriginOf returns the zero value unless the workload is of a kind that is followed.
func OriginOf(pod *corev1.Pod) Origin {
	origin := func(kind, name string, isGang bool) Origin {
		return Origin{object.Ref{Kind: kind, Namespace: pod.Namespace, Name: name}, group.OfController(pod), isGang}
	}
	switch by := metav1.GetControllerOfNoCopy(pod); {
	case pod.Labels[lwsName] != "":
		return origin("LeaderWorkerSet", pod.Labels[lwsName], true)
	case pod.Labels[jobSetName] != "":
		return origin("JobSet", pod.Labels[jobSetName], true)
	case by != nil:
		if k := Find(schema.FromAPIVersionAndKind(by.APIVersion, by.Kind).GroupKind()); k != nil && k.IsFollowed() {
			return origin(by.Kind, by.Name, false)
		}
	}
	return Origin{}
}

// Missing are the pods of a gang that its workload is yet to make.
type Missing struct {
	// Awaited is the number that will come whatever a scheduler does, and that the gang waits for.
	Awaited int
	// Followers will come only once others are bound, or ready.
	Followers []Follower
}

// A Follower is a pod as its controller will make it.
type Follower struct {
	Pod *corev1.Pod
	// Like, if not nil, names a pod whose group it will join unless it names one.
	Like *corev1.Pod
}

// FindMissing takes a stored workload, the source of f, and the pods of one of its gangs in order of name.
func FindMissing(c *convert.Catalog, f *object.Findings, pods []*corev1.Pod) Missing {
	l := NewLoader(c)
	l.owners, l.expansion = newOwners(), group.NewExpansion(nil)
	made := countPods(pods)
	if len(made.live) == 0 || l.owners.hasEnded(f.Source) {
		return Missing{}
	}
	missing := Of(f.Source).missing(l.newExpander(f), made)
	if f.Err != nil {
		return Missing{}
	}
	return missing
}

// A census has the pods that need no replacement.
type census struct {
	live, succeeded []*corev1.Pod
	anyBound        bool // of those that are live
}

func countPods(pods []*corev1.Pod) (c census) {
	for _, pod := range pods {
		c.add(pod)
	}
	return c
}

func (c *census) add(pod *corev1.Pod) {
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		c.succeeded = append(c.succeeded, pod)
	case pod.DeletionTimestamp == nil && !convert.IsFinished(pod):
		c.live, c.anyBound = append(c.live, pod), c.anyBound || pod.Spec.NodeName != ""
	}
}

// awaited returns how many more must come for so many to be live. A gang that has begun to
// run waits for none, since a pod that it has lost may never be replaced.
func (c *census) awaited(wanted int) int {
	if c.anyBound {
		return 0
	}
	return max(wanted-len(c.live), 0)
}

// withLabel returns the first live pod that has a label, or nil.
func (c *census) withLabel(key, value string) *corev1.Pod {
	if i := slices.IndexFunc(c.live, func(pod *corev1.Pod) bool { return pod.Labels[key] == value }); i >= 0 {
		return c.live[i]
	}
	return nil
}

// followers returns those of some pods whose names no live pod has.
func (x *expander) followers(pods *group.Replicas, made census, like *corev1.Pod) (missing Missing) {
	x.loader.expansion.Add(x.Findings, pods)
	if x.Err != nil {
		return missing
	}
	live := map[string]bool{}
	for _, pod := range made.live {
		live[pod.Name] = true
	}
	for index := pods.First; index < pods.First+pods.Count; index++ {
		if !live[pods.Name(index)] {
			missing.Followers = append(missing.Followers, newFollower(pods.Pod(x.Source, index), like))
		}
	}
	return missing
}

// newFollower takes the overhead of a RuntimeClass, which is not followed, from a pod that has been admitted.
func newFollower(pod, like *corev1.Pod) Follower {
	if like != nil && ptr.Equal(pod.Spec.RuntimeClassName, like.Spec.RuntimeClassName) {
		pod.Spec.Overhead = like.Spec.Overhead.DeepCopy()
	}
	pod.Spec.RuntimeClassName = nil
	return Follower{pod, like}
}

func missingFromJob(x *expander, j *job, made census) Missing {
	// The status may be behind the pods, and outlasts those that are deleted.
	ended := max(int(j.Status.Succeeded), len(made.succeeded)) + countIndexes(ptr.Deref(j.Status.FailedIndexes, ""))
	return Missing{Awaited: made.awaited(j.Spec.podsAtOnce(x.Findings, "spec", int32(ended)))}
}

// countIndexes counts those of a list such as "1,3-5".
func countIndexes(list string) (count int) {
	for run := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(run, "-")
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		if err == nil && isRange {
			count += max(last-first+1, 0)
		} else if err == nil {
			count++
		}
	}
	return count
}

func missingFromStatefulSet(x *expander, set *appsv1.StatefulSet, made census) Missing {
	pods := x.statefulPods(set)
	if set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		return Missing{Awaited: made.awaited(pods.Count)}
	}
	return x.followers(pods, made, made.live[0])
}

// missingFromRoles is for a workload that has been expanded, and whose controller makes all its pods
// at once. Those that ask for a topology are the gang, but for a launcher, which may wait for the rest.
func missingFromRoles(x *expander, made census) Missing {
	wanted := -len(made.succeeded)
	for _, pods := range x.loader.expansion.Replicas() {
		if convert.AsksForTopology(pods.Template.Annotations) && pods.Role != "launcher" {
			wanted += pods.Count - pods.Optional
		}
	}
	return Missing{Awaited: made.awaited(wanted)}
}

func missingFromLeaderWorkerSet(x *expander, set *leaderWorkerSet, made census) Missing {
	size, leader := x.groupSize(set), made.withLabel(lwsWorkerIndex, "0")
	if leader == nil || x.Err != nil {
		return Missing{}
	}
	if own, err := strconv.Atoi(leader.Annotations[lwsSize]); err == nil && own > 0 {
		size = own // which a rollout may be about to change
	}
	key := set.Annotations[lwsExclusive]
	if key == "" && set.Spec.StartupPolicy != "LeaderReady" {
		return Missing{Awaited: made.awaited(size)}
	}
	index, err := strconv.Atoi(leader.Labels[lwsGroupIndex])
	if err != nil {
		return Missing{}
	}
	x.knownIDs = map[string]string{leader.Name: leader.Labels[lwsGroupKey]}
	for _, pod := range made.live {
		x.knownIDs[leader.Name+"/"+pod.Labels[lwsSubgroupIndex]] = pod.Labels[lwsSubgroupKey]
	}
	_, workers := x.leaderAndWorkers(set, index, size)
	missing := x.followers(workers, made, leader)
	if key != "" {
		for _, worker := range missing.Followers {
			keepWithPeers(worker.Pod, lwsGroupKey, key)
		}
	}
	return missing
}
