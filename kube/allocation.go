package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/snapshot"
)

// An Allocation is an entry of a plan's claims, as an API server takes it.
type Allocation struct {
	// Claim names the ResourceClaim, in the namespace of the group. It is empty if
	// the claim is yet to be made, from a template or for extended resources.
	Claim string
	// Spec is that of the claim. One for extended resources has a request for each
	// device, in the plan's order: by resource, then by sidecar and container, and last
	// what only init containers need. Hand them out in that order, since two containers
	// may have shares of one device.
	Spec resourcev1.ResourceClaimSpec
	// Result is for the claim's status.allocation. It has no timestamp, and the ID
	// of a share follows from the claim, the request and the device.
	Result resourcev1.AllocationResult
}

// Allocations returns an Allocation for each of plan.Claims, in order. The plan
// must be for a group of c. The result shares no memory with either.
func (c *Cluster) Allocations(plan snapshot.Plan) ([]Allocation, error) {
	if len(plan.Claims) == 0 {
		return nil, nil
	}
	if plan.Group == nil || c.catalog == nil {
		return nil, &snapshot.Error{Code: snapshot.ErrInvalid, Object: "plan", Detail: "is not for a group of this cluster"}
	}
	inv, entries := &c.catalog.inventory, map[entryID]entry{}
	collectEntries(entries, plan.Group)
	allocations := make([]Allocation, len(plan.Claims))
	for i, binding := range plan.Claims {
		id := entryID{binding.Pod, binding.Group, binding.Name}
		if id.group != "" {
			id.pod = ""
		}
		e, devices := entries[id], binding.Allocation.Devices
		owner := fmt.Sprintf("%q %q %q", plan.Group.Namespace, id, e.ownerUID)
		if found := inv.claims[types.NamespacedName{Namespace: plan.Group.Namespace, Name: e.Claim}]; found != nil {
			e.Spec, owner = found.spec, fmt.Sprintf("%q %q", plan.Group.Namespace, e.Claim)
		}
		spec := inv.sources[e.Spec]
		if binding.Name == snapshot.ExtendedResources {
			spec, devices = inv.extendedResourceClaim(devices)
		}
		result, ok := inv.result(owner, spec, devices)
		if !ok {
			object := fmt.Sprintf("claim %q of %q", binding.Name, cmp.Or(binding.Group, binding.Pod))
			return nil, &snapshot.Error{Code: snapshot.ErrInvalid, Object: object, Detail: "does not match a claim, template or class of this cluster"}
		}
		result.NodeSelector = apiNodeSelector(binding.Allocation.Nodes)
		allocations[i] = Allocation{Claim: e.Claim, Spec: *spec.DeepCopy(), Result: *result.DeepCopy()}
	}
	return allocations, nil
}

type entryID struct{ pod, group, name string }

type entry struct {
	snapshot.ClaimRef
	ownerUID string
}

func collectEntries(entries map[entryID]entry, g *snapshot.PodGroup) {
	for _, ref := range g.Claims {
		entries[entryID{group: g.Name, name: ref.Name}] = entry{ClaimRef: ref}
	}
	for pod := range g.Members() {
		for _, ref := range pod.Claims {
			entries[entryID{pod: pod.Name, name: ref.Name}] = entry{ref, pod.UID}
		}
	}
	for _, sub := range g.Subgroups {
		collectEntries(entries, sub)
	}
}

// extendedResourceClaim renames the requests, since the name of a resource is not
// a DNS label. It returns nil if no class serves one.
func (inv *inventory) extendedResourceClaim(devices []snapshot.AllocatedDevice) (*resourcev1.ResourceClaimSpec, []snapshot.AllocatedDevice) {
	var spec resourcev1.ResourceClaimSpec
	devices = slices.Clone(devices)
	for i := range devices {
		served, _, _ := strings.Cut(devices[i].Request, "#")
		class := inv.serving[served]
		if class == nil {
			return nil, nil
		}
		devices[i].Request = "request-" + strconv.Itoa(i)
		spec.Devices.Requests = append(spec.Devices.Requests, resourcev1.DeviceRequest{
			Name:    devices[i].Request,
			Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class.Name, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1},
		})
	}
	return &spec, devices
}

// result reports whether spec has a request for every device.
func (inv *inventory) result(owner string, spec *resourcev1.ResourceClaimSpec, devices []snapshot.AllocatedDevice) (result resourcev1.AllocationResult, ok bool) {
	if spec == nil {
		return result, false
	}
	var chosen []chosenRequest
	for _, device := range devices {
		request := findRequest(spec, device.Request)
		if request == nil {
			return result, false
		}
		if use := (chosenRequest{device.Request, request.DeviceClassName}); !slices.Contains(chosen, use) {
			chosen = append(chosen, use)
		}
		result.Devices.Results = append(result.Devices.Results, inv.deviceResult(owner, device, request))
	}
	result.Devices.Config = append(inv.classConfig(chosen), claimConfig(spec, chosen)...)
	return result, true
}

