// Package budget counts the work of a search, so that it ends after the same
// number of steps on any machine.
package budget

import (
	"context"
	"errors"
	"log/slog"

	"github.com/muster/muster/internal/wide"
)

// An Answer is the outcome of a search that may run out of steps.
type Answer uint8

// Yes and No are proved; Unknown is all that a spent budget allows.
const (
	Unknown Answer = iota
	Yes
	No
)

// Default is the number of steps that take about a second.
const Default = 100_000_000

// pollEvery is the number of steps between looks at the context. A step is
// meant to take a few nanoseconds.
const pollEvery = 1 << 15

// A Meter counts steps against a limit, and watches a context.
type Meter struct {
	ctx         context.Context
	err         error
	used, limit int64
	end         int64 // no limit goes beyond it
	untilPoll   int64
	overtime    bool

	work [events]int
	// Trace, if not nil, is told of each event.
	Trace slog.Handler
}

// New returns a meter with the given number of steps.
func New(ctx context.Context, steps int64) *Meter {
	return &Meter{ctx: ctx, err: ctx.Err(), limit: steps, end: steps, untilPoll: pollEvery}
}

// Overtime returns a meter without steps, for work that is owed even after the deadline
// of m. It heeds only a cancellation.
func (m *Meter) Overtime() *Meter {
	overtime := &Meter{ctx: m.ctx, overtime: true}
	overtime.poll()
	return overtime
}

func (m *Meter) poll() {
	m.untilPoll, m.err = pollEvery, m.ctx.Err()
	if m.overtime && !m.Cancelled() {
		m.err = nil
	}
}

// Spend counts steps of search and reports whether it may go on.
func (m *Meter) Spend(steps int) bool {
	m.used += int64(steps)
	return m.Tick(steps) && m.used <= m.limit
}

// Charge counts steps that were taken on another meter.
func (m *Meter) Charge(steps int64) { m.used += steps }

// Extend allows as many steps from now on as were allowed from the start.
func (m *Meter) Extend() { m.limit = wide.Add(m.limit, m.used) }

// Tick is for work that needs no budget because it ends in polynomial time. It
// reports whether the context still allows it.
func (m *Meter) Tick(steps int) bool {
	m.untilPoll -= int64(steps)
	if m.untilPoll <= 0 && m.err == nil {
		m.poll()
	}
	return m.err == nil
}

// Spent reports whether the search must stop.
func (m *Meter) Spent() bool { return m.err != nil || m.used > m.limit }

// Ended reports whether the search must stop even once Within has returned.
func (m *Meter) Ended() bool { return m.err != nil || m.used > m.end }

// Used returns the number of steps counted.
func (m *Meter) Used() int64 { return m.used }

// Left returns the number of steps that may still be spent.
func (m *Meter) Left() int64 { return max(m.limit-m.used, 0) }

// Context returns the context that m watches, for the hooks of its search.
func (m *Meter) Context() context.Context {
	if m.overtime {
		return context.WithoutCancel(m.ctx)
	}
	return m.ctx
}

// Err returns the context's error, once the meter has seen one.
func (m *Meter) Err() error { return m.err }

// Cancelled reports whether the context has ended by something other than a deadline,
// so that no result is wanted.
func (m *Meter) Cancelled() bool { return m.err != nil && !errors.Is(m.err, context.DeadlineExceeded) }

// Within runs f with at most the given number of the steps that are left.
func (m *Meter) Within(steps int64, f func()) {
	limit := m.limit
	if steps < m.Left() {
		m.limit = m.used + steps
	}
	f()
	m.limit = min(limit, m.end)
}

// Shorten leaves at most the given number of steps, also once Within has returned.
func (m *Meter) Shorten(steps int64) {
	m.end = m.used + min(steps, m.end-m.used)
	m.limit = min(m.limit, m.end)
}
