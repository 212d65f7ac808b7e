package differential

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/internal/bench/peers/object"
)

const (
	anyClass = "any"
	numa     = "example.com/numa"
	extended = "example.com/accelerator"
)

// addDevices makes a few nodes, pools on them and between them, and claims on those.
func (c *trial) addDevices() {
	gpus, nics := object.Class(object.GPUs), object.Class(object.NICs)
	gpus.Spec.ExtendedResourceName, gpus.CreationTimestamp = new(extended), past
	nics.CreationTimestamp = past
	if c.chance(20) {
		nics.Spec.ExtendedResourceName = new(extended)
		nics.CreationTimestamp.Time = past.AddDate(0, 0, c.between(-1, 1))
	}
	c.cluster.Others = []object.Object{gpus, nics, &resourcev1.DeviceClass{ObjectMeta: object.Named(anyClass)}}

	for i := range c.between(1, 3) {
		node := object.Node(fmt.Sprint("n", i), object.Resources(c.between(2, 6), 64, 0), c.nodeLabels())
		if c.chance(20) {
			node.Status.Allocatable[extended] = object.Count(c.between(0, 2))
		}
		c.cluster.Nodes = append(c.cluster.Nodes, node)
		c.addPool(c.pool(node.Name, object.GPUs, c.between(2, 5)))
		if c.chance(70) {
			c.addPool(c.pool(node.Name, object.NICs, c.between(1, 3)))
		}
	}
	if c.chance(40) {
		c.addPool(c.attach(c.pool("fabric", pick(c, object.GPUs, object.NICs), c.between(1, 3))))
	}
	if c.chance(12) {
		c.addTaintRule()
	}
}

func (c *trial) pool(name, driver string, size int) []*resourcev1.ResourceSlice {
	var sets []resourcev1.CounterSet
	if c.chance(30) {
		for i := range c.between(1, 2) {
			counters := object.Counters{"compute": {Value: object.Count(c.between(2, 5))}, "memory": {Value: object.Count(c.between(2, 5))}}
			sets = append(sets, resourcev1.CounterSet{Name: fmt.Sprint("set-", i), Counters: counters})
		}
	}
	devices := make([]resourcev1.Device, size)
	for i := range devices {
		devices[i] = c.device(fmt.Sprint("d", i), driver, sets)
	}
	return object.Pool(name, driver, devices, sets)
}

func (c *trial) device(name, driver string, sets []resourcev1.CounterSet) resourcev1.Device {
	d := resourcev1.Device{Name: name, Attributes: c.attributes(driver), Taints: some(c, 10, c.deviceTaint)}
	shared := c.chance(25)
	if shared {
		d.AllowMultipleAllocations = &shared
	}
	d.Capacity = object.Capacities{}
	for _, name := range []resourcev1.QualifiedName{"memory", "lanes"} {
		if name == "memory" && c.chance(85) || c.chance(15) {
			capacity := resourcev1.DeviceCapacity{Value: object.Count(pick(c, 8, 10, 12))}
			if shared {
				capacity.RequestPolicy = c.policy()
			}
			d.Capacity[name] = capacity
		}
	}
	for _, set := range sets {
		if c.chance(70) {
			draw := object.Counters{pick(c, "compute", "memory"): {Value: object.Count(c.between(1, 3))}, "compute": {Value: object.Count(1)}}
			d.ConsumesCounters = append(d.ConsumesCounters, resourcev1.DeviceCounterConsumption{CounterSet: set.Name, Counters: draw})
		}
	}
	if c.chance(5) {
		d.BindingConditions, d.BindingFailureConditions = []string{"Attached"}, []string{"Failed"}
	}
	if c.chance(10) {
		d.BindsToNode = new(true)
	}
	return d
}

func (c *trial) attributes(driver string) object.Attributes {
	a := object.Attributes{
		pick(c, "model", resourcev1.QualifiedName(driver+"/model")): object.String(pick(c, "big", "small")),
		"firmware": {VersionValue: new(pick(c, "1.0.0", "1.2.0", "2.0.0"))},
		"fast":     {BoolValue: new(c.chance(60))},
	}
	switch {
	case c.lists && c.chance(50):
		a[numa] = resourcev1.DeviceAttribute{IntValues: slices.Compact([]int64{c.Int64N(4), c.Int64N(4)})}
	case c.chance(85):
		a[numa] = object.Int(c.IntN(3))
	case c.chance(50):
		a[numa] = object.String("1")
	}
	if c.chance(90) {
		a["slot"] = object.Int(c.IntN(4))
	}
	return a
}

