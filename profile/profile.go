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
// names. A scorer has a name, and may have a "weight" (1 unless given) and
// "settings" of its own. Several scorers are added up as by [score.Sum].
package profile

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// Default is the profile of a group that names none. Unless the configuration has
// one of this name, it is the base options as they are.
const Default = "default"

// A Set is the profiles in force. It is safe for concurrent use.
type Set struct {
	base       muster.Options
	policies   map[string]Factory
	schedulers atomic.Pointer[map[string]*muster.Scheduler]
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
	schedulers := map[string]*muster.Scheduler{Default: muster.New(s.base)}
	for _, p := range c.Profiles {
		options, err := p.options(s.base, withBuiltIn(s.policies))
		if err != nil {
			return err
		}
		schedulers[p.Name] = muster.New(options)
	}
	s.schedulers.Store(&schedulers)
	return nil
}

func (s *Set) of(group *snapshot.PodGroup) (*muster.Scheduler, error) {
	name := Default
	if group != nil && group.Profile != "" {
		name = group.Profile
	}
	if s.schedulers.Load() == nil { // nothing has been loaded
		s.schedulers.CompareAndSwap(nil, &map[string]*muster.Scheduler{Default: muster.New(s.base)})
	}
	scheduler, ok := (*s.schedulers.Load())[name]
	if !ok {
		return nil, invalid(fmt.Sprintf("profile %q", name), "", "is not among those loaded")
	}
	return scheduler, nil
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
	scheduler, err := s.of(group.Group())
	if err != nil {
		return muster.Result{}, err
	}
	return scheduler.SchedulePrepared(ctx, snap, group)
}

// GangOptions returns those of the group's profile, or the base ones if there is none.
func (s *Set) GangOptions(group *snapshot.PodGroup) gang.Options {
	scheduler, err := s.of(group)
	if err != nil {
		return s.base.Gang
	}
	return scheduler.GangOptions(group)
}
