package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/snapshot"
)

// deviceTaintRule is a DeviceTaintRule of any version. k8s.io/api has none in v1
// before v0.37.
type deviceTaintRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		DeviceSelector *struct {
			Driver *string `json:"driver"`
			Pool   *string `json:"pool"`
			Device *string `json:"device"`
		} `json:"deviceSelector"`
		Taint resourcev1.DeviceTaint `json:"taint"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`

	unsupported []string
}

func (r *deviceTaintRule) selects(id snapshot.DeviceID) bool {
	s := r.Spec.DeviceSelector
	return s != nil && ptr.Deref(s.Driver, id.Driver) == id.Driver && ptr.Deref(s.Pool, id.Pool) == id.Pool && ptr.Deref(s.Device, id.Device) == id.Device
}

func (l *loader) addSlice(f *findings) {
	source, ok := f.source.value.(*resourcev1.ResourceSlice)
	if !ok {
		return
	}
	spec, inv := &source.Spec, &l.catalog.inventory
	slice := f.slice(source)
	current := spec.Pool.Generation == inv.pools[poolOf(spec)].generation
	for i := range slice.Devices {
		device := &slice.Devices[i]
		id := snapshot.DeviceID{Driver: slice.Driver, Pool: slice.Pool, Device: device.Name}
		unsupported := slices.Concat(inv.pools[poolOf(spec)].unsupported, f.source.unsupportedInSlice(i))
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
	l.later(f.source, slice)
}

func (f *findings) slice(source *resourcev1.ResourceSlice) snapshot.Slice {
	spec := &source.Spec
	f.require(spec.Driver != "", "spec.driver", "is missing")
	f.require(spec.Pool.Name != "", "spec.pool.name", "is missing")
	f.require(spec.Pool.Generation >= 0, "spec.pool.generation", "is negative")
	f.require(spec.Pool.ResourceSliceCount >= 1, "spec.pool.resourceSliceCount", "must be at least 1")
	slice := snapshot.Slice{
		Name:       source.Name,
		Driver:     spec.Driver,
		Pool:       spec.Pool.Name,
		Generation: spec.Pool.Generation,
		SliceCount: int(spec.Pool.ResourceSliceCount),
	}
	perDevice := ptr.Deref(spec.PerDeviceNodeSelection, false)
	reach, forms := f.reach("spec", spec.NodeName, spec.NodeSelector, spec.AllNodes)
	f.requireIfUnderstood(forms == 1 && !perDevice || forms == 0 && (perDevice || len(spec.Devices) == 0),
		"spec", "must have exactly one of nodeName, nodeSelector, allNodes and perDeviceNodeSelection")
	slice.Reach = reach
	for i := range spec.Devices {
		field, from := item("spec.devices", i), &spec.Devices[i]
		device := f.device(field, from)
		if device.Reach, forms = f.reach(field, from.NodeName, from.NodeSelector, from.AllNodes); perDevice {
			f.requireIfUnderstood(forms == 1, field, "must have exactly one of nodeName, nodeSelector and allNodes")
		} else {
			f.requireIfUnderstood(forms == 0, field, "may choose its nodes only with perDeviceNodeSelection")
		}
		slice.Devices = append(slice.Devices, device)
	}
	for i, set := range spec.SharedCounters {
		f.addCounters(&slice.CounterSets, item("spec.sharedCounters", i), set.Name, set.Counters)
	}
	return slice
}

// reach also returns how many of the three forms are given.
func (f *findings) reach(parent string, node *string, selector *corev1.NodeSelector, all *bool) (reach snapshot.Reach, forms int) {
	if reach.Node = ptr.Deref(node, ""); reach.Node != "" {
		forms++
	}
	if selector != nil {
		forms++
		f.require(len(selector.NodeSelectorTerms) == 1, parent+".nodeSelector.nodeSelectorTerms", "must have exactly one entry")
		reach.Nodes = f.nodeTerms(parent+".nodeSelector", selector.NodeSelectorTerms)[0]
	}
	if ptr.Deref(all, false) {
		forms++
	}
	return reach, forms
}

func (f *findings) device(field string, from *resourcev1.Device) snapshot.Device {
	f.require(from.Name != "", field+".name", "is missing")
	device := snapshot.Device{
		Name:        from.Name,
		Shareable:   ptr.Deref(from.AllowMultipleAllocations, false),
		BindsToNode: ptr.Deref(from.BindsToNode, false),
		Delayed:     len(from.BindingConditions) > 0,
	}
	device.Attributes = f.attributes(field+".attributes", from.Attributes)
	device.Capacity = convertMap(from.Capacity, func(name string, c resourcev1.DeviceCapacity) snapshot.Capacity {
		return f.capacity(field+".capacity."+name, c)
	})
	for i, draw := range from.ConsumesCounters {
		f.addCounters(&device.Counters, item(field+".consumesCounters", i), draw.CounterSet, draw.Counters)
	}
	for i := range from.Taints {
		device.Taints = appendTaint(device.Taints, &from.Taints[i])
	}
	return device
}

func (f *findings) capacity(field string, from resourcev1.DeviceCapacity) snapshot.Capacity {
	capacity, policy := snapshot.Capacity{Value: f.deviceQuantity(field+".value", from.Value)}, from.RequestPolicy
	if policy == nil {
		return capacity
	}
	field += ".requestPolicy"
	f.require(len(policy.ValidValues) == 0 || policy.ValidRange == nil, field, "may have only one of validValues and validRange")
	capacity.Default = f.optionalQuantity(field+".default", policy.Default)
	for i, value := range policy.ValidValues {
		capacity.Valid = append(capacity.Valid, f.deviceQuantity(item(field+".validValues", i), value))
	}
	f.require(slices.IsSorted(capacity.Valid), field+".validValues", "must be in rising order")
	if r := policy.ValidRange; r != nil {
		capacity.Min = ptr.Deref(f.optionalQuantity(field+".validRange.min", r.Min), 0)
		capacity.Step = ptr.Deref(f.optionalQuantity(field+".validRange.step", r.Step), 0)
		capacity.Max = f.optionalQuantity(field+".validRange.max", r.Max)
	}
	return capacity
}

func (f *findings) addCounters(sets *map[string]snapshot.Quantities, field, set string, counters map[string]resourcev1.Counter) {
	if _, repeated := (*sets)[set]; repeated || set == "" {
		f.failf(field, "the name of the counter set is missing or repeated")
	}
	if *sets == nil {
		*sets = map[string]snapshot.Quantities{}
	}
	(*sets)[set] = convertMap(counters, func(name string, c resourcev1.Counter) snapshot.Quantity {
		return f.deviceQuantity(field+".counters."+name+".value", c.Value)
	})
}

// blocks reports whether a taint keeps requests off a device. The API says that
// one with an unknown effect does not.
func blocks(effect resourcev1.DeviceTaintEffect) bool {
	return effect == resourcev1.DeviceTaintEffectNoSchedule || effect == resourcev1.DeviceTaintEffectNoExecute
}

func appendTaint(taints []snapshot.Taint, taint *resourcev1.DeviceTaint) []snapshot.Taint {
	if !blocks(taint.Effect) {
		return taints
	}
	return append(taints, snapshot.Taint{Key: taint.Key, Value: taint.Value, Effect: snapshot.Effect(taint.Effect)})
}
