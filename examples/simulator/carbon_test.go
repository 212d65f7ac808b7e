package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const gridHeader = "UTC time,carbon_intensity,carbon_from_src_forecasts"

// flatGrid returns the lines of a file of so many equal hours.
func flatGrid(hours int, actual, forecast float64) []string {
	lines := []string{gridHeader}
	for hour := range hours {
		at := time.Date(2021, time.July, 1, hour, 0, 0, 0, time.UTC)
		lines = append(lines, fmt.Sprintf("%s+00:00,%v,%v", at.Format(time.DateTime), actual, forecast))
	}
	return lines
}

// The forecast has the regions the wrong way round, so following it does harm.
func TestCarbonDecidesByTheForecastAndCountsWhatHappened(t *testing.T) {
	dir := savedAs(t, t.TempDir(), "clean.csv", flatGrid(48, 100, 300)...)
	savedAs(t, dir, "dirty.csv", flatGrid(48, 300, 100)...)
	results, _ := policiesOf[carbonResult](t, "carbon", "--data", dir, "--jobs", "100")
	require.Len(t, results, 8)
	for _, r := range results {
		assert.Zero(t, r.Delay[0], "waiting gains nothing")
		if r.Where == "at home" {
			assert.Zero(t, r.Saved[0])
		} else {
			assert.Negative(t, r.Saved[0])
			assert.InDelta(t, 3, (100-r.Saved[0])/(100-r.Foresight[0]), 1e-6)
		}
	}
}

func TestCarbonOnTheGeneratedGrids(t *testing.T) {
	results, label := policiesOf[carbonResult](t, "carbon", "--jobs", "50")
	assert.Contains(t, label, "generated grids")
	for _, r := range results[1:] {
		assert.Positive(t, r.Saved[0])
		assert.Greater(t, r.Foresight[0], r.Saved[0])
		assert.LessOrEqual(t, r.Delay[0], r.Slack)
	}
}

func TestCarbonRefusesBadInput(t *testing.T) {
	for want, lines := range map[string][]string{
		"more than a day":          flatGrid(24, 1, 1),
		"nothing to save":          flatGrid(48, 0, 1),
		"a.csv:2: carbon_intensit": flatGrid(48, -1, 1),
		"want the form":            {gridHeader, "noon,1,1"},
		"want the next hour":       {gridHeader, "2021-07-01 00:00:00,1,1", "2021-07-01 02:00:00,1,1"},
	} {
		require.ErrorContains(t, errorOf("carbon", "--data", savedAs(t, t.TempDir(), "a.csv", lines...)), want)
	}
	dir := t.TempDir()
	require.ErrorContains(t, errorOf("carbon", "--data", dir), "no CSV files")
	savedAs(t, dir, "a.csv", flatGrid(48, 1, 1)...)
	savedAs(t, dir, "b.csv", flatGrid(49, 1, 1)...)
	require.ErrorContains(t, errorOf("carbon", "--data", dir), "the same hours")
	require.ErrorContains(t, errorOf("carbon", "--jobs", "0"), "--jobs")
}
