package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/inventory"
)

// A unitClass is units that no demand can tell apart: they fit the same local requests, and agree
// on every attribute that is constrained. A unit is a device, or one share of one.
type unitClass struct {
	index, sample int // sample is one of its devices
	// private is set for a class that has only one device because that device might
	// otherwise be given to one claim twice.
	private bool
	places  int64 // the most units that it could have

	// Of its units, takers are taken, and offered come from bins. The others are
	// plain devices, which are in units from the start.
	takers, offered ilp.Expr
	units           []int
}

// A bin is devices whose units compete for the same counters or capacities: the partitions of
// one GPU, or the shares of one NIC.
type bin struct {
	left  []int64 // the pool's
	items []*item
	// gated has the shareable devices that draw on counters with their first share.
	gated []int
	// A bin that is in a group has fillings, and any other a variable for each item.
	fillings []filling
	counts   []ilp.Var
}

// An item is units of one class that draw the same.
type item struct {
	unitClass *unitClass
	draws     []inventory.Draw
	devices   []int // one if it is shareable
	most      int64
}

// A filling is a number of each item that a bin holds, and what that gives each
// of the bin's classes.
type filling struct{ counts, yield []int64 }

// A binGroup is bins with the same yields. It counts how many take each, so that
// the search never tries them in another order, and its relaxation is that of
// Gilmore and Gomory, which sees what each bin must waste.
type binGroup struct {
	bins []*bin
	uses []ilp.Var // by filling
}

// The limits past which a bin gets a variable for each item instead of fillings.
const (
	maxFillings = 128
	maxTries    = 4096
)

// findClasses sorts the question's devices into classes and bins.
func (g *program) findClasses() {
	g.classesOf = make([][]*unitClass, len(g.locals))
	localsOf := make([][]*localRequest, len(g.devices))
	for _, l := range g.locals {
		for d := range l.fits.All() {
			localsOf[d] = append(localsOf[d], l)
		}
	}
	classes, bins := map[string]*unitClass{}, map[[3]int]*bin{}
	for d, locals := range localsOf {
		g.meter.Spend(16 * (1 + len(locals)))
		dev := &g.devices[d]
		private := slices.ContainsFunc(locals, func(l *localRequest) bool { return l.admin || dev.shareable && l.size > 1 })
		for len(locals) > 0 {
			// A share is a unit only to the local requests that would take as much.
			var same, rest []*localRequest
			for _, l := range locals {
				if !dev.shareable || l.admin == locals[0].admin && slices.Equal(l.shares[d], locals[0].shares[d]) {
					same = append(same, l)
				} else {
					rest = append(rest, l)
				}
			}
			from := g.classFor(classes, d, same, private)
			if i := slices.IndexFunc(same, func(l *localRequest) bool { return !l.admin }); i >= 0 {
				g.addUnits(bins, from, d, same[i])
			}
			locals = rest
		}
	}
}

func (g *program) classFor(known map[string]*unitClass, d int, locals []*localRequest, private bool) *unitClass {
	id := key(nil).flag(private).number(len(locals))
	if private {
		id = id.number(d)
	}
	for _, l := range locals {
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
		fresh := &unitClass{index: len(g.classes), sample: d, private: private}
		known[string(id)], g.classes = fresh, append(g.classes, fresh)
		for _, l := range locals {
			g.classesOf[l.index] = append(g.classesOf[l.index], fresh)
		}
	}
	return known[string(id)]
}

// addUnits adds a device's units for a local request to a class.
func (g *program) addUnits(bins map[[3]int]*bin, to *unitClass, d int, l *localRequest) {
	dev, places := &g.devices[d], g.places(l, d)
	to.places = min(to.places+places, many)
	if g.plain.Has(d) {
		to.units = append(to.units, d)
		return
	}
	pool := &g.pools[dev.pool]
	listed := &pool.Devices[dev.index]
	id := [3]int{int(dev.pool), listed.CounterGroup, 0}
	if len(dev.draws) == 0 {
		id = [3]int{int(dev.pool), inventory.NoCounterGroup, d}
	}
	c := bins[id]
	if c == nil {
		c = &bin{left: pool.left}
		bins[id], g.bins = c, append(g.bins, c)
	}
	if !dev.shareable {
		c.addWhole(to, d, dev.draws)
		return
	}
	share := &item{unitClass: to, devices: []int{d}, most: places}
	for i, amount := range l.shares[d] {
		if amount > 0 {
			share.draws = append(share.draws, inventory.Draw{Limit: listed.First + i, Amount: amount})
		}
	}
	c.items = append(c.items, share)
	if len(dev.draws) > 0 && !slices.Contains(c.gated, d) {
		c.gated = append(c.gated, d)
	}
}

