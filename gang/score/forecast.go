package score

import (
	"fmt"
	"math"
	"time"
)

// A Forecast is the carbon intensity of one grid over time, in any one unit. A price
// will do as well, if it is never negative.
type Forecast struct {
	// Intensity[i] holds for one Step, from i steps after Start.
	Start     time.Time
	Step      time.Duration
	Intensity []float64
}

// Mean returns the mean intensity of a run, which the forecast must cover. It takes
// time in proportion to the steps of the run.
func (f Forecast) Mean(start time.Time, runTime time.Duration) (float64, error) {
	from, err := f.offset(start, runTime)
	if err != nil {
		return 0, err
	}
	total, err := f.integral(from, from+runTime)
	if err != nil {
		return 0, err
	}
	return total.over(from, runTime) / float64(runTime), nil
}

// CleanestStart returns when to start a run that draws even power so that it emits
// least: no sooner than earliest, and so that it ends by the deadline and within the
// forecast. Of starts that differ by rounding alone it takes the first. It is an error
// if a run that starts at the earliest would not end by both.
//
// It is exact, and takes time in proportion to the steps before the deadline. It knows
// nothing of room: hold the group back until then, as with muster.QueueOptions.Admit.
func (f Forecast) CleanestStart(earliest, deadline time.Time, runTime time.Duration) (time.Time, error) {
	first, err := f.offset(earliest, runTime)
	if err != nil {
		return time.Time{}, err
	}
	if deadline.Before(earliest.Add(runTime)) {
		return time.Time{}, invalid("run", "deadline", "is %v, too soon for a run of %v from %v", deadline, runTime, earliest)
	}
	last := min(deadline.Sub(f.Start), f.span()) - runTime
	total, err := f.integral(first, last+runTime)
	if err != nil {
		return time.Time{}, err
	}

	// Emissions are linear in the start until either end of the run crosses into
	// another step, so the least is at such a crossing or at an end of the window.
	const rounding = 1e-12
	tolerance := rounding * total.over(first, last+runTime-first)
	best, least := first, total.over(first, runTime)
	for at := first; at < last; {
		at += min(f.Step-at%f.Step, f.Step-(at+runTime)%f.Step, last-at)
		if emitted := total.over(at, runTime); emitted < least-tolerance {
			best, least = at, emitted
		}
	}
	return earliest.Add(best - first), nil
}

func (f Forecast) span() time.Duration { return f.Step * time.Duration(len(f.Intensity)) }

// offset returns how far into the forecast a run starts, if all of it is covered.
func (f Forecast) offset(start time.Time, runTime time.Duration) (time.Duration, error) {
	from := start.Sub(f.Start)
	switch {
	case f.Step <= 0:
		return 0, invalid("forecast", "Step", "is %v, and must be positive", f.Step)
	case int64(len(f.Intensity)) > int64(math.MaxInt64/f.Step):
		return 0, invalid("forecast", "Intensity", "spans more than a time.Duration holds")
	case runTime <= 0:
		return 0, invalid("run", "runTime", "is %v, and must be positive", runTime)
	case from < 0 || from > f.span()-runTime:
		return 0, invalid("forecast", "Intensity", "covers %v from %v, and not a run of %v from %v", f.span(), f.Start, runTime, start)
	}
	return from, nil
}

// An integral gives the emissions of any run in part of a forecast in constant time.
type integral struct {
	Forecast
	first int       // the step at which the part begins
	sums  []float64 // sums[i] is that of the part's first i steps
}

func (f Forecast) integral(from, to time.Duration) (integral, error) {
	first, last := int(from/f.Step), int((to-1)/f.Step)
	sums := make([]float64, last-first+2)
	for i, intensity := range f.Intensity[first : last+1] {
		sums[i+1] = sums[i] + intensity
		if !isAmount(intensity) || !isAmount(sums[i+1]*float64(f.Step)) {
			return integral{}, invalid("forecast", fmt.Sprintf("Intensity[%d]", first+i), notAnAmount, intensity)
		}
	}
	return integral{f, first, sums}, nil
}

// over returns intensity times nanoseconds.
func (n integral) over(from, length time.Duration) float64 { return n.upTo(from+length) - n.upTo(from) }

func (n integral) upTo(at time.Duration) float64 {
	step, part := int(at/n.Step), at%n.Step
	sum := n.sums[step-n.first] * float64(n.Step)
	if part > 0 {
		sum += n.Intensity[step] * float64(part)
	}
	return sum
}
