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
type View struct{ state *viewState }

// A viewState is what lies behind a View.
type viewState struct {
	viewer    *Viewer
	slot      ledger.Slot
	extra     int // the shape of one more pod, or noShape
	resources ledger.NodeView[snapshot.Node]
	// Devices are worked out only if they are asked for, and then once.
	hasDevices bool
	devices    allocate.NodeDevices
}

const noShape = -1

// A Viewer shows nodes to a scorer. It has the memory of the latest views.
type Viewer struct {
	p             *Problem
	before, after viewState
	amounts       []int64
	wants         []allocate.Want
	// reader reads devices for a problem that needs none.
	reader *allocate.Allocator
}

// Viewer returns that of p.
func (p *Problem) Viewer() *Viewer {
	if p.viewer == nil {
		p.viewer = &Viewer{p: p}
	}
	return p.viewer
}

// Views returns a node before and after it takes one more pod of a shape, in time
// that does not depend on its devices.
func (v *Viewer) Views(shape int, slot ledger.Slot) (before, after View) {
	p := v.p
	taken := p.Taken(slot)
	v.amounts = append(v.amounts[:0], p.Shapes[shape].Requests...)
	for r, amount := range taken.Amounts {
		v.amounts[r] += amount
	}
	before = v.show(&v.before, slot, noShape, taken)
	after = v.show(&v.after, slot, shape, ledger.Taken{Resources: p.Resources, Amounts: v.amounts})
	return before, after
}

func (v *Viewer) show(s *viewState, slot ledger.Slot, extra int, taken ledger.Taken) View {
	s.viewer, s.slot, s.extra, s.hasDevices = v, slot, extra, false
	s.resources = ledger.View(v.p.Table, v.p.Node(slot), slot, taken)
	return View{s}
}

// Resources returns all of the view but its devices.
func (v View) Resources() ledger.NodeView[snapshot.Node] {
	if v.state == nil { // the zero View is a node that has nothing
		return ledger.View(new(ledger.Table), new(snapshot.Node), 0, ledger.Taken{})
	}
	return v.state.resources
}

// Devices returns those that the node reaches, less what the allocator would give
// to its pods if no other node took anything.
func (v View) Devices() []allocate.DeviceState {
	s := v.state
	if s == nil {
		return nil
	}
	if !s.hasDevices {
		s.findDevices()
	}
	return s.devices.Devices
}

func (s *viewState) findDevices() budget.Answer {
	s.hasDevices = true
	wants, ok := s.viewer.wantsOn(s.slot, s.extra)
	answer := s.viewer.allocator().Preview(&s.devices, s.slot, wants)
	if ok {
		return answer
	}
	return budget.No
}

// Preview is Views for an untouched node that is Eligible, and also reports
// whether the pod fits. It learns that by choosing the devices, so for a caller
// that will read them the allocator is asked once and not twice.
func (v *Viewer) Preview(shape int, slot ledger.Slot) (before, after View, fits bool) {
	s := &v.p.Shapes[shape]
	if slices.ContainsFunc(s.needs, func(n need) bool { return n.column.Free(slot) < n.amount }) {
		return before, after, false
	}
	before, after = v.Views(shape, slot)
	if !s.claiming {
		return before, after, true
	}
	if n, _ := v.p.Devices.counted(slot, nil, shape, 1); n == 0 {
		return before, after, false
	}
	answer := after.state.findDevices()
	// Capacity records the doubt, if it cannot settle the matter either.
	return before, after, answer == budget.Yes || answer == budget.Unknown && v.p.Capacity(shape, slot, 1) > 0
}

func (v *Viewer) allocator() *allocate.Allocator {
	if v.p.Devices != nil {
		return v.p.Devices.Allocator
	}
	if v.reader == nil {
		// It is asked about no claim, so it needs no steps.
		v.reader = allocate.New(v.p.snap, budget.New(context.Background(), 0), allocate.Options{Holds: heldDevices(v.p.nominees)})
	}
	return v.reader
}

// wantsOn returns the claims of a node's pods, and of one more unless that is
// noShape. It returns false if no devices could meet them.
func (v *Viewer) wantsOn(slot ledger.Slot, extra int) ([]allocate.Want, bool) {
	d := v.p.Devices
	if d == nil {
		return nil, true
	}
	ok := d.setLoads(slot, v.p.Pattern(slot), extra, false)
	if !ok || len(d.loads)+len(d.each) == 0 {
		return nil, ok
	}
	wants, here := v.wants[:0], []ledger.Slot{slot}
	for _, load := range d.loads {
		for range load.Count {
			wants = append(wants, allocate.Want{Claim: load.Claim, Nodes: here})
		}
	}
	for _, claim := range d.each {
		wants = append(wants, allocate.Want{Claim: claim, Nodes: here})
	}
	v.wants = wants
	return wants, true
}

// DemandKey returns a key for what a pod of the shape takes. In any problem with the
// same allocator, shapes with equal keys have the same room and the same Views on
// untouched nodes that agree in Node, free resources and devices. It returns false
// if other nodes or pods have a say in that.
func (v *Viewer) DemandKey(shape int) (key []byte, ok bool) {
	d := v.p.Devices
	if !v.allocator().NodeLocal() || v.p.Ties != nil {
		return nil, false
	}
	key = appendAmounts(key, v.p.Resources, v.p.Shapes[shape].Requests)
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
