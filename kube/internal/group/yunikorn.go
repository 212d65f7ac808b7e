package group

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
)

// The annotations with which pods declare a gang to YuniKorn.
const (
	yuniKornTaskGroups = "yunikorn.apache.org/task-groups"
	yuniKornTaskGroup  = "yunikorn.apache.org/task-group-name"
	yuniKornApp        = "yunikorn.apache.org/app-id"
)

// A taskGroup describes the pods for which YuniKorn holds room.
type taskGroup struct {
	Name         string                            `json:"name"`
	MinMember    int32                             `json:"minMember"`
	Labels       map[string]string                 `json:"labels"`
	Annotations  map[string]string                 `json:"annotations"`
	MinResource  corev1.ResourceList               `json:"minResource"`
	NodeSelector map[string]string                 `json:"nodeSelector"`
	Tolerations  []corev1.Toleration               `json:"tolerations"`
	Affinity     *corev1.Affinity                  `json:"affinity"`
	Spread       []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
}

func yuniKornApplication(meta *metav1.ObjectMeta, _ *corev1.PodSpec) string {
	if meta.Annotations[yuniKornTaskGroup] == "" && meta.Annotations[yuniKornTaskGroups] == "" {
		return ""
	}
	return cmp.Or(meta.Labels[yuniKornApp], meta.Annotations[yuniKornApp], meta.Labels["applicationId"], meta.Labels["spark-app-selector"],
		"yunikorn-"+meta.Namespace+"-autogen")
}

func taskGroupOf(m *Member) string { return m.Annotations[yuniKornTaskGroup] }

// inferTaskGroups gives an application a minimum for each task group, in which a placeholder
// stands for each missing pod. One that has begun to run has been admitted, and has no minimum.
func inferTaskGroups(as *Assembler, d *Declaration) error {
	i := slices.IndexFunc(d.members, func(m *Member) bool { return m.Annotations[yuniKornTaskGroups] != "" })
	if i < 0 || !d.members[i].IsPending() {
		return nil
	}
	first := d.members[i]
	f := &object.Findings{Source: object.New(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: first.Namespace, Name: first.Name}})}
	groups := convert.DecodeAnnotation[[]taskGroup](f, first.Annotations, yuniKornTaskGroups)
	names, members := Partition(d.members, taskGroupOf)
	minimums := map[string]int{}
	for i := range groups {
		g := &groups[i]
		f.Prefix = object.Item(convert.AnnotationsField+yuniKornTaskGroups, i) + "."
		_, repeated := minimums[g.Name]
		f.Require(g.Name != "" && !repeated, "name", "is missing or repeated")
		f.Require(g.MinMember >= 0, "minMember", "is negative")
		placeholders := as.placeholdersOf(f, d.Key, g, len(members[g.Name]))
		if f.Err != nil {
			return f.Err
		}
		d.members, names = append(d.members, placeholders...), object.Union(names, []string{g.Name})
		minimums[g.Name] = min(int(g.MinMember), len(members[g.Name])+len(placeholders))
	}
	for _, name := range names {
		if _, declared := minimums[name]; !declared { // such as the pod that starts the others
			minimums[name] = len(members[name])
		}
		d.MinCount += minimums[name]
	}
	if len(names) > 1 {
		d.Divide = func(whole *Part) { whole.DivideBy(taskGroupOf, minimums) }
	}
	return f.Err
}

// placeholdersOf returns the pods that a task group lacks, named "tg-<application>-<group>-<index>".
func (as *Assembler) placeholdersOf(f *object.Findings, application Key, g *taskGroup, existing int) (placeholders []*Member) {
	missing := int(g.MinMember) - existing
	if as.Catalog == nil || missing <= 0 {
		return nil
	}
	if missing > maxExpandedPods-as.placeholders {
		f.Failf("minMember", "%d would make more than %d placeholders", g.MinMember, maxExpandedPods)
		return nil
	}
	as.placeholders += missing
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: application.Namespace, Labels: g.Labels}, Spec: corev1.PodSpec{
		Containers:   []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: g.MinResource}}},
		NodeSelector: g.NodeSelector, Tolerations: g.Tolerations, Affinity: g.Affinity, TopologySpreadConstraints: g.Spread,
	}}
	convert.CheckQuantities(f, "minResource", g.MinResource)
	like := Member{Pod: convert.Pod(f, as.Catalog, pod, convert.PodOptions{}), Annotations: map[string]string{yuniKornTaskGroup: g.Name}}
	like.Priority = math.MinInt32 // so that the group has the priority of its real pods
	for index := existing; index < int(g.MinMember); index++ {
		m := like
		m.Name = fmt.Sprintf("tg-%s-%s-%d", application.Name, g.Name, index)
		placeholders = append(placeholders, &m)
	}
	return placeholders
}
