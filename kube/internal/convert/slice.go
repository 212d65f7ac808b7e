package convert

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// NotePool notes what a slice says of its pool. All of a pool's slices must be
// surveyed before any is added, since the latest generation outdates the rest.
func (inv *Inventory) NotePool(f *object.Findings, source *resourcev1.ResourceSlice) {
	id, generation := poolOf(&source.Spec), source.Spec.Pool.Generation
	p := inv.pools[id]
	if generation > p.generation {
		p = pool{generation: generation}
	}
	if generation == p.generation {
		p.unsupported = object.Union(p.unsupported, unsupportedInSlice(f.Source, wholePool))
	}
	inv.pools[id] = p
	warnOfHiddenDevices(f)
}

// AddSlice returns a slice in the model, with the taints of the rules.
func (inv *Inventory) AddSlice(f *object.Findings, source *resourcev1.ResourceSlice) snapshot.Slice {
	spec := &source.Spec
	slice := convertSlice(f, source, &inv.shared)
	current := spec.Pool.Generation == inv.pools[poolOf(spec)].generation
	for i := range slice.Devices {
		device := &slice.Devices[i]
		id := snapshot.DeviceID{Driver: slice.Driver, Pool: slice.Pool, Device: device.Name}
		unsupported := slices.Concat(inv.pools[poolOf(spec)].unsupported, unsupportedInSlice(f.Source, i))
		for _, rule := range inv.rules {
			if rule.selects(id) {
				device.Taints = appendTaint(device.Taints, &rule.Spec.Taint)
				unsupported = append(unsupported, rule.unsupported...)
			}
		}
		if current {
			inv.noteDevice(id, device, &spec.Devices[i], unsupported)
		}
	}
	return slice
}

// OfferedSlice returns the devices of a node that does not exist yet. The spec names no node and no pool.
func (inv *Inventory) OfferedSlice(f *object.Findings, name string, spec resourcev1.ResourceSliceSpec) snapshot.Slice {
	source := &resourcev1.ResourceSlice{Spec: spec}
	source.Name, source.Spec.NodeName, source.Spec.Pool = name, &name, resourcev1.ResourcePool{Name: name, ResourceSliceCount: 1}
	own := object.Findings{Source: f.Source}
	slice := convertSlice(&own, source, &inv.shared)
	if fault, ok := errors.AsType[*snapshot.Error](own.Err); ok {
		f.Failf(strings.TrimPrefix(fault.Field, "spec."), "%s", fault.Detail)
	}
	slice.Pool, slice.SliceCount = "", 0 // those of one driver are one pool, so that they can share counters
	return slice
}

func convertSlice(f *object.Findings, source *resourcev1.ResourceSlice, shared *sharedValues) snapshot.Slice {
	spec := &source.Spec
	f.Require(spec.Driver != "", "spec.driver", "is missing")
	f.Require(spec.Pool.Name != "", "spec.pool.name", "is missing")
	f.Require(spec.Pool.Generation >= 0, "spec.pool.generation", "is negative")
	f.Require(spec.Pool.ResourceSliceCount >= 1, "spec.pool.resourceSliceCount", "must be at least 1")
	slice := snapshot.Slice{
		Name:       source.Name,
		Driver:     shared.driver(spec.Driver),
		Pool:       spec.Pool.Name,
		Generation: spec.Pool.Generation,
		SliceCount: int(spec.Pool.ResourceSliceCount),
	}
	perDevice := ptr.Deref(spec.PerDeviceNodeSelection, false)
	reach, forms := convertReach(f, "spec", spec.NodeName, spec.NodeSelector, spec.AllNodes)
	f.RequireIfUnderstood(forms == 1 && !perDevice || forms == 0 && (perDevice || len(spec.Devices) == 0),
		"spec", "must have exactly one of nodeName, nodeSelector, allNodes and perDeviceNodeSelection")
	slice.Reach = reach
	for i := range spec.Devices {
		field, from := object.Item("spec.devices", i), &spec.Devices[i]
		device := convertDevice(f, field, from, shared)
		device.Reach, forms = convertReach(f, field, from.NodeName, from.NodeSelector, from.AllNodes)
		if perDevice {
			f.RequireIfUnderstood(forms == 1, field, "must have exactly one of nodeName, nodeSelector and allNodes")
		} else {
			f.RequireIfUnderstood(forms == 0, field, "may choose its nodes only with perDeviceNodeSelection")
		}
		slice.Devices = append(slice.Devices, device)
	}
	for i, set := range spec.SharedCounters {
		addCounters(f, &slice.CounterSets, object.Item("spec.sharedCounters", i), set.Name, set.Counters)
	}
	return slice
}

