package budget

import (
	"log/slog"
	"time"
)

// An Event is a kind of work that a decision reports.
type Event uint8

// The events.
const (
	Count   Event = iota // a domain's nodes were counted
	Attempt              // a greedy placement was tried
	Search               // an integer program was solved, or given up
	Tier                 // a tier of victims was explored
	events
)

func (e Event) String() string { return [events]string{"count", "attempt", "search", "tier"}[e] }

// Note counts an event. It calls describe only if the event is traced.
func (m *Meter) Note(e Event, describe func() []slog.Attr) {
	m.work[e]++
	if m.Trace == nil || !m.Trace.Enabled(m.ctx, slog.LevelDebug) {
		return
	}
	record := slog.NewRecord(time.Time{}, slog.LevelDebug, e.String(), 0) // a decision reads no clock
	record.AddAttrs(describe()...)
	record.AddAttrs(slog.Int64("steps", m.used))
	_ = m.Trace.Handle(m.ctx, record) // as in package slog: a log that fails must not fail the work
}

// A Tally has the fields of the public type Work.
type Tally struct {
	Steps                             int64
	Counts, Attempts, Searches, Tiers int
}

// Tally returns the work so far.
func (m *Meter) Tally() Tally {
	return Tally{m.used, m.work[Count], m.work[Attempt], m.work[Search], m.work[Tier]}
}
