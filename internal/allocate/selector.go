package allocate

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/inventory"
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
// Real devices all differ, in a UUID at least, but pools and neighbours mostly agree in what
// a selector reads. So one that declares its reads runs only on a pool whose values are new,
// and there only where they differ from those of the device before. Any other runs once for
// each distinct device.
type selector struct {
	source snapshot.DeviceSelector
	name   string

	declared bool
	reader   valueReader
	// byDriver is for one that reads no value, as most classes do, and byValues for any other
	// that is declared. byContent, by a hash of the device, is for the rest.
	byDriver  map[string]budget.Answer
	byValues  map[string]*inventory.Selection
	byContent map[uint64]selection
	key       key // scratch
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
		if attributes, capacities, known := declarer.Reads(); known {
			s.declared, s.reader = true, valueReader{attributes: valueNames(attributes...), capacities: valueNames(capacities...)}
		}
	}
	return s
}

// onDriver returns Yes or No if that is the answer for every device of a driver.
func (s *selector) onDriver(driver string) budget.Answer {
	if !s.declared || len(s.reader.attributes)+len(s.reader.capacities) > 0 {
		return budget.Unknown
	}
	answer, known := s.byDriver[driver]
	if !known {
		whole, err := s.source.Selects(driver, new(snapshot.Device))
		shareable, shareableErr := s.source.Selects(driver, &snapshot.Device{Shareable: true})
		switch {
		case err != nil || shareableErr != nil || whole != shareable:
		case whole:
			answer = budget.Yes
		default:
			answer = budget.No
		}
		s.byDriver = put(s.byDriver, driver, answer)
	}
	return answer
}

// narrow takes out of among the devices that s rejects. Those on which it fails stay
// in, and the first of them is returned with its error.
func (s *selector) narrow(pool *poolState, among set) (device int, err error) {
	switch s.onDriver(pool.Driver) {
	case budget.Unknown:
		return pool.Select(s.name, among, func(devices set) *inventory.Selection { return s.selection(pool, devices) })
	case budget.No:
		clear(among)
	case budget.Yes:
	}
	return 0, nil
}

func (s *selector) selection(pool *poolState, among set) *inventory.Selection {
	if !s.declared {
		return s.run(pool, among)
	}
	s.key = append(s.key[:0].text(pool.Driver).set(among).set(pool.Shareable), s.reader.read(pool, among)...)
	found := s.byValues[string(s.key)]
	if found == nil {
		found = s.run(pool, among)
		if len(found.Failed) == 0 { // an error may say more of its device
			s.byValues = put(s.byValues, string(s.key), found)
		}
	}
	return found
}

// run needs the reader's rows to be those of among, if s is declared.
func (s *selector) run(pool *poolState, among set) *inventory.Selection {
	words := slices.Concat(among, among)
	found := &inventory.Selection{Asked: words[:len(among)], Passed: words[len(among):]}
	var selected bool
	var err error
	rows, n := s.reader.rows, 0
	for i := range among.All() {
		d := pool.Devices[i].Source
		if !s.declared {
			selected, err = s.selectsByContent(pool.Driver, d)
		} else if n == 0 || rows[n].changed || d.Shareable != rows[n-1].device.Shareable || err != nil {
			selected, err = s.source.Selects(pool.Driver, d)
		}
		n++
		if err != nil {
			found.Failed = put(found.Failed, i, err)
		} else if !selected {
			found.Passed.Remove(i)
		}
	}
	return found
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
