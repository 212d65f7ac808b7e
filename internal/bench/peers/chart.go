package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/bench/peers/side"
)

// The layout of the chart, in pixels.
const (
	columns                   = 3
	panelWidth, panelHeight   = 300, 240
	plotLeft, plotTop         = 60, 30
	plotWidth, plotHeight     = 210, 170
	legendHeight, legendWidth = 56, 130
)

// colours can be told apart with any common kind of colour blindness.
var colours = map[string]string{
	side.Muster.Name: "#0072b2", side.KubeScheduler.Name: "#d55e00", side.Kueue.Name: "#009e73", side.Allocator.Name: "#cc79a7",
}

// A logScale maps a range of values to a range of pixels.
type logScale struct{ low, high, from, to float64 }

func (s logScale) at(value float64) float64 {
	if s.low == s.high {
		return (s.from + s.to) / 2
	}
	return s.from + (s.to-s.from)*math.Log(value/s.low)/math.Log(s.high/s.low)
}

// chart draws a panel for each scenario, whose rows must be adjacent and in order
// of size. All panels have the same scale of time.
func chart(rows []row) string {
	var (
		panels [][]row
		names  []string
	)
	low, high := math.Inf(1), 0.0
	for i, r := range rows {
		if i == 0 || r.scenario.Name != rows[i-1].scenario.Name {
			panels = append(panels, nil)
		}
		panels[len(panels)-1] = append(panels[len(panels)-1], r)
		for _, t := range r.timings {
			decade := math.Log10(float64(t.deciding.median()))
			low, high = min(low, math.Pow(10, math.Floor(decade))), max(high, math.Pow(10, math.Ceil(decade)))
			if !slices.Contains(names, t.name) {
				names = append(names, t.name)
			}
		}
	}
	var b strings.Builder
	height := legendHeight + panelHeight*((len(panels)+columns-1)/columns)
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n", columns*panelWidth, height)
	b.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	fmt.Fprintf(&b, `<text x="%d" y="22" font-size="15">Median time of one decision against the number of nodes, both on logarithmic scales</text>`+"\n", plotLeft)
	for i, name := range names {
		x := plotLeft + i*legendWidth
		fmt.Fprintf(&b, `<circle cx="%d" cy="42" r="5" fill="%s"/><text x="%d" y="46">%s</text>`+"\n", x+5, colours[name], x+15, name)
	}
	for i, panel := range panels {
		fmt.Fprintf(&b, `<g transform="translate(%d %d)">`+"\n", i%columns*panelWidth, legendHeight+i/columns*panelHeight)
		drawPanel(&b, panel, logScale{low, high, plotTop + plotHeight, plotTop})
		b.WriteString("</g>\n")
	}
	b.WriteString("</svg>\n")
	return b.String()
}

func drawPanel(b *strings.Builder, rows []row, y logScale) {
	x := logScale{float64(rows[0].scenario.Nodes), float64(rows[len(rows)-1].scenario.Nodes), plotLeft, plotLeft + plotWidth}
	fmt.Fprintf(b, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", plotLeft, plotTop-10, rows[0].scenario.Name)
	for tick := y.low; tick <= y.high; tick *= 10 {
		fmt.Fprintf(b, `<path d="M%d %.1fh%d" stroke="#ddd"/><text x="%d" y="%.1f" text-anchor="end">%s</text>`+"\n",
			plotLeft, y.at(tick), plotWidth, plotLeft-8, y.at(tick)+4, duration(time.Duration(tick)))
	}
	for _, r := range rows {
		fmt.Fprintf(b, `<text x="%.1f" y="%d" text-anchor="middle">%d</text>`+"\n", x.at(float64(r.scenario.Nodes)), plotTop+plotHeight+18, r.scenario.Nodes)
	}
	for i, t := range rows[0].timings {
		var points []string
		for _, r := range rows {
			px, py := x.at(float64(r.scenario.Nodes)), y.at(float64(r.timings[i].deciding.median()))
			points = append(points, fmt.Sprintf("%.1f,%.1f", px, py))
			fmt.Fprintf(b, `<circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>`+"\n", px, py, colours[t.name])
		}
		fmt.Fprintf(b, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`+"\n", strings.Join(points, " "), colours[t.name])
	}
}
