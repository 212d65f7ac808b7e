package kinds

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
)

const rayClusterLabel = "ray.io/cluster"

type rayCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec rayClusterSpec `json:"spec"`
}

type rayClusterSpec struct {
	Head struct {
		Labels   map[string]string      `json:"labels"`
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"headGroupSpec"`
	Workers     []rayWorkerGroup `json:"workerGroupSpecs"`
	Autoscaling bool             `json:"enableInTreeAutoscaling"`
	Autoscaler  struct {
		Resources *corev1.ResourceRequirements `json:"resources"`
	} `json:"autoscalerOptions"`
}

type rayWorkerGroup struct {
	Name        string                 `json:"groupName"`
	Replicas    *int32                 `json:"replicas"`
	MinReplicas *int32                 `json:"minReplicas"`
	MaxReplicas *int32                 `json:"maxReplicas"`
	Hosts       *int32                 `json:"numOfHosts"`
	Suspend     bool                   `json:"suspend"`
	Labels      map[string]string      `json:"labels"`
	Template    corev1.PodTemplateSpec `json:"template"`
}

type rayService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Cluster rayClusterSpec `json:"rayClusterConfig"`
	} `json:"spec"`
	Status struct {
		Active  rayClusterName `json:"activeServiceStatus"`
		Pending rayClusterName `json:"pendingServiceStatus"`
	} `json:"status"`
}

// A rayClusterName in a status shows that the cluster has been made.
type rayClusterName struct {
	Cluster string `json:"rayClusterName"`
}

type rayJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   rayJobSpec `json:"spec"`
	Status struct {
		rayClusterName `json:",inline"`

		Deployment string `json:"jobDeploymentStatus"`
	} `json:"status"`
}

type rayJobSpec struct {
	Cluster         *rayClusterSpec         `json:"rayClusterSpec"`
	ClusterSelector map[string]string       `json:"clusterSelector"`
	SubmissionMode  string                  `json:"submissionMode"`
	Submitter       *corev1.PodTemplateSpec `json:"submitterPodTemplate"`
}

type rayCronJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Job rayJobSpec `json:"jobTemplate"`
	} `json:"spec"`
}

func (j *rayJob) isFinished() bool {
	return slices.Contains([]string{"Complete", "Failed", "ValidationFailed"}, j.Status.Deployment)
}

func expandRayCluster(x *expander, c *rayCluster) {
	x.addGang(gangSpec{podSets: x.rayPods("spec", &c.Spec)})
}

func expandRayService(x *expander, s *rayService) {
	if !x.hasMadeRayCluster(s.Status.Active) && !x.hasMadeRayCluster(s.Status.Pending) {
		x.addGang(gangSpec{podSets: x.rayPods("spec.rayClusterConfig", &s.Spec.Cluster)})
	}
}

func expandRayJob(x *expander, j *rayJob) {
	if !x.hasMadeRayCluster(j.Status.rayClusterName) {
		x.addRayJob("spec", &j.Spec)
	}
}

func expandRayCronJob(x *expander, j *rayCronJob) {
	if !x.Source.IsStored() {
		x.addRayJob("spec.jobTemplate", &j.Spec.Job)
	}
}

// hasMadeRayCluster reports whether the input has pods of the cluster that a status names.
func (x *expander) hasMadeRayCluster(status rayClusterName) bool {
	return len(x.loader.owners.children[ownerKey{"ray.io", "RayCluster", x.Source.Value.GetNamespace(), status.Cluster}]) > 0
}

func (x *expander) addRayJob(field string, job *rayJobSpec) {
	var podSets []*group.Replicas
	if len(job.ClusterSelector) == 0 {
		x.Require(job.Cluster != nil, field+".rayClusterSpec", "is missing, and so is clusterSelector")
		podSets = x.rayPods(field+".rayClusterSpec", cmp.Or(job.Cluster, &rayClusterSpec{}))
	}
	name, submitter := x.Source.Value.GetName(), container("ray-job-submitter", "500m", "200Mi")
	switch job.SubmissionMode {
	case "", "K8sJobMode":
		template := labelled(cmp.Or(job.Submitter, &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{submitter}}}), nil)
		new(jobSpec).labelPod(template.Labels, name, x.distinctID(name))
		if len(podSets) > 0 && template.Spec.SchedulerName == "" { // a group has one scheduler
			template.Spec.SchedulerName = podSets[0].Template.Spec.SchedulerName
		}
		podSets = append(podSets, &group.Replicas{
			Prefix: name + "-submitter", Count: 1, Role: "submitter", Template: template, TemplateField: field + ".submitterPodTemplate",
		})
	case "SidecarMode":
		x.Require(len(podSets) > 0, field+".submissionMode", "cannot be SidecarMode beside a clusterSelector")
		if len(podSets) > 0 {
			head := &podSets[0].Template.Spec
			head.Containers = append(head.Containers, submitter)
		}
	case "HTTPMode", "InteractiveMode":
	default:
		x.Failf(field+".submissionMode", "must be K8sJobMode, SidecarMode, HTTPMode or InteractiveMode")
	}
	x.addGang(gangSpec{podSets: podSets})
}

// rayPods returns the head, and then the workers of each group.
func (x *expander) rayPods(field string, spec *rayClusterSpec) []*group.Replicas {
	head := &group.Replicas{
		Prefix: x.Source.Value.GetName() + "-head", Count: 1, Role: "head",
		Template: x.rayTemplate(&spec.Head.Template, spec.Head.Labels, "head", "headgroup"), TemplateField: field + ".headGroupSpec.template",
	}
	x.Require(len(spec.Head.Template.Spec.Containers) > 0, head.TemplateField+".spec.containers", "is missing")
	if spec.Autoscaling {
		autoscaler := container("autoscaler", "500m", "512Mi")
		autoscaler.Resources = *cmp.Or(spec.Autoscaler.Resources, &autoscaler.Resources)
		head.Template.Spec.Containers = append(head.Template.Spec.Containers, autoscaler)
	}
	podSets, named := []*group.Replicas{head}, map[string]bool{}
	for i := range spec.Workers {
		g, field := &spec.Workers[i], object.Item(field+".workerGroupSpecs", i)
		x.Require(g.Name != "" && !named[g.Name], field+".groupName", "is missing or repeated")
		named[g.Name] = true
		if !g.Suspend {
			podSets = append(podSets, x.rayWorkers(field, g, spec.Autoscaling && !x.isAdmittedWhole()))
		}
	}
	return podSets
}

// rayWorkers returns the pods of a group. If it is elastic, those above its minimum are optional.
func (x *expander) rayWorkers(field string, g *rayWorkerGroup, elastic bool) *group.Replicas {
	least, most := x.count(field+".minReplicas", g.MinReplicas, 0), x.count(field+".maxReplicas", g.MaxReplicas, math.MaxInt32)
	x.Require(least <= most, field+".minReplicas", "is above maxReplicas")
	replicas, hosts := min(max(x.count(field+".replicas", g.Replicas, 0), least), most), max(x.count(field+".numOfHosts", g.Hosts, 1), 1)
	pods := &group.Replicas{
		Prefix: x.Source.Value.GetName() + "-" + g.Name + "-worker", Count: replicas * hosts, CountField: field + ".replicas", Role: g.Name + "-workers",
		Template: x.rayTemplate(&g.Template, g.Labels, "worker", g.Name), TemplateField: field + ".template",
		Finish: func(pod *corev1.Pod, i int) {
			replica := strconv.Itoa(i / hosts)
			pod.Labels[group.RayReplicaIndex] = replica
			if hosts > 1 {
				pod.Labels["ray.io/worker-group-replica-name"] = x.distinctID(g.Name, replica)
				pod.Labels[group.RayHostIndex] = strconv.Itoa(i % hosts)
			}
		},
	}
	addInitContainer(pods.Template, "200m", "256Mi")
	if elastic {
		pods.Optional = (replicas - least) * hosts
	}
	return pods
}

func (x *expander) rayTemplate(template *corev1.PodTemplateSpec, labels map[string]string, nodeType, groupName string) *corev1.PodTemplateSpec {
	own := map[string]string{rayClusterLabel: x.Source.Value.GetName(), "ray.io/node-type": nodeType, "ray.io/group": groupName, "ray.io/is-ray-node": "yes"}
	return labelled(template, merged(labels, own))
}
