package allocate

import (
	"slices"

	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
)

// A node's state is a number for all that the compiled claims and the default
// preference can see of its devices, device by device but without their names. Nodes
// in one state get the same answers and the same picks from any step but the search,
// on any snapshot, so those are kept in an almanac whose subject is the claims.
//
// A Kind is coarser, as it reorders devices and leaves out the preference, but takes
// as long to find as an answer. A state is read off a tag while the node's devices
// stay as they are, and takes a few words for each pool when they change.

// stateless is the state of a node of which nothing is kept. Which nodes those are
// does not depend on what the almanac has.
const stateless = 0

// largestPool is the number of devices past which a pool makes its nodes stateless.
// Its state is long to write, and changes with every pod on any of them.
const largestPool = 256

// An almanac has room for this many bytes, and so many more for each node.
const (
	almanacBytes        = 1 << 20
	almanacBytesPerNode = 1 << 10
)

// A reader finds the states of nodes.
type reader struct {
	almanac *inventory.Almanac // nil until it is opened, and if there is none
	opened  bool
	// ownPoolsOnly is set if nodes reach only the pools that name them.
	ownPoolsOnly bool

	stateText, layoutText key // scratch
}

// open reports whether the allocator has an almanac.
func (a *Allocator) open() bool {
	if !a.opened {
		a.opened, a.almanac, a.ownPoolsOnly = true, a.findAlmanac(), !a.pools.HasWide()
	}
	return a.almanac != nil
}

func (a *Allocator) findAlmanac() *inventory.Almanac {
	if !a.options.Recurring || a.options.Delegate != nil {
		return nil
	}
	var subject key
	for _, c := range a.claims {
		subject = a.AppendKey(subject, c)
		for _, r := range c.spec.Requests {
			subject = subject.text(r.Name) // explanations have them
		}
	}
	return a.pools.Almanac(subject, almanacBytes+almanacBytesPerNode*a.store.Slots())
}

// stateOf returns the state of a node.
func (a *Allocator) stateOf(slot ledger.Slot) int32 {
	if !a.open() {
		return stateless
	}
	seat := a.plainSeat(slot)
	if seat == nil {
		at := a.site(slot)
		if !at.read {
			at.state, at.read = a.stateOfShelves(at.shelves), true
		}
		return at.state
	}
	state, ok := seat.Tags.Get(a.almanac)
	if !ok {
		var few [4]shelf
		shelves := few[:0]
		for _, pool := range seat.Stocks {
			shelves = append(shelves, shelf{stock: pool})
		}
		state = a.stateOfShelves(shelves)
		seat.Tags.Set(a.almanac, state)
	}
	return state
}

// plainSeat returns the seat of a node that reaches all of its pools and no other, or
// nil. Such a node needs no site, and its state does not depend on its labels.
func (a *Allocator) plainSeat(slot ledger.Slot) *seat {
	if seat := a.pools.SeatOf(int(slot)); a.ownPoolsOnly && seat != nil && seat.Whole {
		return seat
	}
	return nil
}

// stateOfShelves takes a nil reach for a whole pool.
func (a *Allocator) stateOfShelves(shelves []shelf) int32 {
	a.stateText = append(a.stateText[:0], aState)
	for _, sh := range shelves {
		layout, ok := sh.Tags.Get(a.almanac)
		if !ok {
			layout = a.layoutOf(sh.stock)
			sh.Tags.Set(a.almanac, layout)
		}
		if layout == stateless {
			return stateless
		}
		a.stateText = a.stateText.number(int(layout)).set(sh.reach).set(sh.Used).set(sh.Free).amounts(sh.Left...)
	}
	return a.almanac.Number(a.stateText)
}

// The first byte of each text in an almanac keeps the sorts of text apart.
const (
	aState byte = iota
	aLayout
	aCount
	aChoice
	aReason
)

// layoutOf numbers the part of a state that only a new slice changes. It is stateless
// if a selector fails, which is an error only for some questions.
func (a *Allocator) layoutOf(pool *stock) int32 {
	if pool.Flaw != "" || len(pool.Devices) > largestPool {
		return stateless
	}
	text := append(a.layoutText[:0], aLayout).number(len(pool.Devices)).set(pool.Shareable).set(pool.Delayed).number(len(pool.Limits))
	for _, limit := range pool.Limits {
		text = text.text(limit.Name).amounts(limit.Value)
	}
	for i := 0; len(pool.Limits) > 0 && i < len(pool.Devices); i++ {
		d := &pool.Devices[i]
		text = text.number(d.Cell).number(d.First).number(d.End).number(len(d.Draws))
		for _, draw := range d.Draws {
			text = text.number(draw.Limit).amounts(draw.Amount)
		}
	}
	for _, k := range a.asks {
		var err error
		if text, err = a.appendSuited(text, k, pool); err != nil {
			return stateless
		}
	}
	for _, attribute := range a.attributes {
		text = text.text(a.columns.of(pool, attribute).Key)
	}
	if !slices.Contains(a.attributes, PCIeRoot) {
		text = text.text(a.columns.of(pool, PCIeRoot).Key)
	}
	a.layoutText = text
	return a.almanac.Number(text)
}

// appendSuited appends how each device of a pool suits an ask, in use or not.
func (j *judge) appendSuited(text key, k *ask, pool *stock) (key, error) {
	var words [largestPool / 64]uint64
	among := set(words[:len(pool.Free)])
	for i := range pool.Devices {
		among.Add(i)
	}
	if err := j.selected(k, pool, among); err != nil {
		return nil, err
	}
	text = text.set(among)
	j.largeEnough(k, pool, among)
	text = text.set(among)
	for i := range among.And(pool.Shareable) {
		share, _ := j.share(k, pool, i)
		text = text.amounts(share...)
	}
	for i := range among.And(pool.Tainted) {
		if !k.tolerates(pool.Devices[i].Source) {
			among.Remove(i)
		}
	}
	return text.set(among), nil
}
