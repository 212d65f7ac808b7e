package pack

import (
	"cmp"
	"slices"
)

// A state is a purchase that can be returned to.
type state struct {
	units   []*unit
	loads   []*load
	batches [][]Batch // by load
	price   int64
	left    int
}

func (c *cover) save() state { return c.saveOnly(c.loads()) }

// saveOnly is save for a change that touches no other of the present loads.
func (c *cover) saveOnly(loads []*load) state {
	saved := state{units: slices.Clone(c.units), loads: loads, price: c.price(), left: c.pool.size}
	for _, l := range loads {
		saved.batches = append(saved.batches, l.batches())
	}
	return saved
}

func (c *cover) beats(other state) bool {
	return cmp.Or(cmp.Compare(c.pool.size, other.left), cmp.Compare(c.price(), other.price)) < 0
}

func (c *cover) restore(saved state) {
	kept := make(map[*unit]bool, len(saved.units))
	for _, u := range saved.units {
		kept[u] = true
		u.stock.left--
	}
	c.sell(func(u *unit) bool { return !kept[u] })
	for _, u := range c.units {
		u.stock.left++
	}
	c.units = saved.units
	for _, l := range saved.loads {
		c.pool.recall(l)
	}
	for i, l := range saved.loads {
		c.pool.placeAll(l, saved.batches[i])
	}
}

// clear returns to the start, when nothing was bought or placed.
func (c *cover) clear() {
	c.sell(func(*unit) bool { return true })
	idle := map[*class][]*load{}
	for _, l := range c.given {
		c.pool.recall(l)
		idle[l.class] = append(idle[l.class], l)
	}
	for _, s := range c.stocks {
		s.idle = nil
		if s.offer == none && s.units > 0 {
			s.idle = idle[s.class]
		}
	}
}
