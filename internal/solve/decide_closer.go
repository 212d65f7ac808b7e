package solve

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/problem"
)

// searchForCloser searches for a placement of as many pods at a lower cost.
func (d *decision) searchForCloser() {
	if d.in == nil || len(d.Root.Nominated) > 0 || d.greedyIsClosest() {
		return
	}
	for _, c := range d.candidates {
		if c.mostPods >= d.pods && !d.cost.ideal() && d.meter.Left() > 0 {
			d.searchCloserIn(c)
		}
	}
}

// greedyIsClosest reports whether the best placement is known to have the least
// cost. Taking the largest domains first is exact for one shape at one level.
func (d *decision) greedyIsClosest() bool {
	u := d.Root
	if d.cost.ideal() {
		return true
	}
	if len(u.Lots) != 1 || d.Shapes[u.Lots[0].Shape].Coupled() || u.Balanced || !slices.Equal(u.Levels[:len(u.Preferred)], u.Preferred) {
		return false
	}
	if slices.ContainsFunc(u.Preferred, func(key string) bool { return !d.Table.OnAll(d.Table.Column(key)) }) {
		return false // a node without the label counts as a domain, and is tried last
	}
	wider := d.cost[:len(u.Preferred)-1]
	return len(wider) == 0 || len(u.Bound) == 0 && wider.ideal()
}

// searchCloserIn lowers one term after another, and gives up at one that must rise.
func (d *decision) searchCloserIn(c *candidate) {
	d.clear()
	var levels []problem.Partition
	d.closeness.preferring(func(u *unit, _ int) {
		for i := range u.Preferred {
			levels = append(levels, d.closeness.level(u.Preferred[:i+1]))
		}
	})
	m := d.newModel(c.domain, levels)
	defer d.note(budget.Search, c.domain, d.pods)
	m.AtLeast(m.pods, int64(d.pods))
	for i, term := range m.terms() {
		if len(term) == 0 {
			continue
		}
		// Where c is the best, only a lower value is news.
		known, most := d.in == c, int64(d.cost[i])
		if known {
			most--
		}
		found, _ := m.maximize(term.Times(-1), -most)
		switch {
		case found != nil:
			m.realize(found)
			d.offer(c)
			d.clear()
			m.AtMost(term, term.At(found.point))
		case known:
			m.AtMost(term, most+1)
		default:
			return
		}
	}
}
