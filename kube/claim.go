package kube

import (
	"encoding/json"
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/snapshot"
)

// A claim is a ResourceClaim or a template, as the pods that use it see it.
type claim struct {
	spec               *snapshot.ClaimSpec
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

func (l *loader) addClaim(f *findings) {
	inv := &l.catalog.inventory
	name := types.NamespacedName{Namespace: f.source.value.GetNamespace(), Name: f.source.value.GetName()}
	switch source := f.source.value.(type) {
	case *resourcev1.ResourceClaimTemplate:
		inv.templates[name] = inv.claim(f, "spec.spec.devices", &source.Spec.Spec)
	case *resourcev1.ResourceClaim:
		c := inv.claim(f, "spec.devices", &source.Spec)
		converted := f.claimStatus(source)
		if converted.Spec = c.spec; converted.Allocation != nil {
			c.gates = nil // its classes have done their part
			for _, device := range converted.Allocation.Devices {
				c.unsupported = union(c.unsupported, inv.doubts[device.DeviceID])
			}
		}
		if converted.Terminating {
			c.gates = []string{fmt.Sprintf("terminating ResourceClaim %q", source.Name)}
		}
		inv.claims[name] = c
		l.later(f.source, converted)
	}
}

func (inv *inventory) claim(f *findings, field string, source *resourcev1.ResourceClaimSpec) *claim {
	key, err := json.Marshal(source)
	if err != nil {
		f.failf(field, "%v", err)
	}
	// What is malformed may be excused by a field that is unknown, and is then not shared.
	spec, understood := inv.specs[string(key)], len(f.source.unknown) == 0
	if spec == nil || !understood {
		c := specConverter{findings: f, inventory: inv, root: field, spec: &claimSpec{}}
		spec = c.convert(&source.Devices)
		inv.sources[&spec.ClaimSpec] = source
	}
	if understood {
		inv.specs[string(key)] = spec
	}
	unsupported := f.source.unsupportedFields()
	for _, value := range spec.unread {
		unsupported = append(unsupported, f.source.fieldName(field+value))
	}
	return &claim{spec: &spec.ClaimSpec, gates: spec.gates, unsupported: union(unsupported, spec.inherited)}
}

// claimStatus converts all of a claim but its spec.
func (f *findings) claimStatus(source *resourcev1.ResourceClaim) snapshot.Claim {
	c := snapshot.Claim{Namespace: source.Namespace, Name: source.Name, UID: string(source.UID), Terminating: source.DeletionTimestamp != nil}
	allocation := source.Status.Allocation
	if allocation == nil {
		return c
	}
	c.Allocation = &snapshot.Allocation{}
	if allocation.NodeSelector != nil {
		c.Allocation.Nodes = f.nodeTerms("status.allocation.nodeSelector", allocation.NodeSelector.NodeSelectorTerms)
	}
	for i := range allocation.Devices.Results {
		field, r := item("status.allocation.devices.results", i), &allocation.Devices.Results[i]
		f.require(r.Driver != "" && r.Pool != "" && r.Device != "", field, "needs a driver, a pool and a device")
		device := snapshot.AllocatedDevice{
			Request:     r.Request,
			DeviceID:    snapshot.DeviceID{Driver: r.Driver, Pool: r.Pool, Device: r.Device},
			AdminAccess: ptr.Deref(r.AdminAccess, false),
			Shared:      r.ShareID != nil,
		}
		if device.Shared {
			device.Consumed = f.deviceQuantities(field+".consumedCapacity", r.ConsumedCapacity)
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
	c.Pods = union(c.Pods, nil)
	return c
}
