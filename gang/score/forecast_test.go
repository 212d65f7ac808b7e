package score_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

var july = time.Date(2021, time.July, 1, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return july.Add(time.Duration(n) * time.Minute) }

// The twin tries every minute and adds up every minute, in integers.
func TestCleanestStartAgreesWithBruteForce(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		step := 1 + random.IntN(7)
		f := score.Forecast{Start: july, Step: time.Duration(step) * time.Minute}
		var tenths []int
		for range 1 + random.IntN(10) {
			n := random.IntN(4)
			f.Intensity = append(f.Intensity, float64(n)/10) // inexact, so that ties are not free
			for range step {
				tenths = append(tenths, n)
			}
		}
		earliest := random.IntN(len(tenths))
		length := 1 + random.IntN(len(tenths)-earliest)
		deadline := earliest + length + random.IntN(len(tenths))

		want, least := 0, math.MaxInt
		for start := earliest; start+length <= min(deadline, len(tenths)); start++ {
			sum := 0
			for _, n := range tenths[start : start+length] {
				sum += n
			}
			if sum < least {
				want, least = start, sum
			}
		}

		runTime := time.Duration(length) * time.Minute
		got, err := f.CleanestStart(minute(earliest), minute(deadline), runTime)
		require.NoError(t, err)
		require.Equal(t, minute(want), got, "seed %d", seed)
		mean, err := f.Mean(got, runTime)
		require.NoError(t, err)
		require.InDelta(t, float64(least)/10/float64(length), mean, 1e-9, "seed %d", seed)
	}
}

func TestForecastErrorsNameTheField(t *testing.T) {
	hourly := func(intensity ...float64) score.Forecast {
		return score.Forecast{Start: july, Step: time.Hour, Intensity: intensity}
	}
	for _, c := range []struct {
		forecast           score.Forecast
		earliest, deadline time.Time
		runTime            time.Duration
		field              string
	}{
		{score.Forecast{}, july, minute(60), time.Hour, "Step"},
		{score.Forecast{Step: math.MaxInt64, Intensity: []float64{1, 1}}, july, minute(60), time.Hour, "Intensity"},
		{hourly(), july, minute(60), time.Hour, "Intensity"},
		{hourly(1), minute(-1), minute(60), time.Hour, "Intensity"},
		{hourly(1), minute(1), minute(600), time.Hour, "Intensity"},
		{hourly(1), july, minute(60), math.MaxInt64, "Intensity"},
		{hourly(1, math.NaN()), july, minute(120), time.Hour, "Intensity[1]"},
		{hourly(1, -1), july, minute(120), time.Hour, "Intensity[1]"},
		{hourly(1), july, minute(60), 0, "runTime"},
		{hourly(1), july, minute(59), time.Hour, "deadline"},
		{hourly(1), july, time.Time{}, time.Hour, "deadline"},
	} {
		_, err := c.forecast.CleanestStart(c.earliest, c.deadline, c.runTime)
		var e *snapshot.Error
		require.ErrorAs(t, err, &e)
		assert.Equal(t, c.field, e.Field, "%v", err)
	}
	_, err := hourly(1).Mean(minute(1), time.Hour)
	require.ErrorIs(t, err, snapshot.ErrInvalid)
}
