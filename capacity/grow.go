package capacity

import (
	"cmp"
	"context"
	"fmt"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// Options configure Grow. The zero value searches for about a second.
type Options struct {
	// Filter, Allocator and Enforced are those of [gang.Options]. The filter must treat all the
	// nodes of one offer alike.
	Filter    gang.Filter
	Allocator gang.Allocator
	Enforced  []string

	// Budget is the number of steps to spend on searching, and as many again if some group must be
	// left out. Zero is [gang.DefaultBudget]. A greedy purchase is made whatever it is, so a negative
	// budget allows only that.
	Budget int64
}

// inputs are what all stages of one call share.
type inputs struct {
	*catalogue
	snap *snapshot.Snapshot // without the nominations of the groups' pods

	options            gang.Options
	filterLabels       []string
	engine, unfiltered *solve.Engine
	meter              *budget.Meter
	// overtime is for the work that is owed even after the deadline.
	overtime context.Context
}

// Grow returns the cheapest purchase that it finds on which all the groups start. It never writes
// snap, which may be nil for a cluster without nodes.
//
// Groups that cannot start are left out, and the purchase is for the others. Of those that compete
// for the same scarce room, the earlier are kept. Quota is not decided: for each group pass one
// of the alternatives from quota.Admit, since one that would overdraw its queue is left out as Undecided.
//
// An error is for offers that cannot be used or input past the limits (a [*snapshot.Error]), or a
// cancelled context. A context that reaches its deadline gives the best result so far, marked as interrupted.
func Grow(ctx context.Context, snap *snapshot.Snapshot, groups []*snapshot.PodGroup, offers []Offer, options Options) (Result, error) {
	in, err := newInputs(ctx, snap, groups, offers, options)
	if err != nil {
		return Result{}, err
	}
	v, err := newSurvey(in)
	if err != nil {
		return Result{}, err
	}
	result := Result{Groups: make([]Outcome, len(groups)), Least: true}
	var idle []int // the groups that need nothing
	for i, group := range groups {
		if in.meter.Tick(stepsPerObject); in.meter.Cancelled() {
			return Result{}, in.meter.Err()
		}
		n, err := v.add(i, group)
		result.Groups[i] = Outcome{Result: gang.Result{Plan: snapshot.Plan{Group: group}}, Err: err}
		if n == nil && err == nil {
			idle = append(idle, i)
		}
		if len(v.members) > snapshot.MaxGroupPods {
			return Result{}, &snapshot.Error{Code: snapshot.ErrUnsupported, Object: "groups", Detail: fmt.Sprintf("have more than %d pods", snapshot.MaxGroupPods)}
		}
	}
	grown := in.snap
	if len(v.needs) > 0 {
		if grown, err = result.buy(v); err != nil {
			return Result{}, err
		}
	}
	result.addSpare(in, grown, idle)
	if in.meter.Cancelled() {
		return Result{}, in.meter.Err()
	}
	result.conclude(in)
	return result, nil
}

func newInputs(ctx context.Context, snap *snapshot.Snapshot, groups []*snapshot.PodGroup, offers []Offer, options Options) (*inputs, error) {
	in := &inputs{snap: snap.Fork(), overtime: context.WithoutCancel(ctx)}
	var err error
	if in.catalogue, err = newCatalogue(offers); err != nil {
		return nil, err
	}
	for _, group := range groups {
		dropNominations(in.snap, group)
	}
	in.options = gang.Options{Filter: options.Filter, Allocator: options.Allocator, Enforced: options.Enforced, Parallelism: 1}
	in.engine, in.unfiltered = (*solve.Engine)(gang.New(in.options)), (*solve.Engine)(gang.New(gang.Options{Allocator: options.Allocator}))
	if options.Filter != nil {
		in.filterLabels = options.Filter.Labels()
	}
	in.meter = budget.New(ctx, max(cmp.Or(options.Budget, budget.Default), 0))
	return in, in.checkNames(in.snap)
}

// buy fills in the purchase and the outcomes of the needs, and returns the snapshot that has them.
func (r *Result) buy(v *survey) (*snapshot.Snapshot, error) {
	s, err := newSearch(v)
	if err != nil {
		return nil, err
	}
	sel := s.selectNeeds(v.needs)
	c := s.prefer(sel.cluster)
	for id, units := range c.units {
		if units > 0 {
			r.Added = append(r.Added, Purchase{*s.offers[id].Offer, units})
		}
	}
	price := s.priceOf(c.units)
	r.Price, r.LowerBound, r.Least = s.amount(price), s.amount(sel.bound), price == sel.bound
	for _, n := range c.order {
		r.Groups[n.index].Result = gang.Result{Verdict: gang.Scheduled, Plan: c.plans[n], Optimal: len(c.plans[n].Bindings) == len(n.pods), Enforced: n.enforced}
		r.Order = append(r.Order, n.index)
	}
	e := explainer{search: s, others: len(c.order) > 0}
	for _, n := range v.needs {
		if verdict, refused := sel.refused[n]; refused {
			r.Groups[n.index] = e.explain(n, verdict)
		}
	}
	if sel.impossible {
		r.Verdict = gang.Unschedulable
	}
	return c.snap, cmp.Or(s.err, s.room.Devices.Failure())
}
