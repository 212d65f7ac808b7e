package convert

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/kube/internal/object"
)

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

// randomDevice draws on few names and values, which look alike across types and may be invalid.
func randomDevice(r *rand.Rand) *resourcev1.Device {
	d := &resourcev1.Device{
		Name:       "d",
		Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{},
		Capacity:   map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{},
	}
	for range r.IntN(3) {
		text := oneOf(r, "1", "true", "1.0.0", "")
		d.Attributes[oneOf[resourcev1.QualifiedName](r, "a", "as", "b")] = oneOf(r,
			resourcev1.DeviceAttribute{StringValue: &text}, resourcev1.DeviceAttribute{VersionValue: &text},
			resourcev1.DeviceAttribute{IntValue: new(r.Int64N(2))}, resourcev1.DeviceAttribute{BoolValue: new(text == "true")},
			resourcev1.DeviceAttribute{StringValues: []string{text}}, resourcev1.DeviceAttribute{StringValue: &text, IntValues: []int64{1}},
			resourcev1.DeviceAttribute{})
	}
	for range r.IntN(3) {
		value := resource.MustParse(oneOf(r, "1", "1k", "1m", "1Ki", "1.5Gi", "-1", "10E"))
		policy := oneOf(r, nil, nil, &resourcev1.CapacityRequestPolicy{Default: &value})
		d.Capacity[oneOf[resourcev1.QualifiedName](r, "a", "b")] = resourcev1.DeviceCapacity{Value: value, RequestPolicy: policy}
	}
	return d
}

func TestSharingChangesNoDevice(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var shared sharedValues
	for range 3000 {
		from := randomDevice(r)
		got, want := object.Findings{Source: object.New(new(resourcev1.ResourceSlice))}, object.Findings{Source: object.New(new(resourcev1.ResourceSlice))}
		device := convertDevice(&got, "d", from, &shared)
		require.Equal(t, convertAttributes(&want, "d.attributes", from.Attributes), device.Attributes)
		require.Equal(t, new(sharedValues).capacitiesOf(&want, "d", from.Capacity), device.Capacity)
		require.Equal(t, want.Err, got.Err)
	}
}

func TestDevicesShareWhatTheyAgreeIn(t *testing.T) {
	var shared sharedValues
	gpu := func(uuid int) *resourcev1.Device {
		return &resourcev1.Device{
			Name:       "gpu",
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"model": {StringValue: new("h100")}, "uuid": {StringValue: new(fmt.Sprint(uuid))}},
			Capacity:   map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse("80Gi")}},
		}
	}
	f, same := new(object.Findings), func(a, b any) bool { return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer() }
	first, twin, other := convertDevice(f, "d", gpu(0), &shared), convertDevice(f, "d", gpu(0), &shared), convertDevice(f, "d", gpu(1), &shared)
	require.True(t, same(first.Attributes, twin.Attributes))
	require.True(t, same(first.Capacity, other.Capacity))
	require.True(t, same(first.Attributes["model"].Values, other.Attributes["model"].Values))

	for uuid := range 3 * mostRecent {
		convertDevice(f, "d", gpu(uuid), &shared)
	}
	require.LessOrEqual(t, max(len(shared.attributeMaps), len(shared.attributes)), mostRecent)
}
