// Muster says where the pending pods of a Kubernetes cluster would run, or why
// they cannot. It reads manifests, and a cluster only if given --kubeconfig or
// --context. It never writes to one.
//
// Usage:
//
//	muster plan [-f FILE]... [flags]
//	muster grow [-f FILE]... [flags]
//	muster drain NODE... [-f FILE]... [flags]
//	muster shrink [-f FILE]... [flags]
//
// The others say which nodes to add so that they all can, where the pods of some nodes would go, and
// which nodes can be given up. Run any with --help for its flags. Under the name kubectl-muster it is a
// plugin of kubectl, and reads the cluster of the current context.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/muster/muster/topology"
)

// The exit statuses.
const (
	exitScheduled    = 0
	exitNotScheduled = 1
	exitBadInput     = 2
)

// memoryLimit makes the collector work harder as the heap nears 1 GiB, where by default
// it would let the heap grow to twice what is in use.
const memoryLimit = 900 << 20

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	os.Exit(run(context.Background(), os.Args, os.Stdin, os.Stdout, os.Stderr))
}

// run is the whole command, and returns its exit status. The program's name is argv[0].
func run(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) (status int) {
	out, diagnostics := bufio.NewWriter(stdout), bufio.NewWriter(stderr)
	guise, args := recognize(argv)
	command := newCommand(guise, out, diagnostics, func(do action, opts *options) (err error) {
		status, err = do(ctx, &loader{options: opts, stdin: stdin, diagnostics: printer{diagnostics}, progress: newProgress(stderr)}, printer{out})
		return err
	})
	command.SetArgs(args)
	ran, err := command.ExecuteC()
	if _, misused := errors.AsType[usageError](err); misused {
		name := guise.name
		if ran.HasParent() && ran.Name() != "plan" { // whose flags the program's own help lists
			name += " " + ran.Name()
		}
		err = fmt.Errorf("%w (see %s --help)", err, name)
	}
	err = errors.Join(err, out.Flush())
	if err != nil {
		printer{diagnostics}.linef("muster: %v", err)
		status = exitBadInput
	}
	_ = diagnostics.Flush() // there is nowhere left to report to
	return status
}

// execute is "muster plan".
func execute(ctx context.Context, in *loader, out printer) (status int, err error) {
	opts := in.options
	scheduler, err := opts.scheduler()
	if err != nil {
		return 0, err
	}
	cluster, err := in.load(ctx)
	if err != nil {
		return 0, err
	}
	in.warn(cluster.Warnings)
	if len(cluster.Pending) > 0 && topology.Cluster(cluster.Snapshot).Len() == 0 {
		in.diagnostics.linef("muster: warning: the input has no Node; --context reads a cluster, and kubectl get nodes,pods -A -o json prints one")
	}
	if _, found := cluster.Snapshot.Node(opts.explainNode); opts.explainNode != "" && !found {
		return 0, fmt.Errorf("--explain: the input has no node %q", opts.explainNode)
	}
	p := planner{options: opts, profiles: scheduler, snap: cluster.Snapshot, moveOptions: cluster.MoveOptions(opts.gangOptions())}
	before := cluster.Snapshot.Fork()
	decisions, sum := p.plan(ctx, cluster.Pending)
	queues := reportQueues(before, cluster.Snapshot)
	switch opts.output {
	case "json":
		return sum.exitStatus(), printJSON(out, decisions, queues, sum, opts)
	case "html":
		drawing := newPage("plan", before, cluster.Snapshot, decisions)
		drawing.Summary = headlines(decisions, sum)
		return sum.exitStatus(), printPage(out, drawing)
	}
	printText(out, cluster.Snapshot, decisions, queues, sum, opts)
	return sum.exitStatus(), nil
}
