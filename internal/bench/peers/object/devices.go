package object

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Each names a driver and the class of its devices.
const (
	GPUs = "gpu.example.com"
	NICs = "nic.example.com"
)

// UUID is the attribute that tells every device from every other, as real drivers publish it.
const UUID = "example.com/uuid"

type (
	// Attributes are those of a device.
	Attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute
	// Capacities are those of a device.
	Capacities = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity
	// Amounts are what a request takes of Capacities.
	Amounts = map[resourcev1.QualifiedName]resource.Quantity
	// Counters are those of a set, or what a device draws from one.
	Counters = map[string]resourcev1.Counter
)

// Int returns an integer attribute.
func Int(value int) resourcev1.DeviceAttribute {
	return resourcev1.DeviceAttribute{IntValue: new(int64(value))}
}

// String returns a string attribute.
func String(value string) resourcev1.DeviceAttribute {
	return resourcev1.DeviceAttribute{StringValue: &value}
}

// DeviceUUID returns the value of a device's UUID attribute.
func DeviceUUID(driver, pool, device string) string {
	return string(UID(driver + "/" + pool + "/" + device))
}

// Pool returns the slices that publish one driver's devices on the node of the
// pool's name. It adds UUID to the attributes of each device.
func Pool(name, driver string, devices []resourcev1.Device, counters []resourcev1.CounterSet) []*resourcev1.ResourceSlice {
	for _, device := range devices {
		device.Attributes[UUID] = String(DeviceUUID(driver, name, device.Name))
	}
	var specs []resourcev1.ResourceSliceSpec
	if len(counters) > 0 {
		specs = append(specs, resourcev1.ResourceSliceSpec{SharedCounters: counters})
	}
	const most = 64 // the API's limit for a slice whose devices consume counters
	for some := range slices.Chunk(devices, most) {
		specs = append(specs, resourcev1.ResourceSliceSpec{Devices: some})
	}
	pool := make([]*resourcev1.ResourceSlice, len(specs))
	for i, spec := range specs {
		spec.Driver, spec.NodeName = driver, &name
		spec.Pool = resourcev1.ResourcePool{Name: name, Generation: 1, ResourceSliceCount: int64(len(specs))}
		pool[i] = &resourcev1.ResourceSlice{ObjectMeta: Named(fmt.Sprint(name, "-", driver, "-", i)), Spec: spec}
	}
	return pool
}

// Selectors returns a selector for each CEL expression.
func Selectors(expressions ...string) (selectors []resourcev1.DeviceSelector) {
	for _, expression := range expressions {
		selectors = append(selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return selectors
}

// Class returns the class of all of a driver's devices.
func Class(driver string) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{
		ObjectMeta: Named(driver),
		Spec:       resourcev1.DeviceClassSpec{Selectors: Selectors(fmt.Sprintf("device.driver == %q", driver))},
	}
}

// Request asks for count devices of a class.
func Request(name, class string, count int, selectors ...string) resourcev1.DeviceRequest {
	return resourcev1.DeviceRequest{Name: name, Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount,
		Count: int64(count), Selectors: Selectors(selectors...),
	}}
}

// Claim returns a claim that has no devices yet.
func Claim(name string, devices resourcev1.DeviceClaim) *resourcev1.ResourceClaim {
	return &resourcev1.ResourceClaim{ObjectMeta: Namespaced(name), Spec: resourcev1.ResourceClaimSpec{Devices: devices}}
}

// Use makes pod use a claim.
func Use(pod *corev1.Pod, claim *resourcev1.ResourceClaim) {
	pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: claim.Name, ResourceClaimName: &claim.Name})
}

// Hold gives a running pod a claim of its own name, which holds some devices of one driver.
func Hold(pod *corev1.Pod, devices []resourcev1.DeviceRequestAllocationResult) *resourcev1.ResourceClaim {
	request := Request("held", devices[0].Driver, len(devices))
	for i := range devices {
		devices[i].Request = request.Name
	}
	claim := Claim(pod.Name, resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{request}})
	claim.Status.Allocation = &resourcev1.AllocationResult{
		Devices: resourcev1.DeviceAllocationResult{Results: devices},
		NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{
				Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{pod.Spec.NodeName},
			}},
		}}},
	}
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
	Use(pod, claim)
	return claim
}
