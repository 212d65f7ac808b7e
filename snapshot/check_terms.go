package snapshot

import "github.com/muster/muster/internal/ledger"

// A termCache has the checker's state for each distinct term of a plan's pods. Those mostly
// share their constraints, so a term is seldom read again.
type termCache[T any] struct {
	byID    map[string]*T
	byPlace map[termPlace]*T
}

// A termPlace is where a term stands in some constraints.
type termPlace struct {
	constraints *Constraints
	kind        ledger.TermKind
	index       int
}

// of returns the state for term i of a pod, which create makes if no equal term has one.
func (c *termCache[T]) of(pod *Pod, kind ledger.TermKind, i int, create func(term) *T) *T {
	place := termPlace{pod.Constraints, kind, i}
	if state := c.byPlace[place]; state != nil {
		return state
	}
	t := indexer{}.Term(pod, kind, i)
	state := c.byID[t.ID]
	if state == nil {
		state = create(t)
		c.byID = with(c.byID, t.ID, state)
	}
	c.byPlace = with(c.byPlace, place, state)
	return state
}
