package problem

import (
	"encoding/binary"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/storage"
	"github.com/muster/muster/snapshot"
)

// The rules of volume drivers: a node must have them, and gets no more volumes than they attach.
const (
	RuleVolumeDriver Rule = "volume driver"
	RuleAttachLimit  Rule = "attach limit"
)

func compileVolumeDrivers(c *compiler) {
	for i := range c.Shapes {
		s := &c.Shapes[i]
		for k := 0; s.mounts != nil && k < len(s.mounts.drivers); k++ {
			driver := s.mounts.drivers[k]
			c.require(s, Reason{RuleVolumeDriver, driver}, func(slot ledger.Slot) bool {
				limits, _ := storage.Of(c.snap).Limits.Get(storage.Key{c.Table.Name(slot)})
				_, installed := limits[driver]
				return installed
			})
		}
	}
}

func hasAttachments(c *snapshot.Constraints) bool {
	return slices.ContainsFunc(c.Mounts, func(m snapshot.Mount) bool { return m.Driver != "" })
}

// attachmentsConflict holds for no one node, since no single pod need go for a place to come free.
func attachmentsConflict(p pair, node *snapshot.Node) bool {
	if node != nil || p.other.Constraints == nil {
		return false
	}
	return slices.ContainsFunc(p.pending.Constraints.Mounts, func(own snapshot.Mount) bool {
		sameDriver := func(m snapshot.Mount) bool { return m.Driver == own.Driver }
		return slices.ContainsFunc(p.other.Constraints.Mounts, sameDriver) && storage.Of(p.snap).Limited.Has(own.Driver)
	})
}

// attachLimits says how many pods the drivers of a node take. That is no resource, as pods that
// share a volume take one place between them.
type attachLimits struct {
	p       *Problem
	drivers []string
	rooms   map[driverOnNode]attachRoom
	added   []string // scratch
}

type driverOnNode struct {
	driver string
	slot   ledger.Slot
}

// An attachRoom is the places of one driver on one node.
type attachRoom struct {
	free int // negative on a node that is above its limit
	// present are the handles that take a place, and awaited those that nominees hold one for.
	// Both are sorted.
	present, awaited []string
}

func compileAttachLimits(c *compiler) {
	if c.volumes == nil || c.unordered && c.volumes.leans() {
		return
	}
	a := &attachLimits{p: c.Problem, rooms: map[driverOnNode]attachRoom{}}
	for i := range c.Shapes {
		s := &c.Shapes[i]
		for _, need := range s.attachNeeds() {
			s.mounting, s.Restricted, a.drivers = true, true, append(a.drivers, need.driver)
		}
	}
	if len(a.drivers) > 0 {
		slices.Sort(a.drivers)
		a.drivers = slices.Compact(a.drivers)
		c.needVolumes().limits = a
	}
}

func (s *Shape) attachNeeds() []attachNeed {
	if s.mounts == nil {
		return nil
	}
	return s.mounts.attaches
}

// measureAttached reads the pods of a node, but for those that are gone, which may be nil. A
// volume whose users are all gone is detached, as [snapshot.Snapshot.Release] has it.
func measureAttached(snap *snapshot.Snapshot, nominees []resident, slot ledger.Slot, driver string, gone podTest) (room attachRoom) {
	s, volumes := ledger.Read(snap), storage.Of(snap)
	limits, _ := volumes.Limits.Get(storage.Key{s.Name(slot)})
	limit, limited := limits[driver]
	if !limited || limit == snapshot.NoAttachLimit {
		return attachRoom{free: snapshot.NoAttachLimit}
	}
	var released []string
	for _, bound := range s.BoundPods(slot) {
		if gone != nil && gone(bound.Pod) {
			released = appendHandles(released, bound.Pod, driver)
		} else {
			room.present = appendHandles(room.present, bound.Pod, driver)
		}
	}
	for a := range volumes.AttachedTo.Under(s.Name(slot), driver) {
		if !slices.Contains(released, a.Handle) {
			room.present = append(room.present, a.Handle)
		}
	}
	for _, n := range nominees {
		if n.Slot == slot {
			room.awaited = appendHandles(room.awaited, n.Pod, driver)
		}
	}
	slices.Sort(room.present)
	slices.Sort(room.awaited)
	room.present = slices.Compact(room.present)
	room.awaited = slices.DeleteFunc(slices.Compact(room.awaited), func(handle string) bool { return has(room.present, handle) })
	room.free = limit - len(room.present) - len(room.awaited)
	return room
}

