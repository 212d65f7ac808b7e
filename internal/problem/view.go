package problem

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A View is a node as the placement leaves it, perhaps with one more pod. It is
// valid until the next call of Views, or the next step.
type View struct{ side *side }

// A side is what lies behind a View.
type side struct {
	p         *Problem
	slot      ledger.Slot
	extra     int // the shape of one more pod, or noShape
	resources ledger.NodeView[snapshot.Node]
	// Devices are worked out only if they are asked for, and then once.
	foreseen bool
	outlook  allocate.NodeDevices
}

const noShape = -1

// A viewer is the memory of the latest views.
type viewer struct {
	before, after side
	amounts       []int64
	wants         []allocate.Want
	// reader reads devices for a problem that needs none.
	reader *allocate.Allocator
}

// Views returns a node before and after it takes one more pod of a shape, in time
// that does not depend on its devices.
func (p *Problem) Views(shape int, slot ledger.Slot) (before, after View) {
	v, taken := &p.viewer, p.Taken(slot)
	v.amounts = append(v.amounts[:0], p.Shapes[shape].Requests...)
	for r, amount := range taken.Amounts {
		v.amounts[r] += amount
	}
	before = v.before.show(p, slot, noShape, taken)
	after = v.after.show(p, slot, shape, ledger.Taken{Resources: p.Resources, Amounts: v.amounts})
	return before, after
}

func (s *side) show(p *Problem, slot ledger.Slot, extra int, taken ledger.Taken) View {
	s.p, s.slot, s.extra, s.foreseen = p, slot, extra, false
	s.resources = ledger.View(p.Table, p.Node(slot), slot, taken)
	return View{s}
}

// Resources returns all of the view but its devices.
func (v View) Resources() ledger.NodeView[snapshot.Node] {
	if v.side == nil { // the zero View is a node that has nothing
		return ledger.View(new(ledger.Table), new(snapshot.Node), 0, ledger.Taken{})
	}
	return v.side.resources
}

// Devices returns those that the node reaches, less what the allocator would give
// to its pods if no other node took anything.
func (v View) Devices() []allocate.DeviceState {
	s := v.side
	if s == nil {
		return nil
	}
	if !s.foreseen {
		s.foresee()
	}
	return s.outlook.Devices
}

func (s *side) foresee() budget.Answer {
	s.foreseen = true
	wants, ok := s.p.wantsOn(s.slot, s.extra)
	if answer := s.p.allocator().Preview(&s.outlook, s.slot, wants); ok {
		return answer
	}
	return budget.No
}

// Preview is Views for an untouched node that Welcomes the shape, and also reports
// whether the pod fits. It learns that by choosing the devices, so for a caller
// that will read them the allocator is asked once and not twice.
func (p *Problem) Preview(shape int, slot ledger.Slot) (before, after View, fits bool) {
	s := &p.Shapes[shape]
	if slices.ContainsFunc(s.needs, func(n need) bool { return n.column.Free(slot) < n.amount }) {
		return before, after, false
	}
	if before, after = p.Views(shape, slot); !s.claiming {
		return before, after, true
	}
	if n, _ := p.Devices.counted(slot, nil, shape, 1); n == 0 {
		return before, after, false
	}
	answer := after.side.foresee()
	// Capacity records the doubt, if it cannot settle the matter either.
	return before, after, answer == budget.Yes || answer == budget.Unknown && p.Capacity(shape, slot, 1) > 0
}

func (p *Problem) allocator() *allocate.Allocator {
	if p.Devices != nil {
		return p.Devices.Allocator
	}
	if p.viewer.reader == nil {
		// It is asked about no claim, so it needs no steps.
		p.viewer.reader = allocate.New(p.snap, budget.New(context.Background(), 0), allocate.Options{Holds: p.heldDevices()})
	}
	return p.viewer.reader
}

// wantsOn returns the claims of a node's pods, and of one more unless that is
// noShape. It returns false if no devices could meet them.
func (p *Problem) wantsOn(slot ledger.Slot, extra int) ([]allocate.Want, bool) {
	d := p.Devices
	if d == nil {
		return nil, true
	}
	if ok := d.ask(slot, p.Pattern(slot), extra, false); !ok || len(d.loads)+len(d.each) == 0 {
		return nil, ok
	}
	wants, here := p.viewer.wants[:0], []ledger.Slot{slot}
	for _, load := range d.loads {
		for range load.Count {
			wants = append(wants, allocate.Want{Claim: load.Claim, Nodes: here})
		}
	}
	for _, claim := range d.each {
		wants = append(wants, allocate.Want{Claim: claim, Nodes: here})
	}
	p.viewer.wants = wants
	return wants, true
}

// Stocks returns the state of a node's own devices.
func (p *Problem) Stocks(slot ledger.Slot) allocate.Pools { return p.allocator().Pools(slot) }

// Appetite returns a key for what a pod of the shape takes. In any problem with the
// same allocator, shapes with equal keys have the same room and the same Views on
// untouched nodes that agree in Node, free resources and Stocks. It returns false
// if other nodes or pods have a say in that.
func (p *Problem) Appetite(shape int) (key []byte, ok bool) {
	d := p.Devices
	if !p.allocator().NodeLocal() || d != nil && d.Tied {
		return nil, false
	}
	key = appendAmounts(key, p.Resources, p.Shapes[shape].Requests)
	if d == nil {
		return key, true
	}
	own := &d.shapes[shape]
	key = binary.AppendVarint(appendAmounts(key, d.backed, own.amounts), int64(len(own.uses)))
	for _, use := range own.uses {
		key = d.AppendKey(key, use.Claim)
	}
	for mask := range uint(1) << len(d.backed) {
		if claim := own.extended[mask]; claim != nil {
			key = d.AppendKey(binary.AppendUvarint(key, uint64(mask)), claim)
		}
	}
	return key, true
}

func appendAmounts(key []byte, resources []*ledger.Resource, amounts []int64) []byte {
	key = binary.AppendVarint(key, int64(len(amounts)))
	for r, amount := range amounts {
		name := resources[r].Name()
		key = append(binary.AppendVarint(binary.AppendVarint(key, amount), int64(len(name))), name...)
	}
	return key
}

// Welcomes reports whether a node passes those rules of Capacity that are not about
// room or devices.
func (p *Problem) Welcomes(shape int, slot ledger.Slot) bool {
	s := &p.Shapes[shape]
	return (!s.Restricted || p.admits(s, slot)) && !slices.ContainsFunc(s.nodeRules, func(e *Exclusion) bool { return !e.allows(shape, slot) })
}
