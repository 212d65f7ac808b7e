package capacity

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/pack"
)

// A parcel is a tie as the sketch sees it.
type parcel struct {
	*tie
	level   int          // the number of its path
	kind    int          // equal for those that are alike
	batches []pack.Batch // the dearest shape first
	// worth is about what it costs to place.
	worth  float64
	placed bool
}

// A domain is the hosts that agree on a path, and the offers that add to them.
type domain struct {
	hosts   []*host
	offered []*site
}

// A level is the domains of one path.
type level struct {
	path    []string
	domains []*domain
	named   map[string]*domain
	// racks are the offers of which each unit is a new domain.
	racks []*site
}

func (l *level) domain(name string) *domain {
	if l.named[name] == nil {
		l.named[name] = new(domain)
		l.domains = append(l.domains, l.named[name])
	}
	return l.named[name]
}

// A tiePlacer gives each parcel a domain of a sketch, in one greedy pass.
type tiePlacer struct {
	*sketch
	parcels []*parcel // the dearest first
	levels  []*level
	indexed int // how many of the sketch's hosts the levels have
	// left is the number of parcels that found no domain.
	left int
}

// placeTies returns the cheapest sketch that it finds with all the ties, or most of them.
//
// It is sequential value correction (Belov and Scheithauer, 2007). Each pass buys the domains that
// hold most worth for their price. A tie that lands in a wasteful one is then worth more, so that the
// next pass places it earlier and in better company.
func (s *search) placeTies(ties []*tie, worths []float64, steps int64) (best *sketch) {
	const mostPasses = 40
	parcels, paths := newParcels(ties, worths)
	offered := s.undominated(slices.Concat(paths...), len(s.members))
	random, fewest, stop := rand.New(rand.NewPCG(0, 0)), math.MaxInt, s.meter.Used()+steps
	for pass := 0; pass == 0 || pass < min(mostPasses, 2*len(ties)) && s.meter.Used() < stop && !s.meter.Spent(); pass++ {
		p := newTiePlacer(s.newSketch(false), parcels, paths, offered)
		p.run()
		if p.left < fewest || p.left == fewest && s.priceOf(p.units) < s.priceOf(best.units) {
			best, fewest = p.sketch, p.left
		}
		if p.left == 0 && s.priceOf(p.units) == 0 {
			break
		}
		for _, each := range parcels {
			each.worth *= 0.95 + float64(0.1*random.Float64())
			if !each.placed {
				each.worth *= 2
			}
		}
	}
	return best
}

func newParcels(ties []*tie, worths []float64) (parcels []*parcel, paths [][]string) {
	var levels fingerprint.Numbering[[]string]
	kinds := map[string]int{}
	for _, t := range ties {
		p := &parcel{tie: t, level: levels.Of(&t.path), kind: number(kinds, t.likeness()), batches: batchesOf(t.members), worth: 1e-9}
		if p.level == len(paths) {
			paths = append(paths, t.path)
		}
		slices.SortStableFunc(p.batches, func(a, b pack.Batch) int { return cmp.Compare(worths[b.Shape], worths[a.Shape]) })
		for _, b := range p.batches {
			p.worth += float64(worths[b.Shape] * float64(b.Pods))
		}
		parcels = append(parcels, p)
	}
	return parcels, paths
}

func newTiePlacer(k *sketch, parcels []*parcel, paths [][]string, offered []*site) *tiePlacer {
	slices.SortStableFunc(parcels, func(a, b *parcel) int { return cmp.Compare(b.worth, a.worth) })
	for _, each := range parcels {
		each.placed = false
	}
	p := &tiePlacer{sketch: k, parcels: parcels}
	for _, path := range paths {
		l := &level{path: path, named: map[string]*domain{}}
		for _, at := range offered {
			switch {
			case !at.spans(path):
			case at.owns(path):
				l.racks = append(l.racks, at)
			default:
				d := l.domain(at.domain(path))
				d.offered = append(d.offered, at)
			}
		}
		p.levels = append(p.levels, l)
	}
	return p
}

// index adds the hosts that are new to their domains.
func (p *tiePlacer) index() {
	for _, h := range p.hosts[p.indexed:] {
		for _, l := range p.levels {
			if h.site.spans(l.path) {
				d := l.domain(h.domain(l.path))
				d.hosts = append(d.hosts, h)
			}
		}
		p.meter.Spend(15 * len(p.levels))
	}
	p.indexed = len(p.hosts)
}

func (p *tiePlacer) run() {
	p.index()
	refused := map[int]bool{}
	for _, each := range p.parcels {
		refused[each.kind] = refused[each.kind] || !p.placeFree(each, nil)
	}
	for _, each := range p.parcels {
		// Room that the cluster had has been tried, so only what is new can help.
		if !each.placed && p.meter.Err() == nil && !p.placeFree(each, p.isNew) {
			p.buyFor(each)
			p.index()
		}
		if !each.placed {
			p.left++
		}
	}
}

func (p *tiePlacer) isNew(d *domain) bool { return d.hosts[len(d.hosts)-1].site.offer != nil }

