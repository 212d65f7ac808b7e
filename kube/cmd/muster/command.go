package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The names under which kubectl runs a plugin, and asks it for completions.
const (
	pluginProgram     = "kubectl-muster"
	completionProgram = "kubectl_complete-muster"
)

const usageFormat = `%[1]s says where the pending pods of a Kubernetes cluster would run,
or why they cannot. %[2]s

Usage:
  %[1]s plan [-f FILE]... [flags]
  %[1]s grow [-f FILE]... [flags]     which nodes to add; see grow --help
  %[1]s drain NODE... [flags]         where their pods would go
  %[1]s shrink [-f FILE]... [flags]   which nodes can be given up
%[4]s  %[1]s --version

The input holds Nodes, their devices, running Pods, and what is to be placed:
Pods, PodGroups, Jobs, Deployments and other workloads. Groups are decided by
priority, then age, then name, and each sees the pods of those before it. One
that does not fit may evict pods of a lower priority.

Flags:
%[3]s
Examples:
%[5]s
Exit status:
  0  every group is scheduled, perhaps after evictions
  1  some group is not; the plan is still printed
  2  the input or the command line cannot be used
`

// A guise is the command as it is run: on its own, or by kubectl.
type guise struct {
	name string
	// readsCluster is set if the cluster of the default kubeconfig is read unasked.
	readsCluster bool

	sources, completion, examples string // parts of the usage
}

var (
	standalone = guise{
		name:       "muster",
		sources:    "It reads manifests, and a cluster only if given\n--kubeconfig or --context. It never writes to one.",
		completion: "  muster completion bash|zsh|fish|powershell\n",
		examples: `  muster plan -f cluster.yaml -f train.yaml
  muster plan --context prod -f job.yaml --only-new
  kubectl get nodes,pods -A -o json | muster plan -f - -f job.yaml -o json
`,
	}
	plugin = guise{
		name:         "kubectl muster",
		readsCluster: true,
		sources:      "It reads manifests and the cluster of the current\ncontext, to which it never writes.",
		examples: `  kubectl muster plan
  kubectl muster plan -f job.yaml --only-new --explain node-7
`,
	}
)

// recognize takes the whole command line, and returns the arguments for cobra.
func recognize(argv []string) (guise, []string) {
	args := append([]string{}, argv[1:]...) // for nil, cobra would take those of the process
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case pluginProgram:
		return plugin, args
	case completionProgram:
		return plugin, slices.Insert(args, 0, cobra.ShellCompRequestCmd)
	default:
		return standalone, args
	}
}

// A usageError is a command line that cannot be used.
type usageError struct{ error }

// An action is what one command does. It returns the exit status.
type action func(ctx context.Context, in *loader, out printer) (int, error)

// newCommand returns the tree of commands, which passes the one that is asked for to perform.
func newCommand(g guise, out, diagnostics io.Writer, perform func(action, *options) error) *cobra.Command {
	opts := &options{readsCluster: g.readsCluster}
	flags := opts.flags()
	usage := fmt.Sprintf(usageFormat, g.name, g.sources, flags.FlagUsagesWrapped(80), g.completion, g.examples)

	root := &cobra.Command{
		Use:               "muster",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: g.name},
		Long:              usage,
		Version:           version(),
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: g.completion == ""},
		SilenceErrors:     true,
		SilenceUsage:      true,
		Args:              cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError{errors.New("no command: try " + g.name + " plan -f FILE")}
			}
			return usageError{fmt.Errorf("unknown command %q: try plan, grow, drain or shrink", args[0])}
		},
	}
	root.SetOut(out)
	root.SetErr(diagnostics)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.SetHelpFunc(func(c *cobra.Command, _ []string) { c.Print(cmp.Or(c.Long, c.Short+"\n")) })
	root.Flags().AddFlagSet(flags) // so that they may stand before the word plan

	growFlags, drainFlags, shrinkFlags := opts.growFlags(flags), opts.drainFlags(flags), opts.shrinkFlags(flags)
	usageOf := func(format string, flags *pflag.FlagSet) string {
		return fmt.Sprintf(format, g.name, flags.FlagUsagesWrapped(80))
	}
	for _, sub := range []struct {
		name, short, long string
		flags             *pflag.FlagSet
		check             func(args []string) error
		do                action
	}{
		{"plan", "Say where the pending pods would run", usage, flags, opts.check, execute},
		{"grow", "Say which nodes to add for the pending pods", usageOf(growUsageFormat, growFlags), growFlags, opts.check, grow},
		{"drain", "Say where the pods of some nodes would go", usageOf(drainUsageFormat, drainFlags), drainFlags, opts.takeNodes, drain},
		{"shrink", "Say which nodes can be given up", usageOf(shrinkUsageFormat, shrinkFlags), shrinkFlags, opts.check, shrink},
	} {
		command := &cobra.Command{
			Use:               sub.name,
			Short:             sub.short,
			Long:              sub.long,
			ValidArgsFunction: cobra.NoFileCompletions,
			RunE: func(_ *cobra.Command, args []string) error {
				if err := sub.check(args); err != nil {
					return usageError{err}
				}
				return perform(sub.do, opts)
			},
		}
		command.Flags().AddFlagSet(sub.flags)
		root.AddCommand(command)
		completeFlags(command, opts)
	}
	requireShell(root)
	return root
}

// requireShell makes a missing or unknown shell an error. Cobra would print its help with
// exit status 0, which a start-up file would then run.
func requireShell(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		if command.Name() == "completion" {
			command.Args = cobra.ArbitraryArgs
			command.RunE = func(*cobra.Command, []string) error {
				return usageError{errors.New("completion: name one of bash, zsh, fish and powershell")}
			}
		}
	}
}

// completeFlags offers the values of flags. It reads the kubeconfig, and never the cluster.
func completeFlags(command *cobra.Command, opts *options) {
	manifests := cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)
	for flag, complete := range map[string]cobra.CompletionFunc{
		"filename": manifests,
		"profile":  manifests,
		"output":   cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp),
		"context": func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
			config, err := opts.loadingRules().Load()
			if err != nil {
				return nil, cobra.ShellCompDirectiveError
			}
			for _, name := range slices.Sorted(maps.Keys(config.Contexts)) {
				names = append(names, escape(name))
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
	} {
		_ = command.RegisterFlagCompletionFunc(flag, complete) // it fails for a flag that the command lacks, or shares with an earlier one
	}
}

// version is that of the module, which the go command records from its tag or commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
