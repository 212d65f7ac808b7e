package allocate

import (
	"slices"

	"github.com/muster/muster/snapshot"
)

// Relaxed returns a claim that fits wherever c does, and that fits any part of the
// nodes for which it fits. So its refusals hold for more users too.
//
// Mostly that is c. But "all devices" are those of the user that reaches the fewest,
// so one more user can take away the device that stood in the way. The relaxed claim then
// asks for one device in place of all: constraints hold for any part of the devices
// that keep them. Like Compile, it comes before any question.
func (a *Allocator) Relaxed(c *Claim) (*Claim, error) {
	if !slices.ContainsFunc(slices.Concat(c.requests...), a.uneven) {
		return c, nil
	}
	return a.Compile(&snapshot.ClaimSpec{Requests: oneForAll(c.spec.Requests), Constraints: c.spec.Constraints}, c.owner)
}

func oneForAll(requests []snapshot.DeviceRequest) []snapshot.DeviceRequest {
	requests = slices.Clone(requests)
	for i := range requests {
		requests[i].All, requests[i].FirstAvailable = false, oneForAll(requests[i].FirstAvailable)
	}
	return requests
}

// uneven reports whether k asks for all devices, and two nodes that have one of them
// in common see different numbers. Otherwise nodes can share the request only if they
// see the same devices, and then each could have it alone. It takes a pass over the
// nodes if any device is open to several.
func (l *locator) uneven(k *deviceRequest) bool {
	if !k.all || !l.hasMultiNode {
		return false
	}
	seenWith := map[*area]int{}
	var areas []*area
	for _, slot := range l.store.Cluster().Nodes() {
		var devices int
		areas, devices = seenFrom(l.ofNode(slot), k, areas[:0])
		for _, z := range areas {
			if other, ok := seenWith[z]; ok && other != devices {
				return true
			}
			seenWith[z] = devices
		}
	}
	return false
}

// seenFrom counts the devices that suit k at a location, and appends the areas of those
// that are not the node's alone.
func seenFrom(at *location, k *deviceRequest, areas []*area) (_ []*area, devices int) {
	for _, pool := range at.pools {
		among := slices.Clone(pool.reach)
		_ = k.keepCapable(pool.poolState, among) // raised if the node is asked about
		devices += among.Len()
		among.Drop(pool.Local)
		for i := range among.All() {
			areas = append(areas, &pool.Areas[pool.Devices[i].Area])
		}
	}
	return areas, devices
}
