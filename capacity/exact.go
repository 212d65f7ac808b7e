package capacity

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/pack"
	"github.com/muster/muster/internal/wide"
)

// mostVariables is the size past which the integer program would not end in any budget.
const mostVariables = 1200

// A program is the relaxation as an integer program, with no variable for a node or a pod. It asks
// how many units of each offer are left unbought, how many ties of each kind go to each domain, and
// how many pods of each shape to each class of nodes.
//
// Every valid purchase is a point of it. A point is accepted only with a cluster in hand, and one
// that does not pack gives a cut.
type program struct {
	*ilp.Model
	*search
	needs []*need

	classes []*class
	// loose are the certain members in no tie.
	loose []*member
	kinds []*tieKind
	// variables counts them.
	variables int

	// complete is set if every cheaper purchase is a point, even one that the relaxation has no use for.
	complete bool
	rulings  map[string]budget.Answer // of the solver, by purchase
	best     *cluster
}

// A class is nodes that no tie tells apart: some of the cluster's, or some units of one offer.
type class struct {
	sites []*site
	// units is zero for those of the cluster.
	units    int
	unbought ilp.Var
	// single is set for one unit that ties may take as a domain.
	single bool

	cells   []cell
	packers map[int]*pack.Packer // by the number of nodes
}

// A cell is the number of pods of one shape in a class, that are loose or tied to one domain.
type cell struct {
	ilp.Var
	shape   int
	sharing *sharing // nil if they are loose
}

// A sharing is a domain.
type sharing struct {
	classes []*class
	// wanted has, by shape, the pods of the ties that go there.
	wanted map[int]ilp.Expr
}

// A tieKind is ties that are alike, and how many of them go to each of some domains.
type tieKind struct {
	ties   []*tie
	starts []ilp.Var
	in     []*sharing
}

// searchExactly looks for a cluster that is cheaper than the best, which may be nil, and no cheaper
// than a bound. Proved says that there is none cheaper than the one that it returns.
func (s *search) searchExactly(needs []*need, best *cluster, bound int64) (_ *cluster, proved bool) {
	p := &program{Model: ilp.New(s.meter), search: s, needs: needs, best: best, rulings: map[string]budget.Answer{}}
	var paths [][]string
	kinds := map[string]int{}
	for _, n := range needs {
		p.loose = append(p.loose, certain(n.loose)...)
		for _, t := range n.ties {
			if t = (&tie{t.path, certain(t.members)}); len(t.members) == 0 {
				continue
			}
			i := number(kinds, t.likeness())
			if i == len(p.kinds) {
				p.kinds = append(p.kinds, new(tieKind))
			}
			p.kinds[i].ties = append(p.kinds[i].ties, t)
			if !slices.ContainsFunc(paths, func(path []string) bool { return slices.Equal(path, t.path) }) {
				paths = append(paths, t.path)
			}
		}
	}
	p.addClasses(slices.Concat(paths...))
	for _, path := range paths {
		p.addTies(path)
	}
	for _, b := range batchesOf(p.loose) {
		p.addCells(p.classes, b.Shape, nil, nil, b.Pods)
	}
	if p.variables > mostVariables || s.meter.Spent() {
		return best, false
	}
	for _, c := range p.classes {
		p.boundClass(c)
	}
	return p.solve(bound)
}

func certain(members []*member) []*member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !m.certain })
}

func (p *program) addClasses(keys []string) {
	numbers := map[string]int{}
	for _, at := range p.nodes {
		i := number(numbers, at.domain(keys))
		if i == len(p.classes) {
			p.classes = append(p.classes, new(class))
		}
		p.classes[i].sites = append(p.classes[i].sites, at)
	}
	var pods, ties int
	for _, n := range p.needs {
		pods, ties = pods+len(n.pods), ties+len(n.ties)
	}
	// In the relaxation a unit without pods, or a dominated one, is of no use. Under other rules it may be.
	plain, offered := !slices.ContainsFunc(p.needs, func(n *need) bool { return !n.plain }), p.everyOffer
	if plain {
		offered = p.undominated(keys, pods)
	}
	p.complete = !plain
	for _, at := range offered {
		o, units := at.offer, at.offer.max
		if p.best != nil && o.price > 0 {
			units = int(min(int64(units), (p.priceOf(p.best.units)-1)/o.price))
		}
		if useful := pods + mostIdleUnits*oneIf(!plain); units > useful {
			units, p.complete = useful, false
		}
		p.addOffer(at, units, min(units, ties)*oneIf(at.owns(keys)))
	}
}

// mostIdleUnits is how many more units of an offer than there are pods the program considers.
const mostIdleUnits = 64

