package main

import (
	"flag"
	"fmt"
	"io"
)

// maxSeeds bounds --seeds, so that a slip of the finger is an error and not an
// allocation that fails.
const maxSeeds = 10_000

// settings holds the flags that every command takes.
type settings struct {
	data   string // The trace's directory; empty for a generated workload.
	seed   int64  // The first seed.
	runs   int    // How many consecutive seeds to run.
	format string // "table" or "json".
	svg    string // Where to write the chart; empty for nowhere.
	stderr io.Writer
}

func newSettings(flags *flag.FlagSet, stderr io.Writer) *settings {
	s := &settings{stderr: stderr}
	flags.StringVar(&s.data, "data", "", "read the trace from `DIR` (default: a small generated workload)")
	flags.Int64Var(&s.seed, "seed", 42, "the first `seed`")
	flags.IntVar(&s.runs, "seeds", 1, "run `N` consecutive seeds, and give their mean and spread")
	flags.StringVar(&s.format, "o", "table", "output `format`: table or json")
	flags.StringVar(&s.svg, "svg", "", "also write a chart to `FILE`")
	return s
}

func (s *settings) validate() error {
	if s.runs < 1 || s.runs > maxSeeds {
		return fmt.Errorf("--seeds is %d; want 1 to %d", s.runs, maxSeeds)
	}
	if s.format != "table" && s.format != "json" {
		return fmt.Errorf("-o is %q; want table or json", s.format)
	}
	return nil
}

// seeds returns the seeds to run. Every policy gets the same ones.
func (s *settings) seeds() []int64 {
	seeds := make([]int64, s.runs)
	for i := range seeds {
		seeds[i] = s.seed + int64(i)
	}
	return seeds
}
