package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
)

// A classifier tells nodes apart by all that the compiled claims could see of them. Two nodes
// with three free H100s are of one class, whichever three those are.
type classifier struct {
	meter *budget.Meter
	// allDiffer is set if the claims go to an allocator that could see anything.
	allDiffer bool
	classes   numbering[string]
	question  question
	signature
}

// A signature describes the devices of a question without their names. The order of
// the devices is a guess at a canonical one, and the description is exact: equal
// ones make the devices, in that order, an isomorphism. A bad guess only splits a
// class.
type signature struct {
	text   key
	own    key   // what each device has by itself, end to end
	starts []int // of each device in own
	links  [][]int
	ranks  [][]uint64
	order  []int
}

// of is [Allocator.Class].
func (c *classifier) of(at *location) int {
	if at.class == 0 {
		if c.allDiffer || !c.sign(at) {
			c.text = c.text[:0].flag(false).number(at.id)
		}
		number, ok := c.classes[string(c.text)]
		if !ok {
			number = c.classes.of(string(c.text))
		}
		at.class = number + 1
	}
	return at.class - 1
}

// sign makes the signature that of a node. It returns false if a selector fails there,
// which is an error only once its claim is asked about.
func (c *classifier) sign(at *location) bool {
	s := c.question.reset()
	if s.addRequests(s.view(at), s.compiler.deviceRequests) != nil {
		return false
	}
	s.numberDevices()
	for attribute := range s.compiler.attributes {
		s.addColumn(attribute)
	}
	c.meter.Tick(64 + 32*len(s.devices))
	links := c.describe(s)
	c.arrange(s, links)
	c.text = c.text[:0].flag(true)
	for _, l := range s.locals {
		c.text = c.text.number(l.size)
	}
	renumbered, next := s.numbers.Take(links), int32(0)
	for _, d := range c.order {
		c.text = append(c.text, c.own[c.starts[d]:c.starts[d+1]]...)
		for _, link := range c.links[d] {
			if renumbered[link] == 0 {
				next++
				renumbered[link] = next
			}
			c.text = c.text.number(int(renumbered[link]))
		}
	}
	return true
}

// describe notes what each device has by itself, and its links to others: its
// values, and then its counters. It returns a number above all links.
func (p *signature) describe(s *question) (links int) {
	p.own, p.starts = p.own[:0], append(p.starts[:0], 0)
	p.links = slices.Grow(p.links[:0], len(s.devices))[:len(s.devices)]
	values := 0
	for _, c := range s.columns {
		values += len(c.holders)
	}
	firstLimit := s.numbers.Take(len(s.pools))
	links = values
	for i, pool := range s.pools {
		firstLimit[i], links = int32(links), links+len(pool.left)
	}
	for d := range s.devices {
		dev := &s.devices[d]
		p.own, p.links[d] = p.own.flag(dev.shareable).amounts(dev.room...).number(len(dev.draws)), p.links[d][:0]
		for _, l := range s.locals {
			p.own = p.own.flag(l.fits.Has(d))
			if dev.shareable && l.fits.Has(d) {
				p.own = p.own.amounts(l.shares[d]...)
			}
		}
		first := 0
		for _, c := range s.columns {
			p.own = p.own.number(len(c.of[d]))
			for _, value := range c.of[d] {
				p.links[d] = append(p.links[d], first+int(value))
			}
			first += len(c.holders)
		}
		for _, draw := range dev.draws {
			p.own = p.own.amounts(draw.Amount, s.pools[dev.pool].left[draw.Limit])
			p.links[d] = append(p.links[d], int(firstLimit[dev.pool])+draw.Limit)
		}
		p.starts = append(p.starts, len(p.own))
	}
	return links
}

// arrange orders the devices by what their links lead to, keeping those of one link
// together, and then by what they have themselves. It is one step of colour
// refinement.
func (p *signature) arrange(s *question, links int) {
	colours, around := s.words.Take(len(s.devices)), s.words.Take(links)
	p.order, p.ranks = p.order[:0], p.ranks[:0]
	for d := range s.devices {
		colours[d] = mixText(0, p.own[p.starts[d]:p.starts[d+1]])
		for _, link := range p.links[d] {
			around[link] += colours[d]
		}
	}
	for d := range s.devices {
		rank := s.words.Take(2*len(p.links[d]) + 1)[:0]
		for _, link := range p.links[d] {
			rank = append(rank, around[link], uint64(link))
		}
		p.order, p.ranks = append(p.order, d), append(p.ranks, append(rank, colours[d]))
	}
	slices.SortFunc(p.order, func(x, y int) int { return cmp.Or(slices.Compare(p.ranks[x], p.ranks[y]), cmp.Compare(x, y)) })
}

// counterparts maps the devices of one node to those of another of its class.
func (c *classifier) counterparts(from, to *location) map[deviceRef]deviceRef {
	var refs [2][]deviceRef
	for i, at := range [...]*location{from, to} {
		c.sign(at)
		for _, d := range c.order {
			refs[i] = append(refs[i], c.question.deviceRef(d))
		}
	}
	counterparts := make(map[deviceRef]deviceRef, len(refs[0]))
	for i, r := range refs[0] {
		counterparts[r] = refs[1][i]
	}
	return counterparts
}
