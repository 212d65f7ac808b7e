// Muster says where the pending pods of a Kubernetes cluster would run, or why
// they cannot. It reads manifests and never contacts a cluster.
//
// Usage:
//
//	muster plan -f FILE [-f FILE]... [flags]
//
// Run "muster plan --help" for the flags.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/pflag"

	"github.com/muster/muster/kube"
	"github.com/muster/muster/kube/internal/manifest"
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
	os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run is the whole command, and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	out, diagnostics := bufio.NewWriter(stdout), bufio.NewWriter(stderr)
	status, err := execute(ctx, args, stdin, printer{out}, printer{diagnostics}, newProgress(stderr))
	err = errors.Join(err, out.Flush())
	if err != nil {
		printer{diagnostics}.linef("muster: %v", err)
		status = exitBadInput
	}
	_ = diagnostics.Flush() // there is nowhere left to report to
	return status
}

func execute(ctx context.Context, args []string, stdin io.Reader, out, diagnostics printer, progress *progress) (status int, err error) {
	opts, err := parseArgs(args)
	if errors.Is(err, pflag.ErrHelp) {
		out.lines(usage())
		return exitScheduled, nil
	} else if err != nil {
		return 0, fmt.Errorf("%w (see muster --help)", err)
	}
	scheduler, err := opts.scheduler()
	if err != nil {
		return 0, err
	}
	cluster, err := load(opts.files, stdin, progress)
	if err != nil {
		return 0, err
	}
	for _, warning := range cluster.Warnings {
		diagnostics.linef("muster: warning: %v", warning)
	}
	if len(cluster.Pending) > 0 && topology.Cluster(cluster.Snapshot).Len() == 0 {
		diagnostics.linef("muster: warning: the input has no Node; kubectl get nodes,pods -A -o json prints a cluster")
	}
	decisions := plan(ctx, cluster, scheduler, opts.timeout)
	for _, d := range decisions {
		if !d.scheduled() {
			status = exitNotScheduled
		}
	}
	if opts.output == "json" {
		return status, printJSON(out, decisions, opts)
	}
	printSummary(out, cluster.Snapshot, decisions, opts)
	return status, nil
}

func load(files []string, stdin io.Reader, progress *progress) (*kube.Cluster, error) {
	defer progress.clear()
	var in kube.Input
	read := func(name string, r io.Reader) error { return in.Read(name, progress.follow(name, r)) }
	for _, file := range files {
		var err error
		if file == "-" {
			err = read("standard input", stdin)
		} else {
			err = manifest.EachFile(file, read)
		}
		if err != nil {
			return nil, err
		}
	}
	return in.Load()
}