// addWhole adds a device that is taken whole. A share never has its draws, which
// are on counters.
func (c *bin) addWhole(to *unitClass, d int, draws []inventory.Draw) {
	i := slices.IndexFunc(c.items, func(it *item) bool { return it.unitClass == to && slices.Equal(it.draws, draws) })
	if i < 0 {
		i, c.items = len(c.items), append(c.items, &item{unitClass: to, draws: draws})
	}
	c.items[i].devices, c.items[i].most = append(c.items[i].devices, d), c.items[i].most+1
}

// supply adds the rows that keep each class's takers within what it has.
func (g *program) supply() {
	wanted := make([]int64, len(g.classes))
	for i, from := range g.classes {
		wanted[i] = g.model.Top(from.takers)
	}
	groups := map[string]*binGroup{}
	var classesOf [][]*unitClass // by group
	for _, c := range g.bins {
		for _, it := range c.items {
			it.most = min(it.most, wanted[it.unitClass.index]) // more would be left over
		}
		slices.SortStableFunc(c.items, func(a, b *item) int { return cmp.Compare(a.unitClass.index, b.unitClass.index) })
		classes := c.classes()
		if len(c.gated) > 0 || !c.enumerate(classes, g.meter.Spend) {
			g.itemise(c)
			continue
		}
		id := string(c.key(classes))
		if groups[id] == nil {
			groups[id] = &binGroup{}
			g.groups, classesOf = append(g.groups, groups[id]), append(classesOf, classes)
		}
		groups[id].bins = append(groups[id].bins, c)
	}
	for i, group := range g.groups {
		for _, f := range group.bins[0].fillings {
			uses := g.model.Decision(int64(len(group.bins)))
			group.uses = append(group.uses, uses)
			for j, to := range classesOf[i] {
				to.offered = to.offered.Plus(-f.yield[j], uses)
			}
		}
		g.model.AtMost(ilp.Sum(group.uses...), int64(len(group.bins)))
	}
	for _, from := range g.classes {
		g.model.AtMost(append(from.takers, from.offered...), int64(len(from.units)))
	}
}

// classes needs the items in order of class.
func (c *bin) classes() (classes []*unitClass) {
	for _, it := range c.items {
		classes = append(classes, it.unitClass)
	}
	return slices.Compact(classes)
}

func (c *bin) key(classes []*unitClass) key {
	id := key(nil).number(len(classes))
	for _, to := range classes {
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
func (c *bin) enumerate(classes []*unitClass, spend func(int) bool) bool {
	current, tries := filling{make([]int64, len(c.items)), make([]int64, len(classes))}, 0
	var fill func(i int) bool
	fill = func(i int) bool {
		if i == len(c.items) {
			tries++
			return spend(8+len(c.fillings)) && c.record(current) && tries < maxTries
		}
		it, ok := c.items[i], true
		most, unitClass := it.most, slices.Index(classes, it.unitClass)
		for _, draw := range it.draws {
			most = min(most, c.left[draw.Limit]/draw.Amount)
		}
		// Fewer of the last item would make room for nothing.
		for n := most; ok && n >= 0 && (n == most || i < len(c.items)-1); n-- {
			c.draw(it, n)
			current.counts[i], current.yield[unitClass] = n, current.yield[unitClass]+n
			ok = fill(i + 1)
			current.yield[unitClass] -= n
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

func (c *bin) draw(it *item, n int64) {
	for _, draw := range it.draws {
		c.left[draw.Limit] -= n * draw.Amount
	}
}

func (c *bin) record(f filling) bool {
	if !slices.ContainsFunc(c.fillings, f.coveredBy) {
		c.fillings = slices.DeleteFunc(c.fillings, func(old filling) bool { return old.coveredBy(f) })
		c.fillings = append(c.fillings, filling{slices.Clone(f.counts), slices.Clone(f.yield)})
	}
	return len(c.fillings) <= maxFillings
}

func (f filling) coveredBy(other filling) bool { return overdraws(f.yield, other.yield) < 0 }

// itemise gives a bin a variable for each item and a row for each limit.
func (g *program) itemise(c *bin) {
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
		c.counts, it.unitClass.offered = append(c.counts, count), it.unitClass.offered.Plus(-1, count)
		add(it.draws, count)
		if i := slices.Index(c.gated, it.devices[0]); i >= 0 {
			g.model.AtMost(ilp.Sum(count).Plus(-it.most, opened[i]), 0)
		}
	}
	for i, row := range rows {
		g.model.AtMost(row, room[i])
	}
}

// deliver adds to each class the units that the point has its bins offer.
func (g *program) deliver() {
	for _, group := range g.groups {
		bins := group.bins
		for f, uses := range group.uses {
			for _, c := range bins[:g.point[uses]] {
				for i, it := range c.items {
					it.deliver(c.fillings[f].counts[i])
				}
			}
			bins = bins[g.point[uses]:]
		}
	}
	for _, c := range g.bins {
		for i, count := range c.counts {
			c.items[i].deliver(g.point[count])
		}
	}
}

func (it *item) deliver(n int64) {
	for i := range int(n) {
		it.unitClass.units = append(it.unitClass.units, it.devices[i%len(it.devices)])
	}
}
