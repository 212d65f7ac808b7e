package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/gang/score"
)

// A grid is one region's hourly carbon intensity, in g/kWh, as it was forecast and
// as it turned out.
type grid struct {
	name             string
	forecast, actual score.Forecast
}

func (g *grid) add(at time.Time, forecast, actual float64) {
	if g.actual.Intensity == nil {
		g.actual = score.Forecast{Start: at, Step: time.Hour}
		g.forecast = g.actual
	}
	g.forecast.Intensity = append(g.forecast.Intensity, forecast)
	g.actual.Intensity = append(g.actual.Intensity, actual)
}

func (g *grid) end() time.Time {
	return g.actual.Start.Add(time.Duration(len(g.actual.Intensity)) * time.Hour)
}

// readGrids reads each CSV file of a directory as a region. All must cover the same hours.
func readGrids(dir string) (grids []grid, err error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		name, ok := strings.CutSuffix(file.Name(), ".csv")
		if !ok {
			continue
		}
		g := grid{name: name}
		if err := g.read(filepath.Join(dir, file.Name())); err != nil {
			return nil, err
		}
		grids = append(grids, g)
		if first := &grids[0]; !g.actual.Start.Equal(first.actual.Start) || !g.end().Equal(first.end()) {
			return nil, fmt.Errorf("%s: %s and %s do not cover the same hours", dir, first.name, g.name)
		}
	}
	if len(grids) == 0 {
		return nil, fmt.Errorf("%s: no CSV files", dir)
	}
	return grids, nil
}

func (g *grid) read(path string) error {
	const hour, actual, forecast = "UTC time", "carbon_intensity", "carbon_from_src_forecasts"
	return readCSV(path, []string{hour, actual, forecast}, func(row *csvRow) {
		at, err := time.Parse(time.DateTime, strings.TrimSuffix(row.text(hour), "+00:00"))
		if err != nil {
			row.failf("%s is %q; want the form %s", hour, row.text(hour), time.DateTime)
		} else if g.actual.Intensity != nil && !at.Equal(g.end()) {
			row.failf("%s is %q; want the next hour, %s", hour, row.text(hour), g.end().Format(time.DateTime))
		}
		g.add(at, intensityIn(row, forecast), intensityIn(row, actual))
	})
}

func intensityIn(row *csvRow, column string) float64 {
	const most = 1e6
	x, err := strconv.ParseFloat(row.text(column), 64)
	if err != nil || !(x >= 0 && x <= most) {
		row.failf("%s is %q; want a number from 0 to %.0f", column, row.text(column), most)
	}
	return x
}

// generateGrids makes a fixed month of three regions, each with a daily cycle that the
// forecast knows and a noise that it does not.
func generateGrids() []grid {
	random := rand.New(rand.NewPCG(1, 1))
	grids := []grid{{name: "east"}, {name: "north"}, {name: "west"}}
	for i := range grids {
		for hour := range 30 * 24 {
			cycle := float64(250+30*i) + 80*math.Sin(2*math.Pi*float64(hour+8*i)/24)
			grids[i].add(traceStart.Add(time.Duration(hour)*time.Hour), cycle, cycle*(0.8+0.4*random.Float64()))
		}
	}
	return grids
}
