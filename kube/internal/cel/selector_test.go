package cel

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

func sampleDevice() *snapshot.Device {
	return &snapshot.Device{
		Shareable: true,
		Attributes: map[string]snapshot.Attribute{
			"model":    snapshot.StringAttribute("h100"),
			"e/numa":   snapshot.IntAttribute(-1),
			"rdma":     {Type: snapshot.BoolType, Values: []string{"true"}},
			"firmware": {Type: snapshot.VersionType, Values: []string{"1.10.0"}},
			"lanes":    {Type: snapshot.IntType, Values: []string{"4"}, List: true},
		},
		Capacity: map[string]snapshot.Capacity{"memory": {Value: 80 << 30 * snapshot.Unit}, "e/share": {Value: 250}},
	}
}

// expressions are true of the sample device. Those of the second list use it in a
// way that readsOf does not follow.
var (
	plainExpressions = []string{
		`device.driver == "d" && device.allowMultipleAllocations`,
		`device.attributes["d"].model == "h100"`,
		`device.attributes.d["model"].startsWith("h")`,
		`device.attributes["e"].numa < 0 && !has(device.attributes["d"].numa)`,
		`device.attributes["d"].rdma`,
		`device.attributes["d"].firmware.isGreaterThan(semver("1.9.0"))`,
		`device.attributes["d"].lanes.exists(n, n == 4)`,
		`"model" in device.attributes["d"] && !("model" in device.attributes["absent"])`,
		`device.capacity["d"].memory.compareTo(quantity("80Gi")) == 0`,
		`device.capacity["e"].share.isLessThan(quantity("0.3"))`,
		`.device.attributes["d"].model == "h100"`,
	}
	roundaboutExpressions = []string{
		`cel.bind(own, device.attributes["d"], own.model == "h100")`,
		`device.attributes[device.driver].model == "h100"`,
		`device.attributes["d"]["mo" + "del"] == "h100"`,
		`device.attributes["d"].exists(name, name == "rdma")`,
		`size(device.capacity["d"]) == 1`,
		`"e" in device.attributes`,
		`[device].all(d, d.attributes["d"].model == "h100")`,
		`device.attributes["d"].?model.orValue("") == "h100"`,
	}
)

// variedDevices each differ from the sample in one way.
func variedDevices() []*snapshot.Device {
	var devices []*snapshot.Device
	vary := func(change func(*snapshot.Device)) {
		devices = append(devices, sampleDevice())
		change(devices[len(devices)-1])
	}
	vary(func(d *snapshot.Device) { d.Shareable = false })
	for name, a := range sampleDevice().Attributes {
		vary(func(d *snapshot.Device) { delete(d.Attributes, name) })
		vary(func(d *snapshot.Device) { d.Attributes[name] = snapshot.IntAttribute(7) })
		vary(func(d *snapshot.Device) { d.Attributes["d/"+name] = snapshot.StringAttribute("other") })
		vary(func(d *snapshot.Device) { d.Attributes[name] = snapshot.Attribute{Values: a.Values, List: a.List} })
		vary(func(d *snapshot.Device) {
			d.Attributes[name] = snapshot.Attribute{Type: a.Type, Values: a.Values, List: !a.List}
		})
	}
	for name := range sampleDevice().Capacity {
		vary(func(d *snapshot.Device) { delete(d.Capacity, name) })
		vary(func(d *snapshot.Device) { d.Capacity[name] = snapshot.Capacity{Value: snapshot.Unit} })
		vary(func(d *snapshot.Device) { d.Capacity["d/"+name] = snapshot.Capacity{} })
	}
	return devices
}

func TestKeptAnswersAreThoseOfEvaluation(t *testing.T) {
	for i, expression := range append(plainExpressions, roundaboutExpressions...) {
		s := Compile(expression)
		selected, err := s.Selects("d", sampleDevice())
		require.NoError(t, err, expression)
		assert.True(t, selected, expression)
		assert.Equal(t, i < len(plainExpressions), len(s.answers) == 1, expression)

		for _, driver := range []string{"d", "e"} {
			for _, device := range variedDevices() {
				want, wantErr := s.evaluate(driver, device)
				got, err := s.Selects(driver, device)
				assert.Equal(t, want, got, "%s on %s: %v", expression, driver, device)
				assert.Equal(t, wantErr == nil, err == nil, "%s on %s: %v", expression, driver, device)
			}
		}
	}
}

func TestASelectorSaysWhatItReads(t *testing.T) {
	attributes, capacities, known := Compile(`device.attributes["d"].model == "h100" && "share" in device.capacity["e"]`).Reads()
	assert.True(t, known)
	assert.Equal(t, []string{"d/model"}, attributes)
	assert.Equal(t, []string{"e/share"}, capacities)
	for _, expression := range append(roundaboutExpressions, "does not compile") {
		_, _, known := Compile(expression).Reads()
		assert.False(t, known, expression)
	}
}

func TestAnswersAreSharedAndBounded(t *testing.T) {
	byModel, byUUID := Compile(`device.attributes["d"].model == "h100"`), Compile(`device.attributes["d"].uuid == "7"`)
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			for i := range 2 * maxAnswers {
				device := sampleDevice()
				device.Attributes["uuid"] = snapshot.StringAttribute(strconv.Itoa(i))
				for s, want := range map[*Selector]bool{byModel: true, byUUID: i == 7} {
					got, err := s.Selects("d", device)
					assert.Equal(t, want, got, err)
				}
			}
		})
	}
	wg.Wait()
	assert.Len(t, byModel.answers, 1)
	assert.Len(t, byUUID.answers, maxAnswers)
}

func TestExpressionsThatFailOnADevice(t *testing.T) {
	const ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
	for expression, want := range map[string]string{
		`device.attributes["d"].absent == 1`:                  "no such key: absent",
		`device.attributes["d"].model`:                        "could not be converted to bool",
		strings.Repeat(ten+".all(i, ", 6) + "true" + "))))))": "cost limit exceeded",
	} {
		s := Compile(expression)
		require.NoError(t, s.Err())
		_, err := s.Selects("d", sampleDevice())
		require.ErrorContains(t, err, want)
	}
	_, err := Compile("true").Selects("d", &snapshot.Device{Attributes: map[string]snapshot.Attribute{"x": {Type: snapshot.IntType, Values: []string{"one"}}}})
	require.ErrorContains(t, err, `attribute "x"`)
}
