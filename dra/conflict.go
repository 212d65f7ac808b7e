package dra

import (
	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/snapshot"
)

// A Conflict is some requests that cannot be met together.
type Conflict struct {
	Requests []Request
	// Minimal is set if it was proved that they could be met without any one.
	Minimal bool
	Shortage
	// Message says all this as a clause.
	Message string
}

// A Request is the request of one name in some demands that share a Spec.
type Request struct {
	Name string
	// Demands are indexes, in rising order.
	Demands []int
}

// A Cause is the kind of thing that keeps some requests from being met.
type Cause string

// The causes.
const (
	TooFewDevices Cause = "devices"     // fewer suitable devices are available than are needed
	ShortCounter  Cause = "counter"     // the devices are there, but their counters do not hold them all
	ShortCapacity Cause = "capacity"    // the shares do not fit in the shareable devices
	NoMatch       Cause = "match"       // too few devices agree on an attribute
	NotDistinct   Cause = "distinct"    // too few devices differ in an attribute
	MissingClass  Cause = "class"       // a request names a class that does not exist
	Combination   Cause = "combination" // none of these alone
)

// A Shortage says what is short.
type Shortage struct {
	Cause Cause
	// Name is the counter, capacity, attribute or class. With TooFewDevices it is a
	// counter or capacity of which the Drained have too little.
	Name string
	// Need and Have are totals of the counter or capacity, or devices in whole Units.
	// Need is a lower bound, and is no more than Have if the trouble is that what is
	// left comes in pieces that are too small.
	Need, Have snapshot.Quantity
	// With TooFewDevices, these count the suitable devices that are not available.
	InUse, Tainted, Drained int
	// Unusable, with TooFewDevices, names as "driver/pool" a pool that was passed over
	// because it is incomplete or invalid.
	Unusable string
}

// explain narrows down the conflict among the wants that are blamed.
func explain(search *allocate.Allocator, wants []allocate.Want, blamed []int) Conflict {
	conflicting := make([]allocate.Want, len(blamed))
	for i, want := range blamed {
		conflicting[i] = wants[want]
	}
	found := search.ExplainWants(conflicting)
	c := conflictOf(found)
	for i, r := range found.Requests {
		for _, want := range r.Wants {
			c.Requests[i].Demands = append(c.Requests[i].Demands, blamed[want])
		}
	}
	return c
}

func missingClass(missing *allocate.MissingClassError, demand int) Conflict {
	c := conflictOf(allocate.Conflict{
		Requests: []allocate.Request{{Name: missing.Request, Count: 1}}, Minimal: true,
		Shortage: allocate.Shortage{Cause: allocate.MissingClass, Name: missing.Class},
	})
	c.Requests[0].Demands = []int{demand}
	return c
}

func conflictOf(found allocate.Conflict) Conflict {
	c := Conflict{Minimal: found.Minimal, Message: found.String(), Shortage: Shortage{
		Cause: Cause(found.Cause), Name: found.Name, Need: found.Need, Have: found.Have,
		InUse: found.InUse, Tainted: found.Tainted, Drained: found.Drained, Unusable: found.Unusable,
	}}
	for _, r := range found.Requests {
		c.Requests = append(c.Requests, Request{Name: r.Name})
	}
	return c
}
