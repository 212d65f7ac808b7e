// Simulator replays cluster traces against muster's policies and compares them.
//
//	go run ./examples/simulator openb --policy best-fit,fragmentation
//
// Each command takes the directory of a public trace with --data, and without
// it runs on a small generated workload. docs/simulator.md names the traces and
// gives the results. The program uses nothing but muster's public API.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
)

// A command is one experiment.
type command struct {
	name    string
	summary string
	// setup declares the command's own flags, and returns the function to run
	// once they are parsed.
	setup func(*flag.FlagSet) runner
}

// A runner carries out a command.
type runner func(context.Context, *settings) (*report, error)

// commands lists the experiments, each of which has its own file.
func commands() []command {
	return []command{
		{"openb", "fill a cluster with pods that share GPUs, and compare how much is allocated", setupOpenb},
		{"jobs", "replay training jobs as gangs, through a queue, on a network of racks", setupJobs},
		{"teams", "deal those jobs out to teams, and compare fixed quotas, borrowing and fair share", setupTeams},
		{"carbon", "move jobs to cleaner hours and regions by a forecast, and count the CO2", setupCarbon},
		{"learn", "measure the regret of the learned scorer in a synthetic world", setupLearn},
	}
}

func main() {
	// A replay keeps little and makes much garbage, so memory buys time cheaply.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "simulator:", printable(err.Error()))
		os.Exit(1)
	}
}

// run carries out the command that args name. Results go to stdout and
// progress to stderr.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	if len(args) == 0 {
		return errors.New("no command given\n\n" + usage())
	}
	switch args[0] {
	case "help", "-h", "-help", "--help":
		_, err := fmt.Fprintln(stdout, usage())
		return err
	}
	for _, c := range commands() {
		if c.name == args[0] {
			return c.run(ctx, args[1:], stdout, stderr)
		}
	}
	return fmt.Errorf("unknown command %q\n\n%s", args[0], usage())
}

func (c command) run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard) // Errors are returned, and so printed once.
	s := newSettings(flags, stderr)
	experiment := c.setup(flags)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		_, err := fmt.Fprintf(stdout, "simulator %s: %s\n\n", c.name, c.summary)
		flags.SetOutput(stdout)
		flags.PrintDefaults()
		return err
	case err != nil:
		return fmt.Errorf("%w; see \"simulator %s --help\"", err, c.name)
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see \"simulator %s --help\"", flags.Arg(0), c.name)
	}
	if err := s.validate(); err != nil {
		return err
	}
	r, err := experiment(ctx, s)
	if err != nil {
		return err
	}
	return r.write(stdout, s)
}

func usage() string {
	text := "Usage: simulator COMMAND [flags]\n\n"
	for _, c := range commands() {
		text += fmt.Sprintf("  %-9s %s\n", c.name, c.summary)
	}
	return text + "\n\"simulator COMMAND --help\" lists a command's flags."
}
