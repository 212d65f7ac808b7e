package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/bench/peers/side"
)

// tables returns the median decisions with their ratios, and then all other costs.
func tables(rows []row, peers []side.Kind) string {
	header := []string{"scenario", "nodes", side.Muster.Name}
	for _, peer := range peers {
		header = append(header, peer.Name)
	}
	decisions := [][]string{append(header, "faster peer ÷ muster")}
	costs := [][]string{{"scenario", "nodes", "side", "decisions", "quartiles", "first", "prepare", "update", "build"}}
	for _, r := range rows {
		name, nodes := r.scenario.Name, strconv.Itoa(r.scenario.Nodes)
		line := make([]string, len(header))
		line[0], line[1] = name, nodes
		for _, t := range r.timings {
			line[slices.Index(header, t.name)] = duration(t.deciding.median())
			costs = append(costs, []string{
				name, nodes, t.name, strconv.Itoa(len(t.deciding)),
				duration(t.deciding.quantile(0.25)) + " to " + duration(t.deciding.quantile(0.75)), duration(t.deciding[0]),
				duration(t.preparing.median()), duration(t.updating.median()), duration(t.building),
			})
		}
		decisions = append(decisions, append(line, r.ratio()))
	}
	return markdown(decisions) + "\n" + markdown(costs)
}

func (r row) ratio() string {
	own, peers := r.timings[0], r.timings[1:]
	if len(peers) == 0 {
		return ""
	}
	best := slices.MinFunc(peers, func(a, b *timing) int { return cmp.Compare(a.deciding.median(), b.deciding.median()) })
	return figure(float64(best.deciding.median()) / float64(own.deciding.median()))
}

func markdown(lines [][]string) string {
	var b strings.Builder
	for _, line := range slices.Insert(lines, 1, slices.Repeat([]string{"---"}, len(lines[0]))) {
		fmt.Fprintf(&b, "| %s |\n", strings.Join(line, " | "))
	}
	return b.String()
}

func duration(d time.Duration) string {
	switch {
	case d >= time.Second:
		return figure(d.Seconds()) + " s"
	case d >= time.Millisecond:
		return figure(d.Seconds()*1e3) + " ms"
	default:
		return figure(d.Seconds()*1e6) + " µs"
	}
}

// figure keeps one decimal below 10, and otherwise none.
func figure(x float64) string {
	if x < 10 {
		x = math.Round(10*x) / 10
	} else {
		x = math.Round(x)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}
