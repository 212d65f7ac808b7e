package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/bench/peers/object"
)

// objects are those of a List, by kind.
type objects struct {
	nodes   []*corev1.Node
	pods    []*corev1.Pod
	budgets []*policyv1.PodDisruptionBudget
	jobs    []*batchv1.Job
	groups  []*podGroup
	// composite is set if there is a CompositePodGroup.
	composite bool
}

// A podGroup is one of Kubernetes 1.36, whose disruption mode is a word.
type podGroup struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		schedulingv1beta1.PodGroupSpec
		DisruptionMode string `json:"disruptionMode"`
	} `json:"spec"`
}

func (g *podGroup) current() *schedulingv1beta1.PodGroup {
	group := &schedulingv1beta1.PodGroup{ObjectMeta: g.ObjectMeta, Spec: g.Spec.PodGroupSpec}
	group.SetGroupVersionKind(schedulingv1beta1.SchemeGroupVersion.WithKind("PodGroup"))
	group.UID = object.UID(g.Namespace + "/" + g.Name)
	if g.Spec.DisruptionMode == "PodGroup" {
		group.Spec.DisruptionMode = &schedulingv1beta1.DisruptionMode{All: new(schedulingv1beta1.AllDisruptionMode)}
	}
	return group
}

func decode[T any](item json.RawMessage, list *[]*T) error {
	*list = append(*list, new(T))
	return json.Unmarshal(item, (*list)[len(*list)-1])
}

func read(path string) (o objects, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return o, err
	}
	var list struct{ Items []json.RawMessage }
	err = json.Unmarshal(data, &list)
	for _, item := range list.Items {
		var meta metav1.TypeMeta
		err = errors.Join(err, json.Unmarshal(item, &meta))
		switch meta.Kind {
		case "Node":
			err = errors.Join(err, decode(item, &o.nodes))
		case "Pod":
			err = errors.Join(err, decode(item, &o.pods))
		case "PodDisruptionBudget":
			err = errors.Join(err, decode(item, &o.budgets))
		case "Job":
			err = errors.Join(err, decode(item, &o.jobs))
		case "PodGroup":
			err = errors.Join(err, decode(item, &o.groups))
		case "CompositePodGroup":
			o.composite = true
		}
	}
	return o, err
}

func readCluster(path string) (object.Cluster, error) {
	o, err := read(path)
	c := object.Cluster{Nodes: o.nodes, Pods: o.pods}
	for _, budget := range o.budgets {
		c.Others = append(c.Others, budget)
	}
	for _, g := range o.groups {
		c.Others = append(c.Others, g.current())
	}
	return c, err
}

var errNotOneGang = errors.New("it is not one flat gang that kube-scheduler can read")

func readGang(path string) (gang object.Gang, err error) {
	o, err := read(path)
	if err != nil {
		return gang, err
	}
	for _, job := range o.jobs {
		if len(job.Spec.Template.Annotations) > 0 { // Kueue's topology
			return gang, errNotOneGang
		}
		gang.Pods = append(gang.Pods, podsOf(job)...)
	}
	if o.composite || len(o.groups) > 1 || len(gang.Pods) == 0 || len(o.groups) == 0 && len(gang.Pods) > 1 {
		return gang, errNotOneGang
	}
	if len(o.groups) == 1 {
		gang.Group = o.groups[0].current()
	}
	return gang, nil
}

// podsOf returns the pods of a Job, with the defaults of the API server that scheduling reads.
func podsOf(job *batchv1.Job) (pods []*corev1.Pod) {
	for i := int32(0); job.Spec.Parallelism != nil && i < *job.Spec.Parallelism; i++ {
		template := job.Spec.Template.DeepCopy()
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.Name = job.Namespace, fmt.Sprint(job.Name, "-", i)
		pod.UID, pod.Spec.SchedulerName = object.UID(pod.Namespace+"/"+pod.Name), corev1.DefaultSchedulerName
		for _, c := range pod.Spec.Containers {
			if gpus, ok := c.Resources.Limits[object.GPU]; ok && c.Resources.Requests != nil {
				c.Resources.Requests[object.GPU] = gpus
			}
		}
		pods = append(pods, pod)
	}
	return pods
}
