package main

import (
	"fmt"
	"strconv"

	"github.com/muster/muster/snapshot"
)

// A change is the answer of grow, and the output of its -o json.
// Fields may be added, and never renamed.
type change struct {
	// Result is Scheduled if the whole change is possible, and Unschedulable if it is proved not to be.
	Result string      `json:"result"`
	Added  []addedUnit `json:"added,omitempty"`

	Price      float64 `json:"price"`
	LowerBound float64 `json:"lowerBound"`
	Least      bool    `json:"least"`

	effort
	jsonPlan
}

type addedUnit struct {
	Offer string `json:"offer"`
	Units int    `json:"units"`
	Nodes int    `json:"nodes"`
	// UnitPrice is that of one unit.
	UnitPrice float64 `json:"unitPrice"`
}

// print writes the groups as a plan does, and then what changes.
func (c *change) print(out printer, before, after *snapshot.Snapshot, decisions []*decision, sum *totals, opts options) error {
	opts.timing = false // the groups were decided together
	switch opts.output {
	case "json":
		c.jsonPlan = newJSONPlan(decisions, sum, &opts)
		return printIndented(out, c)
	case "html":
		drawing := newPage("grow", before, after, decisions)
		drawing.Summary = append(headlines(decisions, sum), c.describe(sum)...)
		return printPage(out, drawing)
	}
	printText(out, after, decisions, nil, sum, &opts)
	for _, line := range c.describe(sum) {
		out.linef("%s", line)
	}
	return nil
}

// describe returns the lines that say what changes.
func (c *change) describe(sum *totals) (lines []string) {
	if sum.Groups > 0 {
		lines = c.describeAdded(sum)
	}
	return append(lines, c.effort.describe()...)
}

func (c *change) describeAdded(sum *totals) []string {
	whom := ""
	if sum.exitStatus() != exitScheduled {
		whom = " for the groups that are scheduled"
	}
	if len(c.Added) == 0 {
		return []string{"No node to add."}
	}
	var nodes, width int
	for _, a := range c.Added {
		nodes, width = nodes+a.Nodes, max(width, len(a.Offer))
	}
	proof := "which is the least"
	if !c.Least {
		proof = "and nothing costs less than " + amount(c.LowerBound)
	}
	lines := []string{fmt.Sprintf("Add %s%s, at a price of %s, %s:", counted(nodes, "node"), whom, amount(c.Price), proof)}
	for _, a := range c.Added {
		what := counted(a.Units, "node")
		if a.Nodes != a.Units {
			what = fmt.Sprintf("%s of %d nodes", counted(a.Units, "unit"), a.Nodes/a.Units)
		}
		lines = append(lines, fmt.Sprintf("  %-*s  %s at %s", width, a.Offer, what, amount(a.UnitPrice)))
	}
	return lines
}

func amount(price float64) string { return strconv.FormatFloat(price, 'f', -1, 64) }
