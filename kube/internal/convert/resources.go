package convert

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// Amounts converts a list to the model's units, rounding up.
func Amounts(f *object.Findings, field string, list corev1.ResourceList) snapshot.Resources {
	if !CheckQuantities(f, field, list) {
		return nil
	}
	amounts := make(snapshot.Resources, len(list))
	for name, quantity := range list {
		amounts[string(name)] = quantity.ScaledValue(Unit(name))
	}
	return amounts
}

// Unit returns the scale in which the model counts a resource.
func Unit(name corev1.ResourceName) resource.Scale {
	if name == corev1.ResourceCPU {
		return resource.Milli
	}
	return 0
}

// tooLarge is a little under 2^63, which allows for the rounding of floats and
// rejects the value at which the parser caps binary suffixes.
const tooLarge = 9.2e18

// CheckQuantities reports whether every quantity fits the model. It must come
// before any arithmetic, whose cost grows with a quantity's exponent.
func CheckQuantities(f *object.Findings, field string, list corev1.ResourceList) bool {
	var bad []corev1.ResourceName
	for name, quantity := range list {
		if size := quantity.AsApproximateFloat64() * math.Pow10(-int(Unit(name))); !(size >= 0 && size < tooLarge) {
			bad = append(bad, name)
		}
	}
	if len(bad) == 0 {
		return true
	}
	name, detail := slices.Min(bad), "is too large"
	if quantity := list[name]; quantity.Sign() < 0 {
		detail = "is negative"
	}
	f.Failf(field+"."+string(name), "%s", detail)
	return false
}

// checkPodQuantities covers every list that goes into a pod's requests.
func checkPodQuantities(f *object.Findings, pod *corev1.Pod) {
	check := func(field string, r *corev1.ResourceRequirements) {
		if r != nil {
			CheckQuantities(f, field+".resources.requests", r.Requests)
			CheckQuantities(f, field+".resources.limits", r.Limits)
		}
	}
	for field, container := range containers(&pod.Spec) {
		check(field, &container.Resources)
	}
	check("spec", pod.Spec.Resources)
	CheckQuantities(f, "spec.overhead", pod.Spec.Overhead)

	checkStatuses := func(field string, statuses []corev1.ContainerStatus) {
		for i := range statuses {
			check(object.Item(field, i), statuses[i].Resources)
			CheckQuantities(f, object.Item(field, i)+".allocatedResources", statuses[i].AllocatedResources)
		}
	}
	checkStatuses("status.initContainerStatuses", pod.Status.InitContainerStatuses)
	checkStatuses("status.containerStatuses", pod.Status.ContainerStatuses)
	check("status", pod.Status.Resources)
	CheckQuantities(f, "status.allocatedResources", pod.Status.AllocatedResources)
}

// requests returns the effective requests of a pod that has its defaults.
func (c *podConverter) requests() snapshot.Resources {
	bound := c.pod.Spec.NodeName != ""
	total := resourcehelper.PodRequests(c.pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: bound,
		InPlacePodLevelResourcesVerticalScalingEnabled: bound,
		UseDRANodeAllocatableResourceClaimStatus:       bound,
	})
	requests := Amounts(c.Findings, "spec.containers[*].resources.requests", total)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		switch {
		case requests[name] == 0:
			delete(requests, name)
		case !isTracked(name):
			c.Warnf("spec.containers[*].resources", "%q is not counted: an extended resource has a name such as nvidia.com/gpu", name)
			delete(requests, name)
		case c.isServedByDevices(name):
			delete(requests, name)
		default:
			c.useExtendedResource(name)
		}
	}
	return requests
}

// portions divides the extended resources that are not one container's alone.
func (c *podConverter) portions(requests snapshot.Resources) (all map[string][]int64) {
	for name, total := range requests {
		if !strings.Contains(name, "/") {
			continue
		}
		if portions := portionsOf(&c.pod.Spec, corev1.ResourceName(name)); !slices.Equal(portions, []int64{total}) {
			if all == nil {
				all = map[string][]int64{}
			}
			all[name] = portions
		}
	}
	return all
}

// portionsOf returns the sizes of the requests that kube-scheduler makes for a
// resource: one for each sidecar and container, in order, and a last for what the
// neediest other init container cannot borrow from those that start after it. The
// pod's overhead gets no device.
func portionsOf(spec *corev1.PodSpec, name corev1.ResourceName) (portions []int64) {
	var unmet int64
	for field, container := range containers(spec) {
		amount := container.Resources.Requests.Name(name, resource.DecimalSI).Value()
		switch {
		case endsEarly(field, container):
			unmet = max(unmet, amount)
		case amount > 0:
			portions, unmet = append(portions, amount), max(unmet-amount, 0)
		}
	}
	if unmet > 0 {
		portions = append(portions, unmet)
	}
	return portions
}

// endsEarly reports whether a container has ended by the time that its pod runs.
func endsEarly(field string, container *corev1.Container) bool {
	sidecar := container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
	return strings.HasPrefix(field, "spec.init") && !sidecar
}

// RequestWithoutLimit returns the field of the first request for an extended resource
// that its container's limit does not equal.
func RequestWithoutLimit(spec *corev1.PodSpec) (field string, found bool) {
	for field, container := range containers(spec) {
		var unequal []corev1.ResourceName
		for name, request := range container.Resources.Requests {
			limit, limited := container.Resources.Limits[name]
			extended := strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
			if extended && (!limited || limit.AsApproximateFloat64() != request.AsApproximateFloat64()) {
				unequal = append(unequal, name)
			}
		}
		if len(unequal) > 0 {
			return field + ".resources.requests." + string(slices.Min(unequal)), true
		}
	}
	return "", false
}

// isTracked reports whether kube-scheduler counts requests for a resource.
func isTracked(name string) bool {
	return name == snapshot.CPU || name == snapshot.Memory || name == string(corev1.ResourceEphemeralStorage) ||
		strings.Contains(name, "/") ||
		strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) ||
		strings.HasPrefix(name, corev1.ResourceAttachableVolumesPrefix)
}
