package kinds

import (
	"cmp"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/object"
)

// A start says what keeps the controller of a JobSet from making the Jobs of a replicated Job.
type start int

const (
	atOnce        start = iota
	afterReady          // of another, which runs beside them
	afterComplete       // of another, which has not given up its room yet
)

// A jobSetCensus divides the pods of a JobSet by replicated Job, and then by the index of their Job.
type jobSetCensus map[string]map[int]census

func countJobSetPods(made census) jobSetCensus {
	jobs := jobSetCensus{}
	for _, pod := range slices.Concat(made.live, made.succeeded) {
		name := pod.Labels[jobSetReplicatedJob]
		index, _ := strconv.Atoi(pod.Labels[jobSetJobIndex])
		if jobs[name] == nil {
			jobs[name] = map[int]census{}
		}
		c := jobs[name][index]
		c.add(pod)
		jobs[name][index] = c
	}
	return jobs
}

func (jobs jobSetCensus) isComplete(name string) bool {
	for _, c := range jobs[name] {
		if len(c.live) > 0 {
			return false
		}
	}
	return len(jobs[name]) > 0
}

func (jobs jobSetCensus) starts(spec *jobSetSpec) map[string]start {
	starts := map[string]start{}
	for i, r := range spec.ReplicatedJobs {
		if spec.StartupPolicy.Order == "InOrder" && i > 0 {
			starts[r.Name] = afterReady
		}
		for _, on := range r.DependsOn {
			switch {
			case on.Status == "Ready":
				starts[r.Name] = max(starts[r.Name], starts[on.Name], afterReady)
			case !jobs.isComplete(on.Name):
				starts[r.Name] = afterComplete
			}
		}
	}
	return starts
}

func missingFromJobSet(x *expander, set *jobSet, made census) (missing Missing) {
	jobs, endsFirst, first := countJobSetPods(made), x.awaitedJobs(&set.Spec), 0
	starts := jobs.starts(&set.Spec)
	for i := range set.Spec.ReplicatedJobs {
		r, field := &set.Spec.ReplicatedJobs[i], object.Item("spec.replicatedJobs", i)
		replicas := x.count(field+".replicas", r.Replicas, 1)
		pods := x.replicatedJobPods(field, r, replicas, first)
		first += replicas
		x.loader.expansion.Add(x.Findings, pods)
		if x.Err != nil || pods.Count == 0 {
			continue
		}
		exclusive := x.exclusiveAnnotations(r)
		_, bySelector := exclusive[jobSetNodeSelector]
		leaderFirst, each := exclusive[jobSetExclusive] != "" && !bySelector, pods.Count/replicas
		for index := range replicas {
			own := jobs[r.Name][index]
			wanted := r.Template.Spec.podsAtOnce(x.Findings, field+".template.spec", int32(len(own.succeeded)))
			switch leader := own.withLabel(batchv1.JobCompletionIndexAnnotation, "0"); {
			case leaderFirst && leader != nil:
				missing.Followers = append(missing.Followers, copiesOf(leader, own, wanted)...)
			case len(own.live) > 0 && leaderFirst: // no follower is admitted until there is a leader again
			case len(own.live) > 0 && starts[r.Name] == afterReady:
				missing.Followers = append(missing.Followers, copiesOf(own.live[0], own, wanted)...)
			case len(own.live) > 0:
				missing.Awaited += own.awaited(wanted)
			case len(own.succeeded) > 0, endsFirst[r.Name], starts[r.Name] == afterComplete:
			case starts[r.Name] == afterReady:
				for pod := index * each; pod < (index+1)*each; pod++ {
					missing.Followers = append(missing.Followers, newFollower(pods.Pod(x.Source, pod), nil))
				}
			case !made.anyBound: // otherwise it may have completed, and its pods been deleted
				missing.Awaited += wanted
			}
		}
	}
	return missing
}

// copiesOf returns the pods that a Job lacks for so many to be live. They are copies of one that it
// has, and so have what webhooks add.
func copiesOf(like *corev1.Pod, made census, wanted int) (followers []Follower) {
	taken := map[string]bool{}
	for _, pod := range slices.Concat(made.live, made.succeeded) {
		taken[pod.Labels[batchv1.JobCompletionIndexAnnotation]] = true
	}
	job := cmp.Or(like.Labels[batchv1.JobNameLabel], like.Name)
	for i := 0; len(made.live)+len(followers) < wanted; i++ {
		index := strconv.Itoa(i)
		if taken[index] {
			continue
		}
		original := like.DeepCopy()
		pod := &corev1.Pod{Spec: original.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: like.Namespace, Name: job + "-" + index, Labels: original.Labels, Annotations: original.Annotations,
		}}
		pod.Spec.NodeName = ""
		if !taken[""] {
			setCompletionIndex(pod, i)
		}
		followers = append(followers, newFollower(pod, like))
	}
	return followers
}
