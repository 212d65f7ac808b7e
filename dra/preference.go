package dra

import (
	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/snapshot"
)

// PCIeRoot is the standard attribute that names the PCIe root of a device.
const PCIeRoot = "resource.kubernetes.io/pcieRoot"

// A Preference scores a device that a request could take next. The highest wins,
// and ties go to the first by driver, pool and name. Devices that must match are
// chosen by their mean. Scores beyond ±2^56 count as that.
//
// It must be pure. It only ranks: it never decides whether claims fit or which
// alternative they get, and it gives way where following it would lose a solution.
type Preference func(Candidate) int64

// A Candidate is a device as the picks so far would leave it.
type Candidate struct {
	Driver string
	// Device must not be modified.
	Device *snapshot.Device

	// Delayed is that of the device, which is then seldom read at all.
	Delayed bool
	// Idle is set if nothing uses the device, or any that it shares counters with.
	Idle bool
	// Spare is the most, in thousandths, that would be left of any capacity that the
	// request shares or counter that it draws on.
	Spare int
	// Blocks is how many other devices could no longer be had, for want of counters.
	// It is zero if more than 128 share them.
	Blocks int
	// RootIdle is set if the device has a PCIeRoot under which nothing is in use.
	// RootFree counts the devices there that are not.
	RootIdle bool
	RootFree int
}

// DefaultPreference takes Delayed devices last, leaves whole GPUs and then whole
// PCIe roots free, blocks the fewest partitions, and fills the fullest device.
func DefaultPreference(c Candidate) int64 { return allocate.DefaultPreference(allocate.Candidate(c)) }
