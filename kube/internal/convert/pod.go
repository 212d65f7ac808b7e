package convert

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// PodOptions say what the conversion of a pod needs beside the pod and a catalog.
type PodOptions struct {
	// Expected is set for a pod that a controller has yet to create, together
	// with the claims of its ephemeral volumes.
	Expected    bool
	GroupClaims map[ClaimEntry]ClaimUse
	// Pin, if not nil, is filled in for a bound pod.
	Pin *Pin
}

// Pod returns a pod as it is apart from any group. The argument must be a private
// copy, since it gets its defaults and lends its maps.
func Pod(f *object.Findings, c *Catalog, pod *corev1.Pod, options PodOptions) snapshot.Pod {
	converter := podConverter{Findings: f, PodOptions: options, catalog: c, pod: pod}
	return converter.convert()
}

// A podConverter converts one pod.
type podConverter struct {
	*object.Findings
	PodOptions
	catalog     *Catalog
	pod         *corev1.Pod
	constraints snapshot.Constraints
}

func (c *podConverter) convert() snapshot.Pod {
	checkPodQuantities(c.Findings, c.pod)
	if c.Err != nil {
		return snapshot.Pod{}
	}
	c.applyDefaults()
	spec := &c.pod.Spec
	priority, gates := c.catalog.Priority(spec.Priority, spec.PriorityClassName)
	c.constraints.Gates = append(c.constraints.Gates, gates...)
	pod := snapshot.Pod{
		Namespace:   c.pod.Namespace,
		Name:        c.pod.Name,
		UID:         string(c.pod.UID),
		Labels:      c.pod.Labels,
		Priority:    priority,
		Requests:    c.requests(),
		Draws:       parseDraws(c.Findings, c.pod.Annotations),
		Claims:      c.claims(),
		Node:        spec.NodeName,
		Terminating: c.pod.DeletionTimestamp != nil,
	}
	pod.Portions = c.portions(pod.Requests)
	c.convertConstraints()
	if pod.Node == "" {
		pod.NominatedNode = c.pod.Status.NominatedNodeName
	} else {
		if c.Pin != nil {
			*c.Pin = Pin{c.pinReason(), c.constraints.Unsupported}
		}
		c.constraints.Gates, c.constraints.Unsupported = nil, nil
		pod.Started, pod.Ends = Lifetime(c.pod.Status.StartTime, RunTime(c.pod))
		// The controller of a static pod is its node.
		by := metav1.GetControllerOfNoCopy(c.pod)
		_, static := c.pod.Annotations[corev1.MirrorPodAnnotationKey]
		pod.Permanent = static || by != nil && (by.Kind == "DaemonSet" || by.Kind == "Node")
	}
	pod.NeverEvicted = c.isNeverEvicted()
	if constraints := c.constraints; !reflect.ValueOf(&constraints).Elem().IsZero() {
		pod.Constraints = &constraints
	}
	return pod
}

// isNeverEvicted reports whether a pod would come straight back to its node, or tells Volcano
// that it may not be preempted.
func (c *podConverter) isNeverEvicted() bool {
	by := metav1.GetControllerOfNoCopy(c.pod)
	_, static := c.pod.Annotations[corev1.MirrorPodAnnotationKey]
	return static || by != nil && by.Kind == "DaemonSet" || !c.isPreemptable() ||
		slices.ContainsFunc(c.pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "Node" })
}

const volcanoPreemptable = "volcano.sh/preemptable"

func (c *podConverter) isPreemptable() bool {
	allowed, err := strconv.ParseBool(cmp.Or(c.pod.Annotations[volcanoPreemptable], c.pod.Labels[volcanoPreemptable], "true"))
	return err == nil && allowed
}

// convertConstraints has a line for each rule of placement, which has a file of its own.
func (c *podConverter) convertConstraints() {
	spec := &c.pod.Spec
	c.constraints.NodeSelector = spec.NodeSelector
	c.convertAffinity()
	c.convertSpread()
	c.convertTolerations()
	c.convertPorts()
	c.convertVolumes()
	c.convertGPUShare()
	for _, feature := range features.AllFeatures {
		if feature.InferForScheduling(&nodedeclaredfeatures.PodInfo{Spec: spec, Status: &c.pod.Status}) {
			c.constraints.Features = append(c.constraints.Features, feature.Name())
		}
	}
	for _, gate := range spec.SchedulingGates {
		c.gate("scheduling gate " + gate.Name)
	}
	for _, path := range c.Source.Unknown {
		c.unsupported(path)
	}
	for _, key := range unknownAnnotations(c.pod.Annotations) {
		c.unsupported(key)
	}
}

func (c *podConverter) gate(reason string) {
	if !slices.Contains(c.constraints.Gates, reason) {
		c.constraints.Gates = append(c.constraints.Gates, reason)
	}
}

func (c *podConverter) unsupported(name string) {
	if !slices.Contains(c.constraints.Unsupported, name) {
		c.constraints.Unsupported = append(c.constraints.Unsupported, name)
	}
}

// RunTime returns how long the kubelet lets a pod run, or zero for no limit.
func RunTime(pod *corev1.Pod) time.Duration {
	seconds := ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0)
	return time.Duration(min(max(seconds, 0), math.MaxInt32)) * time.Second // the API's range
}

// Lifetime returns when a bound pod began and will end, each zero if it is not known.
func Lifetime(start *metav1.Time, runTime time.Duration) (started, ends time.Time) {
	if start == nil {
		return started, ends
	}
	if runTime > 0 {
		ends = start.UTC().Add(runTime)
	}
	return start.UTC(), ends
}

// IsFinished reports whether a pod has ended, and holds nothing any more.
func IsFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
