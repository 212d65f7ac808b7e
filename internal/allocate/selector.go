package allocate

import (
	"maps"
	"slices"

	"github.com/muster/muster/snapshot"
)

// A readDeclarer is a [snapshot.DeviceSelector] that says what it reads beside the
// driver and Shareable: some attributes, and the Value of some capacities. A name is
// "domain/id", or a bare id in the driver's domain. The selectors of package dra and
// most CEL expressions do.
type readDeclarer interface {
	Reads() (attributes, capacities []string, known bool)
}

// A selector runs one [snapshot.DeviceSelector] on as few devices as it can.
//
// Real devices all differ, in a UUID at least, but neighbours mostly agree in what a
// selector reads. So one that declares its reads runs only when they differ from those
// of the device before. Any other runs once for each distinct device.
// BenchmarkFirstDevices shows the gain.
type selector struct {
	source snapshot.DeviceSelector
	name   string

	declared   bool
	attributes []lookup[snapshot.Attribute]
	capacities []lookup[snapshot.Capacity]

	byContent map[uint64]selection // unless declared, by a hash of the device

	devices []*snapshot.Device // scratch
	changed []bool
}

type selection struct {
	driver   string
	device   *snapshot.Device
	selected bool
	err      error
}

func newSelector(source snapshot.DeviceSelector, name string) *selector {
	s := &selector{source: source, name: name}
	if declarer, ok := source.(readDeclarer); ok {
		attributes, capacities, known := declarer.Reads()
		s.declared, s.attributes, s.capacities = known, newLookups[snapshot.Attribute](attributes), newLookups[snapshot.Capacity](capacities)
	}
	return s
}

func newLookups[V any](names []string) []lookup[V] {
	lookups := make([]lookup[V], len(names))
	for i, name := range names {
		lookups[i].name = name
	}
	return lookups
}

// narrow takes out of among the devices that s rejects. Those on which it fails stay
// in, and the first of them is returned with its error.
func (s *selector) narrow(pool *stock, among set) (device int, err error) {
	// Most classes test only the driver. One answer then serves the pool, and is not
	// worth keeping with it.
	if s.declared && len(s.attributes)+len(s.capacities) == 0 && (among.Within(pool.Shareable) || among.Common(pool.Shareable) == 0) {
		for i := range among.All() {
			selected, err := s.source.Selects(pool.Driver, pool.Devices[i].Source)
			if !selected && err == nil {
				clear(among)
			}
			return i, err
		}
	}
	return pool.Select(s.name, among, func(devices set) map[int]error { return s.run(pool, devices) })
}

// run takes out of among the devices that s rejects, and returns its errors by device.
func (s *selector) run(pool *stock, among set) (failures map[int]error) {
	s.devices = s.devices[:0]
	for i := range among.All() {
		s.devices = append(s.devices, pool.Devices[i].Source)
	}
	s.markChanges(pool.Driver)
	var selected bool
	var err error
	n := 0
	for i := range among.All() {
		if !s.declared {
			selected, err = s.selectsByContent(pool.Driver, s.devices[n])
		} else if s.changed[n] || err != nil {
			selected, err = s.source.Selects(pool.Driver, s.devices[n])
		}
		n++
		if err != nil {
			failures = put(failures, i, err)
		} else if !selected {
			among.Remove(i)
		}
	}
	return failures
}

// markChanges notes which of s.devices differ from the one before in a declared read.
func (s *selector) markChanges(driver string) {
	s.changed = s.changed[:0]
	for i, d := range s.devices {
		s.changed = append(s.changed, i == 0 || d.Shareable != s.devices[i-1].Shareable)
	}
	for i := range s.attributes {
		s.attributes[i].run(driver, s.devices, attributesOf)
		s.attributes[i].markChanges(s.changed, func(x, y *snapshot.Attribute) bool { return sameAttribute(*x, *y) })
	}
	for i := range s.capacities {
		s.capacities[i].run(driver, s.devices, capacitiesOf)
		s.capacities[i].markChanges(s.changed, func(x, y *snapshot.Capacity) bool { return x.Value == y.Value })
	}
}

func (s *selector) selectsByContent(driver string, d *snapshot.Device) (bool, error) {
	hash := mixText(fingerprint(d), driver)
	known, ok := s.byContent[hash]
	if !ok || known.driver != driver || !sameContent(known.device, d) {
		known = selection{driver: driver, device: d}
		known.selected, known.err = s.source.Selects(driver, d)
		s.byContent = put(s.byContent, hash, known)
	}
	return known.selected, known.err
}

// fingerprint is a sum, so that it does not depend on the order of the maps.
func fingerprint(d *snapshot.Device) (sum uint64) {
	for name, attribute := range d.Attributes {
		hash := mixText(0, name)
		for _, value := range attribute.Values {
			hash = mixText(hash, value)
		}
		sum += hash
	}
	for name, capacity := range d.Capacity {
		sum += mixText(uint64(capacity.Value), name)
	}
	return sum
}

// sameContent reports whether no selector can tell two devices apart.
func sameContent(a, b *snapshot.Device) bool {
	same := func(x, y *snapshot.Quantity) bool { return x == y || x != nil && y != nil && *x == *y }
	return a.Shareable == b.Shareable && maps.EqualFunc(a.Attributes, b.Attributes, sameAttribute) &&
		maps.EqualFunc(a.Capacity, b.Capacity, func(x, y snapshot.Capacity) bool {
			return x.Value == y.Value && x.Min == y.Min && x.Step == y.Step &&
				same(x.Default, y.Default) && same(x.Max, y.Max) && slices.Equal(x.Valid, y.Valid)
		})
}

func sameAttribute(x, y snapshot.Attribute) bool {
	return x.Type == y.Type && x.List == y.List && slices.Equal(x.Values, y.Values)
}
