package main

import (
	"fmt"
	"strings"

	"github.com/muster/muster"
)

// totals sum up a plan, for its last line and for JSON. Groups counts its entries, and the
// next five divide them by result.
type totals struct {
	Groups        int `json:"groups"`
	Scheduled     int `json:"scheduled"`
	Unschedulable int `json:"unschedulable,omitempty"`
	Undecided     int `json:"undecided,omitempty"`
	Waiting       int `json:"waiting,omitempty"`
	Errors        int `json:"errors,omitempty"`
	// Optional are those that are not scheduled, and whose composite runs without them.
	Optional int `json:"optional,omitempty"`

	Bindings int `json:"bindings"`
	Victims  int `json:"victims,omitempty"`
	Moves    int `json:"moves,omitempty"`
	// Skipped are the stored groups that --only-new left out.
	Skipped int `json:"skipped,omitempty"`
}

func (t *totals) add(d *decision) {
	for i := range d.outcomes {
		o := &d.outcomes[i]
		t.Groups++
		t.Bindings += len(o.Bindings)
		if o.Optional {
			t.Optional++
		}
		switch {
		case o.Err != nil:
			t.Errors++
		case o.Verdict == muster.Scheduled:
			t.Scheduled++
		case o.Verdict == muster.Unschedulable:
			t.Unschedulable++
		case o.Verdict == muster.Waiting:
			t.Waiting++
		default:
			t.Undecided++
		}
	}
	t.Victims += len(d.result.Plan.Victims)
	if d.moves != nil {
		t.Moves += d.moves.Cost.Moves
	}
}

func (t *totals) exitStatus() int {
	if t.Scheduled+t.Optional < t.Groups {
		return exitNotScheduled
	}
	return exitScheduled
}

func (t *totals) String() string {
	var line strings.Builder
	fmt.Fprintf(&line, "%d of %s scheduled", t.Scheduled, counted(t.Groups, "group"))
	unlessZero := func(n int, format string) {
		if n > 0 {
			fmt.Fprintf(&line, format, n)
		}
	}
	unlessZero(t.Unschedulable, ", %d unschedulable")
	unlessZero(t.Undecided, ", %d undecided")
	unlessZero(t.Waiting, ", %d waiting")
	unlessZero(t.Errors, ", %d in error")
	unlessZero(t.Optional, " (%d optional)")
	fmt.Fprintf(&line, "; %s to bind", counted(t.Bindings, "pod"))
	unlessZero(t.Victims, ", %d to evict")
	unlessZero(t.Moves, ", %d to move")
	if t.Skipped > 0 {
		fmt.Fprintf(&line, "; %s left out by --only-new", counted(t.Skipped, "stored group"))
	}
	return line.String()
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
