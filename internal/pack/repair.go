package pack

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/internal/wide"
)

// A repair places the pods of a pool on loads that have no room for them, by exchanges. It can
// find a packing but never refute one.
//
// Each pod goes where it displaces the least weight, and what it displaces joins the pool. A
// shape's weight starts as its size and rises past whatever it displaces, as a bid does in an auction.
// So the pods that are hard to place come to stay and the easy ones move, until one of those fits a
// gap. It is the guided ejection search of Nagata and Bräysy (2009), with sizes.
type repair struct {
	*Packer
	loads   []*load
	pool    *pool
	sizes   []float64 // by shape
	weights []float64
	random  *rand.Rand

	short []int64 // scratch: what a load lacks, by resource
}

// An exchange makes room on a load by taking off a pod of each of two shapes, either of
// which may be none.
type exchange struct {
	load   *load
	out    [2]int
	weight float64
}

const none = -1

// repairSteps is the most that is worth spending on the repair of so many pods. Few pods are better
// left to a complete search.
func repairSteps(pods int) int64 { return wide.Mul(100*int64(pods), int64(pods)*int64(pods)) }

func (p *Packer) newRepair(loads []*load, waiting *pool, sizes []float64, random *rand.Rand) *repair {
	return &repair{p, loads, waiting, sizes, slices.Clone(sizes), random, make([]int64, len(p.shapes[0].Requests))}
}

// run goes on until the pool is empty or the meter is spent.
func (r *repair) run() {
	const rise = 0.1 // of its size, on average; from a fifth of that to five times it does about as well
	for r.pool.size > 0 && len(r.loads) > 0 && r.meter.Spend(10+len(r.pool.shapes)) {
		waiting := r.pool.waiting()
		s := waiting[r.random.IntN(len(waiting))]
		best := r.cheapestExchange(s)
		if best.load == nil {
			r.force(s, r.loads[r.random.IntN(len(r.loads))])
			continue
		}
		for _, out := range best.out {
			if out != none {
				r.pool.place(best.load, out, -1)
			}
		}
		r.pool.place(best.load, s, 1)
		if best.weight > 0 {
			r.weights[s] = max(r.weights[s], best.weight) + float64(r.sizes[s]*rise*(0.5+r.random.Float64()))
		}
	}
}

// cheapestExchange returns one without a load if no two pods make room for s.
func (r *repair) cheapestExchange(s int) exchange {
	best, steps := exchange{weight: math.Inf(1)}, 0
	first := r.random.IntN(len(r.loads))
	for _, part := range [...][]*load{r.loads[first:], r.loads[:first]} {
		for i := 0; i < len(part) && best.weight > 0; i++ {
			steps += r.improve(&best, part[i], s)
		}
	}
	r.meter.Spend(steps)
	return best
}

// improve replaces best by any lighter exchange that l has for s. It returns the steps that it took.
func (r *repair) improve(best *exchange, l *load, s int) (steps int) {
	if l.most[s] == 0 {
		return 1
	}
	if l.fits(s) > 0 {
		*best = exchange{l, [2]int{none, none}, 0}
		return 1
	}
	for i, request := range r.shapes[s].Requests {
		r.short[i] = request - l.free[i]
	}
	tests := 0
	for i, a := range l.held {
		if a == s || r.weights[a] >= best.weight {
			continue
		}
		if r.frees(a, none) && l.takesWithout(s, a, none) {
			*best = exchange{l, [2]int{a, none}, r.weights[a]}
			continue
		}
		tests += 2 + len(l.held) - i
		for _, b := range l.held[i:] {
			weight := r.weights[a] + r.weights[b]
			if weight < best.weight && b != s && (b != a || l.pattern[a] > 1) && r.frees(a, b) && l.takesWithout(s, a, b) {
				*best = exchange{l, [2]int{a, b}, weight}
			}
		}
	}
	return 2 + (len(l.held)+tests)/3
}

// frees reports whether a pod of a and one of b, which may be none, have what the load is short of.
func (r *repair) frees(a, b int) bool {
	for i, short := range r.short {
		freed := r.shapes[a].Requests[i]
		if b != none {
			freed += r.shapes[b].Requests[i]
		}
		if freed < short {
			return false
		}
	}
	return true
}

// takesWithout reports whether every rule lets in a pod of s once one of a and one of b have gone.
func (l *load) takesWithout(s, a, b int) bool {
	change := func(n int) {
		l.add(a, n)
		if b != none {
			l.add(b, n)
		}
	}
	change(-1)
	fits := l.fits(s) > 0
	change(1)
	return fits
}

// force makes room for a pod that is larger than any two, by taking random pods off a load.
func (r *repair) force(s int, l *load) {
	if l.most[s] == l.pattern[s] {
		return
	}
	for l.fits(s) == 0 && len(l.held) > 0 {
		r.pool.place(l, l.held[r.random.IntN(len(l.held))], -1)
		r.meter.Spend(4 * l.cost())
	}
	r.pool.place(l, s, min(l.fits(s), 1))
}
