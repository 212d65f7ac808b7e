package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster"
	"github.com/muster/muster/kube/internal/natural"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// printEvictions prints the pods that must be gone before a plan is bound.
func printEvictions(out printer, result *muster.Result, opts *options) {
	if report := result.Preemption; report != nil {
		printVictims(out, report, opts)
	}
	evicted := map[snapshot.Eviction]bool{}
	for _, e := range result.Plan.Victims {
		evicted[e] = true
	}
	for _, e := range result.Plan.WaitFor {
		if !evicted[e] {
			out.linef("  wait for %s, which is terminating", whereabouts(e))
		}
	}
}

func printVictims(out printer, report *preempt.Report, opts *options) {
	victims := slices.SortedFunc(slices.Values(report.Victims), func(a, b preempt.Victim) int {
		return cmp.Or(natural.Compare(a.Node, b.Node), strings.Compare(a.Namespace, b.Namespace), natural.Compare(a.Pod, b.Pod))
	})
	width := 0
	for _, v := range victims {
		width = max(width, len(whereabouts(v.Eviction)))
	}
	out.linef("  evict")
	for _, v := range victims {
		why := "goes with its group"
		if len(v.For) > 0 {
			why = "makes room for " + strings.Join(slices.SortedFunc(slices.Values(v.For), natural.Compare), " ")
		}
		if v.MoveTo != "" {
			why += ", could move to " + v.MoveTo
		} else if opts.relocate {
			why += ", has nowhere to move"
		}
		out.linef("    %-*s  priority %d, %s", width, whereabouts(v.Eviction), v.Priority, why)
	}
	if report.Least {
		out.linef("  cost, proved least: %s", describeCost(report.Cost))
	} else {
		out.linef("  cost, not proved least: %s", describeCost(report.Cost))
		out.linef("  lower bound: %s", describeCost(report.LowerBound))
	}
}

func whereabouts(e snapshot.Eviction) string { return e.Namespace + "/" + e.Pod + " on " + e.Node }

// describeCost has the parts in the order in which they are compared.
func describeCost(c preempt.Cost) string {
	return fmt.Sprintf("budget violations %d, highest priority %d, pods %d, sum of priorities %d", c.Violations, c.HighestPriority, c.Pods, c.PrioritySum)
}
