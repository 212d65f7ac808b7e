package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/muster/muster"
	"github.com/muster/muster/capacity"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

const growUsageFormat = `%[1]s grow says which nodes to add, at the least price, so that all pending
groups start. It uses the room that is free first, and evicts and moves nothing.

Usage:
  %[1]s grow [-f FILE]... [flags]

The input is that of plan, and a NodeOffer for each kind of node that can be had:

  apiVersion: muster/v1
  kind: NodeOffer
  metadata: {name: h100-rack}
  spec:
    price: 318.5   # of one unit
    max: 4         # units; no limit if absent
    nodes: 6       # in a unit; 1 if absent
    ownDomains: [topology.kubernetes.io/rack]   # each unit is a new rack
    template:      # a Node, without a name
      status: {allocatable: {cpu: 128, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}}

Flags:
%[2]s
Examples:
  %[1]s grow -f cluster.yaml -f jobs.yaml -f offers.yaml
  %[1]s grow --context prod --like gpu-node-7

Exit status:
  0  every group is scheduled on the nodes that are added
  1  some group is not; what the others need is still printed
  2  the input or the command line cannot be used
`

// growFlags returns those of "muster grow", which has most of them in common with plan.
func (o *options) growFlags(plan *pflag.FlagSet) *pflag.FlagSet {
	flags := o.searchFlags(plan, "0 allows only a greedy purchase")
	flags.AddFlag(plan.Lookup("only-new"))
	flags.StringArrayVar(&o.like, "like", nil, "offer nodes like this `NODE[=PRICE]`, by default at the price of its annotation muster/price, or else 1; may be repeated")
	return flags
}

// grow is "muster grow".
func grow(ctx context.Context, in *loader, out printer) (status int, err error) {
	in.input.Growing = true
	cluster, err := in.load(ctx)
	if err != nil {
		return 0, err
	}
	in.warn(cluster.Warnings)
	offers, err := in.offers(cluster)
	if err != nil {
		return 0, err
	}
	sum := new(totals)
	var judged, faulty []*kube.Group
	var groups []*snapshot.PodGroup
	for _, g := range cluster.Pending {
		switch {
		case in.onlyNew && g.Stored:
			sum.Skipped++
		case g.Err != nil:
			faulty = append(faulty, g)
		default:
			judged, groups = append(judged, g), append(groups, g.PodGroup)
		}
	}

	before := cluster.Snapshot.Fork()
	start := time.Now()
	result, err := in.buy(ctx, cluster.Snapshot, groups, offers)
	spent := in.effortOf(time.Since(start), result.Steps, result.Interrupted)
	if err == nil {
		err = result.Apply(cluster.Snapshot)
	}
	if err != nil {
		return 0, err
	}

	decisions := growDecisions(&result, judged, faulty)
	for _, d := range decisions {
		sum.add(d)
	}
	c := newGrowth(&result, sum)
	c.effort = spent
	return sum.exitStatus(), c.print(out, before, cluster.Snapshot, decisions, sum, *in.options)
}

func (o *options) buy(ctx context.Context, snap *snapshot.Snapshot, groups []*snapshot.PodGroup, offers []capacity.Offer) (capacity.Result, error) {
	ctx, cancel := o.withTimeout(ctx)
	defer cancel()
	grow := func(groups []*snapshot.PodGroup, share int64) (capacity.Result, error) {
		return capacity.Grow(ctx, snap, groups, offers, capacity.Options{Budget: cmp.Or(o.budget/share, -1), Enforced: o.enforced})
	}
	if o.quota {
		return growWithinQuota(snap, groups, grow)
	}
	return grow(groups, 1)
}

// offers returns those of the input and of --like.
func (l *loader) offers(cluster *kube.Cluster) ([]capacity.Offer, error) {
	offers := slices.Clone(cluster.Offers)
	for _, like := range l.like {
		node, price, given := strings.Cut(like, "=")
		offer, err := cluster.OfferLike(node)
		if err != nil {
			return nil, fmt.Errorf("--like: %w", err)
		}
		_, priced, _ := cluster.NodePrice(node) // OfferLike has had any error
		switch {
		case given:
			if offer.Price, err = strconv.ParseFloat(price, 64); err != nil || !(offer.Price >= 0) || math.IsInf(offer.Price, 0) {
				return nil, fmt.Errorf("--like: the price %q is negative, or no number", price)
			}
		case !priced:
			offer.Price = 1
			if len(cluster.Offers)+len(l.like) > 1 {
				l.diagnostics.linef("muster: warning: the node %q has no price, so it counts as 1 beside the other offers; give one by --like %s=PRICE", node, node)
			}
		}
		offers = append(offers, offer)
	}
	if len(offers) == 0 && len(cluster.Pending) > 0 {
		l.diagnostics.linef("muster: warning: nothing is on offer; give a NodeOffer, or --like NODE for more of a node that exists")
	}
	return offers, nil
}

// growDecisions lists the groups that are scheduled in an order in which they can be bound, and then the others.
func growDecisions(result *capacity.Result, judged, faulty []*kube.Group) (decisions []*decision) {
	add := func(g *kube.Group, o capacity.Outcome) {
		d := &decision{group: g, result: muster.Result{Result: o.Result}, nearestOffer: o.NearestOffer}
		d.outcomes, decisions = g.Outcomes(d.result, o.Err), append(decisions, d)
	}
	for _, i := range result.Order {
		add(judged[i], result.Groups[i])
	}
	for i, o := range result.Groups {
		if o.Verdict != muster.Scheduled {
			add(judged[i], o)
		}
	}
	for _, g := range faulty {
		add(g, capacity.Outcome{})
	}
	return decisions
}

func newGrowth(result *capacity.Result, sum *totals) *change {
	c := &change{Result: result.Verdict.String(), Price: result.Price, LowerBound: result.LowerBound, Least: result.Least}
	if sum.Errors > 0 && result.Verdict != muster.Unschedulable {
		c.Result = "Error"
	}
	for _, p := range result.Added {
		c.Added = append(c.Added, addedUnit{p.Offer.Name, p.Units, p.Units * cmp.Or(p.Offer.Nodes, 1), p.Offer.Price})
	}
	return c
}
