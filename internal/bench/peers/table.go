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
	"github.com/muster/muster/internal/chart"
)

// The parts of a cycle that are reported.
func making(c side.Cycle) time.Duration     { return c.Making }
func refreshing(c side.Cycle) time.Duration { return c.Refreshing }
func deciding(c side.Cycle) time.Duration   { return c.Deciding }
func applying(c side.Cycle) time.Duration   { return c.Applying }
func onceMade(c side.Cycle) time.Duration   { return c.Total() - c.Making }

// tables returns the whole cycles, the first decisions and the steps, in Markdown.
func tables(rows []row, peers []side.Kind) string {
	return markdown(cycleTable(rows, peers)) + markdown(firstTable(rows)) + markdown(stepTable(rows))
}

// cycleTable gives muster's median cycle and steps, and each peer's cycle with its ratio.
func cycleTable(rows []row, peers []side.Kind) [][]string {
	header := []string{"scenario", "nodes", side.Muster.Name, "make", "decide", "apply"}
	for _, peer := range peers {
		header = append(header, peer.Name)
	}
	table := [][]string{append(header, "faster peer, without make")}
	for _, r := range rows {
		own, others := r.timings[0], r.timings[1:]
		line := make([]string, len(header)+1)
		copy(line, []string{
			r.scenario.Name, strconv.Itoa(r.scenario.Nodes),
			duration(own.median(side.Cycle.Total)), duration(own.median(making)), duration(own.median(deciding)), duration(own.median(applying)),
		})
		for _, t := range others {
			theirs := t.median(side.Cycle.Total)
			line[slices.Index(header, t.name)] = fmt.Sprintf("%s (%s)", duration(theirs), ratio(theirs, own.median(side.Cycle.Total)))
		}
		if len(others) > 0 {
			faster := slices.MinFunc(others, func(a, b *timing) int { return cmp.Compare(a.median(onceMade), b.median(onceMade)) })
			line[len(header)] = ratio(faster.median(onceMade), own.median(onceMade))
		}
		table = append(table, line)
	}
	return table
}

func firstTable(rows []row) [][]string {
	table := [][]string{{"first decision", "nodes", side.Muster.Name, side.Allocator.Name}}
	for _, r := range rows {
		if r.scenario.Claim == nil {
			continue
		}
		own := r.timings[0].first.median()
		line := []string{r.scenario.Name, strconv.Itoa(r.scenario.Nodes), duration(own), ""}
		if len(r.timings) > 1 {
			theirs := r.timings[1].first.median()
			line[3] = fmt.Sprintf("%s (%s)", duration(theirs), ratio(theirs, own))
		}
		table = append(table, line)
	}
	return table
}

func stepTable(rows []row) [][]string {
	table := [][]string{{"scenario", "nodes", "side", "cycles", "quartiles", "make", "refresh", "decide", "apply", "update", "build"}}
	for _, r := range rows {
		for _, t := range r.timings {
			totals := t.samples(side.Cycle.Total)
			table = append(table, []string{
				r.scenario.Name, strconv.Itoa(r.scenario.Nodes), t.name, strconv.Itoa(len(totals)),
				duration(totals.quantile(0.25)) + " to " + duration(totals.quantile(0.75)),
				duration(t.median(making)), duration(t.median(refreshing)), duration(t.median(deciding)), duration(t.median(applying)),
				duration(t.updating.median()), duration(t.building.median()),
			})
		}
	}
	return table
}

// charts returns one for each scenario, whose rows must be adjacent and in order of size.
func charts(rows []row) (all []chart.Chart) {
	for i, r := range rows {
		if i == 0 || r.scenario.Name != rows[i-1].scenario.Name {
			all = append(all, chart.Chart{
				Title: r.scenario.Name, XLabel: "nodes", YLabel: "median cycle, ms", LogY: true, Series: make([]chart.Series, len(r.timings)),
			})
		}
		for j, t := range r.timings {
			line := &all[len(all)-1].Series[j]
			line.Name = t.name
			line.Points = append(line.Points, chart.Point{X: float64(r.scenario.Nodes), Y: 1e3 * t.median(side.Cycle.Total).Seconds()})
		}
	}
	return all
}

// markdown returns a table and an empty line, or nothing if there is only a header.
func markdown(lines [][]string) string {
	if len(lines) == 1 {
		return ""
	}
	var b strings.Builder
	for _, line := range slices.Insert(lines, 1, slices.Repeat([]string{"---"}, len(lines[0]))) {
		fmt.Fprintf(&b, "| %s |\n", strings.Join(line, " | "))
	}
	return b.String() + "\n"
}

// duration leaves the cell empty for a step that a side does not have.
func duration(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d >= time.Second:
		return figure(d.Seconds()) + " s"
	case d >= time.Millisecond:
		return figure(d.Seconds()*1e3) + " ms"
	default:
		return figure(d.Seconds()*1e6) + " µs"
	}
}

func ratio(theirs, own time.Duration) string { return figure(float64(theirs)/float64(own)) + "×" }

// figure keeps one decimal below 10, and otherwise none.
func figure(x float64) string {
	if x < 10 {
		x = math.Round(10*x) / 10
	} else {
		x = math.Round(x)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}
