package allocate

import (
	"slices"

	"github.com/muster/muster/internal/arena"
	"github.com/muster/muster/internal/inventory"
)

// many is more instances than any question has. Two of it can be added in an int32.
const many = 1 << 29

// A scene is one question with the devices that matter to it, numbered from 0, and
// some tentative picks. Its memory is used again for the next question.
type scene struct {
	demands []demand
	views   []*view
	lanes   []*lane
	pools   []staged
	devices []device
	columns []column // by attribute; empty unless a demand constrains it

	// everything has all devices, and plain those that are taken whole and draw on
	// no counter.
	everything, plain set
	// free has the devices that no pick has taken whole.
	free      set
	picks     []taken
	instances []instance
	taste     *taste // nil unless picks follow a preference

	// The indexes are kept only for more than one site.
	demandIDs map[demandID]int
	viewIDs   map[*site]*view
	poolIDs   map[*stock]int
	valueIDs  smallNumbering

	spare []set // sets of the scene's length that are not in use
	memory
}

type memory struct {
	words    arena.Arena[uint64]
	numbers  arena.Arena[int32]
	amounts  arena.Arena[int64]
	sets     arena.Arena[set]
	lists    arena.Arena[[]int32]
	shares   arena.Arena[[]int64]
	viewed   arena.Arena[view]
	laned    arena.Arena[lane]
	laneRefs arena.Arena[*lane]
	order    []*demand
	supplies []int64
	pressure []pressure
}

// A demand is for fixed instances of a part, and each more in every round.
type demand struct {
	demandID
	view        *view
	fixed, each int
	most        int // instances, if nothing else were served; set by bound
}

type demandID struct {
	part *part
	site *site
}

// A view has the lanes of one site, by ask.
type view struct {
	site  *site
	lanes []*lane
}

// A lane is an ask at a site.
type lane struct {
	*ask
	site  *site
	index int
	// size is the number of devices to take.
	size int
	// fits has the devices that could each serve it, if there were no picks.
	fits set
	// shares has what it consumes of each shareable device, or is nil if none fits.
	shares [][]int64
	// found has, for each shelf of the site, the part of fits by the pool's numbers.
	found []set
}

// exclusive reports whether each device that l takes is lost to all others.
func (l *lane) exclusive() bool { return l.shares == nil && !l.admin }

// A staged is a pool in a scene.
type staged struct {
	*stock
	wanted  set
	numbers []int32 // the scene's, for the wanted devices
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

func (s *scene) reset() *scene {
	s.demands, s.views, s.lanes, s.pools, s.devices = s.demands[:0], s.views[:0], s.lanes[:0], s.pools[:0], s.devices[:0]
	s.picks, s.instances, s.spare, s.taste = s.picks[:0], s.instances[:0], s.spare[:0], nil
	s.demandIDs, s.viewIDs, s.poolIDs = nil, nil, nil
	s.words.Reset()
	s.numbers.Reset()
	s.amounts.Reset()
	s.sets.Reset()
	s.lists.Reset()
	s.shares.Reset()
	s.viewed.Reset()
	s.laned.Reset()
	s.laneRefs.Reset()
	return s
}

// demand adds to the question.
func (s *scene) demand(p *part, at *site, fixed, each int) {
	if fixed <= 0 && each == 0 {
		return
	}
	id := demandID{p, at}
	i, ok := s.findDemand(id)
	if !ok {
		if i, s.demands = len(s.demands), append(s.demands, demand{demandID: id}); s.demandIDs != nil {
			s.demandIDs[id] = i
		}
	}
	d := &s.demands[i]
	d.fixed, d.each = min(d.fixed+min(fixed, many), many), d.each+each
}

func (s *scene) findDemand(id demandID) (int, bool) {
	if s.demandIDs == nil && len(s.demands) > 0 && s.demands[0].site != id.site {
		s.demandIDs, s.viewIDs, s.poolIDs = map[demandID]int{}, map[*site]*view{}, map[*stock]int{}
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

func (s *scene) newSet() set { return s.words.Take(inventory.Words(len(s.devices))) }

// borrow returns the intersection of two sets, in memory that giveBack takes again.
func (s *scene) borrow(x, y set) (both set) {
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

func (s *scene) giveBack(borrowed set) { s.spare = append(s.spare, borrowed) }

// ref returns the name that a device has outside the scene.
func (s *scene) ref(d int) ref { return ref{s.pools[s.devices[d].pool].stock, int(s.devices[d].index)} }

// A ref is a device of a pool.
type ref struct {
	pool  *stock
	index int
}
