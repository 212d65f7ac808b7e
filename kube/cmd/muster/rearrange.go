package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/kube/internal/natural"
	"github.com/muster/muster/kube/internal/page"
	"github.com/muster/muster/move"
)

// A rearrangement is the answer of drain or shrink, and the output of its -o json. Fields may be added, and never renamed.
type rearrangement struct {
	Result    string       `json:"result"`
	Message   string       `json:"message"`
	BlockedBy *jsonBlocker `json:"blockedBy,omitempty"`

	Drained []string `json:"drained,omitempty"`
	Removed []string `json:"removed,omitempty"`
	*jsonMoves
	// Price is that of the nodes which a shrink keeps.
	Price      *float64 `json:"price,omitempty"`
	LowerBound *float64 `json:"lowerBound,omitempty"`

	effort
}

// A moveSearch is a search of package move, on what was loaded.
type moveSearch func(context.Context, *kube.Cluster, move.Options) (move.Result, error)

// rearrange is what drain and shrink have in common.
func rearrange(ctx context.Context, in *loader, out printer, command string, search moveSearch) (status int, err error) {
	cluster, err := in.load(ctx)
	if err != nil {
		return 0, err
	}
	in.warn(cluster.Warnings)
	in.warnOfGaps(command, cluster)
	limited, cancel := in.withTimeout(ctx)
	defer cancel()
	start, after := time.Now(), cluster.Snapshot.Fork()
	result, err := search(limited, cluster, cluster.MoveOptions(in.gangOptions()))
	spent := in.effortOf(time.Since(start), result.Steps, result.Interrupted)
	if err == nil {
		err = result.Plan.Apply(after)
	}
	if err != nil {
		return 0, err
	}

	r := newRearrangement(command, &result, spent)
	if status = exitScheduled; result.Verdict != muster.Scheduled {
		status = exitNotScheduled
	}
	switch in.output {
	case "json":
		return status, printIndented(out, r)
	case "html":
		drawing := page.Change{Title: "muster " + command, Before: cluster.Snapshot, After: after, Drained: r.Drained, Removed: r.Removed}
		drawing.Summary = append([]string{r.Result + ": " + r.Message + "."}, r.describe()...)
		drawMoves(&drawing, &result.Plan)
		if status != exitScheduled {
			drawing.Summary[0], drawing.Refusals = "Nothing changes.", []page.Refusal{{Subject: command, Result: r.Result, Reason: r.Message}}
		}
		return status, printPage(out, drawing)
	}
	r.printText(out, result.Plan.Waves)
	return status, nil
}

// warnOfGaps says what the input has that a rearrangement leaves out, and what it seems to lack.
func (l *loader) warnOfGaps(command string, cluster *kube.Cluster) {
	if n := len(cluster.Pending); n > 0 {
		first := cluster.Pending[0]
		l.diagnostics.linef("muster: warning: %s leaves no room for what is pending; the input has %s, such as %s/%s", command, counted(n, "group"), first.Namespace, first.Name)
	}
	for range cluster.Snapshot.Pods() {
		return
	}
	l.diagnostics.linef("muster: warning: the input has no running pod, so every node looks empty; kubectl get nodes,pods -A -o json prints both")
}

func newRearrangement(command string, result *move.Result, spent effort) *rearrangement {
	plan := &result.Plan
	r := &rearrangement{Result: result.Verdict.String(), Drained: plan.Drained, Removed: plan.Removed, effort: spent}
	if result.Verdict != muster.Scheduled {
		r.Message, r.BlockedBy = result.Refusal.Message, newJSONBlocker(&result.Refusal)
		return r
	}
	r.jsonMoves = newJSONMoves(result)
	if command == "shrink" {
		r.Price, r.LowerBound, r.Message = &result.Cost.Price, &result.LowerBound.Price, describeShrink(result)
		return r
	}
	r.Message = counted(len(plan.Drained), "node") + " drained by " + describeMoves(result)
	if len(plan.Waves) > 1 {
		r.Message += fmt.Sprintf(", in %d waves", len(plan.Waves))
	}
	return r
}

func describeShrink(result *move.Result) string {
	proof := "which is the least"
	switch {
	case result.Cost.Price > result.LowerBound.Price:
		proof = "and no plan keeps less than " + amount(result.LowerBound.Price)
	case !result.Least:
		proof += ", though fewer moves might do"
	}
	return fmt.Sprintf("%s removed by %s; those kept cost %s, %s",
		counted(len(result.Plan.Removed), "node"), counted(result.Cost.Moves, "move"), amount(result.Cost.Price), proof)
}

func (r *rearrangement) printText(out printer, waves []move.Wave) {
	out.linef("%s: %s", r.Result, r.Message)
	for i, wave := range waves {
		if len(waves) == 1 {
			out.linef("  move")
		} else {
			out.linef("  move, in wave %d", i+1)
		}
		printMoves(out, wave)
	}
	if len(r.Removed) > 0 {
		out.linef("  remove %s", strings.Join(slices.SortedFunc(slices.Values(r.Removed), natural.Compare), " "))
	}
	for _, line := range r.describe() {
		out.linef("%s", line)
	}
}
