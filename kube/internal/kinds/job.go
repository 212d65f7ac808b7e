package kinds

import (
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// job is a batch/v1 Job that has 1.37's spec.scheduling at any k8s.io/api.
type job struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		batchv1.JobSpec `json:",inline"`

		Scheduling *schedulingRules `json:"scheduling"`
	} `json:"spec"`
	Status batchv1.JobStatus `json:"status"`
}

func expandJob(l *Loader, f *object.Findings, j *job) {
	pods := j.replicas(f)
	if key, made := l.expansion.PodGroupOf(f.Source); made {
		pods.Group = key
	} else {
		j.declareGroup(l, f, pods)
	}
	if convert.AsksForTopology(j.Annotations) && !convert.AsksForTopology(j.Spec.Template.Annotations) {
		f.Warnf("metadata.annotations", "Kueue's topology annotations have no effect here: put them in spec.template.metadata")
	}
	l.expansion.Add(f, pods)
}

// declareGroup gives the pods the group that the Job's controller would make, if any.
func (j *job) declareGroup(l *Loader, f *object.Findings, pods *group.Replicas) {
	rules := j.checkedScheduling(f)
	switch {
	case pods.Count <= 0:
	case rules != nil:
		d := l.Groups.Declare(group.ControllerAPI("Job"), f.Source)
		rules.apply(l, d, nil)
		d.Condition.Type, pods.Group = conditionType(j.groupVersion()), d.Key
	case j.Spec.Scheduling != nil:
		f.Warnf("spec.scheduling", "has no effect: the Job has started, has a controller, or its template names a group")
	}
}

// An ExpandedJob is what the controller of a Job would create.
type ExpandedJob struct {
	Pods []*corev1.Pod
	// Rules are those of its group in the API of GroupVersion, or nil if it gets none.
	Rules        *schedulingRules
	GroupVersion string
}

// ExpandJob expands a batch/v1 Job apart from any input.
func ExpandJob(o *object.Object) (*ExpandedJob, error) {
	if len(o.Unknown) > 0 {
		return nil, o.Errorf(snapshot.ErrUnsupported, o.Unknown[0], "unknown field")
	}
	f := &object.Findings{Source: o}
	j, _ := o.Value.(*job)
	expanded, pods := &ExpandedJob{Rules: j.checkedScheduling(f), GroupVersion: j.groupVersion()}, j.replicas(f)
	group.NewExpansion().Add(f, pods)
	if f.Err != nil {
		return nil, f.Err
	}
	for index := range pods.Count {
		expanded.Pods = append(expanded.Pods, pods.Pod(index))
	}
	return expanded, nil
}

// groupVersion returns the API in which the Job's group would be made.
func (j *job) groupVersion() string {
	if j.Spec.Scheduling == nil {
		return APIVersion136
	}
	return APIVersion137
}

func (j *job) parallelism() int32 { return ptr.Deref(j.Spec.Parallelism, 1) }

func (j *job) isIndexed() bool {
	return ptr.Deref(j.Spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func (j *job) hasCondition(types ...batchv1.JobConditionType) bool {
	return slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && slices.Contains(types, c.Type)
	})
}

// scheduling returns the rules of the Job's group, or nil if it gets none.
func (j *job) scheduling() *schedulingRules {
	template := &j.Spec.Template
	_, grouped := group.Named(&template.ObjectMeta, &template.Spec)
	if grouped || j.Status.StartTime != nil || j.Status.Succeeded > 0 || j.Status.Failed > 0 || j.hasCondition(batchv1.JobSuspended) {
		return nil
	}
	var s schedulingRules
	switch {
	case j.Spec.Scheduling != nil && metav1.GetControllerOf(j) == nil:
		s = *j.Spec.Scheduling
	case j.Spec.Scheduling == nil && j.isIndexed() && j.parallelism() > 1 && j.parallelism() == ptr.Deref(j.Spec.Completions, 0):
		s.SchedulingPolicy.Gang = &gangPolicy{}
	default:
		return nil
	}
	if policy := &s.SchedulingPolicy; policy.Gang == nil {
		policy.Basic = &struct{}{}
	} else if *policy.Gang == (gangPolicy{}) {
		policy.Gang = &gangPolicy{MinCount: max(j.parallelism(), 1)}
	}
	s.PriorityClassName, s.Priority = template.Spec.PriorityClassName, template.Spec.Priority
	return &s
}

func (j *job) checkedScheduling(f *object.Findings) *schedulingRules {
	s := j.scheduling()
	if s == nil {
		return nil
	}
	checkScheduling(f, "spec.scheduling", group.Native, s)
	if gang := s.SchedulingPolicy.Gang; gang != nil {
		f.Require(gang.MinCount <= max(j.parallelism(), 1), "spec.scheduling.schedulingPolicy.gang.minCount", "is above parallelism")
	} else {
		whole, _ := parseDisruptionMode(s.DisruptionMode)
		f.Require(!whole, "spec.scheduling.disruptionMode", "cannot be all under the basic policy")
	}
	return s
}

// replicas ignores spec.suspend: the question is whether the Job would fit.
func (j *job) replicas(f *object.Findings) *group.Replicas {
	mode := ptr.Deref(j.Spec.CompletionMode, batchv1.NonIndexedCompletion)
	f.Require(j.isIndexed() || mode == batchv1.NonIndexedCompletion, "spec.completionMode", "must be Indexed or NonIndexed")
	f.Require(ptr.Deref(j.Spec.Completions, 0) >= 0, "spec.completions", "is negative")
	r := &group.Replicas{
		Prefix: j.Name, Count: int(j.parallelism()), CountField: "spec.parallelism",
		Template: j.Spec.Template.DeepCopy(), TemplateField: "spec.template",
	}
	if profile := j.Annotations[convert.ProfileAnnotation]; profile != "" {
		metav1.SetMetaDataAnnotation(&r.Template.ObjectMeta, convert.ProfileAnnotation, profile)
	}
	if completions := j.Spec.Completions; completions != nil {
		r.Count = min(r.Count, max(int(*completions)-int(j.Status.Succeeded), 0))
	}
	if j.hasCondition(batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget) {
		r.Count = 0
	}
	metav1.SetMetaDataLabel(&r.Template.ObjectMeta, batchv1.JobNameLabel, j.Name)
	r.Template.Labels["job-name"] = j.Name
	if _, set := r.Template.Labels[batchv1.ControllerUidLabel]; !set && j.UID != "" {
		r.Template.Labels[batchv1.ControllerUidLabel] = string(j.UID)
	}
	if j.isIndexed() {
		r.Finish = func(pod *corev1.Pod, index int) {
			pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(index)
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, strconv.Itoa(index))
		}
	}
	return r
}
