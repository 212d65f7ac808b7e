package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/inventory"
)

// A lot is units that no demand can tell apart: they fit the same lanes, and agree
// on every attribute that is constrained. A unit is a device, or one share of one.
type lot struct {
	index, sample int // sample is one of its devices
	// private is set for a lot that has only one device because that device might
	// otherwise be given to one claim twice.
	private bool
	places  int64 // the most units that it could have

	// Of its units, takers are taken, and offered come from cells. The others are
	// plain devices, which are in units from the start.
	takers, offered ilp.Expr
	units           []int
}

// A cell is devices whose units compete for the same counters or capacities.
type cell struct {
	left  []int64 // the pool's
	items []*item
	// gated has the shareable devices that draw on counters with their first share.
	gated []int
	// A cell that is in a group has fillings, and any other a variable for each item.
	fillings []filling
	counts   []ilp.Var
}

// An item is units of one lot that draw the same.
type item struct {
	lot     *lot
	draws   []inventory.Draw
	devices []int // one if it is shareable
	most    int64
}

// A filling is a number of each item that a cell holds, and what that gives each
// of the cell's lots.
type filling struct{ counts, yield []int64 }

// A cellGroup is cells with the same yields. It counts how many take each, so that
// the search never tries them in another order, and its relaxation is that of
// Gilmore and Gomory, which sees what each cell must waste.
type cellGroup struct {
	cells []*cell
	uses  []ilp.Var // by filling
}

// The limits past which a cell gets a variable for each item instead of fillings.
const (
	maxFillings = 128
	maxTries    = 4096
)

// findLots sorts the scene's devices into lots and cells.
func (g *program) findLots() {
	g.lotsOf = make([][]*lot, len(g.lanes))
	lanesOf := make([][]*lane, len(g.devices))
	for _, l := range g.lanes {
		for d := range l.fits.All() {
			lanesOf[d] = append(lanesOf[d], l)
		}
	}
	lots, cells := map[string]*lot{}, map[[3]int]*cell{}
	for d, lanes := range lanesOf {
		g.meter.Spend(16 * (1 + len(lanes)))
		dev := &g.devices[d]
		private := slices.ContainsFunc(lanes, func(l *lane) bool { return l.admin || dev.shareable && l.size > 1 })
		for len(lanes) > 0 {
			// A share is a unit only to the lanes that would take as much.
			var alike, rest []*lane
			for _, l := range lanes {
				if !dev.shareable || l.admin == lanes[0].admin && slices.Equal(l.shares[d], lanes[0].shares[d]) {
					alike = append(alike, l)
				} else {
					rest = append(rest, l)
				}
			}
			from := g.lotFor(lots, d, alike, private)
			if i := slices.IndexFunc(alike, func(l *lane) bool { return !l.admin }); i >= 0 {
				g.stockLot(cells, from, d, alike[i])
			}
			lanes = rest
		}
	}
}

func (g *program) lotFor(known map[string]*lot, d int, lanes []*lane, private bool) *lot {
	id := key(nil).flag(private).number(len(lanes))
	if private {
		id = id.number(d)
	}
	for _, l := range lanes {
		id = id.number(l.index)
	}
	for _, c := range g.columns {
		if c.of != nil {
			id = id.number(len(c.of[d]))
			for _, value := range c.of[d] {
				id = id.number(int(value))
			}
		}
	}
	if known[string(id)] == nil {
		fresh := &lot{index: len(g.lots), sample: d, private: private}
		known[string(id)], g.lots = fresh, append(g.lots, fresh)
		for _, l := range lanes {
			g.lotsOf[l.index] = append(g.lotsOf[l.index], fresh)
		}
	}
	return known[string(id)]
}

// stockLot adds a device's units for a lane to a lot.
func (g *program) stockLot(cells map[[3]int]*cell, to *lot, d int, l *lane) {
	dev, places := &g.devices[d], g.places(l, d)
	to.places = min(to.places+places, many)
	if g.plain.Has(d) {
		to.units = append(to.units, d)
		return
	}
	pool := &g.pools[dev.pool]
	listed := &pool.Devices[dev.index]
	id := [3]int{int(dev.pool), listed.Cell, 0}
	if len(dev.draws) == 0 {
		id = [3]int{int(dev.pool), inventory.NoCell, d}
	}
	c := cells[id]
	if c == nil {
		c = &cell{left: pool.left}
		cells[id], g.cells = c, append(g.cells, c)
	}
	if !dev.shareable {
		c.addWhole(to, d, dev.draws)
		return
	}
	share := &item{lot: to, devices: []int{d}, most: places}
	for i, amount := range l.shares[d] {
		if amount > 0 {
			share.draws = append(share.draws, inventory.Draw{Limit: listed.First + i, Amount: amount})
		}
	}
	if c.items = append(c.items, share); len(dev.draws) > 0 && !slices.Contains(c.gated, d) {
		c.gated = append(c.gated, d)
	}
}

// addWhole adds a device that is taken whole. A share never has its draws, which
// are on counters.
func (c *cell) addWhole(to *lot, d int, draws []inventory.Draw) {
	i := slices.IndexFunc(c.items, func(it *item) bool { return it.lot == to && slices.Equal(it.draws, draws) })
	if i < 0 {
		i, c.items = len(c.items), append(c.items, &item{lot: to, draws: draws})
	}
	c.items[i].devices, c.items[i].most = append(c.items[i].devices, d), c.items[i].most+1
}

