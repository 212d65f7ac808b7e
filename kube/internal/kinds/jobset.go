package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
)

// The labels of a JobSet's pods.
const (
	jobSetName          = "jobset.sigs.k8s.io/jobset-name"
	jobSetReplicatedJob = "jobset.sigs.k8s.io/replicatedjob-name"
	jobSetJobIndex      = "jobset.sigs.k8s.io/job-index"
	jobSetJobKey        = "jobset.sigs.k8s.io/job-key"
	jobSetPriority      = "jobset.sigs.k8s.io/priority"
)

// The annotations that give each Job a domain to itself.
const (
	jobSetExclusive    = "alpha.jobset.sigs.k8s.io/exclusive-topology"
	jobSetNodeSelector = "alpha.jobset.sigs.k8s.io/node-selector"
)

type jobSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   jobSetSpec    `json:"spec"`
	Status conditionList `json:"status"`
}

type jobSetSpec struct {
	ReplicatedJobs []replicatedJob `json:"replicatedJobs"`
	StartupPolicy  struct {
		Order string `json:"startupPolicyOrder"`
	} `json:"startupPolicy"`
}

type replicatedJob struct {
	Name      string      `json:"name"`
	Replicas  *int32      `json:"replicas"`
	Template  jobTemplate `json:"template"`
	DependsOn []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"dependsOn"`
}

func (s *jobSet) isFinished() bool { return s.Status.hasAny("Completed", "Failed") }

func expandJobSet(x *expander, set *jobSet) {
	x.addGang(gangSpec{podSets: x.jobSetPods(&set.Spec)})
}

// jobSetPods returns a pod set for each replicated Job that runs beside the others.
func (x *expander) jobSetPods(spec *jobSetSpec) (podSets []*group.Replicas) {
	x.Require(len(spec.ReplicatedJobs) > 0, "spec.replicatedJobs", "is missing")
	awaited, jobs := x.awaitedJobs(spec), 0
	for i := range spec.ReplicatedJobs {
		r, field := &spec.ReplicatedJobs[i], object.Item("spec.replicatedJobs", i)
		replicas := x.count(field+".replicas", r.Replicas, 1)
		if awaited[r.Name] {
			x.Warnf(field, "%q is left out of the plan: it completes, and gives up its room, before the Job that depends on it starts", r.Name)
		} else {
			podSets = append(podSets, x.replicatedJobPods(field, r, replicas, jobs))
		}
		jobs += replicas
	}
	return podSets
}

// awaitedJobs returns, for the name of each replicated Job, whether another waits for it to complete.
func (x *expander) awaitedJobs(spec *jobSetSpec) map[string]bool {
	awaited := map[string]bool{}
	for i := range spec.ReplicatedJobs {
		r, field := &spec.ReplicatedJobs[i], object.Item("spec.replicatedJobs", i)
		for j, on := range r.DependsOn {
			_, earlier := awaited[on.Name]
			x.Require(earlier, object.Item(field+".dependsOn", j)+".name", "is not that of an earlier replicated Job")
			x.Require(slices.Contains([]string{"Ready", "Complete"}, on.Status), object.Item(field+".dependsOn", j)+".status", "must be Ready or Complete")
			awaited[on.Name] = awaited[on.Name] || on.Status == "Complete"
		}
		_, repeated := awaited[r.Name]
		x.Require(r.Name != "" && !repeated, field+".name", "is missing or repeated")
		awaited[r.Name] = false
	}
	return awaited
}

// replicatedJobPods returns the pods of all replicas of r, the first of which is the set's Job number first.
func (x *expander) replicatedJobPods(field string, r *replicatedJob, replicas, first int) *group.Replicas {
	set, spec := x.Source.Value.GetName(), r.Template.Spec
	spec.CompletionMode = cmp.Or(spec.CompletionMode, new(batchv1.IndexedCompletion))
	each := spec.podsAtOnce(x.Findings, field+".template.spec", 0)
	priority, _ := x.loader.Catalog.Priority(spec.Template.Spec.Priority, spec.Template.Spec.PriorityClassName)
	exclusive := x.exclusiveAnnotations(r)
	countField := field + ".replicas"
	if each > replicas {
		countField = field + ".template.spec.parallelism"
	}
	return &group.Replicas{
		Prefix: set + "-" + r.Name, Suffix: func(i int) string { return fmt.Sprintf("-%d-%d", i/each, i%each) },
		Count: replicas * each, CountField: countField, Role: r.Name, TemplateField: field + ".template.spec.template",
		Template: labelled(&spec.Template, map[string]string{
			jobSetName: set, jobSetReplicatedJob: r.Name, jobSetPriority: strconv.Itoa(int(priority)),
		}),
		Finish: func(pod *corev1.Pod, i int) {
			job := fmt.Sprintf("%s-%s-%d", set, r.Name, i/each)
			id := x.distinctID(job)
			spec.labelPod(pod.Labels, job, id)
			spec.indexPod(pod, i%each)
			pod.Labels[jobSetJobIndex] = strconv.Itoa(i / each)
			pod.Labels["jobset.sigs.k8s.io/job-global-index"] = strconv.Itoa(first + i/each)
			pod.Labels[jobSetJobKey] = id
			placeExclusively(pod, job, exclusive)
		},
	}
}

// exclusiveAnnotations returns those that say whether each Job of r has a domain to itself.
func (x *expander) exclusiveAnnotations(r *replicatedJob) map[string]string {
	if r.Template.Annotations[jobSetExclusive] != "" {
		return r.Template.Annotations
	}
	return x.annotations
}

// placeExclusively adds to a pod of a Job the rules that some annotations ask for.
func placeExclusively(pod *corev1.Pod, job string, annotations map[string]string) {
	_, bySelector := annotations[jobSetNodeSelector]
	switch key := annotations[jobSetExclusive]; {
	case key == "":
	case bySelector:
		pod.Spec.NodeSelector = merged(pod.Spec.NodeSelector, map[string]string{"alpha.jobset.sigs.k8s.io/namespaced-job": pod.Namespace + "_" + job})
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key: "alpha.jobset.sigs.k8s.io/no-schedule", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule,
		})
	default:
		keepWithPeers(pod, jobSetJobKey, key)
		others := keepFromOthers(pod, jobSetJobKey, key)
		others.NamespaceSelector = &metav1.LabelSelector{}
		others.LabelSelector.MatchLabels = map[string]string{jobSetPriority: pod.Labels[jobSetPriority]}
	}
}
