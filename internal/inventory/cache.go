package inventory

import (
	"sync"
	"sync/atomic"
)

// maxCaches is how many subjects an inventory remembers at once. Tags for all of them
// fill one cache line.
const maxCaches = 8

// An AnswerCache keeps, for one subject, the answers to questions about states of
// devices. Questions and states are texts, which it numbers. What they mean is up to
// its users, who must agree on it for each subject.
//
// It is shared by all copies of an inventory, and is safe for concurrent use. It
// never holds anything that a write could make untrue, and may forget at any time
// between two calls of [Inventory.AnswerCache].
type AnswerCache struct {
	subject string
	// index is its place in the set and in Tags. No other cache of the set
	// has had its generation, which is not zero.
	index      int
	generation uint64
	opened     uint64 // the set's clock, under the set's lock

	mu      sync.Mutex
	numbers map[string]int32
	answers map[Entry]any
	// size is in bytes, roughly. Past limit the cache takes no more answers.
	size, limit int
}

// An Entry is a question about a state, both by their numbers.
type Entry struct{ State, Question int32 }

// entryBytes is about what a map takes for an entry, beside its contents.
const entryBytes = 64

// A cacheSet has the caches that were opened last.
type cacheSet struct {
	mu    sync.Mutex
	clock uint64
	open  [maxCaches]*AnswerCache
}

// A cache has room for this many bytes, and so many more for each published pool.
const (
	cacheBytes        = 1 << 20
	cacheBytesPerPool = 1 << 10
)

func (v *Inventory[D, T]) cacheBytes() int { return cacheBytes + cacheBytesPerPool*v.published }

// AnswerCache returns the one for a subject, or nil if no pool was ever published. In place
// of one that is missing or full it starts another.
func (v *Inventory[D, T]) AnswerCache(subject []byte) *AnswerCache {
	s := v.caches
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock++
	i := s.indexFor(subject)
	if a := s.open[i]; a == nil || a.subject != string(subject) || a.exceeds(a.limit) {
		s.open[i] = &AnswerCache{
			subject: string(subject), index: i, generation: s.clock,
			numbers: map[string]int32{}, answers: map[Entry]any{}, limit: v.cacheBytes(),
		}
	}
	s.open[i].opened = s.clock
	return s.open[i]
}

// indexFor returns the index of a subject, or else one that is empty or has been idle
// the longest.
func (s *cacheSet) indexFor(subject []byte) (index int) {
	oldest := s.clock
	for i, a := range s.open {
		switch {
		case a == nil && oldest > 0:
			index, oldest = i, 0
		case a == nil:
		case a.subject == string(subject):
			return i
		case a.opened < oldest:
			index, oldest = i, a.opened
		}
	}
	return index
}

// trim drops the caches that are too large for a cluster that has shrunk.
func (s *cacheSet) trim(limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, a := range s.open {
		if a != nil && a.exceeds(limit) {
			s.open[i] = nil
		}
	}
}

func (a *AnswerCache) exceeds(limit int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.size > limit
}

// Number returns a positive number that is equal only for equal texts. It depends on
// history, so nothing may be ranked by it.
func (a *AnswerCache) Number(text []byte) int32 {
	a.mu.Lock()
	defer a.mu.Unlock()
	number, ok := a.numbers[string(text)]
	if !ok {
		number = int32(len(a.numbers) + 1)
		a.numbers[string(text)], a.size = number, a.size+entryBytes+len(text)
	}
	return number
}

// Answer returns nil, or an answer that must not be modified.
func (a *AnswerCache) Answer(e Entry) any {
	a.mu.Lock()
	answer := a.answers[e]
	a.mu.Unlock()
	return answer
}

// Record keeps an answer of about so many bytes, if there is room.
func (a *AnswerCache) Record(e Entry, answer any, bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.size <= a.limit {
		a.answers[e], a.size = answer, a.size+entryBytes+bytes
	}
}

// Tags keep a number for each cache on something that never changes, which spares
// describing it again. Each is a generation, and the number in its low tagBits.
type Tags [maxCaches]atomic.Uint64

const tagBits = 24

// Get returns the number that was set for a cache, if it is still there.
func (t *Tags) Get(a *AnswerCache) (number int32, ok bool) {
	tag := t[a.index].Load()
	return int32(tag & (1<<tagBits - 1)), tag>>tagBits == a.generation
}

// Set keeps a number that is not negative, unless it is too large.
func (t *Tags) Set(a *AnswerCache, number int32) {
	if number < 1<<tagBits {
		t[a.index].Store(a.generation<<tagBits | uint64(number))
	}
}
