package main

import (
	"context"
	"errors"
	"math"

	"github.com/spf13/pflag"

	"github.com/muster/muster/kube"
	"github.com/muster/muster/move"
)

const shrinkUsageFormat = `%[1]s shrink says which nodes can be given up, so that those kept cost the
least, and where their pods would go. It evicts and deletes nothing itself.

Usage:
  %[1]s shrink [--max-moves N] [-f FILE]... [flags]

A node's price is its annotation muster/price. If no node has one, each counts
as 1. Nodes of the control plane are kept, and so are those that an autoscaler
is told to keep. Pods move as they do for drain.

Flags:
%[2]s
Examples:
  %[1]s shrink --max-moves 100 --context prod

Exit status:
  0  the plan is printed, even if it keeps every node
  2  the input or the command line cannot be used
`

func (o *options) shrinkFlags(plan *pflag.FlagSet) *pflag.FlagSet {
	flags := o.searchFlags(plan, "0 gives up only the nodes that are empty")
	flags.IntVar(&o.maxMoves, "max-moves", math.MaxInt32, "move at most `N` pods")
	flags.Lookup("max-moves").DefValue = "0" // which the usage leaves out
	return flags
}

// shrink is "muster shrink".
func shrink(ctx context.Context, in *loader, out printer) (status int, err error) {
	return rearrange(ctx, in, out, "shrink", func(ctx context.Context, cluster *kube.Cluster, options move.Options) (move.Result, error) {
		prices, err := in.prices(cluster)
		if err != nil {
			return move.Result{}, err
		}
		return move.Shrink(ctx, cluster.Snapshot, prices, in.maxMoves, options)
	})
}

// prices returns those of the nodes that have one, or 1 for each if none has.
func (l *loader) prices(cluster *kube.Cluster) (map[string]float64, error) {
	prices := map[string]float64{}
	var unpriced []string
	for node := range cluster.Snapshot.Nodes() {
		switch price, priced, err := cluster.NodePrice(node.Name); {
		case err != nil:
			return nil, err
		case priced:
			prices[node.Name] = price
		default:
			unpriced = append(unpriced, node.Name)
		}
	}
	switch {
	case len(prices)+len(unpriced) == 0:
		return nil, errors.New("shrink: the input has no Node")
	case len(prices) == 0:
		l.diagnostics.linef("muster: note: no node has the annotation muster/price, so each counts as 1")
		for _, node := range unpriced {
			prices[node] = 1
		}
	case len(unpriced) > 0:
		l.diagnostics.linef("muster: warning: nodes without the annotation muster/price are kept; the input has %d, such as %q", len(unpriced), unpriced[0])
	}
	return prices, nil
}
