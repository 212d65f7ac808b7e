package problem

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// RuleDevice is that a pod's claims can be allocated.
const RuleDevice Rule = "device"

// Devices puts the claims of a problem's shapes to an allocator. Searches setLoads it
// what one node holds, as if no other took anything. That is exact unless claims
// tie nodes together, and then Ties has the last word.
type Devices struct {
	*allocate.Allocator
	// Shared are the claims that several pods have and that need devices.
	Shared []*SharedClaim

	table  *ledger.Table
	shapes []shapeDevices
	// backed are the resources that a class serves on nodes which have none.
	backed []*ledger.Resource

	loads []allocate.Load // scratch
	each  []*allocate.Claim
	kinds map[string]int
}

// A SharedClaim is allocated once, for the pods of Users.
type SharedClaim struct {
	*allocate.Claim
	Users   ShapeSet
	relaxed *allocate.Claim
	name    string
}

type shapeDevices struct {
	uses []claimUse
	// amounts is by backed resource, and portioned has a bit for each that can take
	// devices. extended is the claim on a node that lacks the resources of a part of
	// that mask, or nil if it would be too large.
	amounts      []int64
	portioned    uint
	extended     map[uint]*allocate.Claim
	extendedTied bool
}

type claimUse struct {
	*allocate.Claim
	entry, group string
	shared       *SharedClaim // nil if each pod has its own
	tied         bool
}

// AdoptTies makes HoldsLocally also pass over the claims that are tied in other, which
// is for the same shapes. A claim is local while the far devices that would suit it are
// in use, so ties must be taken from a snapshot where all that can come free is.
func (d *Devices) AdoptTies(other *Devices) {
	for i := range d.shapes {
		s, theirs := &d.shapes[i], &other.shapes[i]
		s.extendedTied = s.extendedTied || theirs.extendedTied
		for j := range s.uses {
			s.uses[j].tied = s.uses[j].tied || theirs.uses[j].tied
		}
	}
}

// extendedOn returns the claim that serves a shape's extended resources on a node,
// which is nil if it needs none. It returns false if none can.
func (d *Devices) extendedOn(shape int, slot ledger.Slot) (*allocate.Claim, bool) {
	s := &d.shapes[shape]
	mask := s.portioned
	for i, resource := range d.backed {
		if resource.Allocatable(slot) > 0 {
			mask &^= 1 << i
		}
	}
	if mask == 0 {
		return nil, true
	}
	return s.extended[mask], s.extended[mask] != nil
}

// Most returns how many more pods of a shape, up to most, the devices of a node
// serve beside those of a pattern, which may be nil.
func (d *Devices) Most(slot ledger.Slot, pattern []int, shape, most int) int {
	most, _ = d.counted(slot, pattern, shape, most)
	if most == 0 {
		return 0
	}
	possible := d.setLoads(slot, pattern, shape, false)
	switch {
	case !possible:
		return 0
	case len(d.loads)+len(d.each) == 0:
		return most
	default:
		return d.Capacity(slot, d.loads, d.each, most)
	}
}

// HoldsLocally reports whether a node serves a pattern, going only by the claims
// that no other node can affect.
func (d *Devices) HoldsLocally(slot ledger.Slot, pattern []int) bool {
	others := slices.Clone(pattern)
	for shape, n := range pattern {
		others[shape] = 0
		if fit, _ := d.counted(slot, others, shape, n); fit < n {
			return false
		}
		others[shape] = n
	}
	return d.setLoads(slot, pattern, -1, true) && (len(d.loads) == 0 || d.Capacity(slot, d.loads, nil, 1) > 0)
}

// counted is Most for the backed resources that are room on this node. It also
// names the one that allows the fewest.
func (d *Devices) counted(slot ledger.Slot, pattern []int, shape, most int) (n int, short string) {
	for i, resource := range d.backed {
		amount := d.shapes[shape].amounts[i]
		if amount == 0 || resource.Allocatable(slot) == 0 {
			continue
		}
		free := resource.Free(slot)
		for other, pods := range pattern {
			if taken := d.shapes[other].amounts[i]; taken > 0 {
				free -= min(int64(pods), free/taken+1) * taken
				free = max(free, 0)
			}
		}
		if fit := free / amount; fit < int64(most) {
			most, short = int(fit), resource.Name()
		}
	}
	return most, short
}

// setLoads sets loads to the claims of a pattern, and each to those of one more pod of a
// shape, unless that is negative. It returns false if some cannot be met there.
func (d *Devices) setLoads(slot ledger.Slot, pattern []int, shape int, onlyLocal bool) bool {
	d.loads, d.each = d.loads[:0], d.each[:0]
	for i := range d.shapes {
		var pods int
		if pattern != nil {
			pods = pattern[i]
		}
		if pods == 0 && i != shape {
			continue
		}
		extended, ok := d.extendedOn(i, slot)
		if !ok {
			return false
		}
		if extended != nil && (!onlyLocal || !d.shapes[i].extendedTied) {
			d.addLoad(extended, pods, i == shape)
		}
		for _, use := range d.shapes[i].uses {
			switch {
			case onlyLocal && use.tied:
			case use.shared == nil:
				d.addLoad(use.Claim, pods, i == shape)
			case !slices.Contains(d.loads, allocate.Load{Claim: use.shared.relaxed, Count: 1}):
				d.addLoad(use.shared.relaxed, 1, false)
			}
		}
	}
	return true
}

func (d *Devices) addLoad(c *allocate.Claim, pods int, more bool) {
	if pods > 0 {
		d.loads = append(d.loads, allocate.Load{Claim: c, Count: pods})
	}
	if more {
		d.each = append(d.each, c)
	}
}

// KindOf returns a number that is equal only for nodes that answer Most alike.
func (d *Devices) KindOf(slot ledger.Slot) int {
	if len(d.backed) == 0 {
		return d.Class(slot)
	}
	key := binary.AppendVarint(nil, int64(d.Class(slot)))
	for _, resource := range d.backed {
		key = binary.AppendVarint(binary.AppendVarint(key, min(resource.Allocatable(slot), 1)), resource.Free(slot))
	}
	if d.kinds == nil {
		d.kinds = map[string]int{}
	}
	if _, ok := d.kinds[string(key)]; !ok {
		d.kinds[string(key)] = len(d.kinds)
	}
	return d.kinds[string(key)]
}

// obstacle returns why the devices of a node serve no more pods of a shape.
func (d *Devices) obstacle(slot ledger.Slot, pattern []int, shape int) (Reason, bool) {
	if n, short := d.counted(slot, pattern, shape, 1); n == 0 {
		return Reason{RuleResource, short}, true
	}
	possible := d.setLoads(slot, pattern, shape, false)
	switch {
	case !possible:
		return Reason{RuleDevice, fmt.Sprintf("its extended resources come to more than %d devices", snapshot.MaxClaimDevices)}, true
	case len(d.loads)+len(d.each) > 0 && d.Capacity(slot, d.loads, d.each, 1) == 0:
		return Reason{RuleDevice, d.Reason(slot, d.loads, d.each)}, true
	default:
		return Reason{}, false
	}
}

// Sure reports whether every refusal so far was proved.
func (d *Devices) Sure() bool { return d == nil || !d.Unproved() }

// Failure returns the first error of a selector or a claim.
func (d *Devices) Failure() error {
	if d == nil {
		return nil
	}
	return d.Err()
}
