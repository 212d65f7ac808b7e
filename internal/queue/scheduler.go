package queue

import (
	"context"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/headroom"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// A Scheduler decides groups. Two that are equal decide alike.
type Scheduler interface {
	SchedulePrepared(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (preempt.Result, error)
	Settings() Settings
}

// Settings are what a queue must know of a scheduler to tell which changes can help a group.
type Settings struct {
	Gang      gang.Options
	Preempt   preempt.Options
	NoPreempt bool
	// Custom is set if the solver or the preemptor is the caller's.
	Custom bool
}

// opaque reports whether the caller's code reads the whole group and the whole cluster, so
// that any change may turn a refusal.
func (s Settings) opaque() bool { return s.Custom || s.Gang.Domains != nil }

// gone says whose room a plan for a group can take.
func (s Settings) gone(group *snapshot.PodGroup) headroom.Gone {
	switch {
	case s.NoPreempt && !s.Custom:
		return headroom.None
	case group.NeverPreempts || group.Queue != "": // a line asks quota whom the latter may evict
		return headroom.Terminating
	default:
		return headroom.Evictable
	}
}

// choices has the entries that have had a turn, by the scheduler that was chosen for them.
// Those with one choice are taken to change together, as they do when profiles are loaded.
type choices map[choice]list

type choice struct {
	profile   string
	scheduler Scheduler // nil after an error
}

// set gives an entry a scheduler.
func (c *choices) set(e *entry, scheduler Scheduler) {
	if *c == nil {
		*c = choices{}
	}
	key := choice{e.Group.Profile, scheduler}
	if (*c)[key].first(e.rank) == e {
		return
	}
	c.remove(e)
	entries := (*c)[key]
	entries.add(e)
	(*c)[key], e.scheduler = entries, scheduler
}

func (c *choices) remove(e *entry) {
	key := choice{e.Group.Profile, e.scheduler}
	entries := (*c)[key]
	if entries.first(e.rank) != e {
		return
	}
	entries.remove(e)
	(*c)[key] = entries
	if len(entries) == 0 {
		delete(*c, key)
	}
}

// poll asks again for one entry of each choice, and wakes all those of a choice that differs.
func (c *choices) poll(choose func(*snapshot.PodGroup) (Scheduler, error), wake func(*entry)) {
	for key, entries := range *c {
		now, _ := choose(entries[0].Group) // an error is reported in the entry's turn
		if now == key.scheduler {
			continue
		}
		// A hook that makes a scheduler for each call would never let the queue rest.
		again, _ := choose(entries[0].Group)
		if again == now || key.scheduler == nil {
			for _, e := range entries {
				wake(e)
			}
		}
		delete(*c, key)
	}
}

func (c *choices) sort() {
	for _, entries := range *c {
		entries.sort()
	}
}
