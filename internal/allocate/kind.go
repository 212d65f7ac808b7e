package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/ledger"
)

// kinds tells nodes apart by all that the compiled claims could see of them.
type kinds struct {
	kindIDs numbering[string]
	survey  scene
	portrait
}

// A portrait describes the devices of a scene without their names. The order of
// the devices is a guess at a canonical one, and the description is exact: equal
// ones make the devices, in that order, an isomorphism. A bad guess only splits a
// kind.
type portrait struct {
	text   key
	own    key   // what each device has by itself, end to end
	starts []int // of each device in own
	links  [][]int
	ranks  [][]uint64
	order  []int
}

// Kind returns a number, from 0, that is equal only for nodes that give the same
// answer to every Capacity. It depends on the order of the questions, so nothing
// may be ranked by it.
func (a *Allocator) Kind(slot ledger.Slot) int { return a.kind(a.site(slot)) }

func (a *Allocator) kind(at *site) int {
	if at.kind == 0 {
		if a.options.Delegate != nil || !a.portray(at) {
			a.text = a.text[:0].flag(false).number(at.id)
		}
		number, ok := a.kindIDs[string(a.text)]
		if !ok {
			number = a.kindIDs.of(string(a.text))
		}
		at.kind = number + 1
	}
	return at.kind - 1
}

// portray draws the portrait of a node. It returns false if a selector fails there,
// which is an error only once its claim is asked about.
func (a *Allocator) portray(at *site) bool {
	s := a.survey.reset()
	if a.addLanes(s, s.view(at, len(a.asks)), a.asks) != nil {
		return false
	}
	a.number(s)
	for attribute, name := range a.attributes {
		s.addColumn(attribute, name, &a.columns)
	}
	a.meter.Tick(64 + 32*len(s.devices))
	links := a.describe(s)
	a.arrange(s, links)
	a.text = a.text[:0].flag(true)
	for _, l := range s.lanes {
		a.text = a.text.number(l.size)
	}
	renumbered, next := s.numbers.Take(links), int32(0)
	for _, d := range a.order {
		a.text = append(a.text, a.own[a.starts[d]:a.starts[d+1]]...)
		for _, link := range a.links[d] {
			if renumbered[link] == 0 {
				next++
				renumbered[link] = next
			}
			a.text = a.text.number(int(renumbered[link]))
		}
	}
	return true
}

// describe notes what each device has by itself, and its links to others: its
// values, and then its counters. It returns a number above all links.
func (p *portrait) describe(s *scene) (links int) {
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
		for _, l := range s.lanes {
			if p.own = p.own.flag(l.fits.Has(d)); dev.shareable && l.fits.Has(d) {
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
func (p *portrait) arrange(s *scene, links int) {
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

// counterparts maps the devices of one node to those of another of its kind.
func (a *Allocator) counterparts(from, to *site) map[ref]ref {
	var refs [2][]ref
	for i, at := range [...]*site{from, to} {
		a.portray(at)
		for _, d := range a.order {
			refs[i] = append(refs[i], a.survey.ref(d))
		}
	}
	counterparts := make(map[ref]ref, len(refs[0]))
	for i, r := range refs[0] {
		counterparts[r] = refs[1][i]
	}
	return counterparts
}
