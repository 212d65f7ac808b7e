package allocate

import (
	"slices"

	"github.com/muster/muster/internal/arena"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A DeviceState is a device and what is left of it. The zero value has no name and nothing left.
type DeviceState struct {
	pool  *poolState
	index int
	// left has what remains of each of the pool's limits.
	left []int64
	// used is set if anything holds the device, and gone if no more can.
	used, gone bool
}

// ID returns the name of the device.
func (r DeviceState) ID() snapshot.DeviceID {
	if r.pool == nil {
		return snapshot.DeviceID{}
	}
	return deviceID(r.pool, r.index)
}

// Device returns the device as it was published.
func (r DeviceState) Device() *snapshot.Device {
	if r.pool == nil {
		return new(snapshot.Device)
	}
	return r.pool.Devices[r.index].Source
}

// available reports whether the device's holders and counters let a request have it.
func (r DeviceState) available() bool {
	return r.pool != nil && !r.gone && (r.used || inventory.Affords(r.left, r.pool.Devices[r.index].Draws))
}

// Left returns how much of a capacity can still be given out.
func (r DeviceState) Left(capacity string) snapshot.Quantity {
	if !r.available() {
		return 0
	}
	d := &r.pool.Devices[r.index]
	for limit := d.First; limit < d.End; limit++ {
		if r.pool.Limits[limit].Name == capacity {
			return snapshot.Quantity(max(r.left[limit], 0))
		}
	}
	return d.Source.Capacity[capacity].Value
}

// Share returns the least that is left of any capacity, in thousandths.
func (r DeviceState) Share() int {
	if !r.available() {
		return 0
	}
	share, d := 1000, &r.pool.Devices[r.index]
	for limit := d.First; limit < d.End; limit++ {
		if whole := r.pool.Limits[limit].Value; r.left[limit] < whole {
			share = min(share, thousandths(r.left[limit], whole))
		}
	}
	return share
}

// take charges an allocated device to r, and to the left that it shares with the
// rest of its pool.
func (r *DeviceState) take(given *snapshot.AllocatedDevice) {
	d := &r.pool.Devices[r.index]
	if !r.used {
		for _, draw := range d.Draws {
			r.left[draw.Limit] -= draw.Amount
		}
	}
	for limit := d.First; limit < d.End; limit++ {
		r.left[limit] -= int64(given.Consumed[r.pool.Limits[limit].Name])
	}
	r.used, r.gone = true, r.gone || !given.Shared
}

// NodeDevices are the devices of one node. Its memory is used again for the next.
type NodeDevices struct {
	// Devices are in order of driver, pool and name.
	Devices []DeviceState
	amounts arena.Arena[int64]
}

// Preview fills o with the devices that a node reaches, as Allocate would leave
// them after the given wants. Unless the answer is Yes, the wants take nothing.
func (a *Allocator) Preview(o *NodeDevices, slot ledger.Slot, wants []Want) budget.Answer {
	o.Devices = o.Devices[:0]
	o.amounts.Reset()
	for _, pool := range a.ofNode(slot).pools {
		left := o.amounts.Clone(pool.Left)
		for i := range pool.reach.All() {
			o.Devices = append(o.Devices, DeviceState{pool: pool.poolState, index: i, left: left, used: pool.Used.Has(i), gone: !pool.Free.Has(i)})
		}
	}
	if len(wants) == 0 {
		return budget.Yes
	}
	allocations, answer := a.Allocate(wants)
	for _, allocation := range allocations {
		for i := range allocation.Devices {
			given := &allocation.Devices[i]
			at := slices.IndexFunc(o.Devices, func(r DeviceState) bool { return r.ID() == given.DeviceID })
			if at >= 0 && !given.AdminAccess {
				o.Devices[at].take(given)
			}
		}
	}
	return answer
}