func (c *trial) policy() *resourcev1.CapacityRequestPolicy {
	n := func(text string) *resource.Quantity { return new(resource.MustParse(text)) }
	return pick(c,
		nil,
		&resourcev1.CapacityRequestPolicy{Default: n("3")},
		&resourcev1.CapacityRequestPolicy{Default: n("2"), ValidValues: []resource.Quantity{*n("2"), *n("4"), *n("6")}},
		&resourcev1.CapacityRequestPolicy{Default: n("2"), ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: n("2")}},
		&resourcev1.CapacityRequestPolicy{Default: n("2"), ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: n("2"), Step: n("4"), Max: n("6")}},
		&resourcev1.CapacityRequestPolicy{Default: n("1"), ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: n("500m"), Step: n("500m")}},
	)
}

func (c *trial) deviceTaint() resourcev1.DeviceTaint {
	return resourcev1.DeviceTaint{
		Key: pick(c, "hot", "old"), Value: pick(c, "", "x"), TimeAdded: &past,
		Effect: pick[resourcev1.DeviceTaintEffect](c, "NoSchedule", "NoSchedule", "NoExecute", "None", "Unheard"),
	}
}

func (c *trial) addTaintRule() {
	rule := &resourcev1.DeviceTaintRule{ObjectMeta: object.Named("rule"), Spec: resourcev1.DeviceTaintRuleSpec{Taint: c.deviceTaint()}}
	if c.chance(90) {
		rule.Spec.DeviceSelector = &resourcev1.DeviceTaintSelector{
			Driver: pick(c, nil, new(object.GPUs)), Pool: pick(c, nil, new(c.node())), Device: pick(c, nil, new("d0")),
		}
	}
	c.add(rule)
}

// attach lets several nodes reach a pool.
func (c *trial) attach(pool []*resourcev1.ResourceSlice) []*resourcev1.ResourceSlice {
	selector := func() *corev1.NodeSelector {
		return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{c.labelTerm()}}
	}
	for _, slice := range pool {
		spec := &slice.Spec
		spec.NodeName = nil
		switch c.IntN(3) {
		case 0:
			spec.AllNodes = new(true)
		case 1:
			spec.NodeSelector = selector()
		default:
			spec.PerDeviceNodeSelection = new(true)
			for i := range spec.Devices {
				switch d := &spec.Devices[i]; c.IntN(3) {
				case 0:
					d.AllNodes = new(true)
				case 1:
					d.NodeSelector = selector()
				default:
					d.NodeName = new(c.node())
				}
			}
		}
	}
	return pool
}

// addPool publishes a pool, at times one that is being replaced or is broken, and
// puts some of its devices to use.
func (c *trial) addPool(pool []*resourcev1.ResourceSlice) {
	last := pool[len(pool)-1]
	for _, device := range last.Spec.Devices {
		if c.chance(20) {
			c.addHolder(last.Spec, device)
		}
	}
	switch c.IntN(50) {
	case 0, 1:
		stale := last.DeepCopy()
		stale.ObjectMeta, stale.Spec.Pool.Generation = object.Named(last.Name+"-stale"), 0
		stale.Spec.Devices[0].Name = "gone"
		pool = append(pool, stale)
	case 2:
		for _, slice := range pool {
			slice.Spec.Pool.ResourceSliceCount++
		}
	case 3:
		twin := last.DeepCopy()
		twin.ObjectMeta = object.Named(last.Name + "-twin")
		pool = append(pool, twin)
		for _, slice := range pool {
			slice.Spec.Pool.ResourceSliceCount++
		}
	case 4:
		last.Spec.Devices[0].ConsumesCounters = []resourcev1.DeviceCounterConsumption{{
			CounterSet: pick(c, "set-0", "unknown"), Counters: object.Counters{"unknown": {Value: object.Count(1)}},
		}}
	}
	for _, slice := range pool {
		c.add(slice)
	}
}

// addHolder adds a claim that has a device, and mostly a pod that uses the claim.
func (c *trial) addHolder(slice resourcev1.ResourceSliceSpec, device resourcev1.Device) {
	pod := object.Running(object.Pod(c.fresh("holder"), nil), c.node())
	if slice.NodeName != nil {
		pod.Spec.NodeName = *slice.NodeName
	}
	held := resourcev1.DeviceRequestAllocationResult{Driver: slice.Driver, Pool: slice.Pool.Name, Device: device.Name}
	if device.AllowMultipleAllocations != nil && c.chance(90) {
		held.ShareID, held.ConsumedCapacity = &pod.UID, object.Amounts{}
		amount := object.Count(pick(c, 2, 6))
		for name := range device.Capacity {
			held.ConsumedCapacity[name] = amount
		}
	}
	switch {
	case c.chance(12):
		held.AdminAccess = new(true)
	case c.chance(5):
		held.Device = "withdrawn"
	}
	claim := object.Hold(pod, []resourcev1.DeviceRequestAllocationResult{held})
	c.add(claim)
	if slice.NodeName == nil {
		claim.Status.Allocation.NodeSelector = slice.NodeSelector
	}
	if c.chance(20) {
		claim.Status.ReservedFor = nil
		return
	}
	c.cluster.Pods = append(c.cluster.Pods, pod)
}
