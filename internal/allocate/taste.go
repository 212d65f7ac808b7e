package allocate

import (
	"math/bits"
	"slices"

	"github.com/muster/muster/internal/arena"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/snapshot"
)

// PCIeRoot is the standard attribute that names the PCIe root of a device.
const PCIeRoot = "resource.kubernetes.io/pcieRoot"

// A Candidate has the fields of the public type of that name in package dra.
type Candidate struct {
	Driver string
	Device *snapshot.Device

	Delayed  bool
	Idle     bool
	Spare    int
	Blocks   int
	RootIdle bool
	RootFree int
}

// A Preference scores a device that a request could take next. The highest wins.
type Preference func(Candidate) int64

// Settings are what a public allocator holds. Its type is defined as this one, so
// that this module can read them and its users cannot.
type Settings struct {
	preference Preference
	steps      int64
}

// NewSettings returns the settings with the given preference and budget.
func NewSettings(preference Preference, steps int64) Settings { return Settings{preference, steps} }

// Preference returns the preference, which is nil for the default.
func (s *Settings) Preference() Preference { return s.preference }

// Steps returns the budget.
func (s *Settings) Steps() int64 { return s.steps }

// DefaultPreference compares, in this order: Delayed, Idle, RootIdle, Blocks,
// Spare and RootFree. Less of each is better.
func DefaultPreference(c Candidate) int64 {
	const fieldBits = 12
	var cost int64
	for _, bad := range [...]bool{c.Delayed, c.Idle, c.RootIdle} {
		// Far enough apart that one bad device still shows in a mean over a claim.
		if cost <<= 6; bad {
			cost++
		}
	}
	for _, n := range [...]int{c.Blocks, c.Spare, c.RootFree} {
		cost = cost<<fieldBits | int64(min(n, 1<<fieldBits-1))
	}
	return -cost
}

// A taste follows what a preference is told of the devices as picks come and go.
type taste struct {
	preference Preference
	columns    *attributeReader
	// cells and roots have, for each device, its surroundings or nil.
	cells, roots []*tally
	kept         arena.Arena[taken]
	tallies      arena.Arena[tally]
	refs         arena.Arena[*tally]
	named        smallNumbering
	byName       []*tally
}

// A tally counts the devices of one cell or PCIe root.
type tally struct{ used, free int }

// prefer makes the picks of s, of which it must have none, follow a preference.
func (s *scene) prefer(t *taste) {
	s.taste = t
	t.kept.Reset()
	t.tallies.Reset()
	t.refs.Reset()
	t.named.reset()
	t.byName = t.byName[:0]
	t.cells, t.roots = t.refs.Take(len(s.devices)), t.refs.Take(len(s.devices))
	for p := range s.pools {
		t.countRoots(&s.pools[p])
		t.countCells(&s.pools[p])
	}
}

func (t *taste) countRoots(pool *staged) {
	for i, names := range t.columns.of(pool.stock, PCIeRoot).Values {
		if len(names) == 0 {
			continue
		}
		number := t.named.of(names[0])
		if int(number) == len(t.byName) {
			t.byName = append(t.byName, t.tallies.New())
		}
		root := t.byName[number]
		if root.count(pool, i); pool.wanted.Has(i) {
			t.roots[pool.numbers[i]] = root
		}
	}
}

func (t *taste) countCells(pool *staged) {
	for _, members := range pool.Cells {
		cell := t.tallies.New()
		for _, i := range members {
			if cell.count(pool, i); pool.wanted.Has(i) {
				t.cells[pool.numbers[i]] = cell
			}
		}
	}
}

func (t *tally) count(pool *staged, i int) {
	if pool.Used.Has(i) {
		t.used++
	} else {
		t.free++
	}
}

// note records that a device gains its first pick, or loses its last.
func (t *taste) note(d int, sign int32) {
	for _, around := range [...]*tally{t.cells[d], t.roots[d]} {
		if around != nil {
			around.used, around.free = around.used+int(sign), around.free-int(sign)
		}
	}
}

// scoreLimit lets the scores of a claim's devices be added without wrapping.
const scoreLimit = 1 << 56

func (s *scene) score(l *lane, d int) int64 {
	dev := &s.devices[d]
	pool := &s.pools[dev.pool]
	listed := &pool.Devices[dev.index]
	c := Candidate{Driver: pool.Driver, Device: listed.Source}
	c.Delayed, c.Idle = pool.Delayed.Has(int(dev.index)), dev.users == 0 && !pool.Used.Has(int(dev.index))
	if root := s.taste.roots[d]; root != nil {
		c.RootIdle, c.RootFree = root.used == 0, max(root.free, 0)
	}
	if cell := s.taste.cells[d]; cell != nil && c.Idle {
		c.Idle, c.Blocks = cell.used == 0, s.blocks(dev)
		for _, draw := range dev.draws {
			c.Spare = max(c.Spare, thousandths(pool.left[draw.Limit]-draw.Amount, pool.Limits[draw.Limit].Value))
		}
	}
	if dev.shareable {
		for i, amount := range l.shares[d] {
			c.Spare = max(c.Spare, thousandths(dev.room[i]-min(amount, max(dev.room[i], 0)), pool.Limits[listed.First+i].Value))
		}
	}
	return min(max(s.taste.preference(c), -scoreLimit), scoreLimit)
}

// thousandths returns what share part is of whole, which is no less.
func thousandths(part, whole int64) int {
	if part <= 0 {
		return 0
	}
	hi, lo := bits.Mul64(uint64(min(part, whole)), 1000)
	share, _ := bits.Div64(hi, lo, uint64(whole))
	return int(share)
}

// largestCell is the size past which blocks, being quadratic, gives up.
const largestCell = 128

// blocks returns how many other devices could no longer be taken after dev.
func (s *scene) blocks(dev *device) (n int) {
	pool := &s.pools[dev.pool]
	members := pool.Cells[pool.Devices[dev.index].Cell]
	if len(members) > largestCell || !inventory.Affords(pool.left, dev.draws) {
		return 0
	}
	takeable := func() (count int) {
		for _, i := range members {
			unused := i != int(dev.index) && !pool.Used.Has(i) && (!pool.wanted.Has(i) || s.devices[pool.numbers[i]].users == 0)
			if unused && inventory.Affords(pool.left, pool.Devices[i].Draws) {
				count++
			}
		}
		return count
	}
	n = takeable()
	for _, draw := range dev.draws {
		pool.left[draw.Limit] -= draw.Amount
	}
	n -= takeable()
	for _, draw := range dev.draws {
		pool.left[draw.Limit] += draw.Amount
	}
	return n
}

// polish moves each pick to the device that the taste likes best, among those that
// no constraint can tell from it and that its instance does not have.
func (s *scene) polish() {
	start := 0
	for _, in := range s.instances {
		own := s.picks[start:in.end]
		for i := range own {
			t := &own[i]
			open := s.borrow(t.lane.fits, t.lane.fits)
			for d := range open.All() {
				differs := func(attribute int) bool {
					return !slices.Equal(s.columns[attribute].of[d], s.columns[attribute].of[t.device])
				}
				had := d != t.device && slices.ContainsFunc(own, func(other taken) bool { return other.device == d })
				if had || slices.ContainsFunc(in.demand.part.attributes, differs) {
					open.Remove(d)
				}
			}
			s.charge(t.lane, t.device, -1)
			t.device, _ = s.best(t.lane, open) // it can at least stay
			s.charge(t.lane, t.device, 1)
			s.giveBack(open)
		}
		start = in.end
	}
}