// convertReach also returns how many of the three forms are given.
func convertReach(f *object.Findings, parent string, node *string, selector *corev1.NodeSelector, all *bool) (reach snapshot.Reach, forms int) {
	reach.Node = ptr.Deref(node, "")
	if reach.Node != "" {
		forms++
	}
	if selector != nil {
		forms++
		f.Require(len(selector.NodeSelectorTerms) == 1, parent+".nodeSelector.nodeSelectorTerms", "must have exactly one entry")
		reach.Nodes = nodeTerms(f, parent+".nodeSelector", selector.NodeSelectorTerms)[0]
	}
	if ptr.Deref(all, false) {
		forms++
	}
	return reach, forms
}

func convertDevice(f *object.Findings, field string, from *resourcev1.Device, shared *sharedValues) snapshot.Device {
	f.Require(from.Name != "", field+".name", "is missing")
	device := snapshot.Device{
		Name:        from.Name,
		Shareable:   ptr.Deref(from.AllowMultipleAllocations, false),
		BindsToNode: ptr.Deref(from.BindsToNode, false),
		Delayed:     len(from.BindingConditions) > 0,
	}
	device.Attributes = shared.attributesOf(f, field, from.Attributes)
	device.Capacity = shared.capacitiesOf(f, field, from.Capacity)
	device.QualifyCapacity = len(device.Capacity) > 0
	for i, draw := range from.ConsumesCounters {
		addCounters(f, &device.Counters, object.Item(field+".consumesCounters", i), draw.CounterSet, draw.Counters)
	}
	for i := range from.Taints {
		device.Taints = appendTaint(device.Taints, &from.Taints[i])
	}
	return device
}

func convertCapacity(f *object.Findings, field string, from resourcev1.DeviceCapacity) snapshot.Capacity {
	capacity, policy := snapshot.Capacity{Value: deviceQuantity(f, field+".value", from.Value)}, from.RequestPolicy
	if policy == nil {
		return capacity
	}
	field += ".requestPolicy"
	f.Require(len(policy.ValidValues) == 0 || policy.ValidRange == nil, field, "may have only one of validValues and validRange")
	capacity.Default = optionalQuantity(f, field+".default", policy.Default)
	for i, value := range policy.ValidValues {
		capacity.Valid = append(capacity.Valid, deviceQuantity(f, object.Item(field+".validValues", i), value))
	}
	f.Require(slices.IsSorted(capacity.Valid), field+".validValues", "must be in rising order")
	if r := policy.ValidRange; r != nil {
		capacity.Min = ptr.Deref(optionalQuantity(f, field+".validRange.min", r.Min), 0)
		capacity.Step = ptr.Deref(optionalQuantity(f, field+".validRange.step", r.Step), 0)
		capacity.Max = optionalQuantity(f, field+".validRange.max", r.Max)
	}
	return capacity
}

func addCounters(f *object.Findings, sets *map[string]snapshot.Quantities, field, set string, counters map[string]resourcev1.Counter) {
	if _, repeated := (*sets)[set]; repeated || set == "" {
		f.Failf(field, "the name of the counter set is missing or repeated")
	}
	if *sets == nil {
		*sets = map[string]snapshot.Quantities{}
	}
	(*sets)[set] = convertMap(counters, func(name string, c resourcev1.Counter) snapshot.Quantity {
		return deviceQuantity(f, field+".counters."+name+".value", c.Value)
	})
}
