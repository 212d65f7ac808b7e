package problem

import (
	"encoding/binary"

	"github.com/muster/muster/internal/ledger"
)

// This file asks devices and volumes together. Both depend on which pods share a node, and both
// can tie one node to another.

// A Sharing is some shapes that have one claim, so that all their pods are in one of its regions.
type Sharing struct {
	Users   ShapeSet
	Regions func() [][]ledger.Slot
}

// Patterned reports whether MostBeside can ever be less than it is given.
func (p *Problem) Patterned() bool { return p.Devices != nil || p.Volumes != nil }

// MostBeside returns how many more pods of a shape, up to most, the devices and volumes of a node
// serve beside a pattern that it holds, which may be nil.
func (p *Problem) MostBeside(slot ledger.Slot, pattern []int, shape, most int) int {
	s := &p.Shapes[shape]
	if s.mounting && most > 0 {
		most, _ = p.Volumes.most(slot, pattern, shape, most)
	}
	if s.claiming && most > 0 {
		most = p.Devices.Most(slot, pattern, shape, most)
	}
	return most
}

// KindOf returns a number that is equal only for nodes that answer MostBeside alike.
func (p *Problem) KindOf(slot ledger.Slot) (kind int) {
	if p.Devices != nil {
		kind = p.Devices.KindOf(slot)
	}
	if p.Volumes == nil {
		return kind
	}
	key := p.Volumes.appendKind(binary.AppendVarint(nil, int64(kind)), slot)
	if p.Volumes.kinds == nil {
		p.Volumes.kinds = map[string]int{}
	}
	if _, ok := p.Volumes.kinds[string(key)]; !ok {
		p.Volumes.kinds[string(key)] = len(p.Volumes.kinds)
	}
	return p.Volumes.kinds[string(key)]
}

// Served reports whether the claims of the placement, of both sorts, are known to be met.
func (p *Problem) Served() bool {
	return (!p.Volumes.Tied() || p.Volumes.servePlacement() == nil) && p.Ties.Served()
}

// Admits is Served with one more pod.
func (p *Problem) Admits(shape int, slot ledger.Slot) bool {
	return (!p.Volumes.Tied() || p.Volumes.servePlacement(Assignment{shape, slot, 1}) == nil) && p.Ties.Admits(shape, slot)
}
