package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/profile"
)

const usageFormat = `muster says where the pending pods of a Kubernetes cluster would run, or why
they cannot. It reads manifests and never contacts a cluster.

Usage:
  muster plan -f FILE [-f FILE]... [flags]

The files hold Nodes, their devices, running Pods, and what is to be placed:
PodGroups and their Pods, Jobs, Deployments, ReplicaSets or StatefulSets. Groups
are decided by priority, then age, then name, and each sees the pods of those
before it. One that does not fit may evict pods of a lower priority.

Flags:
%s
Examples:
  muster plan -f cluster.yaml -f train.yaml
  kubectl get nodes,pods -A -o json | muster plan -f - -f job.yaml -o json

Exit status:
  0  every group is scheduled, perhaps after evictions
  1  some group is not; the plan is still printed
  2  the input or the command line cannot be used
`

func usage() string { return fmt.Sprintf(usageFormat, new(options).flags().FlagUsagesWrapped(80)) }

// options are the flags of "muster plan".
type options struct {
	files    []string
	output   string
	profiles string
	budget   int64
	timeout  time.Duration
	enforced []string
	timing   bool

	noPreempt, hardBudgets, relocate bool
}

func (o *options) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("muster", pflag.ContinueOnError)
	flags.SortFlags, flags.Usage = false, func() {}
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "a YAML or JSON `FILE`, a folder of them, or - for standard input; may be repeated")
	flags.StringVarP(&o.output, "output", "o", "text", "the `FORMAT` of the plan: text or json")
	flags.StringVar(&o.profiles, "profile", "", "a YAML or JSON `FILE` of profiles, which set scorers and options; a group names one in the annotation muster/profile")
	flags.Int64Var(&o.budget, "budget", gang.DefaultBudget, "the `STEPS` of search that one group may take; 0 allows only counting and greedy placement")
	flags.DurationVar(&o.timeout, "timeout", 0, "the `TIME` that one group may take, such as 500ms; a plan cut short may differ from run to run")
	flags.StringSliceVar(&o.enforced, "enforced", nil, "the `NAMES` of unsupported constraints to take as met, such as volumeProvisioning")
	flags.BoolVar(&o.noPreempt, "no-preempt", false, "evict no pod, and wait for none that is terminating")
	flags.BoolVar(&o.hardBudgets, "hard-budgets", false, "never evict more pods than a PodDisruptionBudget allows")
	flags.BoolVar(&o.relocate, "relocate", false, "prefer victims that could run elsewhere, and say where")
	flags.BoolVar(&o.timing, "timing", false, "report how long each decision took and, in JSON, how much work")
	return flags
}

// parseArgs returns [pflag.ErrHelp] if the arguments ask for the usage.
func parseArgs(args []string) (*options, error) {
	o := new(options)
	flags := o.flags()
	err := flags.Parse(args)
	switch {
	case err != nil:
		return nil, err
	case flags.NArg() == 0:
		return nil, errors.New("no command: try muster plan -f FILE")
	case flags.Arg(0) == "help":
		return nil, pflag.ErrHelp
	case flags.Arg(0) != "plan":
		return nil, fmt.Errorf("unknown command %q: the only one is plan", flags.Arg(0))
	case flags.NArg() > 1:
		return nil, fmt.Errorf("unexpected argument %q: put -f before each file", flags.Arg(1))
	case len(o.files) == 0:
		return nil, errors.New("no input: give -f FILE, or -f - for standard input")
	case o.output != "text" && o.output != "json":
		return nil, fmt.Errorf("--output: %q is not text or json", o.output)
	case o.budget < 0:
		return nil, errors.New("--budget: is negative")
	case o.timeout < 0:
		return nil, errors.New("--timeout: is negative")
	}
	return o, nil
}

// scheduler returns the profiles of the file, each of which starts from the flags.
func (o *options) scheduler() (*profile.Set, error) {
	g := gang.Options{Budget: o.budget, Enforced: o.enforced}
	if o.budget == 0 {
		g.Budget = -1 // zero would ask for the default
	}
	set := profile.New(muster.Options{Gang: g, NoPreempt: o.noPreempt, Preempt: preempt.Options{HardBudgets: o.hardBudgets, Relocate: o.relocate}}, nil)
	if o.profiles == "" {
		return set, nil
	}
	file, err := os.Open(o.profiles)
	if err != nil {
		return nil, fmt.Errorf("--profile: %w", err)
	}
	if err := errors.Join(loadProfiles(set, file), file.Close()); err != nil {
		return nil, fmt.Errorf("%s: %w", o.profiles, err)
	}
	return set, nil
}

func loadProfiles(set *profile.Set, r io.Reader) error {
	documents, err := manifest.Documents(r)
	if err != nil {
		return err
	}
	if len(documents) != 1 {
		return fmt.Errorf("must hold one document of profiles, not %d", len(documents))
	}
	return set.Load(documents[0])
}
