package inventory

import (
	"maps"
	"slices"
	"sync/atomic"
)

// memoSize bounds the memory and the time of a memo. It is the most selectors
// that one request and its class can have.
const memoSize = 64

// A memo keeps the latest few values by name, for any number of goroutines. A
// race can lose a value, which is then worked out again.
type memo[V any] struct {
	latest atomic.Pointer[memoEntry[V]]
}

// A memoEntry is never modified.
type memoEntry[V any] struct {
	name  string
	value *V
	older *memoEntry[V]
}

func (m *memo[V]) load(name string) *V {
	for e := m.latest.Load(); e != nil; e = e.older {
		if e.name == name {
			return e.value
		}
	}
	return nil
}

func (m *memo[V]) store(name string, value *V) {
	m.latest.Store(&memoEntry[V]{name, value, m.latest.Load().without(name, memoSize-1)})
}

// without returns the first few entries from e on that have another name.
func (e *memoEntry[V]) without(name string, most int) *memoEntry[V] {
	if e == nil || most == 0 {
		return nil
	}
	if e.name == name {
		return e.older
	}
	if older := e.older.without(name, most-1); older != e.older {
		return &memoEntry[V]{e.name, e.value, older}
	}
	return e
}

// A Selection is what one selector has said of some devices of a pool. It is never
// modified, so pools that agree in it may share one.
type Selection struct {
	// Passed has those of Asked that were selected, and those on which it failed.
	Asked, Passed Set
	Failed        map[int]error // by device
}

// Select takes out of among the devices that a selector rejects. Those on which it
// fails stay in, and the first of them is returned with its error.
//
// It calls run only for the devices that a selector of that name has not seen.
func (p *Pool[D, T]) Select(name string, among Set, run func(Set) *Selection) (device int, err error) {
	s := p.selections.load(name)
	switch {
	case s == nil:
		s = run(among)
		p.selections.store(name, s)
	case !among.Within(s.Asked):
		unseen := slices.Clone(among)
		unseen.Drop(s.Asked)
		s = s.joined(run(unseen))
		p.selections.store(name, s)
	}
	among.Keep(s.Passed)
	if len(s.Failed) > 0 {
		for i := range among.All() {
			if err := s.Failed[i]; err != nil {
				return i, err
			}
		}
	}
	return 0, nil
}

func (s *Selection) joined(more *Selection) *Selection {
	both := &Selection{slices.Clone(s.Asked), slices.Clone(s.Passed), s.Failed}
	both.Asked.Join(more.Asked)
	both.Passed.Join(more.Passed)
	if len(more.Failed) > 0 {
		both.Failed = maps.Clone(more.Failed)
		maps.Copy(both.Failed, s.Failed)
	}
	return both
}

// A Column has the values of one attribute for the devices of a pool. It is never
// modified, so pools that agree in it may share one.
type Column struct {
	// Values is by device, or nil if no device has any.
	Values [][]string
	// Key is equal only for equal columns.
	Key string
}

// Column returns that of an attribute. It calls read only if it has not kept it.
func (p *Pool[D, T]) Column(attribute string, read func() *Column) *Column {
	column := p.columns.load(attribute)
	if column == nil {
		column = read()
		p.columns.store(attribute, column)
	}
	return column
}
