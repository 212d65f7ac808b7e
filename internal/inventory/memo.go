package inventory

import (
	"maps"
	"sync/atomic"
)

// memoSize bounds the memory and the time of a memo. It is the most selectors
// that one request and its class can have.
const memoSize = 64

// A memo keeps the latest few values by name, for any number of goroutines. A
// race can lose a value, which is then worked out again.
type memo[V any] struct {
	entries atomic.Pointer[[]memoEntry[V]]
}

type memoEntry[V any] struct {
	name  string
	value V
}

func (m *memo[V]) read() []memoEntry[V] {
	if entries := m.entries.Load(); entries != nil {
		return *entries
	}
	return nil
}

// load returns nil or a value that must not be modified.
func (m *memo[V]) load(name string) *V {
	entries := m.read()
	for i := range entries {
		if entries[i].name == name {
			return &entries[i].value
		}
	}
	return nil
}

func (m *memo[V]) store(name string, value V) *V {
	old := m.read()
	entries := append(make([]memoEntry[V], 0, len(old)+1), memoEntry[V]{name, value})
	for _, e := range old {
		if e.name != name && len(entries) < memoSize {
			entries = append(entries, e)
		}
	}
	m.entries.Store(&entries)
	return &entries[0].value
}

// A verdict is what one selector has said so far of a pool's devices.
type verdict struct {
	asked, passed Set
	failed        map[int]error
}

// Select takes out of among the devices that a selector rejects. Those on which it
// fails stay in, and the first of them is returned with its error.
//
// It calls run only for the devices that a selector of that name has not seen. Run takes
// those that are rejected out of its argument, and returns the errors by device.
func (p *Pool[D, T]) Select(name string, among Set, run func(Set) map[int]error) (device int, err error) {
	v := p.verdicts.load(name)
	if v == nil || !among.Within(v.asked) {
		v = p.verdicts.store(name, extended(v, among, run))
	}
	among.Keep(v.passed)
	if len(v.failed) > 0 {
		for i := range among.All() {
			if err := v.failed[i]; err != nil {
				return i, err
			}
		}
	}
	return 0, nil
}

// extended returns old, which may be nil, with the answers for some more devices.
func extended(old *verdict, among Set, run func(Set) map[int]error) verdict {
	words := make(Set, 2*len(among))
	v := verdict{asked: words[:len(among)], passed: words[len(among):]}
	v.asked.Join(among)
	v.passed.Join(among)
	if old == nil {
		v.failed = run(v.passed)
		return v
	}
	v.passed.Drop(old.asked)
	v.failed = run(v.passed)
	v.asked.Join(old.asked)
	v.passed.Join(old.passed)
	if v.failed == nil {
		v.failed = old.failed
	} else {
		maps.Copy(v.failed, old.failed)
	}
	return v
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
	if kept := p.columns.load(attribute); kept != nil {
		return *kept
	}
	return *p.columns.store(attribute, read())
}
