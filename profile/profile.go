// Package profile keeps named sets of scorers, weights and options, read from
// configuration, and schedules each group by the one that it names.
//
// The configuration is JSON:
//
//	{
//	  "version": 1,
//	  "profiles": [
//	    {"name": "default"},
//	    {"name": "serving", "scorers": [{"name": "spread"}], "hardBudgets": true}
//	  ]
//	}
//
// A profile has a name and any of "scorers", "budget", "enforced", "noPreempt",
// "preemptUndecided", "hardBudgets" and "relocate", which are the options of those
// names. A scorer has a name, and may have a "weight" (1 unless given; 0 switches it off) and
// "settings" of its own. Those of nodes and domains are added up as by [score.Sum].
// Those of clusters are for [Set.ClusterScorers].
package profile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/muster/muster"
	"github.com/muster/muster/fleet"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// Default is the profile of a group that names none. Unless the configuration has
// one of this name, it is the base options as they are.
const Default = "default"

// A Set is the profiles in force. It is safe for concurrent use.
type Set struct {
	base     muster.Options
	policies map[string]Factory
	profiles atomic.Pointer[map[string]built]
}

// New returns a set with only the Default profile. Each profile starts from the base
// options, which is how to give them all a filter or a victim cost. Policies add to
// the built-in scorers, by name, or replace them.
func New(base muster.Options, policies map[string]Factory) *Set {
	return &Set{base: base, policies: maps.Clone(policies)}
}

// Load replaces all the profiles, or none if it returns an error, which is a
// [*snapshot.Error]. Decisions under way finish as they began.
func (s *Set) Load(data []byte) error {
	c, err := parse(data)
	if err != nil {
		return err
	}
	profiles, policies := s.defaults(), withBuiltIn(s.policies)
	for _, p := range c.Profiles {
		(*profiles)[p.Name], err = p.build(s.base, policies)
		if err != nil {
			return err
		}
	}
	s.profiles.Store(profiles)
	return nil
}

func (s *Set) defaults() *map[string]built {
	return &map[string]built{Default: {scheduler: muster.New(s.base)}}
}

func (s *Set) of(group *snapshot.PodGroup) (built, error) {
	name := Default
	if group != nil && group.Profile != "" {
		name = group.Profile
	}
	if s.profiles.Load() == nil { // nothing has been loaded
		s.profiles.CompareAndSwap(nil, s.defaults())
	}
	b, ok := (*s.profiles.Load())[name]
	if !ok {
		return built{}, invalid(fmt.Sprintf("profile %q", name), "", "is not among those loaded")
	}
	return b, nil
}

// SchedulerFor returns the scheduler of a group's profile, as
// [muster.QueueOptions.SchedulerFor] needs.
func (s *Set) SchedulerFor(group *snapshot.PodGroup) (*muster.Scheduler, error) {
	b, err := s.of(group)
	return b.scheduler, err
}

// ClusterScorers returns those of a group's profile, in order, for [fleet.New].
func (s *Set) ClusterScorers(group *snapshot.PodGroup) ([]fleet.Scorer, error) {
	b, err := s.of(group)
	return slices.Clone(b.clusters), err
}

// Schedule is [muster.Scheduler.Schedule] by the group's profile.
func (s *Set) Schedule(ctx context.Context, snap *snapshot.Snapshot, group *snapshot.PodGroup) (muster.Result, error) {
	prepared, err := gang.Prepare(group)
	if err != nil {
		return muster.Result{}, err
	}
	return s.SchedulePrepared(ctx, snap, prepared)
}

// SchedulePrepared is [muster.Scheduler.SchedulePrepared] by the group's profile.
func (s *Set) SchedulePrepared(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (muster.Result, error) {
	scheduler, err := s.SchedulerFor(group.Group())
	if err != nil {
		return muster.Result{}, err
	}
	return scheduler.SchedulePrepared(ctx, snap, group)
}
