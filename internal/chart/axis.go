package chart

import "math"

// An axis maps values to pixels. Its ticks are numbered from first to last, and
// first < last. Tick i is at i×step or, if the axis is logarithmic, at 10 to the power i.
type axis struct {
	first, last int
	step        float64
	logarithmic bool
	from, to    float64 // the pixels of its two ends
}

// linearAxis covers low to high with ticks at 1, 2 or 5 times a power of ten.
func linearAxis(low, high, from, to float64) axis {
	if low > high { // There are no points.
		low, high = 0, 0
	}
	if low == high {
		low, high = low-1, high+1
	}
	const intervals = 8
	least := (high - low) / intervals
	power := math.Pow(10, math.Floor(math.Log10(least)))
	step := 10 * power
	for _, m := range []float64{5, 2, 1} {
		if m*power >= least {
			step = m * power
		}
	}
	return axis{first: int(math.Floor(low / step)), last: int(math.Ceil(high / step)), step: step, from: from, to: to}
}

// logAxis covers low to high with a tick at each power of ten.
func logAxis(low, high, from, to float64) axis {
	first, last := int(math.Floor(math.Log10(low))), int(math.Ceil(math.Log10(high)))
	return axis{first: first, last: max(last, first+1), logarithmic: true, from: from, to: to}
}

func (a axis) pixel(v float64) float64 {
	tick := v / a.step
	if a.logarithmic {
		tick = math.Log10(v)
	}
	return a.from + (a.to-a.from)*(tick-float64(a.first))/float64(a.last-a.first)
}

func (a axis) ticks() (values []float64) {
	for i := a.first; i <= a.last; i++ {
		if a.logarithmic {
			values = append(values, math.Pow10(i))
		} else {
			values = append(values, float64(i)*a.step)
		}
	}
	return values
}
