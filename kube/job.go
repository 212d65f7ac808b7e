package kube

import (
	"cmp"
	"encoding/json"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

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
	objects, err := in.read.Distinct()
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 || objects[0].GVK.GroupKind() != batchv1.SchemeGroupVersion.WithKind("Job").GroupKind() {
		return nil, object.New(batchJob).Errorf(snapshot.ErrInvalid, "", "is not a batch/v1 Job")
	}
	expanded, err := kinds.ExpandJob(objects[0])
	if err != nil {
		return nil, err
	}
	result := &JobObjects{Pods: expanded.Pods}
	if expanded.Rules == nil {
		return result, nil
	}
	var rules Scheduling
	text, err := json.Marshal(expanded.Rules)
	if err := cmp.Or(err, json.Unmarshal(text, &rules)); err != nil {
		return nil, err
	}
	result.addGroup(objects[0], expanded.GroupVersion, rules)
	return result, nil
}

// addGroup gives the pods of a Job their PodGroup, and that its Workload.
func (o *JobObjects) addGroup(job *object.Object, apiVersion string, rules Scheduling) {
	name := job.Value.GetName()
	// The name of a template is a DNS label.
	const suffix = "-pgt-0"
	template := strings.ReplaceAll(name[:min(len(name), 63-len(suffix))], ".", "-") + suffix

	meta := metav1.ObjectMeta{Namespace: job.Value.GetNamespace(), Name: name, OwnerReferences: group.ControlledBy(job)}
	o.Workload = &Workload{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: "Workload"},
		ObjectMeta: *meta.DeepCopy(),
		Spec: WorkloadSpec{
			ControllerRef:     ControllerRef{APIGroup: batchv1.GroupName, Kind: "Job", Name: name},
			PodGroupTemplates: []PodGroupTemplate{{Name: template, Scheduling: rules}},
		},
	}
	if profile := job.Value.GetAnnotations()[convert.ProfileAnnotation]; profile != "" {
		metav1.SetMetaDataAnnotation(&meta, convert.ProfileAnnotation, profile)
	}
	spec := PodGroupSpec{Scheduling: rules}
	if apiVersion == kinds.APIVersion136 {
		spec.PodGroupTemplateRef.Workload.WorkloadName, spec.PodGroupTemplateRef.Workload.PodGroupTemplateName = name, template
	} else {
		spec.WorkloadRef = WorkloadRef{WorkloadName: name, TemplateName: template}
	}
	o.PodGroup = &PodGroup{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: "PodGroup"}, ObjectMeta: meta, Spec: spec}
	for _, pod := range o.Pods {
		pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new(name)}
	}
}
