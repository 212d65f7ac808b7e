package convert

import (
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/muster/muster/kube/internal/object"
)

// AddRuntimeClass files a class for the pods that name it.
func (c *Catalog) AddRuntimeClass(f *object.Findings, class *nodev1.RuntimeClass) {
	if class.Overhead != nil {
		CheckQuantities(f, "overhead.podFixed", class.Overhead.PodFixed)
	}
	c.runtimeClasses[class.Name] = class
}

// AddLimitRange files the defaults for the containers of a namespace.
func (c *Catalog) AddLimitRange(f *object.Findings, limits *corev1.LimitRange) {
	for i, limit := range limits.Spec.Limits {
		field := object.Item("spec.limits", i)
		CheckQuantities(f, field+".default", limit.Default)
		CheckQuantities(f, field+".defaultRequest", limit.DefaultRequest)
		CheckQuantities(f, field+".max", limit.Max)
		CheckQuantities(f, field+".min", limit.Min)
	}
	c.limitRanges[limits.Namespace] = append(c.limitRanges[limits.Namespace], limits)
}

// containers yields the init and app containers of a pod, each with its path.
func containers(spec *corev1.PodSpec) iter.Seq2[string, *corev1.Container] {
	return func(yield func(string, *corev1.Container) bool) {
		for i := range spec.InitContainers {
			if !yield(object.Item("spec.initContainers", i), &spec.InitContainers[i]) {
				return
			}
		}
		for i := range spec.Containers {
			if !yield(object.Item("spec.containers", i), &spec.Containers[i]) {
				return
			}
		}
	}
}

// applyDefaults does to the pod what an API server does on its creation.
func (c *podConverter) applyDefaults() {
	// A pod with a UID has been admitted, perhaps under rules that have changed.
	admitted := c.pod.UID != ""
	for _, container := range containers(&c.pod.Spec) {
		fillIn(&container.Resources.Requests, container.Resources.Limits)
		if !admitted {
			applyLimitRanges(&container.Resources, c.catalog.limitRanges[c.pod.Namespace])
		}
		roundUp(container.Resources.Requests, container.Resources.Limits)
	}
	if resources := c.pod.Spec.Resources; resources != nil {
		roundUp(resources.Requests, resources.Limits)
	}
	roundUp(c.pod.Spec.Overhead)
	applyPodLevelDefaults(c.pod)
	if name := c.pod.Spec.RuntimeClassName; !admitted && name != nil && *name != "" {
		c.applyRuntimeClass(*name)
	}
}

// roundUp rounds each quantity to thousandths, as an API server stores it.
func roundUp(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, quantity := range list {
			exact := quantity.RoundUp(resource.Milli)
			if !exact {
				list[name] = quantity
			}
		}
	}
}

// fillIn adds to list each resource that it lacks, from the first default that
// has it.
func fillIn(list *corev1.ResourceList, defaults ...corev1.ResourceList) {
	for _, from := range defaults {
		for name, quantity := range from {
			if _, set := (*list)[name]; set {
				continue
			}
			if *list == nil {
				*list = corev1.ResourceList{}
			}
			(*list)[name] = quantity.DeepCopy()
		}
	}
}

func applyLimitRanges(resources *corev1.ResourceRequirements, ranges []*corev1.LimitRange) {
	for _, limits := range ranges {
		for _, limit := range limits.Spec.Limits {
			if limit.Type == corev1.LimitTypeContainer {
				// The later lists are the defaults of a LimitRange's own fields.
				fillIn(&resources.Requests, limit.DefaultRequest, limit.Default, limit.Max, limit.Min)
				fillIn(&resources.Limits, limit.Default, limit.Max)
			}
		}
	}
}

func applyPodLevelDefaults(pod *corev1.Pod) {
	resources := pod.Spec.Resources
	if resources == nil || len(resources.Requests)+len(resources.Limits) == 0 {
		return
	}
	hugePages := resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{})
	for name := range hugePages {
		if _, requested := resources.Requests[name]; requested || !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			delete(hugePages, name)
		}
	}
	fillIn(&resources.Limits, hugePages)
	if len(resources.Limits) == 0 {
		return
	}
	totals := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	for name := range totals {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
			delete(totals, name)
		}
	}
	fillIn(&resources.Requests, totals, resources.Limits)
}

func (c *podConverter) applyRuntimeClass(name string) {
	class, spec := c.catalog.runtimeClasses[name], &c.pod.Spec
	if class == nil {
		c.gate(Missing("RuntimeClass", name))
		return
	}
	if class.Overhead != nil && spec.Overhead == nil {
		spec.Overhead = class.Overhead.PodFixed.DeepCopy()
	}
	if class.Scheduling == nil {
		return
	}
	spec.Tolerations = append(spec.Tolerations, class.Scheduling.Tolerations...)
	if spec.NodeSelector == nil {
		spec.NodeSelector = map[string]string{}
	}
	for _, key := range slices.Sorted(maps.Keys(class.Scheduling.NodeSelector)) {
		value := class.Scheduling.NodeSelector[key]
		if own, set := spec.NodeSelector[key]; set && own != value {
			c.Failf("spec.nodeSelector."+key, "is %q, but RuntimeClass %q asks for %q", own, name, value)
		}
		spec.NodeSelector[key] = value
	}
}
