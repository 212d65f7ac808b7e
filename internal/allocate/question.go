package allocate

import (
	"slices"

	"github.com/muster/muster/internal/arena"
	"github.com/muster/muster/internal/inventory"
)

// many is more instances than any question has. Two of it can be added in an int32.
const many = 1 << 29

// A question asks whether some demands can be served. It has the devices that matter to it,
// numbered from 0, and some tentative picks. Its memory is used again for the next one.
type question struct {
	compiler *compiler
	// narrowed is set while requests are tried with one option each. Their claims have been
	// checked whole, and what would be an error there only makes the option not fit.
	narrowed bool

	demands []demand
	views   []*view
	locals  []*localRequest
	pools   []questionPool
	devices []device
	columns []column // by attribute; empty unless a demand constrains it

	// everything has all devices, and plain those that are taken whole and draw on
	// no counter.
	everything, plain set
	// free has the devices that no pick has taken whole.
	free      set
	picks     []pick
	instances []instance
	scorer    *deviceScorer // nil unless picks follow a preference

	// The indexes are kept only for more than one location.
	demandIDs map[demandID]int
	viewIDs   map[*location]*view
	poolIDs   map[*poolState]int
	valueIDs  smallNumbering

	spare []set // sets of the question's length that are not in use
	memory
}

type memory struct {
	words      arena.Arena[uint64]
	numbers    arena.Arena[int32]
	amounts    arena.Arena[int64]
	sets       arena.Arena[set]
	lists      arena.Arena[[]int32]
	shares     arena.Arena[[]int64]
	viewArena  arena.Arena[view]
	localArena arena.Arena[localRequest]
	localRefs  arena.Arena[*localRequest]
}

// A demand is for fixed instances of a part at a location, and each more in every round. In
// Capacity a round is one more pod.
type demand struct {
	demandID
	view        *view
	fixed, each int
	most        int // instances, if nothing else were served; set by the bounder
}

type demandID struct {
	part     *part
	location *location
}

// A view has the local requests of one location, by request.
type view struct {
	location *location
	locals   []*localRequest
}

// A localRequest is a request at a location, with the devices there that could serve it: "two
// H100s" on n1, where gpu-3, gpu-5 and gpu-6 are free.
type localRequest struct {
	*deviceRequest
	location *location
	index    int
	// size is the number of devices to take.
	size int
	// fits has the devices that could each serve it, if there were no picks.
	fits set
	// shares has what it consumes of each shareable device, or is nil if none fits.
	shares [][]int64
	// found has, for each pool of the location, the part of fits by the pool's numbers.
	found []set
}

// exclusive reports whether each device that l takes is lost to all others.
func (l *localRequest) exclusive() bool { return l.shares == nil && !l.admin }

// A questionPool is a pool in a question.
type questionPool struct {
	*poolState
	wanted  set
	numbers []int32 // the question's, for the wanted devices
	left    []int64 // Left, less the picks
}

type device struct {
	pool, index int32
	users       int32 // picks that use it up, in whole or in part
	// holder is 1 more than the pick that has it, if that pick may be moved.
	holder    int32
	shareable bool
	// draws is what its first user takes from the pool's left.
	draws []inventory.Draw
	// room is the part of the pool's left that has its capacities.
	room []int64
}

// A column has the values of one attribute, numbered in order of their first device.
type column struct {
	of      [][]int32 // by device
	holders []set     // by value
	has     set
}

func (s *question) reset() *question {
	s.demands, s.views, s.locals, s.pools, s.devices = s.demands[:0], s.views[:0], s.locals[:0], s.pools[:0], s.devices[:0]
	s.picks, s.instances, s.spare, s.scorer = s.picks[:0], s.instances[:0], s.spare[:0], nil
	s.demandIDs, s.viewIDs, s.poolIDs = nil, nil, nil
	s.words.Reset()
	s.numbers.Reset()
	s.amounts.Reset()
	s.sets.Reset()
	s.lists.Reset()
	s.shares.Reset()
	s.viewArena.Reset()
	s.localArena.Reset()
	s.localRefs.Reset()
	return s
}

// demand adds to the question.
func (s *question) demand(p *part, at *location, fixed, each int) {
	if fixed <= 0 && each == 0 {
		return
	}
	id := demandID{p, at}
	i, ok := s.findDemand(id)
	if !ok {
		i, s.demands = len(s.demands), append(s.demands, demand{demandID: id})
		if s.demandIDs != nil {
			s.demandIDs[id] = i
		}
	}
	d := &s.demands[i]
	d.fixed, d.each = min(d.fixed+min(fixed, many), many), d.each+each
}

func (s *question) findDemand(id demandID) (int, bool) {
	if s.demandIDs == nil && len(s.demands) > 0 && s.demands[0].location != id.location {
		s.demandIDs, s.viewIDs, s.poolIDs = map[demandID]int{}, map[*location]*view{}, map[*poolState]int{}
		for i, d := range s.demands {
			s.demandIDs[d.demandID] = i
		}
	}
	if s.demandIDs != nil {
		i, ok := s.demandIDs[id]
		return i, ok
	}
	i := slices.IndexFunc(s.demands, func(d demand) bool { return d.demandID == id })
	return i, i >= 0
}

func (s *question) newSet() set { return s.words.Take(inventory.Words(len(s.devices))) }

// borrow returns the intersection of two sets, in memory that giveBack takes again.
func (s *question) borrow(x, y set) (both set) {
	if last := len(s.spare) - 1; last >= 0 {
		both, s.spare = s.spare[last], s.spare[:last]
	} else {
		both = s.newSet()
	}
	for w := range both {
		both[w] = x[w] & y[w]
	}
	return both
}

func (s *question) giveBack(borrowed set) { s.spare = append(s.spare, borrowed) }

// onlyNode returns the node that all demands are at, or nil.
func (s *question) onlyNode() *location {
	if len(s.views) == 1 && s.views[0].location.nodes == nil {
		return s.views[0].location
	}
	return nil
}

// deviceRef returns the name that a device has outside the question.
func (s *question) deviceRef(d int) deviceRef {
	return deviceRef{s.pools[s.devices[d].pool].poolState, int(s.devices[d].index)}
}

// A deviceRef is a device of a pool.
type deviceRef struct {
	pool  *poolState
	index int
}