// addOffer adds a class for each of its first few units, and one for the rest. They are bought in that order.
func (p *program) addOffer(at *site, units, singles int) {
	var last *class
	for i := 0; units > 0 && p.variables <= mostVariables; i++ {
		c := &class{sites: []*site{at}, units: units, single: i < singles}
		if c.single {
			c.units = 1
		}
		c.unbought, units = p.Decision(int64(c.units)), units-c.units
		if last != nil {
			p.AtLeast(ilp.Sum(c.unbought).Plus(-int64(c.units), last.unbought), 0)
		}
		p.classes, last, p.variables = append(p.classes, c), c, p.variables+1
	}
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// most returns how many pods of a shape a class holds if all of it is bought.
func (c *class) most(shape int) (pods int64) {
	for _, at := range c.sites {
		pods += int64(at.room.Most[shape])
	}
	if c.units > 0 {
		pods *= int64(c.units) * int64(c.sites[0].offer.nodes())
	}
	return pods
}

// sharingsOf returns the domains of a path.
func (p *program) sharingsOf(path []string) (sharings []*sharing) {
	numbers := map[string]int{}
	for i, c := range p.classes {
		at := c.sites[0]
		name := at.domain(path)
		if at.owns(path) {
			name = fmt.Sprint("\xff", i)
		}
		if !at.spans(path) || at.owns(path) && !c.single {
			continue
		}
		n := number(numbers, name)
		if n == len(sharings) {
			sharings = append(sharings, &sharing{wanted: map[int]ilp.Expr{}})
		}
		sharings[n].classes = append(sharings[n].classes, c)
	}
	return sharings
}

func (p *program) addTies(path []string) {
	sharings := p.sharingsOf(path)
	for _, kind := range p.kinds {
		if !slices.Equal(kind.ties[0].path, path) || p.variables > mostVariables {
			continue
		}
		batches := batchesOf(kind.ties[0].members)
		for _, d := range sharings {
			most := int64(len(kind.ties))
			for _, b := range batches {
				var pods int64
				for _, c := range d.classes {
					pods += c.most(b.Shape)
				}
				most = min(most, pods/int64(b.Pods))
			}
			if most == 0 {
				continue
			}
			starts := p.Decision(most)
			kind.starts, kind.in, p.variables = append(kind.starts, starts), append(kind.in, d), p.variables+1
			for _, b := range batches {
				d.wanted[b.Shape] = d.wanted[b.Shape].Plus(int64(b.Pods), starts)
			}
			if c := d.classes[0]; c.sites[0].owns(path) { // implied by the cells, but not for fractions
				p.AtMost(ilp.Sum(starts).Plus(most, c.unbought), most)
			}
		}
		p.equate(ilp.Sum(kind.starts...), int64(len(kind.ties)))
	}
	for _, d := range sharings {
		for shape := 0; shape < len(p.shapes) && len(d.wanted) > 0; shape++ {
			if wanted := d.wanted[shape]; wanted != nil {
				p.addCells(d.classes, shape, d, wanted, 0)
			}
		}
	}
}

// addCells shares some pods of a shape among classes: a fixed number, and those of an expression.
func (p *program) addCells(classes []*class, shape int, d *sharing, wanted ilp.Expr, fixed int) {
	if p.variables > mostVariables {
		return
	}
	balance := wanted.Times(-1)
	for _, c := range classes {
		if most := min(c.most(shape), p.Top(wanted)+int64(fixed)); most > 0 {
			x := cell{p.Amount(most), shape, d}
			c.cells, balance, p.variables = append(c.cells, x), balance.Plus(1, x.Var), p.variables+1
		}
	}
	p.equate(balance, int64(fixed))
}

func (p *program) equate(e ilp.Expr, value int64) {
	p.AtMost(e, value)
	p.AtLeast(e, value)
}

// boundClass adds the cuts that packing would otherwise give first.
func (p *program) boundClass(c *class) {
	var seen []int
	for _, x := range c.cells {
		if !slices.Contains(seen, x.shape) {
			seen = append(seen, x.shape)
			p.cutBySite(c, func(s int) int64 { return int64(oneIf(s == x.shape)) }, func(at *site) int64 { return int64(at.room.Most[x.shape]) })
		}
	}
	for r := 0; len(seen) > 1 && r < len(p.shapes[0].Requests); r++ {
		p.cutBySite(c, func(s int) int64 { return p.shapes[s].Requests[r] }, func(at *site) int64 { return at.room.Free[r] })
	}
}

func (p *program) cutBySite(c *class, weight func(shape int) int64, holds func(*site) int64) {
	var total int64
	for _, at := range c.sites {
		total = wide.Add(total, holds(at))
	}
	p.cut(c, weight, total)
}

// cut says that the pods of a class weigh at most so much for each node that is bought, or in all
// if it is the cluster's.
func (p *program) cut(c *class, weight func(shape int) int64, most int64) {
	var load ilp.Expr
	for _, x := range c.cells {
		if w := weight(x.shape); w > 0 {
			load = load.Plus(w, x.Var)
		}
	}
	if c.units > 0 {
		// No unit need hold more than all the pods.
		each := min(wide.Mul(most, int64(c.sites[0].offer.nodes())), p.Top(load))
		load, most = load.Plus(each, c.unbought), wide.Mul(each, int64(c.units))
	}
	if most < pack.Impossible { // or it has overflowed
		p.AtMost(load, most)
	}
}

// solve maximises the price of what is left unbought.
func (p *program) solve(bound int64) (*cluster, bool) {
	var saving ilp.Expr
	step := int64(0)
	for _, c := range p.classes {
		if c.units > 0 {
			step = wide.GCD(step, c.sites[0].offer.price)
		}
	}
	step = max(step, 1)
	for _, c := range p.classes {
		if c.units > 0 {
			saving = saving.Plus(c.sites[0].offer.price/step, c.unbought)
		}
	}
	all, floor := p.Top(saving), int64(0)
	if all > 1<<60 {
		return p.best, false
	}
	if p.best != nil {
		floor = all - (p.priceOf(p.best.units)-1)/step
	}
	p.AtMost(saving, all-(bound+step-1)/step)
	_, proved := p.Maximize(saving, floor, p.judge)
	return p.best, proved
}
