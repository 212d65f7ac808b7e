package plugin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/muster/muster/snapshot"
)

func TestNarrow(t *testing.T) {
	slice := func(pool string, devices ...resourcev1.Device) *resourcev1.ResourceSlice {
		return &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{Driver: "gpu", Pool: resourcev1.ResourcePool{Name: pool}, Devices: devices}}
	}
	whole := func(name string) resourcev1.Device { return resourcev1.Device{Name: name} }
	part := func(name string) resourcev1.Device {
		return resourcev1.Device{Name: name, ConsumesCounters: []resourcev1.DeviceCounterConsumption{{CounterSet: "card"}}}
	}
	all := func() []*resourcev1.ResourceSlice {
		return []*resourcev1.ResourceSlice{
			slice("a", whole("free"), whole("used"), whole("planned"), part("free-part"), part("used-part")),
			slice("a", whole("other")),
			slice("b", whole("planned")),
		}
	}
	inUse := sets.New(structured.MakeDeviceID("gpu", "a", "used"), structured.MakeDeviceID("gpu", "a", "used-part"))

	shared := all()
	assert.Equal(t,
		[]*resourcev1.ResourceSlice{slice("a", whole("planned"), part("used-part")), slice("a", []resourcev1.Device{}...)},
		narrow(shared, sets.New(snapshot.DeviceID{Driver: "gpu", Pool: "a", Device: "planned"}), inUse.Has))
	assert.Equal(t, all(), shared, "the scheduler's slices are not written")
}
