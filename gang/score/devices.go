package score

import (
	"iter"
	"slices"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// Devices yields those that the node reaches, in use or not, in order of driver,
// pool and name. The node before a placement and the node after it yield the same
// devices.
//
// The group's pods on this node hold what the solver's allocator, with its
// preference, would give them if they were all. A plan's devices are chosen once
// its nodes are, so later pods, and those on other nodes, can still change the choice.
//
// The first call asks the allocator, which takes some microseconds. A scorer that
// never calls it pays nothing.
func (n Node) Devices() iter.Seq[Device] {
	return func(yield func(Device) bool) {
		for _, r := range problem.View(n).Devices() {
			if !yield(Device{r}) {
				return
			}
		}
	}
}

// A Device is one of a [Node]'s devices, and is valid for as long as that is.
type Device struct{ state allocate.DeviceState }

// ID returns the device's name.
func (d Device) ID() snapshot.DeviceID { return d.state.ID() }

// Device returns its fixed properties, which must not be modified.
func (d Device) Device() *snapshot.Device { return d.state.Device() }

// Left returns how much of a capacity can still be given out. That is nothing if the
// device is taken whole, or if others have used up the counters that it needs.
func (d Device) Left(capacity string) snapshot.Quantity { return d.state.Left(capacity) }

// Share returns how much of the device is left, in thousandths, rounded down. Of
// several capacities the one that is most used counts.
func (d Device) Share() int { return d.state.Share() }

// GPUs tells a policy what to count as a node's GPUs. The zero value is all its
// devices. Each device is one GPU, so partitions that overlap are counted twice.
// One with a taint that keeps requests off is not counted.
type GPUs struct {
	// Driver, if set, leaves out the devices of other drivers.
	Driver string `json:"driver"`
	// Resource, if set, is an extended resource that counts further GPUs, each of
	// which is taken whole.
	Resource string `json:"resource"`
}

const (
	// wholeGPU is the Share of an idle device.
	wholeGPU = 1000
	// mostGPUs bounds the GPUs counted on a node or in a shape, so that no sum wraps.
	mostGPUs = 1 << 16
)

// A gpuRoom is what the GPUs of a node have left.
type gpuRoom struct {
	idle   int64
	shares []int64 // of each that is partly used
}

// room appends the shares to a buffer.
func (g GPUs) room(n Node, buffer []int64) gpuRoom {
	room := gpuRoom{shares: buffer}
	if g.Resource != "" {
		room.idle = min(n.Free(g.Resource), mostGPUs)
	}
	for _, d := range problem.View(n).Devices() {
		switch share := d.Share(); {
		case share == 0, g.Driver != "" && d.ID().Driver != g.Driver, slices.ContainsFunc(d.Device().Taints, repels):
		case share == wholeGPU:
			room.idle++
		default:
			room.shares = append(room.shares, int64(share))
		}
	}
	return room
}

func repels(t snapshot.Taint) bool {
	return t.Effect == snapshot.NoSchedule || t.Effect == snapshot.NoExecute
}

// total is in thousandths of a GPU.
func (r gpuRoom) total() int64 {
	total := r.idle * wholeGPU
	for _, share := range r.shares {
		total += share
	}
	return total
}
