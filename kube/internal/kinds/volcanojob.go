package kinds

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
)

const volcanoPartition = "volcano.sh/partition-id"

type volcanoJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   volcanoJobSpec `json:"spec"`
	Status struct {
		State struct {
			Phase string `json:"phase"`
		} `json:"state"`
	} `json:"status"`
}

type volcanoCronJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Job struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Spec     volcanoJobSpec    `json:"spec"`
		} `json:"jobTemplate"`
	} `json:"spec"`
}

type volcanoJobSpec struct {
	MinAvailable      *int32          `json:"minAvailable"`
	Queue             string          `json:"queue"`
	SchedulerName     string          `json:"schedulerName"`
	PriorityClassName string          `json:"priorityClassName"`
	NetworkTopology   *volcanoNetwork `json:"networkTopology"`
	Tasks             []volcanoTask   `json:"tasks"`
	Volumes           []volcanoVolume `json:"volumes"`
}

// A volcanoVolume is a claim that all pods of a Job mount.
type volcanoVolume struct {
	ClaimName string                            `json:"volumeClaimName"`
	Claim     *corev1.PersistentVolumeClaimSpec `json:"volumeClaim"`
}

type volcanoTask struct {
	Name         string                 `json:"name"`
	Replicas     *int32                 `json:"replicas"`
	MinAvailable *int32                 `json:"minAvailable"`
	Template     corev1.PodTemplateSpec `json:"template"`
	Partitions   *struct {
		Total           int32           `json:"totalPartitions"`
		Size            int32           `json:"partitionSize"`
		Min             int32           `json:"minPartitions"`
		NetworkTopology *volcanoNetwork `json:"networkTopology"`
	} `json:"partitionPolicy"`
}

func (j *volcanoJob) isFinished() bool {
	return slices.Contains([]string{"Completing", "Completed", "Terminating", "Terminated", "Aborting", "Aborted", "Failed"}, j.Status.State.Phase)
}

func expandVolcanoJob(x *expander, j *volcanoJob) { x.addVolcanoJob(&j.Spec) }

func expandVolcanoCronJob(x *expander, j *volcanoCronJob) {
	if !x.Source.IsStored() {
		x.Prefix, x.labels, x.annotations = "spec.jobTemplate.", j.Spec.Job.Metadata.Labels, j.Spec.Job.Metadata.Annotations
		x.addVolcanoJob(&j.Spec.Job.Spec)
	}
}

// addVolcanoJob adds the pods of a Job, and the PodGroup that Volcano makes for them.
func (x *expander) addVolcanoJob(job *volcanoJobSpec) {
	x.Require(len(job.Tasks) > 0, "spec.tasks", "is missing")
	checkNetwork(x.Findings, "spec.networkTopology", job.NetworkTopology)
	spec := volcanoSpec{MinTaskMember: map[string]int32{}, NetworkTopology: job.NetworkTopology}
	var g gangSpec
	total := 0
	for i := range job.Tasks {
		pods := x.volcanoTaskPods(job, i)
		x.addTaskRules(object.Item("spec.tasks", i), &job.Tasks[i], pods, &spec)
		g.podSets, total = append(g.podSets, pods), total+pods.Count
	}
	g.minCount = cmp.Or(x.count("spec.minAvailable", job.MinAvailable, 0), int(spec.taskTotal()), 1)
	x.Require(g.minCount <= max(total, 1), "spec.minAvailable", "is above the replicas of all tasks")
	if x.isAdmittedWhole() {
		g.minCount = total
	}
	g.declare = func(d *group.Declaration) {
		x.applyPriorityClass(d, job.PriorityClassName)
		d.NameQueue(queues.Ref{System: queues.Volcano, Name: job.Queue})
		for _, pods := range g.podSets {
			if pods.Group != d.Key {
				delete(spec.MinTaskMember, pods.Role)
			}
		}
		d.Divide = func(whole *group.Part) { spec.divide(&x.loader.network, d, whole) }
	}
	x.addGang(g)
}

func (x *expander) volcanoTaskPods(job *volcanoJobSpec, index int) *group.Replicas {
	task, field, jobName := &job.Tasks[index], object.Item("spec.tasks", index), x.Source.Value.GetName()
	name := cmp.Or(task.Name, "default"+strconv.Itoa(index))
	template := labelled(&task.Template, map[string]string{"volcano.sh/job-name": jobName, group.VolcanoTask: name})
	delete(template.Annotations, group.VolcanoTask) // which would hide the label
	template.Spec.SchedulerName = cmp.Or(template.Spec.SchedulerName, job.SchedulerName, "volcano")
	template.Spec.PriorityClassName = cmp.Or(template.Spec.PriorityClassName, job.PriorityClassName)
	for i, volume := range job.Volumes {
		claim := cmp.Or(volume.ClaimName, jobName+"-pvc-"+strconv.Itoa(i))
		source := existingClaim(claim)
		if volume.ClaimName == "" && volume.Claim != nil {
			source = newClaim(claim, nil, volume.Claim)
		}
		template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: source})
	}
	return &group.Replicas{
		Prefix: jobName + "-" + name, Count: x.count(field+".replicas", task.Replicas, 0), CountField: field + ".replicas", Role: name,
		Template: template, TemplateField: field + ".template",
		Finish: func(pod *corev1.Pod, i int) {
			pod.Labels["volcano.sh/task-index"] = strconv.Itoa(i)
			if task.Partitions != nil {
				pod.Labels[volcanoPartition] = strconv.Itoa(i / int(task.Partitions.Size))
			}
		},
	}
}

// addTaskRules adds the minimum of a task, and its partitions, to the Job's PodGroup.
func (x *expander) addTaskRules(field string, task *volcanoTask, pods *group.Replicas, spec *volcanoSpec) {
	_, repeated := spec.MinTaskMember[pods.Role]
	x.Require(!repeated, field+".name", "is repeated")
	least := ptr.Deref(cmp.Or(task.MinAvailable, task.Replicas), 0)
	x.Require(least >= 0 && int(least) <= pods.Count, field+".minAvailable", "must be from 0 to the task's replicas")
	if p := task.Partitions; p != nil {
		field += ".partitionPolicy"
		x.Require(p.Size >= 1 && int(p.Total)*int(p.Size) == pods.Count, field, "must have a totalPartitions and a partitionSize whose product is the task's replicas")
		x.Require(p.Min >= 0 && p.Min <= p.Total, field+".minPartitions", "must be from 0 to totalPartitions")
		checkNetwork(x.Findings, field+".networkTopology", p.NetworkTopology)
		least = cmp.Or(p.Min*p.Size, least)
		spec.SubGroupPolicy = append(spec.SubGroupPolicy, volcanoPolicy{
			Name: pods.Role, SubGroupSize: p.Size, MinSubGroups: p.Min, NetworkTopology: p.NetworkTopology, MatchLabelKeys: []string{volcanoPartition},
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{group.VolcanoTask: pods.Role}},
		})
	}
	spec.MinTaskMember[pods.Role] = least
}
