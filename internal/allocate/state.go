package allocate

import (
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
)

// A stateReader finds the states of nodes.
//
// A node's state is a number for all that the compiled claims and the default
// preference can see of its devices, device by device but without their names. Two nodes
// with eight H100s, of which the first three are in use, are in one state. Such nodes
// get the same answers and the same picks from any step but the search, on any snapshot.
//
// A Class is coarser, as it reorders devices and leaves out the preference, but takes
// as long to find as an answer. A state is read off a tag while the node's devices
// stay as they are, and takes a few words for each pool when they change.
type stateReader struct {
	compiler *compiler
	locator  *locator
	// enabled is set if answers is still to be looked for.
	enabled bool
	// answers numbers the states. Its subject is the compiled claims.
	answers *inventory.AnswerCache

	state, layout key // scratch
}

// stateless is the state of a node of which nothing is kept. Which nodes those are
// does not depend on what the cache has.
const stateless = 0

// largestPool is the number of devices past which a pool makes its nodes stateless.
// Its state is long to write, and changes with every pod on any of them.
const largestPool = 256

// The first byte of each text in a cache keeps the kinds of text apart.
const (
	stateText byte = iota
	layoutText
	countText
	picksText
	reasonText
)

// open reports whether there is a cache. All claims must have been compiled.
func (r *stateReader) open() bool {
	if r.enabled {
		r.enabled, r.answers = false, r.locator.inventory.AnswerCache(r.compiler.subject())
	}
	return r.answers != nil
}

// of returns the state of a node.
func (r *stateReader) of(slot ledger.Slot) int32 {
	if !r.open() {
		return stateless
	}
	own := r.locator.ownPoolsOnly(slot)
	if own == nil {
		at := r.locator.ofNode(slot)
		if !at.hasState {
			at.state, at.hasState = r.ofPools(at.pools), true
		}
		return at.state
	}
	state, ok := own.Tags.Get(r.answers)
	if !ok {
		pools := make([]reachedPool, 0, 4)
		for _, pool := range own.Pools {
			pools = append(pools, reachedPool{poolState: pool})
		}
		state = r.ofPools(pools)
		own.Tags.Set(r.answers, state)
	}
	return state
}

// ofPools takes a nil reach for a whole pool.
func (r *stateReader) ofPools(pools []reachedPool) int32 {
	r.state = append(r.state[:0], stateText)
	text := r.state
	for _, pool := range pools {
		layout, ok := pool.Tags.Get(r.answers)
		if !ok {
			layout = r.layoutOf(pool.poolState)
			pool.Tags.Set(r.answers, layout)
		}
		if layout == stateless {
			return stateless
		}
		text = text.number(int(layout)).set(pool.reach).set(pool.Used).set(pool.Free).amounts(pool.Left...)
	}
	r.state = text
	return r.answers.Number(text)
}

// layoutOf numbers the part of a state that only a new slice changes. It is stateless
// if a selector fails, which is an error only for some questions.
func (r *stateReader) layoutOf(pool *poolState) int32 {
	if pool.Flaw != "" || len(pool.Devices) > largestPool {
		return stateless
	}
	text := append(r.layout[:0], layoutText).number(len(pool.Devices)).set(pool.Shareable).set(pool.Delayed).number(len(pool.Limits))
	for _, limit := range pool.Limits {
		text = text.text(limit.Name).amounts(limit.Value)
	}
	for i := 0; len(pool.Limits) > 0 && i < len(pool.Devices); i++ {
		d := &pool.Devices[i]
		text = text.number(d.CounterGroup).number(d.First).number(d.End).number(len(d.Draws))
		for _, draw := range d.Draws {
			text = text.number(draw.Limit).amounts(draw.Amount)
		}
	}
	for _, request := range r.compiler.deviceRequests {
		var err error
		text, err = request.appendSuited(text, pool)
		if err != nil {
			return stateless
		}
	}
	roots := r.compiler.pcieRoot()
	for _, a := range r.compiler.attributes {
		if a != roots {
			text = text.text(a.of(pool).Key)
		}
	}
	r.layout = text.text(roots.of(pool).Key)
	return r.answers.Number(r.layout)
}

// appendSuited appends how each device of a pool suits r, in use or not.
func (r *deviceRequest) appendSuited(text key, pool *poolState) (key, error) {
	r.among = append(r.among[:0], pool.All...)
	among := r.among
	if err := r.keepSelected(pool, among); err != nil {
		return nil, err
	}
	text = text.set(among)
	r.keepLargeEnough(pool, among)
	text = text.set(among)
	for i := range among.And(pool.Shareable) {
		share, _ := r.share(pool, i)
		text = text.amounts(share...)
	}
	r.keepTolerated(pool, among)
	return text.set(among), nil
}
