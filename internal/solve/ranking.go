package solve

import (
	"encoding/binary"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
)

// An entry is a node or a domain with its score. The higher score comes first, and then
// the lower tie, which stands for the name.
type entry struct {
	score int64
	tie   uint64
	item  int32 // a slot, or the index of a domain
}

func (a entry) Before(b entry) bool { return a.score > b.score || a.score == b.score && a.tie < b.tie }

// A ranking orders numbered items by scores that are kept from one decision to the next.
// A decision changes a few nodes, so the next scores only those again. What it yields
// depends on the cluster alone, and not on what it has seen before.
type ranking struct {
	entries heap[entry]
	index   []int32 // by item: one more than its place in entries, or zero

	// seen is the state of the cluster that the entries hold for, except for the stale items.
	seen    ledger.History
	stale   []int32
	isStale []bool // by item

	// division is that whose domains are ranked, and nil for nodes.
	division *ledger.Division
	// classScores has the score of each class of nodes, by what the scorer reads of them.
	classScores map[string]int64
	lastUse     uint64
}

func newRanking() *ranking {
	r := new(ranking)
	r.entries.moved = func(e entry, place int) { r.index[e.item] = int32(place + 1) }
	return r
}

// reset forgets all scores, and keeps the memory.
func (r *ranking) reset() {
	r.entries.items, r.index, r.stale, r.isStale = r.entries.items[:0], r.index[:0], r.stale[:0], r.isStale[:0]
}

// catchUp makes stale the items whose nodes differ between t and the table that it last
// saw, and those of the given number of items that are new. A node is in the item that
// itemOf returns, or in none if that is negative.
func (r *ranking) catchUp(t *ledger.Table, items int, itemOf func(ledger.Slot) int) {
	known := len(r.index) > 0 && t.History().Since(r.seen, func(c ledger.Change, _ bool) {
		if item := itemOf(c.Slot); item >= 0 && item < len(r.index) && !r.isStale[item] {
			r.stale, r.isStale[item] = append(r.stale, int32(item)), true
		}
	})
	if !known {
		r.reset()
	}
	for item := len(r.index); item < items; item++ {
		r.index, r.stale, r.isStale = append(r.index, 0), append(r.stale, int32(item)), append(r.isStale, true)
	}
	r.seen = t.History()
}

// A rating is what is known of one item.
type rating struct {
	entry
	listed bool // it belongs in the ranking
	// provisional is set if the rating holds only until the next refresh.
	provisional bool
}

// refresh rates the stale items, in order.
func (r *ranking) refresh(rate func(item int32) rating) {
	stale := r.stale[:0]
	for _, item := range r.stale {
		rated, place := rate(item), int(r.index[item]-1)
		switch {
		case rated.listed && place < 0:
			r.entries.push(rated.entry)
		case rated.listed:
			r.entries.replace(place, rated.entry)
		case place >= 0:
			r.entries.remove(place)
			r.index[item] = 0
		}
		r.isStale[item] = rated.provisional
		if rated.provisional {
			stale = append(stale, item)
		}
	}
	r.stale = stale
}

// rankings are those that a solver has used most recently. The zero value has none.
type rankings struct {
	byKey map[string]*ranking
	uses  uint64
	key   []byte // memory for making one
}

// These bound the rankings, and their items in all, which take some 30 bytes each.
const mostRankings, mostRankedItems = 128, 1 << 21

// of returns the ranking with a key, which must stand for all that its ratings read but
// the nodes. It will have about the given number of items.
func (all *rankings) of(key []byte, items int) *ranking {
	r := all.byKey[string(key)]
	if r == nil {
		r = newRanking()
		for len(all.byKey) >= max(min(mostRankings, mostRankedItems/max(items, 1)), 1) {
			r = all.evict()
		}
		if all.byKey == nil {
			all.byKey = map[string]*ranking{}
		}
		all.byKey[string(key)] = r
	}
	all.uses++
	all.key, r.lastUse = key[:0], all.uses
	return r
}

// ofDomains is of for the parts of a division, and makes stale those that have changed.
func (all *rankings) ofDomains(key []byte, t *ledger.Table, division *ledger.Division) *ranking {
	r := all.of(key, division.Len())
	if r.division != division {
		r.reset()
		r.division = division
	}
	r.catchUp(t, division.Len(), division.Of)
	return r
}

// evict removes the ranking that was used least recently, and returns it empty.
func (all *rankings) evict() (oldest *ranking) {
	var oldestKey string
	for key, r := range all.byKey {
		if oldest == nil || r.lastUse < oldest.lastUse {
			oldestKey, oldest = key, r
		}
	}
	delete(all.byKey, oldestKey)
	oldest.reset()
	clear(oldest.classScores)
	return oldest
}

// appendRequests appends a key for what the pods of a shape take of the nodes' own resources.
func (s *state) appendRequests(key []byte, shape int) []byte {
	key = binary.AppendUvarint(key, uint64(len(s.Resources)))
	for r, amount := range s.Shapes[shape].Requests {
		key = binary.AppendVarint(fingerprint.AppendString(key, s.Resources[r].Name()), amount)
	}
	return key
}
