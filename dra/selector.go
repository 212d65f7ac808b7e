package dra

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/snapshot"
)

type selector struct {
	name    string
	selects func(driver string, device *snapshot.Device) (bool, error)
}

func (s *selector) String() string { return s.name }

func (s *selector) Selects(driver string, device *snapshot.Device) (bool, error) {
	return s.selects(driver, device)
}

// Func makes a selector of a function, which must keep the promises of
// [snapshot.DeviceSelector]. Its results are kept under the name, so the name must
// change whenever the function does.
func Func(name string, selects func(driver string, device *snapshot.Device) (bool, error)) snapshot.DeviceSelector {
	return &selector{"func " + strconv.Quote(name), selects}
}

// A builtIn is a selector that cannot fail, and whose reads are known.
type builtIn struct {
	name                   string
	attributes, capacities []string
	selects                func(driver string, device *snapshot.Device) bool
}

func (s *builtIn) String() string { return s.name }

func (s *builtIn) Selects(driver string, device *snapshot.Device) (bool, error) {
	return s.selects(driver, device), nil
}

// Reads lets the allocator ask once for a run of devices that agree in these.
func (s *builtIn) Reads() (attributes, capacities []string, known bool) {
	return s.attributes, s.capacities, true
}

// Driver selects the devices of one driver.
func Driver(name string) snapshot.DeviceSelector {
	return &builtIn{name: fmt.Sprintf("driver is %q", name), selects: func(driver string, _ *snapshot.Device) bool { return driver == name }}
}

// AttributeIs selects the devices whose attribute has the type of want and one of
// its values.
//
// Here and below, a name is "domain/id" or a bare id in the domain of the device's
// driver. A device that lacks it is not selected, where CEL would fail.
func AttributeIs(name string, want snapshot.Attribute) snapshot.DeviceSelector {
	want.Values = slices.Clone(want.Values)
	return byAttribute(name, fmt.Sprintf("is of type %d and in %q", want.Type, want.Values), func(have snapshot.Attribute) bool {
		return have.Type == want.Type && slices.ContainsFunc(have.Values, func(value string) bool { return slices.Contains(want.Values, value) })
	})
}

// AttributeAtLeast selects the devices whose attribute has an integer of least or more.
func AttributeAtLeast(name string, least int64) snapshot.DeviceSelector {
	return compares(name, fmt.Sprint(">= ", least), func(n int64) bool { return n >= least })
}

// AttributeAtMost selects the devices whose attribute has an integer of most or less.
func AttributeAtMost(name string, most int64) snapshot.DeviceSelector {
	return compares(name, fmt.Sprint("<= ", most), func(n int64) bool { return n <= most })
}

func compares(name, relation string, holds func(int64) bool) snapshot.DeviceSelector {
	return byAttribute(name, relation, func(have snapshot.Attribute) bool {
		return have.Type == snapshot.IntType && slices.ContainsFunc(have.Values, func(value string) bool {
			n, err := strconv.ParseInt(value, 10, 64)
			return err == nil && holds(n)
		})
	})
}

func byAttribute(name, relation string, holds func(snapshot.Attribute) bool) snapshot.DeviceSelector {
	selects := func(driver string, d *snapshot.Device) bool {
		have, _ := lookUp(d.Attributes, driver, name)
		return holds(have)
	}
	return &builtIn{name: fmt.Sprintf("attribute %q %s", name, relation), attributes: []string{name}, selects: selects}
}

// CapacityAtLeast selects the devices whose capacity, when idle, is least or more.
func CapacityAtLeast(name string, least snapshot.Quantity) snapshot.DeviceSelector {
	selects := func(driver string, d *snapshot.Device) bool {
		have, ok := lookUp(d.Capacity, driver, name)
		return ok && have.Value >= least
	}
	return &builtIn{name: fmt.Sprintf("capacity %q >= %s", name, least), capacities: []string{name}, selects: selects}
}

// lookUp finds a name however it is written, here and by the driver.
func lookUp[T any](published map[string]T, driver, name string) (T, bool) {
	if !strings.Contains(name, "/") {
		name = driver + "/" + name
	}
	found, ok := published[name]
	if id, own := strings.CutPrefix(name, driver+"/"); own && !ok {
		found, ok = published[id]
	}
	return found, ok
}
