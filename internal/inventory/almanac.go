package inventory

import (
	"sync"
	"sync/atomic"
)

// almanacs is how many subjects an inventory remembers at once. Tags for all of them
// fill one cache line.
const almanacs = 8

// An Almanac keeps, for one subject, the answers to questions about states of
// devices. Questions and states are texts, which it numbers. What they mean is up to
// its users, who must agree on it for each subject.
//
// It is shared by all copies of an inventory, and is safe for concurrent use. It
// never holds anything that a write could make untrue, and may forget at any time
// between two calls of [Inventory.Almanac].
type Almanac struct {
	subject string
	// place is its index in the library and in Tags. No other almanac of the library
	// has had its edition, which is not zero.
	place   int
	edition uint64
	opened  uint64 // the library's clock, under the library's lock

	mu      sync.Mutex
	numbers map[string]int32
	answers map[Entry]any
	room    int // bytes, roughly; it takes no answers once this is negative
}

// An Entry is a question about a state, both by their numbers.
type Entry struct{ State, Question int32 }

// entryBytes is about what a map takes for an entry, beside its contents.
const entryBytes = 64

// A library has the almanacs that were opened last.
type library struct {
	mu    sync.Mutex
	clock uint64
	open  [almanacs]*Almanac
}

// Almanac returns the one for a subject, or nil if no pool was ever published. In place
// of one that is missing or full it starts another, with room for so many bytes.
func (v *Inventory[D, T]) Almanac(subject []byte, room int) *Almanac {
	l := v.library
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clock++
	place := l.placeFor(subject)
	if a := l.open[place]; a == nil || a.subject != string(subject) || a.full() {
		l.open[place] = &Almanac{
			subject: string(subject), place: place, edition: l.clock,
			numbers: map[string]int32{}, answers: map[Entry]any{}, room: room,
		}
	}
	l.open[place].opened = l.clock
	return l.open[place]
}

// placeFor returns the place of a subject, or else one that is empty or has been idle
// the longest. Places fill in order and are never emptied.
func (l *library) placeFor(subject []byte) (place int) {
	for i, a := range l.open {
		if a == nil || a.subject == string(subject) {
			return i
		}
		if a.opened < l.open[place].opened {
			place = i
		}
	}
	return place
}

func (a *Almanac) full() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.room < 0
}

// Number returns a positive number that is equal only for equal texts. It depends on
// history, so nothing may be ranked by it.
func (a *Almanac) Number(text []byte) int32 {
	a.mu.Lock()
	defer a.mu.Unlock()
	number, ok := a.numbers[string(text)]
	if !ok {
		number = int32(len(a.numbers) + 1)
		a.numbers[string(text)], a.room = number, a.room-entryBytes-len(text)
	}
	return number
}

// Answer returns nil, or an answer that must not be modified.
func (a *Almanac) Answer(e Entry) any {
	a.mu.Lock()
	answer := a.answers[e]
	a.mu.Unlock()
	return answer
}

// Record keeps an answer of about so many bytes, if there is room.
func (a *Almanac) Record(e Entry, answer any, bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.room >= 0 {
		a.answers[e], a.room = answer, a.room-entryBytes-bytes
	}
}

// Tags keep a number for each almanac on something that never changes, which spares
// describing it again. Each is an edition, and the number in its low tagBits.
type Tags [almanacs]atomic.Uint64

const tagBits = 24

// Get returns the number that was set for an almanac, if it is still there.
func (t *Tags) Get(a *Almanac) (number int32, ok bool) {
	tag := t[a.place].Load()
	return int32(tag & (1<<tagBits - 1)), tag>>tagBits == a.edition
}

// Set keeps a number that is not negative, unless it is too large.
func (t *Tags) Set(a *Almanac, number int32) {
	if number < 1<<tagBits {
		t[a.place].Store(a.edition<<tagBits | uint64(number))
	}
}
