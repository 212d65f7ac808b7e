package plugin

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/dynamic-resource-allocation/structured"
	configv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"

	"github.com/muster/muster/snapshot"
)

// devices is the plugin MusterDynamicResources. It is the stock DynamicResources, whose allocator
// sees for a planned pod only the planned devices.
type devices struct {
	*dynamicresources.DynamicResources
	inventory *narrowedInventory
}

func newDevices(ctx context.Context, raw runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	var versioned configv1.DynamicResourcesArgs
	var args config.DynamicResourcesArgs
	if err := decodeArgs(raw, &versioned); err != nil {
		return nil, err
	}
	scheme.Scheme.Default(&versioned)
	if err := scheme.Scheme.Convert(&versioned, &args, nil); err != nil {
		return nil, err
	}
	inventory := &narrowedInventory{SharedDRAManager: handle.SharedDRAManager()}
	plugin, err := dynamicresources.New(ctx, &args, handleWith{handle, inventory}, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	if err != nil {
		return nil, err
	}
	stock, ok := plugin.(*dynamicresources.DynamicResources)
	if !ok {
		return nil, errors.New("the stock plugin is not a DynamicResources")
	}
	return &devices{stock, inventory}, nil
}

func (*devices) Name() string { return devicesName }

// PreFilter is where the stock plugin reads the inventory, and makes the pod's allocator from it.
func (d *devices) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if a := assignmentOf(state); a != nil {
		d.inventory.planned, d.inventory.allFree = a.devices[pod.Name], a.victimsGone
		defer func() { d.inventory.planned, d.inventory.allFree = nil, false }()
	}
	return d.DynamicResources.PreFilter(ctx, state, pod, nodes)
}

// plannedDevices returns those that a plan gives to the claims of each pod. A shared claim counts for
// all its pods, since the scheduler allocates it for whichever comes first.
func plannedDevices(snap *snapshot.Snapshot, plan snapshot.Plan) map[string]sets.Set[snapshot.DeviceID] {
	if len(plan.Claims) == 0 {
		return nil
	}
	byPod := map[string]sets.Set[snapshot.DeviceID]{}
	give := func(pod string, devices []snapshot.AllocatedDevice) {
		for _, device := range devices {
			if byPod[pod] == nil {
				byPod[pod] = sets.New[snapshot.DeviceID]()
			}
			byPod[pod].Insert(device.DeviceID)
		}
	}
	type entry struct{ pod, group, name string }
	claimOf, users := map[entry]string{}, map[string][]string{}
	for leaf, pod := range membersOf(plan.Group) {
		for _, ref := range pod.Claims {
			use := snap.ClaimOf(plan.Group.Namespace, leaf, pod.Name, ref)
			users[use.Name] = append(users[use.Name], pod.Name)
			claimOf[entry{pod: pod.Name, name: ref.Name}] = use.Name
			if use.OfGroup {
				claimOf[entry{group: leaf.Name, name: ref.Name}] = use.Name
			}
		}
	}
	for _, b := range plan.Claims {
		key := entry{pod: b.Pod, name: b.Name}
		if b.Group != "" {
			key = entry{group: b.Group, name: b.Name}
		}
		claim, listed := claimOf[key]
		if !listed { // it serves the pod's extended resources
			give(b.Pod, b.Allocation.Devices)
			continue
		}
		for _, pod := range users[claim] {
			give(pod, b.Allocation.Devices)
		}
	}
	return byPod
}

type handleWith struct {
	fwk.Handle
	inventory fwk.SharedDRAManager
}

func (h handleWith) SharedDRAManager() fwk.SharedDRAManager { return h.inventory }

// A narrowedInventory is the scheduler's own, except during the PreFilter of a planned pod.
// Binding cycles use it at any time, but none of the methods that read these fields.
type narrowedInventory struct {
	fwk.SharedDRAManager
	planned sets.Set[snapshot.DeviceID] // nil for all devices
	// allFree hides every allocation, since the scheduler cannot take away those of victims.
	allFree bool
}

func (n *narrowedInventory) ResourceSlices() fwk.ResourceSliceLister { return n }

func (n *narrowedInventory) ResourceClaims() fwk.ResourceClaimTracker {
	return narrowedClaims{n.SharedDRAManager.ResourceClaims(), n}
}

func (n *narrowedInventory) ListWithDeviceTaintRules() ([]*resourcev1.ResourceSlice, error) {
	all, err := n.SharedDRAManager.ResourceSlices().ListWithDeviceTaintRules()
	if err != nil || n.planned == nil {
		return all, err
	}
	inUse := sync.OnceValue(func() sets.Set[structured.DeviceID] {
		// This fails if a claim changes meanwhile, and then only muster has checked the counters.
		state, err := n.ResourceClaims().GatherAllocatedState()
		if err != nil {
			return nil
		}
		return state.AllocatedDevices
	})
	return narrow(all, n.planned, func(id structured.DeviceID) bool { return inUse().Has(id) }), nil
}

// narrow returns the pools that have planned devices, with no other device that could be allocated.
// A pool keeps all its slices, or it would look incomplete, and the devices that are using its counters.
func narrow(all []*resourcev1.ResourceSlice, planned sets.Set[snapshot.DeviceID], inUse func(structured.DeviceID) bool) (narrowed []*resourcev1.ResourceSlice) {
	pools := sets.New[snapshot.DeviceID]()
	for id := range planned {
		pools.Insert(snapshot.DeviceID{Driver: id.Driver, Pool: id.Pool})
	}
	for _, slice := range all {
		driver, pool := slice.Spec.Driver, slice.Spec.Pool.Name
		if !pools.Has(snapshot.DeviceID{Driver: driver, Pool: pool}) {
			continue
		}
		kept := *slice
		kept.Spec.Devices = slices.DeleteFunc(slices.Clone(slice.Spec.Devices), func(d resourcev1.Device) bool {
			if planned.Has(snapshot.DeviceID{Driver: driver, Pool: pool, Device: d.Name}) {
				return false
			}
			return len(d.ConsumesCounters) == 0 || !inUse(structured.MakeDeviceID(driver, pool, d.Name))
		})
		narrowed = append(narrowed, &kept)
	}
	return narrowed
}

type narrowedClaims struct {
	fwk.ResourceClaimTracker
	inventory *narrowedInventory
}

func (c narrowedClaims) ListAllAllocatedDevices() (sets.Set[structured.DeviceID], error) {
	if c.inventory.allFree {
		return sets.New[structured.DeviceID](), nil
	}
	return c.ResourceClaimTracker.ListAllAllocatedDevices()
}

func (c narrowedClaims) GatherAllocatedState() (*structured.AllocatedState, error) {
	if c.inventory.allFree {
		return &structured.AllocatedState{}, nil
	}
	return c.ResourceClaimTracker.GatherAllocatedState()
}
