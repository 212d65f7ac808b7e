package differential

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/internal/bench/peers/object"
)

// claimingRole makes pods that get devices in any of the ways that there are.
func (c *trial) claimingRole() func(string) *corev1.Pod {
	own := some(c, 85, c.claimSpec)
	templated := c.chance(40)
	var shared *resourcev1.ResourceClaim
	if c.chance(20) {
		shared = c.sharedClaim()
	}
	template := object.Pod("", object.Resources(1, 1, 0))
	if c.chance(15) || own == nil && shared == nil {
		c.askForExtended(&template.Spec)
	}
	return func(name string) *corev1.Pod {
		pod := template.DeepCopy()
		pod.Name, pod.UID = name, object.UID(name)
		for i, spec := range own {
			claim := object.Claim(fmt.Sprint(name, "-", i), spec)
			c.add(claim)
			object.Use(pod, claim)
			if templated {
				c.generate(pod, claim)
			}
		}
		if shared != nil {
			object.Use(pod, shared)
		}
		return pod
	}
}

// sharedClaim returns a claim that has devices already, or a new one, which may be
// missing or on its way out.
func (c *trial) sharedClaim() *resourcev1.ResourceClaim {
	for _, claim := range object.Only[*resourcev1.ResourceClaim](c.cluster.Others) {
		if claim.Status.Allocation != nil && c.chance(30) {
			if c.chance(10) {
				crowd(claim)
			}
			return claim
		}
	}
	claim := object.Claim(c.fresh("shared"), c.claimSpec())
	if c.chance(5) {
		claim.DeletionTimestamp = &past
	}
	if c.chance(95) {
		c.add(claim)
	}
	return claim
}

// crowd reserves a claim for as many pods as the API allows.
func crowd(claim *resourcev1.ResourceClaim) {
	for i := len(claim.Status.ReservedFor); i < resourcev1.ResourceClaimReservedForMaxSize; i++ {
		name := fmt.Sprint("user-", i)
		claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: name, UID: object.UID(name)})
	}
}

// generate makes the pod's last claim one that was made from a template, or at
// times one that turned out not to be needed.
func (c *trial) generate(pod *corev1.Pod, claim *resourcev1.ResourceClaim) {
	c.add(&resourcev1.ResourceClaimTemplate{ObjectMeta: object.Namespaced(claim.Name), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claim.Spec}})
	entry := &pod.Spec.ResourceClaims[len(pod.Spec.ResourceClaims)-1]
	entry.ResourceClaimName, entry.ResourceClaimTemplateName = nil, &claim.Name
	status := corev1.PodResourceClaimStatus{Name: entry.Name}
	if c.chance(95) {
		claim.OwnerReferences, status.ResourceClaimName = ownedBy(pod), &claim.Name
	}
	pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses, status)
}

// shareWithGroup gives the gang some of the claims that its pods share.
func (c *trial) shareWithGroup() {
	for _, entry := range c.gang.Pods[0].Spec.ResourceClaims {
		if strings.HasPrefix(entry.Name, "shared") && c.chance(50) {
			spec := &c.gang.Group.Spec
			spec.ResourceClaims = append(spec.ResourceClaims, schedulingv1beta1.PodGroupResourceClaim(entry))
		}
	}
}

func (c *trial) askForExtended(spec *corev1.PodSpec) {
	name := corev1.ResourceName(pick(c, extended, extended, resourcev1.ResourceDeviceClassPrefix+object.GPUs))
	container := func(called string) corev1.Container {
		limits := corev1.ResourceList{name: object.Count(pick(c, 1, 1, 2))}
		return corev1.Container{Name: called, Image: "example.com/app", Resources: corev1.ResourceRequirements{Limits: limits}}
	}
	spec.Containers = append(spec.Containers, container("user"))
	if c.chance(30) {
		spec.Containers = append(spec.Containers, container("other"))
	}
	for i := 0; i < 2 && c.chance(30); i++ {
		first := container(fmt.Sprint("first-", i))
		first.RestartPolicy = pick(c, nil, new(corev1.ContainerRestartPolicyAlways))
		spec.InitContainers = append(spec.InitContainers, first)
	}
}

