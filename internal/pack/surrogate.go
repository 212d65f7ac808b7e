package pack

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/lp"
)

// A surrogate adds a bin's resources up into one, each at a rate (Glover, 1975). Whatever fits
// the bin fits that sum, at any rates, so filling the sum with the densest pods, the last in part,
// bounds every pattern. It is far tighter than each resource alone when weights are near
// to prices, as those of a cover are.
type surrogate struct {
	rates          []float64 // by resource
	sizes, weights []float64 // by position in the knapsack's order, which is densest first
}

// aim readies the knapsack for its bin as that is, by the bin's linear program, whose duals are the
// best rates. It returns a bound on the weight that can be added, and the pods, rounded up, of the
// heaviest shape in the program's solution. Those mislead it most, by the room that they leave unusable.
func (k *knapsack) aim(weights []int64) (most int64, largest Batch) {
	b, order, fits := &k.bin, k.order[:0], make([]int, len(weights))
	for s, weight := range weights {
		if weight > 0 {
			fits[s] = b.fits(s)
		}
		if fits[s] > 0 {
			order = append(order, s)
		}
	}
	bound := new(surrogate)
	bound.rates, largest = k.relax(weights, order, fits)
	density := make([]float64, len(weights))
	for _, s := range order {
		density[s] = float64(weights[s]) / bound.sizeOf(b.shapes[s].Requests) // infinite for no size
	}
	slices.SortFunc(order, func(x, y int) int {
		return cmp.Or(cmp.Compare(density[y], density[x]), cmp.Compare(weights[y], weights[x]), x-y)
	})
	k.setOrder(weights, order, bound)
	bound.sizes, bound.weights = make([]float64, len(order)), make([]float64, len(order))
	for i, s := range order {
		bound.sizes[i], bound.weights[i], k.options[0][i].fits = bound.sizeOf(b.shapes[s].Requests), float64(weights[s]), fits[s]
	}
	k.packer.meter.Spend(100 + 16*len(order) + len(weights))
	return bound.most(b, k.options[0]), largest
}

// relax solves the linear program. If that fails the rates are zero, which gives a bound too.
func (k *knapsack) relax(weights []int64, shapes, fits []int) (rates []float64, largest Batch) {
	b, heaviest := &k.bin, float64(max(slices.Max(weights), 1))
	row, rates := make([]float64, len(shapes)), make([]float64, len(b.free))
	for i, s := range shapes {
		row[i], largest = float64(weights[s])/heaviest, Batch{s, 1}
	}
	program := lp.New(row)
	program.LongSteps = true
	for i, s := range shapes {
		program.SetRange(i, 0, float64(fits[s]))
	}
	for r, free := range b.free {
		for i, s := range shapes {
			row[i] = float64(b.shapes[s].Requests[r]) / float64(max(free, 1))
		}
		program.AddRow(row, 1)
	}
	if program.Solve(k.packer.meter) != budget.Yes {
		return rates, largest
	}
	for r, dual := range program.Duals() {
		rates[r] = dual / float64(max(b.free[r], 1))
	}
	var most int64
	for i, s := range shapes {
		if pods := int(math.Ceil(program.Value(i) - 1e-6)); pods > 0 && weights[s] > most {
			largest, most = Batch{s, min(pods, fits[s])}, weights[s]
		}
	}
	return rates, largest
}

func (g *surrogate) sizeOf(amounts []int64) (size float64) {
	for r, amount := range amounts {
		size += float64(g.rates[r] * float64(amount))
	}
	return size
}

// most bounds the weight that some options, in order, can add to a bin.
func (g *surrogate) most(b *bin, options []option) int64 {
	const roundingErrors = 1 + 1e-9 // a million times those of any sum here
	room, weight := float64(g.sizeOf(b.free)*roundingErrors), 0.0
	for _, o := range options {
		n, size := float64(o.fits), g.sizes[o.position]
		if float64(n*size) > room {
			weight += float64(room / size * g.weights[o.position])
			break
		}
		room, weight = room-float64(n*size), weight+float64(n*g.weights[o.position])
	}
	return int64(weight * roundingErrors)
}
