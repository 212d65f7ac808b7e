package allocate

import (
	"slices"
	"strings"

	"github.com/muster/muster/snapshot"
)

// A lookup finds one attribute or capacity in several devices at once.
//
// The first decision on a snapshot spends most of its time waiting for the maps of
// devices to come from memory. So each level of them is read for all devices in a
// short loop of its own, in which the waits overlap. BenchmarkFirstDevices shows the gain.
type lookup[V any] struct {
	name string // "domain/id", or a bare id in the driver's domain
	// A device of this driver has it under full, or else under bare if that is set.
	driver, full, bare string

	results []lookedUp[V] // by device
}

type lookedUp[V any] struct {
	from  map[string]V // nil once there is no more to look for
	value V
	found bool
}

func attributesOf(d *snapshot.Device) map[string]snapshot.Attribute { return d.Attributes }
func capacitiesOf(d *snapshot.Device) map[string]snapshot.Capacity  { return d.Capacity }

// run sets the results for some devices of a driver.
func (l *lookup[V]) run(driver string, devices []*snapshot.Device, published func(*snapshot.Device) map[string]V) {
	if driver != l.driver {
		l.setDriver(driver)
	}
	l.results = slices.Grow(l.results[:0], len(devices))[:len(devices)]
	clear(l.results)
	for i, d := range devices {
		if from := published(d); len(from) > 0 {
			l.results[i].from = from
		}
	}
	l.find(l.full)
	if l.bare != "" {
		l.find(l.bare)
	}
}

func (l *lookup[V]) setDriver(driver string) {
	l.driver, l.full, l.bare = driver, l.name, ""
	if !strings.Contains(l.name, "/") {
		l.full = driver + "/" + l.name
	}
	if id, own := strings.CutPrefix(l.full, driver+"/"); own {
		l.bare = id
	}
}

func (l *lookup[V]) find(name string) {
	for i := range l.results {
		r := &l.results[i]
		if value, found := r.from[name]; found {
			*r = lookedUp[V]{value: value, found: true}
		}
	}
}

// markChanges sets changed for each device whose result differs from that of the one before.
func (l *lookup[V]) markChanges(changed []bool, equal func(x, y *V) bool) {
	for i := 1; i < len(l.results); i++ {
		if x, y := &l.results[i-1], &l.results[i]; x.found != y.found || !equal(&x.value, &y.value) {
			changed[i] = true
		}
	}
}
