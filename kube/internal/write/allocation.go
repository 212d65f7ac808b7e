package write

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

	"github.com/muster/muster/kube/internal/cel"
	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/snapshot"
)

// An Allocation is a kube.Allocation, which says what the fields mean.
type Allocation struct {
	Claim  string
	Spec   resourcev1.ResourceClaimSpec
	Result resourcev1.AllocationResult
}

// Allocations converts each of plan.Claims. The plan's group must have been converted with c.
func Allocations(c *convert.Catalog, plan snapshot.Plan) ([]Allocation, error) {
	if len(plan.Claims) == 0 {
		return nil, nil
	}
	if plan.Group == nil {
		return nil, &snapshot.Error{Code: snapshot.ErrInvalid, Object: "plan", Detail: "is not for a group of this cluster"}
	}
	inv, entries := &c.Inventory, map[entryID]entry{}
	collectEntries(entries, plan.Group)
	allocations := make([]Allocation, len(plan.Claims))
	for i, binding := range plan.Claims {
		id := idOf(binding)
		e, devices := entries[id], binding.Allocation.Devices
		owner := fmt.Sprintf("%q %q %q", plan.Group.Namespace, id, e.ownerUID)
		if found := inv.Claims[types.NamespacedName{Namespace: plan.Group.Namespace, Name: e.Claim}]; found != nil {
			e.Spec, owner = found.Spec, fmt.Sprintf("%q %q", plan.Group.Namespace, e.Claim)
		}
		if len(devices) > 0 && devices[0].Driver == convert.CardDriver {
			continue // no API server knows of those
		}
		spec := inv.Sources[e.Spec]
		if binding.Name == snapshot.ExtendedResources {
			spec, devices = extendedResourceClaim(inv, devices)
		}
		result, ok := allocationResult(inv, owner, spec, devices)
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

func idOf(b snapshot.ClaimBinding) entryID {
	if b.Group != "" {
		return entryID{group: b.Group, name: b.Name}
	}
	return entryID{pod: b.Pod, name: b.Name}
}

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
func extendedResourceClaim(inv *convert.Inventory, devices []snapshot.AllocatedDevice) (*resourcev1.ResourceClaimSpec, []snapshot.AllocatedDevice) {
	var spec resourcev1.ResourceClaimSpec
	devices = slices.Clone(devices)
	for i := range devices {
		served, _, _ := strings.Cut(devices[i].Request, "#")
		class := inv.Serving[served]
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

// allocationResult reports whether spec has a request for every device.
func allocationResult(inv *convert.Inventory, owner string, spec *resourcev1.ResourceClaimSpec, devices []snapshot.AllocatedDevice) (result resourcev1.AllocationResult, ok bool) {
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
		result.Devices.Results = append(result.Devices.Results, deviceResult(inv, owner, device, request))
	}
	result.Devices.Config = append(classConfig(inv, chosen), claimConfig(spec, chosen)...)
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
				return convert.AsExact(sub)
			}
		}
	}
	return nil
}

func deviceResult(inv *convert.Inventory, owner string, device snapshot.AllocatedDevice, request *resourcev1.ExactDeviceRequest) resourcev1.DeviceRequestAllocationResult {
	conditions := inv.Conditions[device.DeviceID]
	r := resourcev1.DeviceRequestAllocationResult{
		Request:                  device.Request,
		Driver:                   device.Driver,
		Pool:                     device.Pool,
		Device:                   device.Device,
		BindingConditions:        conditions.Ready,
		BindingFailureConditions: conditions.Failed,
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
			r.ConsumedCapacity[resourcev1.QualifiedName(name)] = cel.APIQuantity(amount)
		}
	}
	return r
}

// classConfig lists the configuration of each class once, for all its requests,
// which keeps a large claim within the API's limit on entries.
func classConfig(inv *convert.Inventory, chosen []chosenRequest) (all []resourcev1.DeviceAllocationConfiguration) {
	requests := map[string][]string{}
	for _, request := range chosen {
		requests[request.class] = append(requests[request.class], request.name)
	}
	for _, request := range chosen {
		if class, names := inv.Classes[request.class], requests[request.class]; class != nil && names[0] == request.name {
			for _, config := range class.Config {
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