func (c *trial) claimSpec() (spec resourcev1.DeviceClaim) {
	if c.chance(2) {
		return spec
	}
	var names []string
	for i := range pick(c, 1, 1, 1, 2, 2, 3) {
		request := resourcev1.DeviceRequest{Name: fmt.Sprint("r", i)}
		names = append(names, request.Name)
		if c.chance(75) {
			request.Exactly = c.wish()
			if c.chance(6) {
				request.Exactly.AdminAccess = new(true)
			}
		} else {
			for j := range c.between(1, 3) {
				w := c.wish()
				request.FirstAvailable = append(request.FirstAvailable, resourcev1.DeviceSubRequest{
					Name: fmt.Sprint("s", j), DeviceClassName: w.DeviceClassName, Selectors: w.Selectors,
					AllocationMode: w.AllocationMode, Count: w.Count, Tolerations: w.Tolerations, Capacity: w.Capacity,
				})
			}
			names = append(names, request.Name+"/s0")
		}
		spec.Requests = append(spec.Requests, request)
	}
	spec.Constraints = some(c, 30, func() (constraint resourcev1.DeviceConstraint) {
		attribute := pick[resourcev1.FullyQualifiedName](c, numa, numa, numa, object.GPUs+"/model", object.GPUs+"/firmware")
		*pick(c, &constraint.MatchAttribute, &constraint.DistinctAttribute) = &attribute
		for _, name := range names {
			if c.chance(40) {
				constraint.Requests = append(constraint.Requests, name)
			}
		}
		return constraint
	})
	return spec
}

// failing is the selector that is an error on a GPU without the attribute.
const failing = `device.driver == "gpu.example.com" && device.attributes["gpu.example.com"].slot < 3`

func (c *trial) wish() *resourcev1.ExactDeviceRequest {
	w := &resourcev1.ExactDeviceRequest{DeviceClassName: pick(c, object.GPUs, object.GPUs, object.NICs, anyClass), Count: pick[int64](c, 0, 1, 1, 2, 2, 3)}
	switch percent := c.IntN(100); {
	case percent < 8:
		w.AllocationMode, w.Count = resourcev1.DeviceAllocationModeAll, 0
	case percent < 9:
		w.DeviceClassName = "missing"
	case percent < 10:
		w.Count = resourcev1.AllocationResultsMaxSize + 1
	}
	w.Selectors = object.Selectors(some(c, 35, func() string {
		return pick(c,
			`device.attributes[device.driver].model == "big"`,
			`device.attributes[device.driver].fast`,
			`device.attributes[device.driver].firmware.isGreaterThan(semver("1.0.0"))`,
			`cel.bind(gpu, device.attributes["gpu.example.com"], !has(gpu.slot) || gpu.slot != 0)`,
			`"numa" in device.attributes["example.com"]`,
			`has(device.capacity["gpu.example.com"].memory) && device.capacity["gpu.example.com"].memory.compareTo(quantity("10")) >= 0`,
			`!device.allowMultipleAllocations`,
			failing,
		)
	})...)
	w.Tolerations = some(c, 30, func() resourcev1.DeviceToleration {
		t := resourcev1.DeviceToleration{Key: pick(c, "hot", "old"), Effect: pick[resourcev1.DeviceTaintEffect](c, "", "NoSchedule", "NoExecute")}
		if c.chance(50) {
			t.Key, t.Operator = pick(c, t.Key, ""), resourcev1.DeviceTolerationOpExists
		} else {
			t.Value = pick(c, "", "x")
		}
		return t
	})
	if c.chance(30) {
		name := pick[resourcev1.QualifiedName](c, "memory", "memory", "memory", "memory", "lanes", object.GPUs+"/memory")
		w.Capacity = &resourcev1.CapacityRequirements{Requests: object.Amounts{name: resource.MustParse(pick(c, "1", "1200m", "3", "4", "5", "7", "10"))}}
	}
	return w
}
