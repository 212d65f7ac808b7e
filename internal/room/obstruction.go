package room

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// An obstruction finds the units that stand in the way of a placement by a rule or a device. They must
// go whatever else does, and saying so directly spares a check of the whole plan for each.
type obstruction struct {
	group  *group
	snap   *snapshot.Snapshot
	placed placement
	// taken has the devices that the plan takes whole, if there is a plan.
	taken map[snapshot.DeviceID]bool
	// used has the domains of a key that have pods of a shape, once they were asked for.
	used map[shapeAndKey]map[ledger.Label]bool
}

type shapeAndKey struct {
	shape int
	key   string
}

func newObstruction(g *group, snap *snapshot.Snapshot, placed placement, claims []snapshot.ClaimBinding) *obstruction {
	o := &obstruction{g, snap, placed, map[snapshot.DeviceID]bool{}, map[shapeAndKey]map[ledger.Label]bool{}}
	for _, claim := range claims {
		for _, d := range claim.Allocation.Devices {
			if isWhole(d) {
				o.taken[d.DeviceID] = true
			}
		}
	}
	return o
}

func isWhole(d snapshot.AllocatedDevice) bool { return !d.Shared && !d.AdminAccess }

func (o *obstruction) obstructs(u *Unit) bool {
	return u.hasDevices && slices.ContainsFunc(u.Pods, o.holdsDevice) || u.reaches && slices.ContainsFunc(u.Pods, o.conflicts)
}

func (o *obstruction) holdsDevice(pod *snapshot.Pod) bool {
	taken := func(d snapshot.AllocatedDevice) bool { return isWhole(d) && o.taken[d.DeviceID] }
	for claim := range o.snap.ClaimsReservedFor(pod.Namespace, pod.Name) {
		if claim.Allocation != nil && slices.ContainsFunc(claim.Allocation.Devices, taken) {
			return true
		}
	}
	return false
}

func (o *obstruction) conflicts(pod *snapshot.Pod) bool {
	g := o.group
	slot, present := g.Table.Slot(pod.Node)
	for shape := 0; present && shape < len(g.Shapes); shape++ {
		if pattern := o.placed[slot]; pattern != nil && pattern[shape] > 0 && g.Evictions().Blocks(pod, shape, slot) {
			return true
		}
		for key := range g.Evictions().KeysApart(pod, shape) {
			if domain := g.Table.Column(key).Of(slot); domain != ledger.NoLabel && o.domains(shape, key)[domain] {
				return true
			}
		}
	}
	return false
}

func (o *obstruction) domains(shape int, key string) map[ledger.Label]bool {
	used := o.used[shapeAndKey{shape, key}]
	if used == nil {
		used = map[ledger.Label]bool{}
		column := o.group.Table.Column(key)
		for slot, pattern := range o.placed {
			if pattern[shape] > 0 {
				used[column.Of(slot)] = true
			}
		}
		o.used[shapeAndKey{shape, key}] = used
	}
	return used
}
