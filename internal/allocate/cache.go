package allocate

import (
	"bytes"
	"slices"

	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
)

// An answerCache answers the questions about one node that need no search, once for each
// state: how many pods fit (cache_counts.go), which devices they get (cache_picks.go) and
// why one does not. BenchmarkChangingDevices shows the gain.
//
// What it happens to have changes no answer and no count of steps. An answer that is
// missing is worked out by a solver that may not search, and all that follows depends
// on the answer alone.
type answerCache struct {
	states    stateReader
	solver    *solver
	explainer explainer
	solutions *solutionStore
	// keepsPicks is not set with the caller's preference, which can read what a state leaves out.
	keepsPicks bool

	queries map[string]*query
	latest  [reasonText + 1]*query // of each kind, since most questions repeat the last
	text    key                    // scratch
	counts  bySlot[latestCount]
}

// A query is the claims of a question about one node, as Capacity takes them.
type query struct {
	text   key
	number int32 // in the cache
	base   []Load
	each   []*Claim
	// smallest is the size of the smallest request. With fewer free devices than that a node
	// serves none of them, whatever the selectors say.
	smallest int32
}

func (c *answerCache) query(kind byte, base []Load, each []*Claim) *query {
	text := append(c.text[:0], kind).loads(base, each)
	c.text = text
	if q := c.latest[kind]; q != nil && bytes.Equal(q.text, text) {
		return q
	}
	q := c.queries[string(text)]
	if q == nil {
		q = &query{slices.Clone(text), c.states.answers.Number(text), slices.Clone(base), slices.Clone(each), smallestRequest(base, each)}
		c.queries = put(c.queries, string(text), q)
	}
	c.latest[kind] = q
	return q
}

func smallestRequest(base []Load, each []*Claim) int32 {
	smallest := many
	add := func(claim *Claim) {
		for _, options := range claim.requests {
			smallest = min(smallest, leastFree(options))
		}
	}
	for _, load := range base {
		if load.Count > 0 {
			add(load.Claim)
		}
	}
	for _, claim := range each {
		add(claim)
	}
	if smallest == many {
		return 0
	}
	return int32(smallest)
}

// tooFewFree reports whether a node is known, without a look at its pools, to serve no
// request of a query.
func (c *answerCache) tooFewFree(slot ledger.Slot, q *query) bool {
	own := c.states.locator.ownPoolsOnly(slot)
	return own != nil && own.Free < q.smallest
}

// needsSolver is the answer to a question that needs the search or meets an error.
type needsSolver struct{}

// answer returns what is kept for a node. If there is nothing it calls work, which also says
// how many bytes its answer takes.
func (c *answerCache) answer(slot ledger.Slot, q *query, work func(*location) (answer any, bytes int)) any {
	e := inventory.Entry{State: c.states.of(slot), Question: q.number}
	if e.State == stateless {
		return needsSolver{}
	}
	if answer := c.states.answers.Answer(e); answer != nil {
		return answer
	}
	answer, size := work(c.states.locator.ofNode(slot))
	if c.solver.stopped || c.solver.err != nil {
		answer, size = needsSolver{}, 0
		c.solver.stopped, c.solver.err = false, nil
	}
	if c.solver.meter.Err() == nil { // or else it may have been cut short
		c.states.answers.Record(e, answer, size)
	}
	return answer
}

// reason is [Allocator.Reason], if that needs no search.
func (c *answerCache) reason(slot ledger.Slot, base []Load, each []*Claim) (text string, ok bool) {
	if !c.states.open() {
		return "", false
	}
	q := c.query(reasonText, base, each)
	text, ok = c.answer(slot, q, func(at *location) (any, int) {
		var found Conflict
		if c.tooFewFree(slot, q) { // all such nodes blame the same request
			found = c.explainer.onNodeOfClass(at, 0, base, each)
		} else {
			found = c.explainer.onNode(at, base, each).Conflict
		}
		text := found.String()
		return text, len(text)
	}).(string)
	return text, ok
}