type chosenRequest struct{ name, class string }

// findRequest takes "<request>" or "<request>/<subrequest>".
func findRequest(spec *resourcev1.ResourceClaimSpec, name string) *resourcev1.ExactDeviceRequest {
	for _, request := range spec.Devices.Requests {
		if request.Name == name {
			return request.Exactly
		}
		for i := range request.FirstAvailable {
			if sub := &request.FirstAvailable[i]; request.Name+"/"+sub.Name == name {
				return asExact(sub)
			}
		}
	}
	return nil
}

func (inv *inventory) deviceResult(owner string, device snapshot.AllocatedDevice, request *resourcev1.ExactDeviceRequest) resourcev1.DeviceRequestAllocationResult {
	conditions := inv.conditions[device.DeviceID]
	r := resourcev1.DeviceRequestAllocationResult{
		Request:                  device.Request,
		Driver:                   device.Driver,
		Pool:                     device.Pool,
		Device:                   device.Device,
		BindingConditions:        conditions.ready,
		BindingFailureConditions: conditions.failed,
	}
	if device.AdminAccess {
		r.AdminAccess = new(true)
	}
	for _, toleration := range request.Tolerations {
		toleration.Operator = cmp.Or(toleration.Operator, resourcev1.DeviceTolerationOpEqual)
		r.Tolerations = append(r.Tolerations, toleration)
	}
	if device.Shared {
		share := uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%s %q %q", owner, device.Request, device.DeviceID))
		r.ShareID = new(types.UID(share.String()))
		r.ConsumedCapacity = make(map[resourcev1.QualifiedName]resource.Quantity, len(device.Consumed))
		for name, amount := range device.Consumed {
			r.ConsumedCapacity[resourcev1.QualifiedName(name)] = apiQuantity(amount)
		}
	}
	return r
}

// classConfig lists the configuration of each class once, for all its requests,
// which keeps a large claim within the API's limit on entries.
func (inv *inventory) classConfig(chosen []chosenRequest) (all []resourcev1.DeviceAllocationConfiguration) {
	requests := map[string][]string{}
	for _, request := range chosen {
		requests[request.class] = append(requests[request.class], request.name)
	}
	for _, request := range chosen {
		if class, names := inv.classes[request.class], requests[request.class]; class != nil && names[0] == request.name {
			for _, config := range class.config {
				all = append(all, resourcev1.DeviceAllocationConfiguration{
					Source: resourcev1.AllocationConfigSourceClass, Requests: names, DeviceConfiguration: config.DeviceConfiguration,
				})
			}
		}
	}
	return all
}

// claimConfig leaves out what is only for subrequests that were not chosen.
func claimConfig(spec *resourcev1.ResourceClaimSpec, chosen []chosenRequest) (all []resourcev1.DeviceAllocationConfiguration) {
	for _, config := range spec.Devices.Config {
		if len(config.Requests) == 0 || slices.ContainsFunc(chosen, func(request chosenRequest) bool {
			parent, _, _ := strings.Cut(request.name, "/")
			return slices.Contains(config.Requests, request.name) || slices.Contains(config.Requests, parent)
		}) {
			all = append(all, resourcev1.DeviceAllocationConfiguration{
				Source: resourcev1.AllocationConfigSourceClaim, Requests: config.Requests, DeviceConfiguration: config.DeviceConfiguration,
			})
		}
	}
	return all
}

// apiNodeSelector returns nil for every node, which an empty term is in the model
// and not in Kubernetes.
func apiNodeSelector(terms snapshot.NodeTerms) *corev1.NodeSelector {
	if len(terms) == 0 || slices.ContainsFunc(terms, func(t snapshot.NodeTerm) bool { return len(t.Labels)+len(t.Name) == 0 }) {
		return nil
	}
	var selector corev1.NodeSelector
	for _, term := range terms {
		converted := corev1.NodeSelectorTerm{MatchExpressions: apiRequirements(term.Labels), MatchFields: apiRequirements(term.Name)}
		for i := range converted.MatchFields {
			converted.MatchFields[i].Key = metav1.ObjectNameField
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, converted)
	}
	return &selector
}

func apiRequirements(selector snapshot.Selector) (requirements []corev1.NodeSelectorRequirement) {
	for _, r := range selector {
		requirements = append(requirements, corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOperator(r.Operator), Values: r.Values})
	}
	return requirements
}
