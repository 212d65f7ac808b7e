package main

import (
	"encoding/xml"
	"fmt"
	"math"
	"strings"
)

// A chart is a set of lines over shared axes.
type chart struct {
	title, xLabel, yLabel string
	series                []series
}

// A series is one named line. A single point is drawn as a dot.
type series struct {
	name   string
	points []point
}

type point struct{ x, y float64 }

// The size of the picture and the edges of the plot within it, in pixels. The
// legend is to the right of the plot.
const (
	chartWidth, chartHeight = 860, 440
	plotLeft, plotRight     = 70, 620
	plotTop, plotBottom     = 50, 380
)

// svg draws the chart as a document that stands alone.
func (c *chart) svg() string {
	x, y := c.axes()
	var d drawing
	d.printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">`, chartWidth, chartHeight)
	d.printf(`<rect width="100%%" height="100%%" fill="white"/>`)
	d.text(plotLeft, plotTop-22, `font-size="16"`, c.title)
	d.text((plotLeft+plotRight)/2, plotBottom+44, `text-anchor="middle"`, c.xLabel)
	d.text(-(plotTop+plotBottom)/2, 18, `text-anchor="middle" transform="rotate(-90)"`, c.yLabel)
	for _, v := range x.ticks() {
		d.printf(`<path d="M%.1f %dV%d" stroke="#ddd"/>`, x.pixel(v), plotTop, plotBottom)
		d.text(x.pixel(v), plotBottom+20, `text-anchor="middle"`, fmt.Sprintf("%.6g", v))
	}
	for _, v := range y.ticks() {
		d.printf(`<path d="M%d %.1fH%d" stroke="#ddd"/>`, plotLeft, y.pixel(v), plotRight)
		d.text(plotLeft-8, y.pixel(v)+4, `text-anchor="end"`, fmt.Sprintf("%.6g", v))
	}
	colours := []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"}
	for i, s := range c.series {
		colour := colours[i%len(colours)]
		var line []string
		for _, p := range s.points {
			line = append(line, fmt.Sprintf("%.1f,%.1f", x.pixel(p.x), y.pixel(p.y)))
		}
		if len(s.points) == 1 {
			d.printf(`<circle cx="%.1f" cy="%.1f" r="5" fill="%s"/>`, x.pixel(s.points[0].x), y.pixel(s.points[0].y), colour)
		} else {
			d.printf(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, strings.Join(line, " "), colour)
		}
		d.printf(`<rect x="%d" y="%d" width="12" height="12" fill="%s"/>`, plotRight+16, plotTop+20*i, colour)
		d.text(plotRight+34, float64(plotTop+20*i+11), `text-anchor="start"`, s.name)
	}
	d.printf(`</svg>`)
	return d.String()
}

// axes returns axes that take in every point.
func (c *chart) axes() (x, y axis) {
	low, high := point{math.Inf(1), math.Inf(1)}, point{math.Inf(-1), math.Inf(-1)}
	for _, s := range c.series {
		for _, p := range s.points {
			low = point{min(low.x, p.x), min(low.y, p.y)}
			high = point{max(high.x, p.x), max(high.y, p.y)}
		}
	}
	return newAxis(low.x, high.x, plotLeft, plotRight), newAxis(low.y, high.y, plotBottom, plotTop)
}

// An axis maps values to pixels. It runs from first×step to last×step, and
// first < last.
type axis struct {
	first, last int
	step        float64
	from, to    float64 // The pixels of its two ends.
}

// newAxis covers low to high with ticks at 1, 2 or 5 times a power of ten.
func newAxis(low, high, from, to float64) axis {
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
	return axis{int(math.Floor(low / step)), int(math.Ceil(high / step)), step, from, to}
}

func (a axis) pixel(v float64) float64 {
	return a.from + (a.to-a.from)*(v/a.step-float64(a.first))/float64(a.last-a.first)
}

func (a axis) ticks() []float64 {
	var ticks []float64
	for i := a.first; i <= a.last; i++ {
		ticks = append(ticks, float64(i)*a.step)
	}
	return ticks
}

// A drawing collects SVG elements. Names and labels enter only through text,
// which escapes them.
type drawing struct{ strings.Builder }

func (d *drawing) printf(format string, args ...any) {
	d.WriteString(fmt.Sprintf(format, args...) + "\n")
}

func (d *drawing) text(x, y float64, attributes, content string) {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(content)) // A Builder never fails.
	d.printf(`<text x="%.1f" y="%.1f" %s>%s</text>`, x, y, attributes, escaped.String())
}
