package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/muster/muster/kube"
	"github.com/muster/muster/move"
	"github.com/muster/muster/snapshot"
)

const drainUsageFormat = `%[1]s drain says where the pods of some nodes would go, in the fewest moves.
Pods of other nodes may move to make room. It evicts nothing itself.

Usage:
  %[1]s drain NODE... [-f FILE]... [flags]
  %[1]s drain -l SELECTOR [-f FILE]... [flags]

A pod may move if a controller would make it again. A drained node keeps its
DaemonSets and static pods. Disruption budgets are never exceeded.

Flags:
%[2]s
Examples:
  %[1]s drain gpu-node-7 --context prod
  %[1]s drain -l topology.kubernetes.io/rack=r12 --waves -f cluster.yaml

Exit status:
  0  every pod has a place
  1  some pod has none, or may not move
  2  the input or the command line cannot be used
`

func (o *options) drainFlags(plan *pflag.FlagSet) *pflag.FlagSet {
	flags := o.searchFlags(plan, "0 allows only greedy placement")
	flags.StringVarP(&o.selector, "selector", "l", "", "drain the nodes whose labels match this `SELECTOR`, such as pool=old")
	flags.BoolVar(&o.waves, "waves", false, "move the pods in as many steps as the disruption budgets call for")
	return flags
}

// takeNodes takes the arguments of drain, which may have the form that kubectl get -o name prints.
func (o *options) takeNodes(args []string) error {
	switch _, err := labels.Parse(o.selector); {
	case err != nil:
		return fmt.Errorf("--selector: %w", err)
	case (len(args) == 0) == (strings.TrimSpace(o.selector) == ""):
		return errors.New("drain: give the names of nodes, or else -l SELECTOR")
	}
	for _, arg := range args {
		o.nodes = append(o.nodes, strings.TrimPrefix(arg, "node/"))
	}
	return o.check(nil)
}

// drain is "muster drain".
func drain(ctx context.Context, in *loader, out printer) (status int, err error) {
	return rearrange(ctx, in, out, "drain", func(ctx context.Context, cluster *kube.Cluster, options move.Options) (move.Result, error) {
		nodes, err := in.nodesToDrain(cluster.Snapshot)
		if err != nil {
			return move.Result{}, err
		}
		if in.waves {
			return move.DrainInWaves(ctx, cluster.Snapshot, nodes, options)
		}
		result, err := move.Drain(ctx, cluster.Snapshot, nodes, options)
		if result.Refusal.Budget != "" {
			in.diagnostics.linef("muster: note: --waves plans a drain in as many steps as the budgets call for")
		}
		return result, err
	})
}

func (o *options) nodesToDrain(snap *snapshot.Snapshot) (nodes []string, err error) {
	for _, name := range o.nodes {
		if _, found := snap.Node(name); !found {
			return nil, fmt.Errorf("drain: the input has no node %q", name)
		}
	}
	if len(o.nodes) > 0 {
		return o.nodes, nil
	}
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return nil, err
	}
	for node := range snap.Nodes() {
		if selector.Matches(labels.Set(node.Labels)) {
			nodes = append(nodes, node.Name)
		}
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("--selector: %q matches no node of the input", o.selector)
	}
	return nodes, nil
}
