package allocate

import (
	"slices"

	"github.com/muster/muster/snapshot"
)

// Floor returns a claim that fits wherever c does, and that fits any part of the
// nodes for which it fits. So its refusals hold for more users too.
//
// Mostly that is c. But "all devices" are those of the user that reaches the fewest,
// so one more user can take away the device that stood in the way. The floor then
// asks for one device in place of all: constraints hold for any part of the devices
// that keep them. Like Compile, it comes before any question.
func (a *Allocator) Floor(c *Claim) (*Claim, error) {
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
func (a *Allocator) uneven(k *ask) bool {
	if !k.all || !a.pools.HasWide() {
		return false
	}
	seenWith := map[*zone]int{}
	var zones []*zone
	for _, slot := range a.store.Cluster().Nodes() {
		var devices int
		zones, devices = a.seenFrom(a.site(slot), k, zones[:0])
		for _, z := range zones {
			if other, ok := seenWith[z]; ok && other != devices {
				return true
			}
			seenWith[z] = devices
		}
	}
	return false
}

// seenFrom counts the devices that suit k at a site, and appends the zones of those
// that are not the node's alone.
func (a *Allocator) seenFrom(at *site, k *ask, zones []*zone) (_ []*zone, devices int) {
	for _, sh := range at.shelves {
		among := slices.Clone(sh.reach)
		_ = a.narrow(k, sh.stock, among) // raised if the node is asked about
		devices += among.Len()
		among.Drop(sh.Lone)
		for i := range among.All() {
			zones = append(zones, &sh.Zones[sh.Devices[i].Zone])
		}
	}
	return zones, devices
}
