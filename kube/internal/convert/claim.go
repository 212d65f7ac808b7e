package convert

import (
	"encoding/json"
	"fmt"
	"reflect"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A claim is a ResourceClaim or a template, as the pods that use it see it.
type claim struct {
	Spec               *snapshot.ClaimSpec
	gates, unsupported []string
}

// A claimSpec is what equal claims and templates share.
type claimSpec struct {
	snapshot.ClaimSpec
	gates []string
	// inherited is what is unsupported in its classes and their devices, and
	// unread are its own values that are unknown, each as "path=value".
	inherited, unread []string
}

// AddClaimTemplate files a template for the pods that name it.
func (c *Catalog) AddClaimTemplate(f *object.Findings, source *resourcev1.ResourceClaimTemplate) {
	name := types.NamespacedName{Namespace: source.Namespace, Name: source.Name}
	c.Inventory.templates[name] = c.Inventory.claim(f, "spec.spec.devices", &source.Spec.Spec)
}

// DropClaimTemplates takes out all that have been filed.
func (c *Catalog) DropClaimTemplates() { clear(c.Inventory.templates) }

// HasClaimTemplate reports whether one has been filed.
func (c *Catalog) HasClaimTemplate(name types.NamespacedName) bool {
	return c.Inventory.templates[name] != nil
}

// AddClaim files a claim for the pods that name it, and returns it in the model. No more
// pods may use one that has a fault, but its devices stay taken.
func (inv *Inventory) AddClaim(f *object.Findings, source *resourcev1.ResourceClaim) snapshot.Claim {
	warnOfHiddenDevices(f)
	c := inv.claim(f, "spec.devices", &source.Spec)
	converted := claimStatus(f, source)
	converted.Spec = c.Spec
	if converted.Allocation != nil {
		c.gates = nil // its classes have done their part
		for _, device := range converted.Allocation.Devices {
			c.unsupported = object.Union(c.unsupported, inv.unsupportedByID[device.DeviceID])
		}
	}
	if converted.Terminating {
		c.gates = []string{fmt.Sprintf("terminating ResourceClaim %q", source.Name)}
	}
	if f.Err != nil {
		c.gates, converted.Spec = []string{f.Err.Error()}, &snapshot.ClaimSpec{}
		clear(inv.specs) // or an equal claim would share the spec and not the fault
	}
	inv.Claims[types.NamespacedName{Namespace: source.Namespace, Name: source.Name}] = c
	return converted
}

// ReplaceClaim takes a claim out, calls add, and reports whether pods would see a difference.
func (inv *Inventory) ReplaceClaim(name types.NamespacedName, add func()) (changed bool) {
	old := inv.Claims[name]
	delete(inv.Claims, name)
	add()
	return !reflect.DeepEqual(old, inv.Claims[name])
}

func (inv *Inventory) claim(f *object.Findings, field string, source *resourcev1.ResourceClaimSpec) *claim {
	key, err := json.Marshal(source)
	if err != nil {
		f.Failf(field, "%v", err)
	}
	// What is malformed may be excused by a field that is unknown, and is then not shared.
	spec, understood := inv.specs[string(key)], len(f.Source.Unknown) == 0
	if spec == nil || !understood {
		c := specConverter{Findings: f, inventory: inv, root: field, spec: &claimSpec{}}
		spec = c.convert(&source.Devices)
		inv.Sources[&spec.ClaimSpec] = source
	}
	if understood {
		inv.specs[string(key)] = spec
	}
	unsupported := unsupportedFields(f.Source)
	for _, value := range spec.unread {
		unsupported = append(unsupported, fieldName(f.Source, field+value))
	}
	return &claim{Spec: &spec.ClaimSpec, gates: spec.gates, unsupported: object.Union(unsupported, spec.inherited)}
}

// claimStatus converts all of a claim but its spec.
func claimStatus(f *object.Findings, source *resourcev1.ResourceClaim) snapshot.Claim {
	c := snapshot.Claim{Namespace: source.Namespace, Name: source.Name, UID: string(source.UID), Terminating: source.DeletionTimestamp != nil}
	allocation := source.Status.Allocation
	if allocation == nil {
		return c
	}
	c.Allocation = &snapshot.Allocation{}
	if allocation.NodeSelector != nil {
		c.Allocation.Nodes = nodeTerms(f, "status.allocation.nodeSelector", allocation.NodeSelector.NodeSelectorTerms)
	}
	for i := range allocation.Devices.Results {
		field, r := object.Item("status.allocation.devices.results", i), &allocation.Devices.Results[i]
		f.Require(r.Driver != "" && r.Pool != "" && r.Device != "", field, "needs a driver, a pool and a device")
		device := snapshot.AllocatedDevice{
			Request:     r.Request,
			DeviceID:    snapshot.DeviceID{Driver: r.Driver, Pool: r.Pool, Device: r.Device},
			AdminAccess: ptr.Deref(r.AdminAccess, false),
			Shared:      r.ShareID != nil,
		}
		if device.Shared {
			device.Consumed = deviceQuantities(f, field+".consumedCapacity", r.ConsumedCapacity)
		}
		c.Allocation.Devices = append(c.Allocation.Devices, device)
	}
	for _, consumer := range source.Status.ReservedFor {
		if consumer.APIGroup == "" && consumer.Resource == "pods" {
			c.Pods = append(c.Pods, consumer.Name)
		} else {
			c.Kept = true
		}
	}
	c.Pods = object.Union(c.Pods, nil)
	return c
}
