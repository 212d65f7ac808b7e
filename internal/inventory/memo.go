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

// Select takes out of among the devices that a selector rejects, and calls ask
// only for those that a selector of that name has not seen. Devices for which it
// fails stay in, and the first of them is returned with its error.
func (p *Pool[D, T]) Select(name string, among Set, ask func(device int) (bool, error)) (device int, err error) {
	v := p.verdicts.load(name)
	if v == nil || !among.Within(v.asked) {
		v = p.verdicts.store(name, extended(v, among, ask))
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

func extended(old *verdict, among Set, ask func(int) (bool, error)) verdict {
	words := make(Set, 2*len(among))
	v := verdict{asked: words[:len(among)], passed: words[len(among):]}
	if old != nil {
		v.asked.Join(old.asked)
		v.passed.Join(old.passed)
		v.failed = maps.Clone(old.failed)
	}
	for i := range among.All() {
		if v.asked.Has(i) {
			continue
		}
		v.asked.Add(i)
		passed, err := ask(i)
		v.passed.addIf(passed || err != nil, i)
		if err != nil {
			if v.failed == nil {
				v.failed = map[int]error{}
			}
			v.failed[i] = err
		}
	}
	return v
}

// Column returns each device's values of an attribute, or nil if none has any. It
// calls read only if it has not kept them.
func (p *Pool[D, T]) Column(attribute string, read func(*D) []string) [][]string {
	if kept := p.columns.load(attribute); kept != nil {
		return *kept
	}
	var column [][]string
	for i, d := range p.Devices {
		values := read(d.Source)
		if len(values) == 0 {
			continue
		}
		if column == nil {
			column = make([][]string, len(p.Devices))
		}
		if i > 0 && slices.Equal(values, column[i-1]) {
			values = column[i-1] // neighbours mostly agree, and then share their memory
		}
		column[i] = values
	}
	return *p.columns.store(attribute, column)
}
