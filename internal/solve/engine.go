package solve

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// An Engine is what lies behind a gang.Solver. Its fields are unexported so that
// the public type can be defined as it, and package preempt can convert back.
type Engine struct {
	config Config
	// scratch is nil while a search has it. It takes too long to make again to be left in a
	// sync.Pool, which drops what it holds.
	scratch atomic.Pointer[scratch]
	spares  sync.Pool // of *scratch, for searches that overlap
}

// A Config is a solver's options in the form that searches use.
type Config struct {
	Problem problem.Options
	Policy  Policy
	// Domains, if not nil, lists the domains in which the group may start.
	Domains func(*Search) ([]*ledger.Domain, error)
	Budget  int64
	// Parallelism is the most goroutines that search at once.
	Parallelism int
	Trace       slog.Handler
}

// NewEngine returns an engine.
func NewEngine(config Config) *Engine { return &Engine{config: config} }

// Meter returns a meter with the budget of one decision.
func (e *Engine) Meter(ctx context.Context) *budget.Meter {
	meter := budget.New(ctx, max(cmp.Or(e.config.Budget, budget.Default), 0))
	meter.Trace = e.config.Trace
	return meter
}

// A Prepared is what lies behind a gang.Prepared, for the same reason.
type Prepared struct {
	group *problem.Group
	terms any
}

// Prepare prepares a group.
func Prepare(group *snapshot.PodGroup) (*Prepared, error) {
	g, err := problem.Prepare(group)
	if err != nil {
		return nil, err
	}
	return &Prepared{group: g}, nil
}

// Source returns the group that was prepared, or nil if p is nil or zero.
func (p *Prepared) Source() *snapshot.PodGroup {
	if p == nil || p.group == nil {
		return nil
	}
	return p.group.Source
}

// scratch is memory that grows with the plan or the cluster, kept from one search to the next.
type scratch struct {
	problem problem.Scratch

	domains    ledger.Domains
	candidates []candidate
	order      []*candidate

	domainRankings, nodeRankings rankings
	fill                         fillScratch

	batches   []batch
	batchesOf [][]batch // by lot
	stepsOf   []int     // by lot
}

// release drops what would keep a snapshot in memory.
func (m *scratch) release() {
	m.domains.Release()
	m.fill.spared.Release()
	clear(m.candidates)
	m.candidates = m.candidates[:0]
}

// Open returns a search for a group on a snapshot. Only if its problem has a Root
// is there anything to search for.
func (e *Engine) Open(snap *snapshot.Snapshot, group *Prepared, meter *budget.Meter) (*Search, error) {
	return e.open(snap, group, meter, e.config.Problem)
}

// OpenUnordered is Open without required affinity and spread. They are the only
// rules that can fail because a pod was taken away.
func (e *Engine) OpenUnordered(snap *snapshot.Snapshot, group *Prepared, meter *budget.Meter) (*Search, error) {
	options := e.config.Problem
	options.Unordered = true
	return e.open(snap, group, meter, options)
}

func (e *Engine) open(snap *snapshot.Snapshot, group *Prepared, meter *budget.Meter, options problem.Options) (*Search, error) {
	if snap == nil || group.Source() == nil {
		return nil, errNoInput()
	}
	memory := e.takeScratch()
	options.Scratch, options.Meter = &memory.problem, meter
	p, err := group.group.Compile(snap, options)
	if err != nil {
		e.putScratch(memory)
		return nil, err
	}
	return newSearch(e, snap, p, meter, memory), nil
}

func (e *Engine) takeScratch() *scratch {
	if memory := e.scratch.Swap(nil); memory != nil {
		return memory
	}
	if memory, ok := e.spares.Get().(*scratch); ok {
		return memory
	}
	return new(scratch)
}

func (e *Engine) putScratch(memory *scratch) {
	if !e.scratch.CompareAndSwap(nil, memory) {
		e.spares.Put(memory)
	}
}

// Prepared returns the search's group, with the same shapes on any fork of its
// snapshot that lacks some pods of other groups.
func (s *Search) Prepared() *Prepared { return &Prepared{group: s.Frozen()} }

// Close ends the use of s and keeps its scratch for another search. It must not
// be deferred: scratch that a hook's panic left half written has to be dropped.
func (s *Search) Close() {
	s.Release()
	s.scratch.release()
	s.engine.putScratch(s.scratch)
}
