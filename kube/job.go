package kube

import (
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/snapshot"
)

// job is a batch/v1 Job that has 1.37's spec.scheduling at any k8s.io/api.
type job struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		batchv1.JobSpec `json:",inline"`

		Scheduling *Scheduling `json:"scheduling"`
	} `json:"spec"`
	Status batchv1.JobStatus `json:"status"`
}

// JobObjects are what the controller of a Job creates.
type JobObjects struct {
	// Workload and PodGroup have the Job's name. Both are nil if it does not
	// qualify for a group.
	Workload *Workload
	PodGroup *PodGroup
	// Pods are those that run at once when the Job starts or resumes. They are
	// named "<job>-<index>".
	Pods []*corev1.Pod
}

// ExpandJob returns the objects of a Job that has no pods yet.
//
// A Job with spec.scheduling follows Kubernetes 1.37 and gets the group that it
// describes, unless another controller owns the Job. Any other follows 1.36 and
// gets a gang of all its pods if it is Indexed and its completions equal its
// parallelism, which is above 1. In both cases the group has the priority of the
// pod template, and there is none if the Job has started or its template already
// names a group.
//
// The argument is a *batchv1.Job, or an unstructured one: the type in
// k8s.io/api v0.36 has no spec.scheduling.
func ExpandJob(batchJob metav1.Object) (*JobObjects, error) {
	var in Input
	if err := in.Add(batchJob); err != nil {
		return nil, err
	}
	objects, err := distinct(in.objects)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 || objects[0].gvk.GroupKind() != batchv1.SchemeGroupVersion.WithKind("Job").GroupKind() {
		return nil, (&object{value: batchJob, gvk: kindOf(batchJob)}).errorf(snapshot.ErrInvalid, "", "is not a batch/v1 Job")
	}
	f := findings{source: objects[0]}
	j, _ := f.source.value.(*job)
	if len(f.source.unknown) > 0 {
		return nil, f.source.errorf(snapshot.ErrUnsupported, f.source.unknown[0], "unknown field")
	}
	var result JobObjects
	result.Workload, result.PodGroup = j.group(&f)
	pods := j.replicas(&f)
	if new(expansion).admit(&f, pods); f.err != nil {
		return nil, f.err
	}
	if result.PodGroup != nil {
		pods.template.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new(j.Name)}
	}
	result.Pods = slices.Collect(pods.all(j.Name))
	return &result, nil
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
func (j *job) scheduling() *Scheduling {
	template := &j.Spec.Template
	_, grouped := namedGroup(&template.ObjectMeta, &template.Spec)
	if grouped || j.Status.StartTime != nil || j.Status.Succeeded > 0 || j.Status.Failed > 0 || j.hasCondition(batchv1.JobSuspended) {
		return nil
	}
	var s Scheduling
	switch {
	case j.Spec.Scheduling != nil && metav1.GetControllerOf(j) == nil:
		s = *j.Spec.Scheduling
	case j.Spec.Scheduling == nil && j.isIndexed() && j.parallelism() > 1 && j.parallelism() == ptr.Deref(j.Spec.Completions, 0):
		s.SchedulingPolicy.Gang = &GangPolicy{}
	default:
		return nil
	}
	if policy := &s.SchedulingPolicy; policy.Gang == nil {
		policy.Basic = &struct{}{}
	} else if *policy.Gang == (GangPolicy{}) {
		policy.Gang = &GangPolicy{MinCount: max(j.parallelism(), 1)}
	}
	s.PriorityClassName, s.Priority = template.Spec.PriorityClassName, template.Spec.Priority
	return &s
}

func (j *job) group(f *findings) (*Workload, *PodGroup) {
	s := j.scheduling()
	if s == nil {
		return nil, nil
	}
	f.checkScheduling("spec.scheduling", nativeAPI, s)
	if gang := s.SchedulingPolicy.Gang; gang != nil {
		f.require(gang.MinCount <= max(j.parallelism(), 1), "spec.scheduling.schedulingPolicy.gang.minCount", "is above parallelism")
	} else {
		whole, _ := parseDisruptionMode(s.DisruptionMode)
		f.require(!whole, "spec.scheduling.disruptionMode", "cannot be all under the basic policy")
	}
	// The name of a template is a DNS label.
	const suffix = "-pgt-0"
	template := strings.ReplaceAll(j.Name[:min(len(j.Name), 63-len(suffix))], ".", "-") + suffix

	meta := metav1.ObjectMeta{Namespace: j.Namespace, Name: j.Name, OwnerReferences: controlledBy(f.source)}
	group := &PodGroup{ObjectMeta: *meta.DeepCopy(), Spec: PodGroupSpec{Scheduling: *s}}
	j.passProfileTo(&group.ObjectMeta)
	apiVersion := apiVersion137
	if j.Spec.Scheduling != nil {
		group.Spec.WorkloadRef = WorkloadRef{WorkloadName: j.Name, TemplateName: template}
	} else {
		apiVersion = apiVersion136
		group.Spec.PodGroupTemplateRef.Workload.WorkloadName = j.Name
		group.Spec.PodGroupTemplateRef.Workload.PodGroupTemplateName = template
	}
	group.TypeMeta = metav1.TypeMeta{APIVersion: apiVersion, Kind: "PodGroup"}
	return &Workload{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: "Workload"},
		ObjectMeta: meta,
		Spec: WorkloadSpec{
			ControllerRef:     ControllerRef{APIGroup: batchv1.GroupName, Kind: "Job", Name: j.Name},
			PodGroupTemplates: []PodGroupTemplate{{Name: template, Scheduling: *s}},
		},
	}, group
}

func (j *job) passProfileTo(meta *metav1.ObjectMeta) {
	if profile := j.Annotations[musterProfile]; profile != "" {
		metav1.SetMetaDataAnnotation(meta, musterProfile, profile)
	}
}

// replicas ignores spec.suspend: the question is whether the Job would fit.
func (j *job) replicas(f *findings) *replicas {
	mode := ptr.Deref(j.Spec.CompletionMode, batchv1.NonIndexedCompletion)
	f.require(j.isIndexed() || mode == batchv1.NonIndexedCompletion, "spec.completionMode", "must be Indexed or NonIndexed")
	f.require(ptr.Deref(j.Spec.Completions, 0) >= 0, "spec.completions", "is negative")
	r := &replicas{owner: f.source, field: "spec.parallelism", count: int(j.parallelism()), template: j.Spec.Template.DeepCopy()}
	j.passProfileTo(&r.template.ObjectMeta)
	if completions := j.Spec.Completions; completions != nil {
		r.count = min(r.count, max(int(*completions)-int(j.Status.Succeeded), 0))
	}
	if j.hasCondition(batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget) {
		r.count = 0
	}
	r.finish = func(pod *corev1.Pod, index int) {
		pod.Labels[batchv1.JobNameLabel], pod.Labels["job-name"] = j.Name, j.Name
		if _, set := pod.Labels[batchv1.ControllerUidLabel]; !set && j.UID != "" {
			pod.Labels[batchv1.ControllerUidLabel] = string(j.UID)
		}
		if j.isIndexed() {
			pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(index)
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, strconv.Itoa(index))
		}
	}
	return r
}
