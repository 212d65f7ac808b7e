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

// DefaultPreference compares, in this order: Delayed, Idle, RootIdle, Blocks,
// Spare and RootFree. Less of each is better.
func DefaultPreference(c Candidate) int64 {
	const fieldBits = 12
	var cost int64
	for _, bad := range [...]bool{c.Delayed, c.Idle, c.RootIdle} {
		// Far enough apart that one bad device still shows in a mean over a claim.
		cost <<= 6
		if bad {
			cost++
		}
	}
	for _, n := range [...]int{c.Blocks, c.Spare, c.RootFree} {
		cost = cost<<fieldBits | int64(min(n, 1<<fieldBits-1))
	}
	return -cost
}

// A deviceScorer ranks the devices of a question by a preference, as picks come and go.
type deviceScorer struct {
	question   *question
	preference Preference
	// groups and roots have, for each device, the usage of its counter group and its PCIe root, or nil.
	groups, roots []*usage
	kept          arena.Arena[pick]
	usages        arena.Arena[usage]
	refs          arena.Arena[*usage]
	named         smallNumbering
	byName        []*usage
}

// A usage counts the devices of one counter group or PCIe root.
type usage struct{ used, free int }

// attach makes the picks of the question, of which it must have none, follow the preference.
func (t *deviceScorer) attach() {
	s := t.question
	s.scorer = t
	t.kept.Reset()
	t.usages.Reset()
	t.refs.Reset()
	t.named.reset()
	t.byName = t.byName[:0]
	t.groups, t.roots = t.refs.Take(len(s.devices)), t.refs.Take(len(s.devices))
	for p := range s.pools {
		t.countRoots(&s.pools[p])
		t.countGroups(&s.pools[p])
	}
}

func (t *deviceScorer) countRoots(pool *questionPool) {
	for i, names := range t.question.compiler.pcieRoot().of(pool.poolState).Values {
		if len(names) == 0 {
			continue
		}
		number := t.named.of(names[0])
		if int(number) == len(t.byName) {
			t.byName = append(t.byName, t.usages.New())
		}
		root := t.byName[number]
		root.count(pool, i)
		if pool.wanted.Has(i) {
			t.roots[pool.numbers[i]] = root
		}
	}
}

func (t *deviceScorer) countGroups(pool *questionPool) {
	for _, members := range pool.CounterGroups {
		group := t.usages.New()
		for _, i := range members {
			group.count(pool, i)
			if pool.wanted.Has(i) {
				t.groups[pool.numbers[i]] = group
			}
		}
	}
}

func (t *usage) count(pool *questionPool, i int) {
	if pool.Used.Has(i) {
		t.used++
	} else {
		t.free++
	}
}

// note records that a device gains its first pick, or loses its last.
func (t *deviceScorer) note(d int, sign int32) {
	for _, around := range [...]*usage{t.groups[d], t.roots[d]} {
		if around != nil {
			around.used, around.free = around.used+int(sign), around.free-int(sign)
		}
	}
}

// scoreLimit lets the scores of a claim's devices be added without wrapping.
const scoreLimit = 1 << 56

func (t *deviceScorer) score(l *localRequest, d int) int64 {
	s := t.question
	dev := &s.devices[d]
	pool := &s.pools[dev.pool]
	listed := &pool.Devices[dev.index]
	c := Candidate{Driver: pool.Driver, Device: listed.Source}
	c.Delayed, c.Idle = pool.Delayed.Has(int(dev.index)), dev.users == 0 && !pool.Used.Has(int(dev.index))
	if root := t.roots[d]; root != nil {
		c.RootIdle, c.RootFree = root.used == 0, max(root.free, 0)
	}
	if group := t.groups[d]; group != nil && c.Idle {
		c.Idle, c.Blocks = group.used == 0, t.blocks(dev)
		for _, draw := range dev.draws {
			c.Spare = max(c.Spare, thousandths(pool.left[draw.Limit]-draw.Amount, pool.Limits[draw.Limit].Value))
		}
	}
	if dev.shareable {
		for i, amount := range l.shares[d] {
			c.Spare = max(c.Spare, thousandths(dev.room[i]-min(amount, max(dev.room[i], 0)), pool.Limits[listed.First+i].Value))
		}
	}
	return min(max(t.preference(c), -scoreLimit), scoreLimit)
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

// largestGroup is the size past which blocks, being quadratic, gives up.
const largestGroup = 128

// blocks returns how many other devices could no longer be taken after dev.
func (t *deviceScorer) blocks(dev *device) (n int) {
	s := t.question
	pool := &s.pools[dev.pool]
	members := pool.CounterGroups[pool.Devices[dev.index].CounterGroup]
	if len(members) > largestGroup || !inventory.Affords(pool.left, dev.draws) {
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

// improvePicks moves each pick to the device that the scorer likes best, among those that
// no constraint can tell from it and that its instance does not have.
func (t *deviceScorer) improvePicks() {
	s := t.question
	start := 0
	for _, in := range s.instances {
		own := s.picks[start:in.end]
		for i := range own {
			p := &own[i]
			open := s.borrow(p.request.fits, p.request.fits)
			for d := range open.All() {
				differs := func(attribute int) bool {
					return !slices.Equal(s.columns[attribute].of[d], s.columns[attribute].of[p.device])
				}
				had := d != p.device && slices.ContainsFunc(own, func(other pick) bool { return other.device == d })
				if had || slices.ContainsFunc(in.demand.part.attributes, differs) {
					open.Remove(d)
				}
			}
			s.charge(p.request, p.device, -1)
			p.device, _ = s.best(p.request, open) // it can at least stay
			s.charge(p.request, p.device, 1)
			s.giveBack(open)
		}
		start = in.end
	}
}
