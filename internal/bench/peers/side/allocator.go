package side

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/scenario"
	"github.com/muster/muster/internal/bench/peers/stopwatch"
	"github.com/muster/muster/snapshot"
)

// allocatorFeatures are those that the scenarios use. They select the incubating
// implementation, as the default gates of Kubernetes 1.37 do.
var allocatorFeatures = structured.Features{PartitionableDevices: true, ConsumableCapacity: true}

type heldDevices = []resourcev1.DeviceRequestAllocationResult

// An allocatorSide gives each pod the first node whose devices serve it. It looks
// at nothing but devices and ranks no nodes, so it does less than a scheduler must.
type allocatorSide struct {
	claim   resourcev1.DeviceClaim
	nodes   []*corev1.Node
	slices  []*resourcev1.ResourceSlice
	classes classLister
	cel     *cel.Cache
	state   structured.AllocatedState
	held    map[string]heldDevices // by pod; state is their sum
}

func newAllocator(_ context.Context, s scenario.Scenario, cluster object.Cluster) (Side, error) {
	a := &allocatorSide{
		claim: *s.Claim, nodes: cluster.Nodes,
		slices:  object.Only[*resourcev1.ResourceSlice](cluster.Others),
		classes: object.Only[*resourcev1.DeviceClass](s.Catalog()),
		cel:     cel.NewCache(10, cel.Features{EnableConsumableCapacity: true}),
		held:    map[string]heldDevices{},
		state: structured.AllocatedState{
			AllocatedDevices:         sets.New[structured.DeviceID](),
			AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
			AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
		},
	}
	for _, claim := range object.Only[*resourcev1.ResourceClaim](cluster.Others) {
		a.hold(claim.Status.ReservedFor[0].Name, claim.Status.Allocation.Devices.Results)
	}
	return a, nil
}

func (a *allocatorSide) Schedule(ctx context.Context, gang object.Gang) (Cycle, error) {
	watch := stopwatch.Start()
	claims := make([]*resourcev1.ResourceClaim, len(gang.Pods))
	for i, pod := range gang.Pods {
		claims[i] = object.Claim(pod.Name, a.claim)
	}
	for _, request := range a.claim.Requests {
		for _, selector := range request.Exactly.Selectors {
			a.cel.GetOrCompile(selector.CEL.Expression)
		}
	}
	making := watch.Lap()
	placed, err := a.place(ctx, claims)
	deciding := watch.Elapsed()
	for _, pod := range gang.Pods {
		a.release(pod.Name)
	}
	return Cycle{Placed: placed, Making: making, Deciding: deciding}, err
}

// place resumes the scan for each claim where the last one ended. The claims are
// alike, so a node that refused one would refuse the rest.
func (a *allocatorSide) place(ctx context.Context, claims []*resourcev1.ResourceClaim) (bool, error) {
	nodes := a.nodes
	for i, claim := range claims {
		// An allocator remembers what is left of each counter, so each claim needs a new one.
		allocator, err := structured.NewAllocator(ctx, allocatorFeatures, a.state, a.classes, a.slices, a.cel)
		if err != nil {
			return false, err
		}
		for ; len(nodes) > 0; nodes = nodes[1:] {
			results, err := allocator.Allocate(ctx, nodes[0], claims[i:i+1])
			if err != nil && !errors.Is(err, structured.ErrFailedAllocationOnNode) {
				return false, err
			}
			if len(results) > 0 {
				a.hold(claim.Name, results[0].Devices.Results)
				break
			}
		}
		if len(nodes) == 0 {
			return false, nil
		}
	}
	return true, nil
}

func (a *allocatorSide) Update(_ context.Context, change scenario.Change) error {
	for _, pod := range change.Finished {
		a.release(pod.Name)
	}
	for _, claim := range change.Plan.Claims {
		a.hold(claim.Pod, devicesOf(claim))
	}
	return nil
}

func devicesOf(claim snapshot.ClaimBinding) heldDevices {
	devices := make(heldDevices, len(claim.Allocation.Devices))
	for i, d := range claim.Allocation.Devices {
		devices[i] = resourcev1.DeviceRequestAllocationResult{Driver: d.Driver, Pool: d.Pool, Device: d.Device}
		if d.Shared {
			devices[i].ShareID, devices[i].ConsumedCapacity = new(object.UID(claim.Pod+"/"+d.Request)), object.Amounts{}
		}
		for name, thousandths := range d.Consumed {
			devices[i].ConsumedCapacity[resourcev1.QualifiedName(name)] = *resource.NewMilliQuantity(int64(thousandths), resource.DecimalSI)
		}
	}
	return devices
}

func (a *allocatorSide) hold(pod string, devices heldDevices) {
	a.held[pod] = devices
	for _, d := range devices {
		id := structured.MakeDeviceID(d.Driver, d.Pool, d.Device)
		if d.ShareID == nil {
			a.state.AllocatedDevices.Insert(id)
			continue
		}
		a.state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, d.ShareID))
		a.state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, d.ConsumedCapacity))
	}
}

func (a *allocatorSide) release(pod string) {
	for _, d := range a.held[pod] {
		id := structured.MakeDeviceID(d.Driver, d.Pool, d.Device)
		if d.ShareID == nil {
			a.state.AllocatedDevices.Delete(id)
			continue
		}
		a.state.AllocatedSharedDeviceIDs.Delete(structured.MakeSharedDeviceID(id, d.ShareID))
		a.state.AggregatedCapacity.Remove(structured.NewDeviceConsumedCapacity(id, d.ConsumedCapacity))
	}
	delete(a.held, pod)
}

type classLister []*resourcev1.DeviceClass

func (l classLister) List() ([]*resourcev1.DeviceClass, error) { return l, nil }

func (l classLister) Get(name string) (*resourcev1.DeviceClass, error) {
	for _, class := range l {
		if class.Name == name {
			return class, nil
		}
	}
	return nil, fmt.Errorf("no device class %q", name)
}
