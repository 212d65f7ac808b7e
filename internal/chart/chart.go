// Package chart draws line charts as SVG, for the simulator and the benchmarks.
package chart

import (
	"encoding/xml"
	"fmt"
	"math"
	"strings"
)

// A Chart is a set of lines over shared axes.
type Chart struct {
	Title, XLabel, YLabel string
	// LogY makes the vertical scale logarithmic. Every Y must then be positive.
	LogY   bool
	Series []Series
}

// A Series is one named line. A single point is drawn as a dot.
type Series struct {
	Name   string
	Points []Point
}

// A Point is in the units of the axes.
type Point struct{ X, Y float64 }

// The size of a chart and the edges of the plot within it, in pixels. The legend is to
// the right of the plot.
const (
	width, height       = 860, 440
	plotLeft, plotRight = 70, 620
	plotTop, plotBottom = 50, 380
)

// SVG returns a document with the charts one below another.
func SVG(charts ...Chart) string {
	var d drawing
	d.printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">`, width, len(charts)*height)
	d.printf(`<rect width="100%%" height="100%%" fill="white"/>`)
	for i, c := range charts {
		d.printf(`<g transform="translate(0 %d)">`, i*height)
		x, y := c.axes()
		c.drawFrame(&d, x, y)
		c.drawSeries(&d, x, y)
		d.printf(`</g>`)
	}
	d.printf(`</svg>`)
	return d.String()
}

// axes returns axes that take in every point.
func (c Chart) axes() (x, y axis) {
	low, high := Point{math.Inf(1), math.Inf(1)}, Point{math.Inf(-1), math.Inf(-1)}
	for _, s := range c.Series {
		for _, p := range s.Points {
			low = Point{min(low.X, p.X), min(low.Y, p.Y)}
			high = Point{max(high.X, p.X), max(high.Y, p.Y)}
		}
	}
	x = linearAxis(low.X, high.X, plotLeft, plotRight)
	if c.LogY && low.Y <= high.Y {
		return x, logAxis(low.Y, high.Y, plotBottom, plotTop)
	}
	return x, linearAxis(low.Y, high.Y, plotBottom, plotTop)
}

func (c Chart) drawFrame(d *drawing, x, y axis) {
	d.text(plotLeft, plotTop-22, `font-size="16"`, c.Title)
	d.text((plotLeft+plotRight)/2, plotBottom+44, `text-anchor="middle"`, c.XLabel)
	d.text(-(plotTop+plotBottom)/2, 18, `text-anchor="middle" transform="rotate(-90)"`, c.YLabel)
	for _, v := range x.ticks() {
		d.printf(`<path d="M%.1f %dV%d" stroke="#ddd"/>`, x.pixel(v), plotTop, plotBottom)
		d.text(x.pixel(v), plotBottom+20, `text-anchor="middle"`, fmt.Sprintf("%.6g", v))
	}
	for _, v := range y.ticks() {
		d.printf(`<path d="M%d %.1fH%d" stroke="#ddd"/>`, plotLeft, y.pixel(v), plotRight)
		d.text(plotLeft-8, y.pixel(v)+4, `text-anchor="end"`, fmt.Sprintf("%.6g", v))
	}
}

func (c Chart) drawSeries(d *drawing, x, y axis) {
	// These can be told apart with any common kind of colour blindness.
	colours := []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"}
	for i, s := range c.Series {
		colour := colours[i%len(colours)]
		if len(s.Points) == 1 {
			d.printf(`<circle cx="%.1f" cy="%.1f" r="5" fill="%s"/>`, x.pixel(s.Points[0].X), y.pixel(s.Points[0].Y), colour)
		} else {
			var line []string
			for _, p := range s.Points {
				line = append(line, fmt.Sprintf("%.1f,%.1f", x.pixel(p.X), y.pixel(p.Y)))
			}
			d.printf(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, strings.Join(line, " "), colour)
		}
		d.printf(`<rect x="%d" y="%d" width="12" height="12" fill="%s"/>`, plotRight+16, plotTop+20*i, colour)
		d.text(plotRight+34, float64(plotTop+20*i+11), `text-anchor="start"`, s.Name)
	}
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
