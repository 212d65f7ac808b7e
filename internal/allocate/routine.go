package allocate

import (
	"bytes"
	"slices"

	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
)

// The routine questions about one node, those that need no search, are answered once
// for each state: how many pods fit (bracket.go), which devices they get (pattern.go)
// and why one does not (Reason). BenchmarkChangingDevices shows the gain.
//
// What the almanac happens to have changes no answer and no count of steps. An answer
// that is missing is worked out first in a hurry, which spends nothing and leaves no
// trace, and all that follows depends on the answer alone.

// A pace says whether a question may go on to the search.
type pace uint8

const (
	thorough pace = iota
	hurried
	thwarted // hurried, and it came to the search
)

// mayNotSearch reports whether the question is hurried, and notes that it came this far.
func (a *Allocator) mayNotSearch() bool {
	if a.pace != thorough {
		a.pace = thwarted
	}
	return a.pace != thorough
}

// hard is the answer to a question that needs the search or meets an error.
type hard struct{}

// inAHurry works out an answer, or hard, and records it with its size in bytes.
func (a *Allocator) inAHurry(e inventory.Entry, work func() (answer any, bytes int)) any {
	a.pace = hurried
	answer, size := work()
	if a.pace == thwarted || a.err != nil {
		answer, size = hard{}, 0
	}
	if a.pace, a.err = thorough, nil; a.meter.Err() == nil { // or else it may have been cut short
		a.almanac.Record(e, answer, size)
	}
	return answer
}

// A query is the claims of a question about one node, as Capacity takes them.
type query struct {
	text   key
	number int32 // in the almanac
	base   []Load
	each   []*Claim
}

// A routine has what an allocator keeps beside its almanac.
type routine struct {
	pace    pace
	queries map[string]*query
	latest  [aReason + 1]*query // of each sort, since most questions repeat the last
	written key                 // scratch
	glances bySlot[glance]
	// shown has the counts that were found to fit, for which no proof is kept yet.
	shown []showing
}

func (a *Allocator) query(sort byte, base []Load, each []*Claim) *query {
	text := append(a.written[:0], sort).number(len(base))
	for _, load := range base {
		text = text.number(load.Claim.id).number(load.Count)
	}
	for _, claim := range each {
		text = text.number(claim.id)
	}
	a.written = text
	if q := a.latest[sort]; q != nil && bytes.Equal(q.text, text) {
		return q
	}
	q := a.queries[string(text)]
	if q == nil {
		if q = (&query{slices.Clone(text), a.almanac.Number(text), slices.Clone(base), slices.Clone(each)}); a.queries == nil {
			a.queries = map[string]*query{}
		}
		a.queries[string(text)] = q
	}
	a.latest[sort] = q
	return q
}

// Reason is Explain as a clause.
func (a *Allocator) Reason(slot ledger.Slot, base []Load, each []*Claim) string {
	if state := a.stateOf(slot); state != stateless && a.err == nil {
		e := inventory.Entry{State: state, Question: a.query(aReason, base, each).number}
		answer := a.almanac.Answer(e)
		if answer == nil {
			answer = a.inAHurry(e, func() (any, int) {
				text := a.explain(slices.Clone(a.accuseAll(a.site(slot), base, each))).String()
				return text, len(text)
			})
		}
		if text, ok := answer.(string); ok {
			return text
		}
	}
	return a.Explain(slot, base, each).String()
}
