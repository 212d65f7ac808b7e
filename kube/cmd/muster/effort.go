package main

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"
)

// An effort is what the one search of a command took.
type effort struct {
	Interrupted bool     `json:"interrupted,omitempty"`
	Seconds     *float64 `json:"seconds,omitempty"`
	Steps       *int64   `json:"steps,omitempty"`
}

// searchFlags returns the flags of a command that is one search. It has most of them in common with plan.
func (o *options) searchFlags(plan *pflag.FlagSet, withoutBudget string) *pflag.FlagSet {
	flags := pflag.NewFlagSet("muster", pflag.ContinueOnError)
	flags.SortFlags = false
	for _, name := range []string{"filename", "kubeconfig", "context", "skip", "namespace", "output", "enforced", "quota"} {
		flags.AddFlag(plan.Lookup(name))
	}
	flags.Int64Var(&o.budget, "budget", o.budget, "the `STEPS` of search; "+withoutBudget)
	flags.DurationVar(&o.timeout, "timeout", 0, "the `TIME` that the search may take, such as 500ms; an answer cut short may differ from run to run")
	flags.BoolVar(&o.timing, "timing", false, "report how long the search took, and its steps")
	return flags
}

func (o *options) effortOf(elapsed time.Duration, steps int64, interrupted bool) effort {
	if !o.timing {
		return effort{Interrupted: interrupted}
	}
	return effort{interrupted, new(elapsed.Seconds()), &steps}
}

func (e *effort) describe() (lines []string) {
	if e.Interrupted {
		lines = append(lines, "Cut short by --timeout.")
	}
	if e.Seconds != nil {
		lines = append(lines, fmt.Sprintf("Decided in %v and %d steps.", time.Duration(*e.Seconds*float64(time.Second)), *e.Steps))
	}
	return lines
}
