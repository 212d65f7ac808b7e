package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/muster/muster/internal/chart"
)

// A report is a command's result in each form that can be asked for.
type report struct {
	table table
	json  any
	chart chart.Chart
	// moreCharts are drawn below that one.
	moreCharts []chart.Chart
}

// write prints the report, and then saves its chart if one was asked for: a
// bad path does not lose the results of a long run.
func (r *report) write(w io.Writer, s *settings) error {
	var err error
	if s.format == "json" {
		enc := json.NewEncoder(w)
		enc.SetIndent("", "  ")
		err = enc.Encode(r.json)
	} else {
		err = r.table.write(w)
	}
	if err != nil || s.svg == "" {
		return err
	}
	if err := os.WriteFile(s.svg, []byte(chart.SVG(append([]chart.Chart{r.chart}, r.moreCharts...)...)), 0o644); err != nil {
		return fmt.Errorf("writing the chart: %w", err)
	}
	return nil
}

// A table is text in aligned columns, with a title above and notes below.
type table struct {
	title  string
	header []string
	rows   [][]string
	notes  []string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) write(w io.Writer) error {
	lines := []string{t.title, "", strings.Join(t.header, "\t")}
	for _, row := range t.rows {
		lines = append(lines, strings.Join(row, "\t"))
	}
	if len(t.notes) > 0 {
		lines = append(append(lines, ""), t.notes...)
	}
	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	if _, err := fmt.Fprintln(columns, printable(strings.Join(lines, "\n"))); err != nil {
		return err
	}
	return columns.Flush()
}

// printable keeps the names of files, and what is in them, from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// A sample is one figure, measured once for each seed.
type sample []float64

// mean is 0 for an empty sample.
func (s sample) mean() float64 {
	var sum float64
	for _, x := range s {
		sum += x
	}
	return sum / float64(max(len(s), 1))
}

// spread is the sample standard deviation, and 0 for fewer than two values.
func (s sample) spread() float64 {
	var squares float64
	mean := s.mean()
	for _, x := range s {
		squares += (x - mean) * (x - mean)
	}
	return math.Sqrt(squares / float64(max(len(s)-1, 1)))
}

// format gives "mean ± spread" to so many decimals, or a lone value as it is.
func (s sample) format(decimals int) string {
	if len(s) < 2 {
		return fmt.Sprintf("%.*f", decimals, s.mean())
	}
	return fmt.Sprintf("%.*f ± %.*f", decimals, s.mean(), decimals, s.spread())
}
