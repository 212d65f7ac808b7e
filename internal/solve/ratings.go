package solve

import (
	"slices"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// ratings keep what a lasting policy said of each node for each appetite. One
// decision changes a few nodes, so the next need ask the allocator and the policy
// about only those. BenchmarkFragmentation in package score shows the gain.
//
// They change no answer and no count of steps. A rating is used only while all
// that it was made from is the same, whatever snapshot that is found in, and is
// kept only if no search had a part in it.
type ratings struct {
	resources []string
	nodes     []sighting // by slot
	free      []int64    // by slot, and then by resource
	tables    map[string][]rating
}

// A sighting is a node as it was last seen.
type sighting struct {
	node   *snapshot.Node
	stocks allocate.Pools
	// state goes up whenever the node is seen to differ. Zero is never seen.
	state uint64
}

type rating struct {
	state uint64 // of the sighting that it holds for
	score int64
	fits  bool
}

// mostRatings bounds the tables, at 24 bytes for each.
const mostRatings = 1 << 21

// ratingsOf returns a shape's table, by slot, or nil if its ratings cannot be kept.
func (s *Search) ratingsOf(shape int) []rating {
	if !s.policy.Lasting || s.guide != nil {
		return nil
	}
	appetite, ok := s.Viewer().DemandKey(shape)
	if !ok {
		return nil
	}
	if s.ratings == nil {
		s.ratings = s.engine.ratings.Swap(nil).suitedTo(s.Table)
	}
	r := s.ratings
	table := r.tables[string(appetite)]
	if table == nil {
		if (len(r.tables)+1)*len(r.nodes) > mostRatings {
			clear(r.tables)
		}
		table = make([]rating, len(r.nodes))
		r.tables[string(appetite)] = table
	}
	return table
}

// suitedTo returns r, which may be nil, or empty ratings if it cannot describe the
// nodes of t.
func (r *ratings) suitedTo(t *ledger.Table) *ratings {
	resources := t.Resources()
	names := make([]string, len(resources))
	for i := range resources {
		names[i] = resources[i].Name()
	}
	if r != nil && len(r.nodes) >= t.Slots() && slices.Equal(r.resources, names) {
		return r
	}
	slots := t.Slots() + t.Slots()/8 // so that a growing cluster seldom starts again
	return &ratings{names, make([]sighting, slots), make([]int64, slots*len(names)), map[string][]rating{}}
}

// stateOf returns a number that is the same for as long as an untouched node is.
func (s *Search) stateOf(slot ledger.Slot) uint64 {
	seen, resources := &s.ratings.nodes[slot], s.Table.Resources()
	node, stocks := s.Node(slot), s.Viewer().Pools(slot)
	same := seen.node == node && slices.Equal(seen.stocks, stocks)
	free := s.ratings.free[int(slot)*len(resources):]
	for i := range resources {
		if now := resources[i].Free(slot); now != free[i] {
			free[i], same = now, false
		}
	}
	if !same {
		*seen = sighting{node, stocks, seen.state + 1}
	}
	return seen.state
}

// rate returns the option that a node is for a shape, and whether it has room.
// Without a table it must be known to.
func (s *Search) rate(table []rating, shape int, slot ledger.Slot) (o option, fits bool) {
	switch {
	case table == nil:
		return s.option(shape, slot), true
	case s.IsTouched(slot):
		if s.Capacity(shape, slot, 1) == 0 {
			return o, false
		}
		return s.option(shape, slot), true
	case !s.Eligible(shape, slot):
		return o, false
	}
	r := table[slot]
	if state := s.stateOf(slot); r.state != state {
		steps := s.meter.Used()
		before, after, fits := s.Viewer().Preview(shape, slot)
		if r = (rating{state: state, fits: fits}); fits {
			r.score = s.policy.ScoreNode(s.Shapes[shape].Pod, before, after)
		}
		if s.meter.Used() == steps && !s.meter.Spent() && (s.Devices == nil || !s.Devices.Searched()) {
			table[slot] = r
		}
	}
	if r.fits {
		o = s.unscored(shape, slot)
		o.score = r.score
	}
	return o, r.fits
}
