package snapshot

import (
	"strconv"
	"strings"

	"github.com/muster/muster/internal/inventory"
)

// A Quantity is an amount of a device's capacity or of a counter, in
// thousandths. Write 80 GiB as 80 << 30 * Unit.
type Quantity int64

// Unit is one of whatever is counted.
const Unit Quantity = 1000

// String writes q as a Kubernetes manifest would, such as 500m, 25G or 80Gi.
func (q Quantity) String() string {
	if q%Unit != 0 {
		return strconv.FormatInt(int64(q), 10) + "m"
	}
	shortest := strconv.FormatInt(int64(q/Unit), 10)
	for _, system := range []struct {
		base     Quantity
		suffixes []string
	}{{1024, []string{"Ki", "Mi", "Gi", "Ti", "Pi"}}, {1000, []string{"k", "M", "G", "T", "P"}}} {
		for n, i := q/Unit, 0; n%system.base == 0 && i < len(system.suffixes); i++ {
			n /= system.base
			if text := strconv.FormatInt(int64(n), 10) + system.suffixes[i]; len(text) < len(shortest) {
				shortest = text
			}
		}
	}
	return shortest
}

// Quantities holds a Quantity for each of some names.
type Quantities map[string]Quantity

// A Slice publishes part of a pool of devices, as a ResourceSlice does.
//
// Only the slices of a pool's highest Generation count. If there are not
// SliceCount of them, if they repeat the name of a device or a counter set, or if
// a device draws on a counter that they lack, the whole pool is unusable.
type Slice struct {
	Name         string
	Driver, Pool string
	Generation   int64
	// SliceCount is the number of slices of this generation. Zero is any number.
	SliceCount int

	// Reach holds for all of the slice's devices, beside their own.
	Reach   Reach
	Devices []Device
	// CounterSets are budgets, by name, that any device of the pool may draw on.
	CounterSets map[string]Quantities
}

// A Reach is the nodes from which a device can be used. The zero value is all.
type Reach struct {
	Node  string // if set, no other node
	Nodes NodeTerm
}

// A Device is one thing that a claim can be given.
type Device struct {
	Name  string
	Reach Reach

	// A name in Attributes or Capacity is "domain/id", or a bare id in the domain
	// of the driver.
	Attributes map[string]Attribute
	Capacity   map[string]Capacity
	// QualifyCapacity lets a request or an allocation name a capacity of the driver's domain
	// with or without that. Otherwise it must spell the name as Capacity does.
	QualifyCapacity bool
	// Shareable lets any number of requests use the device, for as long as each
	// capacity lasts. Otherwise one request takes it whole.
	Shareable bool
	// Counters is what the device draws from each counter set while it is in use.
	Counters map[string]Quantities

	// Taints keep off the requests that do not tolerate them. Only NoSchedule and
	// NoExecute have an effect.
	Taints []Taint
	// BindsToNode ties a claim that has the device to the node it was allocated for.
	BindsToNode bool
	// Delayed marks a device that pods must wait for, as one with binding
	// conditions. It is taken only if no other will do.
	Delayed bool
}

// Attribute finds an attribute, named as "domain/id", of a device of the given driver.
func (d *Device) Attribute(driver, name string) (Attribute, bool) {
	attribute, ok := d.Attributes[name]
	if domain, id, _ := strings.Cut(name, "/"); !ok && domain == driver {
		attribute, ok = d.Attributes[id]
	}
	return attribute, ok
}

// CapacityName returns the key of Capacity that a request or an allocation means by a name,
// in a device of the given driver.
func (d *Device) CapacityName(driver, name string) (string, bool) {
	_, ok := d.Capacity[name]
	if ok || !d.QualifyCapacity {
		return name, ok
	}
	for own := range d.Capacity { // only one can be the other spelling
		if inventory.Respells(driver, own, name) {
			return own, true
		}
	}
	return name, false
}

// A DeviceID names a device.
type DeviceID struct{ Driver, Pool, Device string }

func (id DeviceID) String() string { return id.Driver + "/" + id.Pool + "/" + id.Device }

// An Attribute is one or more values of one type. Two attributes match if they
// have the same type and a value in common, and are otherwise distinct.
type Attribute struct {
	Type AttributeType
	// Values are written as package strconv does, so that equal ones have equal text.
	Values []string
	// List is set if the attribute is a list, even of one value.
	List bool
}

// An AttributeType is the type of an attribute's values.
type AttributeType uint8

// The types of attribute.
const (
	StringType AttributeType = iota
	IntType
	BoolType
	VersionType
)

// StringAttribute returns an attribute with one string.
func StringAttribute(value string) Attribute { return Attribute{Values: []string{value}} }

// IntAttribute returns an attribute with one integer.
func IntAttribute(value int64) Attribute {
	return Attribute{Type: IntType, Values: []string{strconv.FormatInt(value, 10)}}
}

// A Capacity is how much of something a device has. Its other fields are the
// policy by which a shareable device rounds up what a request asks for.
type Capacity struct {
	Value Quantity
	// Default is taken by a request that names no amount. Nil takes all of Value.
	Default *Quantity
	// Valid, if not empty, are the only amounts given out, in rising order.
	Valid []Quantity
	// Otherwise an amount is at least Min, a whole number of Steps above it if Step
	// is not zero, and at most Max if that is not nil.
	Min, Step Quantity
	Max       *Quantity
}

// A DeviceSelector says which devices suit a request. Package dra has some, and
// the kube module has one for CEL.
type DeviceSelector interface {
	// Selects must be pure, and read only the driver and the device's Attributes,
	// Capacity and Shareable. An error fails the group that asked.
	Selects(driver string, device *Device) (bool, error)
	// String names the selector in messages. Results are kept across decisions
	// under this name, so selectors that can disagree must differ in it.
	String() string
}

// A DeviceClass is a named list of selectors.
type DeviceClass struct {
	Name      string
	Selectors []DeviceSelector
	// Resource, if set, is an extended resource that devices of the class serve on
	// the nodes whose Allocatable has none of it. Every class also serves
	// ClassResourcePrefix followed by its name.
	Resource string
	// Created, in any unit, decides among classes with the same Resource: the
	// latest serves it, and of those the first by name.
	Created int64
}

// ClassResourcePrefix begins the extended resource that every DeviceClass serves.
const ClassResourcePrefix = "deviceclass.resource.kubernetes.io/"