// supply adds the rows that keep each lot's takers within what it has.
func (g *program) supply() {
	wanted := make([]int64, len(g.lots))
	for i, from := range g.lots {
		wanted[i] = g.model.Top(from.takers)
	}
	groups := map[string]*cellGroup{}
	var lotsOf [][]*lot // by group
	for _, c := range g.cells {
		for _, it := range c.items {
			it.most = min(it.most, wanted[it.lot.index]) // more would be left over
		}
		slices.SortStableFunc(c.items, func(a, b *item) int { return cmp.Compare(a.lot.index, b.lot.index) })
		lots := c.lots()
		if len(c.gated) > 0 || !c.enumerate(lots, g.meter.Spend) {
			g.itemise(c)
			continue
		}
		id := string(c.key(lots))
		if groups[id] == nil {
			groups[id] = &cellGroup{}
			g.groups, lotsOf = append(g.groups, groups[id]), append(lotsOf, lots)
		}
		groups[id].cells = append(groups[id].cells, c)
	}
	for i, group := range g.groups {
		for _, f := range group.cells[0].fillings {
			uses := g.model.Decision(int64(len(group.cells)))
			group.uses = append(group.uses, uses)
			for j, to := range lotsOf[i] {
				to.offered = to.offered.Plus(-f.yield[j], uses)
			}
		}
		g.model.AtMost(ilp.Sum(group.uses...), int64(len(group.cells)))
	}
	for _, from := range g.lots {
		g.model.AtMost(append(from.takers, from.offered...), int64(len(from.units)))
	}
}

// lots needs the items in order of lot.
func (c *cell) lots() (lots []*lot) {
	for _, it := range c.items {
		lots = append(lots, it.lot)
	}
	return slices.Compact(lots)
}

func (c *cell) key(lots []*lot) key {
	id := key(nil).number(len(lots))
	for _, to := range lots {
		id = id.number(to.index)
	}
	for _, f := range c.fillings {
		id = id.amounts(f.yield...)
	}
	return id
}

// enumerate finds one filling for each yield that no other covers, in order of
// yield. A covered one can give way to the one that covers it. It returns false if
// there are too many.
func (c *cell) enumerate(lots []*lot, spend func(int) bool) bool {
	current, tries := filling{make([]int64, len(c.items)), make([]int64, len(lots))}, 0
	var fill func(i int) bool
	fill = func(i int) bool {
		if i == len(c.items) {
			tries++
			return spend(8+len(c.fillings)) && c.record(current) && tries < maxTries
		}
		it, ok := c.items[i], true
		most, lot := it.most, slices.Index(lots, it.lot)
		for _, draw := range it.draws {
			most = min(most, c.left[draw.Limit]/draw.Amount)
		}
		// Fewer of the last item would make room for nothing.
		for n := most; ok && n >= 0 && (n == most || i < len(c.items)-1); n-- {
			c.draw(it, n)
			current.counts[i], current.yield[lot] = n, current.yield[lot]+n
			ok = fill(i + 1)
			current.yield[lot] -= n
			c.draw(it, -n)
		}
		return ok
	}
	if !fill(0) {
		c.fillings = nil
		return false
	}
	slices.SortFunc(c.fillings, func(a, b filling) int { return slices.Compare(a.yield, b.yield) })
	return true
}

func (c *cell) draw(it *item, n int64) {
	for _, draw := range it.draws {
		c.left[draw.Limit] -= n * draw.Amount
	}
}

func (c *cell) record(f filling) bool {
	if !slices.ContainsFunc(c.fillings, f.coveredBy) {
		c.fillings = slices.DeleteFunc(c.fillings, func(old filling) bool { return old.coveredBy(f) })
		c.fillings = append(c.fillings, filling{slices.Clone(f.counts), slices.Clone(f.yield)})
	}
	return len(c.fillings) <= maxFillings
}

func (f filling) coveredBy(other filling) bool { return overdraws(f.yield, other.yield) < 0 }

// itemise gives a cell a variable for each item and a row for each limit.
func (g *program) itemise(c *cell) {
	var limits numbering[int]
	var rows []ilp.Expr
	var room []int64
	add := func(draws []inventory.Draw, v ilp.Var) {
		for _, draw := range draws {
			row := limits.of(draw.Limit)
			if row == len(rows) {
				rows, room = append(rows, nil), append(room, c.left[draw.Limit])
			}
			rows[row] = rows[row].Plus(draw.Amount, v)
		}
	}
	opened := make([]ilp.Var, len(c.gated))
	for i, d := range c.gated {
		opened[i] = g.model.Decision(1)
		add(g.devices[d].draws, opened[i])
	}
	for _, it := range c.items {
		count := g.model.Decision(it.most)
		c.counts, it.lot.offered = append(c.counts, count), it.lot.offered.Plus(-1, count)
		add(it.draws, count)
		if i := slices.Index(c.gated, it.devices[0]); i >= 0 {
			g.model.AtMost(ilp.Sum(count).Plus(-it.most, opened[i]), 0)
		}
	}
	for i, row := range rows {
		g.model.AtMost(row, room[i])
	}
}

// deliver adds to each lot the units that the point has its cells offer.
func (g *program) deliver() {
	for _, group := range g.groups {
		cells := group.cells
		for f, uses := range group.uses {
			for _, c := range cells[:g.point[uses]] {
				for i, it := range c.items {
					it.deliver(c.fillings[f].counts[i])
				}
			}
			cells = cells[g.point[uses]:]
		}
	}
	for _, c := range g.cells {
		for i, count := range c.counts {
			c.items[i].deliver(g.point[count])
		}
	}
}

func (it *item) deliver(n int64) {
	for i := range int(n) {
		it.lot.units = append(it.lot.units, it.devices[i%len(it.devices)])
	}
}