func appendHandles(handles []string, pod *snapshot.Pod, driver string) []string {
	for id := range pod.Attaches() {
		if id.Driver == driver {
			handles = append(handles, id.Handle)
		}
	}
	return handles
}

func has(sorted []string, handle string) bool {
	_, found := slices.BinarySearch(sorted, handle)
	return found
}

func (a *attachLimits) room(driver string, slot ledger.Slot) attachRoom {
	room, known := a.rooms[driverOnNode{driver, slot}]
	if !known {
		room = measureAttached(a.p.snap, a.p.nominees, slot, driver, nil)
		a.rooms[driverOnNode{driver, slot}] = room
	}
	return room
}

// most returns how many more pods of a shape, up to most, a node takes beside a pattern that it
// holds, and the driver that allows the fewest.
func (a *attachLimits) most(slot ledger.Slot, pattern []int, shape, most int) (n int, short string) {
	for _, need := range a.p.Shapes[shape].attachNeeds() {
		room := a.room(need.driver, slot)
		if room.free == snapshot.NoAttachLimit {
			continue
		}
		fit := most
		left, adds := a.leftAfter(room, need.driver, pattern, need.named)
		if need.own > 0 {
			fit = max(left, 0) / need.own
		} else if adds && left < 0 {
			fit = 0
		}
		if fit < most {
			most, short = fit, need.driver
		}
	}
	return most, short
}

// leftAfter returns the places of a driver that a pattern and some more volumes leave, and
// whether they add any volume. The limit does not bind those that add none.
func (a *attachLimits) leftAfter(room attachRoom, driver string, pattern []int, more []string) (left int, adds bool) {
	own, named := 0, a.added[:0]
	named = append(named, more...)
	for shape, pods := range pattern {
		if pods == 0 {
			continue
		}
		for _, need := range a.p.Shapes[shape].attachNeeds() {
			if need.driver == driver {
				own, named = own+pods*need.own, append(named, need.named...)
			}
		}
	}
	slices.Sort(named)
	a.added, left, adds = named, room.free-own, own > 0
	for _, handle := range slices.Compact(named) {
		if !has(room.present, handle) {
			left, adds = left-oneIf(!has(room.awaited, handle)), true
		}
	}
	return left, adds
}

// holdsWithout reports whether a node takes a pattern once some of its pods are gone.
func (a *attachLimits) holdsWithout(slot ledger.Slot, pattern []int, gone podTest) bool {
	return !slices.ContainsFunc(a.drivers, func(driver string) bool {
		left, adds := a.leftAfter(measureAttached(a.p.snap, a.p.nominees, slot, driver, gone), driver, pattern, nil)
		return adds && left < 0
	})
}

// appendKind appends all that most reads of a node.
func (a *attachLimits) appendKind(key []byte, slot ledger.Slot) []byte {
	for _, driver := range a.drivers {
		room, usable := a.room(driver, slot), 0
		for shape := range a.p.Shapes {
			s := &a.p.Shapes[shape]
			for _, need := range s.attachNeeds() {
				if need.driver != driver {
					continue
				}
				usable += s.Count*need.own + len(need.named)
				for _, handle := range need.named {
					key = append(key, byte(oneIf(has(room.present, handle))+2*oneIf(has(room.awaited, handle))))
				}
			}
		}
		key = binary.AppendVarint(key, int64(min(room.free, usable)))
	}
	return key
}
