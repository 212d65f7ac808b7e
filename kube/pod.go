package kube

import (
	"math"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/snapshot"
)

// A podConverter converts one pod.
type podConverter struct {
	*findings
	catalog *catalog
	pod     *corev1.Pod // a private copy, which gets its defaults and lends its maps
	// expected is set for a pod that a controller has yet to create, together
	// with the claims of its ephemeral volumes.
	expected    bool
	groupClaims map[PodGroupResourceClaim]claimUse
	constraints snapshot.Constraints
}

// convert returns the pod as it is apart from any group.
func (c *podConverter) convert() snapshot.Pod {
	if c.checkPodQuantities(c.pod); c.err != nil {
		return snapshot.Pod{}
	}
	c.applyDefaults()
	spec := &c.pod.Spec
	priority, gates := c.catalog.priority(spec.Priority, spec.PriorityClassName)
	c.constraints.Gates = append(c.constraints.Gates, gates...)
	pod := snapshot.Pod{
		Namespace:   c.pod.Namespace,
		Name:        c.pod.Name,
		UID:         string(c.pod.UID),
		Labels:      c.pod.Labels,
		Priority:    priority,
		Requests:    c.requests(),
		Draws:       c.draws(c.pod.Annotations),
		Claims:      c.claims(),
		Node:        spec.NodeName,
		Terminating: c.pod.DeletionTimestamp != nil,
	}
	pod.Portions = c.portions(pod.Requests)
	c.convertConstraints()
	if pod.Node == "" {
		pod.NominatedNode = c.pod.Status.NominatedNodeName
	} else {
		c.constraints.Gates, c.constraints.Unsupported = nil, nil
		pod.Started, pod.Ends = lifetime(c.pod.Status.StartTime, runTime(c.pod))
		// The controller of a static pod is its node.
		by := metav1.GetControllerOfNoCopy(c.pod)
		pod.Permanent = by != nil && (by.Kind == "DaemonSet" || by.Kind == "Node")
	}
	if constraints := c.constraints; !reflect.ValueOf(&constraints).Elem().IsZero() {
		pod.Constraints = &constraints
	}
	return pod
}

func (c *podConverter) convertConstraints() {
	spec := &c.pod.Spec
	c.constraints.NodeSelector = spec.NodeSelector
	c.convertAffinity()
	c.convertSpread()
	c.convertTolerations()
	c.convertPorts()
	c.convertVolumes()
	for _, feature := range features.AllFeatures {
		if feature.InferForScheduling(&nodedeclaredfeatures.PodInfo{Spec: spec, Status: &c.pod.Status}) {
			c.constraints.Features = append(c.constraints.Features, feature.Name())
		}
	}
	for _, gate := range spec.SchedulingGates {
		c.gate("scheduling gate " + gate.Name)
	}
	for _, path := range c.source.unknown {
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

func (c *podConverter) convertTolerations() {
	for i, t := range c.pod.Spec.Tolerations {
		field := item("spec.tolerations", i)
		converted := snapshot.Toleration{Key: t.Key, Value: t.Value}
		if t.Effect != "" {
			converted.Effect = c.effect(field, t.Effect)
		}
		switch t.Operator {
		case "", corev1.TolerationOpEqual:
		case corev1.TolerationOpExists, corev1.TolerationOpGt, corev1.TolerationOpLt:
			converted.Operator = snapshot.Operator(t.Operator)
		default:
			c.failf(field+".operator", "%q is not Equal, Exists, Gt or Lt", t.Operator)
		}
		c.constraints.Tolerations = append(c.constraints.Tolerations, converted)
	}
}

func (c *podConverter) convertPorts() {
	for field, container := range containers(&c.pod.Spec) {
		if endsEarly(field, container) {
			continue
		}
		for i, port := range container.Ports {
			number := port.HostPort
			if number == 0 && c.pod.Spec.HostNetwork {
				number = port.ContainerPort
			}
			if number < 0 || number > math.MaxUint16 {
				c.failf(item(field+".ports", i), "%d is not a port", number)
			} else if number > 0 {
				converted := snapshot.HostPort{Port: uint16(number), Protocol: string(port.Protocol), IP: port.HostIP}
				c.constraints.HostPorts = append(c.constraints.HostPorts, converted)
			}
		}
	}
}

// runTime returns how long the kubelet lets a pod run, or zero for no limit.
func runTime(pod *corev1.Pod) time.Duration {
	seconds := ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0)
	return time.Duration(min(max(seconds, 0), math.MaxInt32)) * time.Second // the API's range
}

// lifetime returns when a bound pod began and will end, each zero if it is not known.
func lifetime(start *metav1.Time, runTime time.Duration) (started, ends time.Time) {
	if start == nil {
		return started, ends
	}
	if runTime > 0 {
		ends = start.UTC().Add(runTime)
	}
	return start.UTC(), ends
}

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
