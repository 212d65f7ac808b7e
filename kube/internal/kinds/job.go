package kinds

import (
	"cmp"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

const kueueMinParallelism = "kueue.x-k8s.io/job-min-parallelism"

// job is a batch/v1 Job that has 1.37's spec.scheduling at any k8s.io/api.
type job struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   jobSpec           `json:"spec"`
	Status batchv1.JobStatus `json:"status"`
}

type jobSpec struct {
	batchv1.JobSpec `json:",inline"`

	Scheduling *schedulingRules `json:"scheduling"`
}

// A jobTemplate is a Job that another workload makes.
type jobTemplate struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec jobSpec `json:"spec"`
}

type cronJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Job jobTemplate `json:"jobTemplate"`
	} `json:"spec"`
}

// expandCronJob makes one run of one that is about to be applied.
func expandCronJob(x *expander, c *cronJob) {
	if x.Source.IsStored() {
		return
	}
	j := &job{ObjectMeta: c.Spec.Job.ObjectMeta, Spec: c.Spec.Job.Spec}
	j.Namespace, j.Name = c.Namespace, c.Name
	x.Prefix, x.labels, x.annotations = "spec.jobTemplate.", j.Labels, j.Annotations
	expandJob(x, j)
}

func expandJob(x *expander, j *job) {
	pods := j.replicas(x.Findings, cmp.Or(string(j.UID), x.distinctID()))
	if convert.AsksForTopology(j.Annotations) && !convert.AsksForTopology(j.Spec.Template.Annotations) {
		x.Warnf("metadata.annotations", "Kueue's topology annotations have no effect here: put them in spec.template.metadata")
	}
	g := gangSpec{podSets: []*group.Replicas{pods}}
	if name, made := x.loader.owners.podGroupOf(x.Source); made {
		pods.Group = group.Key{API: group.Native, Namespace: j.Namespace, Name: name}
		x.addGang(g)
		return
	}
	g.minCount = x.jobMinimum(j, pods)
	switch rules := j.checkedScheduling(x.Findings); {
	case rules != nil:
		g.declare = func(d *group.Declaration) {
			d.MinCount, d.Condition.Type = 0, conditionType(j.groupVersion())
			rules.apply(x.loader, d, nil)
			d.MinCount = cmp.Or(g.minCount, d.MinCount)
		}
	case j.Spec.Scheduling != nil && pods.Count > 0:
		x.Warnf("spec.scheduling", "has no effect: the Job has started, has a controller, or its template names a group")
	}
	if g.declare == nil && g.minCount == 0 {
		x.addIndependent(0, pods)
	} else {
		x.addGang(g)
	}
}

// jobMinimum returns the quorum that Kueue or an annotation for Volcano gives a Job, or zero.
func (x *expander) jobMinimum(j *job, pods *group.Replicas) int {
	text, partial := x.annotations[kueueMinParallelism]
	switch {
	case x.queue().System == queues.Kueue && partial && x.wrapper == nil:
		const field = convert.AnnotationsField + kueueMinParallelism
		minimum := convert.ParsePositive(x.Findings, field, text)
		x.Require(minimum <= int(j.Spec.parallelism()), field, "is above parallelism")
		return min(minimum, pods.Count)
	case x.isAdmittedWhole():
		return pods.Count
	case x.isGroupedByVolcano(pods) && x.annotations[volcanoMinMember] != "":
		return max(x.volcanoMinimum()-int(j.Status.Succeeded), 1)
	}
	return 0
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
	expanded, pods := &ExpandedJob{Rules: j.checkedScheduling(f), GroupVersion: j.groupVersion()}, j.replicas(f, string(j.UID))
	group.NewExpansion(nil).Add(f, pods)
	if f.Err != nil {
		return nil, f.Err
	}
	for index := range pods.Count {
		expanded.Pods = append(expanded.Pods, pods.Pod(o, index))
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

func (s *jobSpec) parallelism() int32 { return ptr.Deref(s.Parallelism, 1) }

func (s *jobSpec) isIndexed() bool {
	return ptr.Deref(s.CompletionMode, "") == batchv1.IndexedCompletion
}

func (j *job) isFinished() bool {
	return j.hasCondition(batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget)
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
	case j.Spec.Scheduling == nil && j.Spec.isIndexed() && j.Spec.parallelism() > 1 && j.Spec.parallelism() == ptr.Deref(j.Spec.Completions, 0):
		s.SchedulingPolicy.Gang = &gangPolicy{}
	default:
		return nil
	}
	if policy := &s.SchedulingPolicy; policy.Gang == nil {
		policy.Basic = &struct{}{}
	} else if *policy.Gang == (gangPolicy{}) {
		policy.Gang = &gangPolicy{MinCount: max(j.Spec.parallelism(), 1)}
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
		f.Require(gang.MinCount <= max(j.Spec.parallelism(), 1), "spec.scheduling.schedulingPolicy.gang.minCount", "is above parallelism")
	} else {
		whole, _ := parseDisruptionMode(s.DisruptionMode)
		f.Require(!whole, "spec.scheduling.disruptionMode", "cannot be all under the basic policy")
	}
	return s
}

// replicas ignores spec.suspend: the question is whether the Job would fit.
func (j *job) replicas(f *object.Findings, uid string) *group.Replicas {
	r := &group.Replicas{
		Prefix: j.Name, Count: j.Spec.podsAtOnce(f, "spec", j.Status.Succeeded), CountField: "spec.parallelism",
		Template: labelled(&j.Spec.Template, nil), TemplateField: "spec.template",
	}
	if j.isFinished() {
		r.Count = 0
	}
	if profile := j.Annotations[convert.ProfileAnnotation]; profile != "" {
		metav1.SetMetaDataAnnotation(&r.Template.ObjectMeta, convert.ProfileAnnotation, profile)
	}
	j.Spec.labelPod(r.Template.Labels, j.Name, uid)
	if j.Spec.isIndexed() {
		r.Finish = j.Spec.indexPod
	}
	return r
}

// podsAtOnce returns how many pods run together once some have succeeded.
func (s *jobSpec) podsAtOnce(f *object.Findings, field string, succeeded int32) int {
	mode := ptr.Deref(s.CompletionMode, batchv1.NonIndexedCompletion)
	f.Require(s.isIndexed() || mode == batchv1.NonIndexedCompletion, field+".completionMode", "must be Indexed or NonIndexed")
	f.Require(ptr.Deref(s.Completions, 0) >= 0, field+".completions", "is negative")
	f.Require(s.parallelism() >= 0, field+".parallelism", "is negative")
	pods := int(s.parallelism())
	if s.Completions != nil {
		pods = min(pods, int(*s.Completions)-int(succeeded))
	}
	return max(pods, 0)
}

// labelPod adds the labels by which a Job finds its pods. An empty UID adds none for that.
func (s *jobSpec) labelPod(labels map[string]string, name, uid string) {
	if ptr.Deref(s.ManualSelector, false) {
		return
	}
	labels[batchv1.JobNameLabel], labels["job-name"] = name, name
	if _, set := labels[batchv1.ControllerUidLabel]; !set && uid != "" {
		labels[batchv1.ControllerUidLabel], labels["controller-uid"] = uid, uid
	}
}

func (s *jobSpec) indexPod(pod *corev1.Pod, index int) {
	if s.isIndexed() {
		setCompletionIndex(pod, index)
	}
}

func setCompletionIndex(pod *corev1.Pod, index int) {
	pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(index)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, strconv.Itoa(index))
}
