package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/muster/muster/snapshot"
)

// A queueReport is one queue before and after a plan, for text and for JSON.
type queueReport struct {
	Name      string          `json:"name"`
	Parent    string          `json:"parent,omitempty"`
	Resources []resourceUsage `json:"resources"`
}

// A resourceUsage is one resource of one flavor. Quota is the queue's total, with what its children lend.
type resourceUsage struct {
	Flavor    string `json:"flavor,omitempty"`
	Resource  string `json:"resource"`
	Quota     string `json:"quota"`
	Before    string `json:"usedBefore"`
	After     string `json:"usedAfter"`
	Available string `json:"availableAfter"`
}

// reportQueues returns the queues that limit anything, in order of name.
func reportQueues(before, after *snapshot.Snapshot) (reports []queueReport) {
	for q := range after.Queues() {
		report, earlier := queueReport{Name: q.Name, Parent: q.Parent}, before.QueueUsage(q.Name)
		for _, u := range after.QueueUsage(q.Name) {
			// A plan changes no quota, so both have the same entries.
			was := earlier[slices.IndexFunc(earlier, func(e snapshot.Usage) bool { return e.Flavor == u.Flavor && e.Resource == u.Resource })]
			amount := func(n int64) string { return quantity(strings.TrimPrefix(u.Resource, "limits."), n) }
			report.Resources = append(report.Resources, resourceUsage{u.Flavor, u.Resource, amount(u.Total), amount(was.Used), amount(u.Used), amount(u.Available)})
		}
		if len(report.Resources) > 0 {
			reports = append(reports, report)
		}
	}
	return reports
}

func printQueues(out printer, reports []queueReport) {
	if len(reports) == 0 {
		return
	}
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(columns, "  QUEUE\tFLAVOR\tRESOURCE\tQUOTA\tBEFORE\tAFTER\tAVAILABLE")
	for _, q := range reports {
		for _, u := range q.Resources {
			_, _ = fmt.Fprintf(columns, "  %s\t%s\t%s\t%s\t%s\t%s\t%s\n", escape(q.Name), escape(cmp.Or(u.Flavor, "-")), escape(u.Resource), u.Quota, u.Before, u.After, u.Available)
		}
	}
	_ = columns.Flush() // a Builder takes all that it is given
	out.linef("Quota:")
	out.lines(strings.TrimSuffix(table.String(), "\n"))
}