// placeFree puts a parcel in the domain with the least room that holds it, among those that pass a test, if any.
func (p *tiePlacer) placeFree(each *parcel, passes func(*domain) bool) bool {
	var best *domain
	least := math.MaxInt
	for _, d := range p.levels[each.level].domains {
		if len(d.hosts) == 0 || passes != nil && !passes(d) {
			continue
		}
		if room := p.roomFor(each, d); room >= each.batches[0].Pods && room < least {
			if moves := p.fit(each, d.hosts); moves != nil {
				undo(moves)
				best, least = d, room
			}
		}
	}
	if best != nil {
		p.commit(each, p.fit(each, best.hosts))
	}
	return best != nil
}

// roomFor returns how many of a parcel's dearest pods a domain holds.
func (p *tiePlacer) roomFor(each *parcel, d *domain) (pods int) {
	for _, h := range d.hosts {
		pods += h.Fits(each.batches[0].Shape)
	}
	p.meter.Spend(1 + len(d.hosts))
	return pods
}

// A move is some pods that were added to the bin of a host.
type move struct {
	host *host
	pack.Batch
}

// fit adds a parcel to the first hosts that have room. It changes nothing, and returns nil, if they have too little.
func (p *tiePlacer) fit(each *parcel, hosts []*host) (moves []move) {
	for _, b := range each.batches {
		for i := 0; i < len(hosts) && b.Pods > 0; i++ {
			if n := min(hosts[i].Fits(b.Shape), b.Pods); n > 0 {
				hosts[i].Add(b.Shape, n)
				moves, b.Pods = append(moves, move{hosts[i], pack.Batch{Shape: b.Shape, Pods: n}}), b.Pods-n
			}
		}
		p.meter.Spend(4 + 2*len(hosts))
		if b.Pods > 0 {
			undo(moves)
			return nil
		}
	}
	return moves
}

func undo(moves []move) {
	for _, m := range moves {
		m.host.Add(m.Shape, -m.Pods)
	}
}

// commit binds a parcel's members as fit has placed them.
func (p *tiePlacer) commit(each *parcel, moves []move) {
	waiting := queuesOf(each.members)
	for _, m := range moves {
		for _, pod := range waiting.take(m.Batch) {
			p.bind(pod, m.host.name)
		}
	}
	each.placed = true
}

// A bid is one way to buy room for a parcel and perhaps others.
type bid struct {
	parcels []*parcel
	worth   float64
	price   int64
	accept  func()
}

func (b *bid) value() float64 { return b.worth / max(float64(b.price), 1e-3) }

// buyFor takes the best bid for a parcel, if there is one, and corrects the worth of those that it places.
func (p *tiePlacer) buyFor(each *parcel) {
	var best *bid
	for _, b := range slices.Concat(p.bidsOfRacks(each), p.bidsOfDomains(each)) {
		if best == nil || b.value() > best.value() {
			best = b
		}
	}
	if best == nil {
		return
	}
	best.accept()
	for _, placed := range best.parcels {
		placed.worth *= 0.7 + 0.3/best.value()
	}
}

// bidsOfRacks fills a new unit of each offer that is a domain with the parcel and then with any others.
func (p *tiePlacer) bidsOfRacks(first *parcel) (bids []*bid) {
	for _, at := range p.levels[first.level].racks {
		if p.units[at.offer.id] == at.offer.max || at.room.Most[first.batches[0].Shape]*at.offer.nodes() < first.batches[0].Pods {
			continue
		}
		hosts := p.nextUnit(at)
		moves := [][]move{p.fit(first, hosts)}
		if moves[0] == nil {
			continue
		}
		b, refused := &bid{parcels: []*parcel{first}, worth: first.worth, price: at.offer.price}, map[int]bool{}
		for _, other := range p.parcels {
			if other.placed || other == first || refused[other.kind] || !at.spans(other.path) {
				continue
			}
			if more := p.fit(other, hosts); more != nil {
				b.parcels, b.worth, moves = append(b.parcels, other), b.worth+other.worth, append(moves, more)
			} else {
				refused[other.kind] = true
			}
		}
		p.meter.Spend(2 * len(p.parcels))
		b.accept = func() {
			p.buy(hosts)
			for i, each := range b.parcels {
				p.commit(each, moves[i])
			}
		}
		bids = append(bids, b)
	}
	return bids
}

// bidsOfDomains adds nodes for a parcel to some of the domains that can grow, the roomiest first.
func (p *tiePlacer) bidsOfDomains(each *parcel) (bids []*bid) {
	const mostBids = 8
	var open []*domain
	room := map[*domain]int{}
	for _, d := range p.levels[each.level].domains {
		if len(d.offered) == 0 {
			continue
		}
		room[d] = p.roomFor(each, d)
		most := int64(room[d])
		for _, at := range d.offered {
			units := min(at.offer.max-p.units[at.offer.id], len(each.members))
			most += int64(units) * int64(at.offer.nodes()) * int64(at.room.Most[each.batches[0].Shape])
		}
		if most >= int64(each.batches[0].Pods) {
			open = append(open, d)
		}
	}
	slices.SortStableFunc(open, func(a, b *domain) int { return room[b] - room[a] })
	for _, d := range open {
		if q := p.quote(each.members, d.hosts, d.offered, 0); q.Left == 0 {
			bids = append(bids, &bid{[]*parcel{each}, each.worth, q.Price, func() {
				p.accept(q)
				each.placed = true
			}})
		}
		if len(bids) == mostBids {
			break
		}
	}
	return bids
}
