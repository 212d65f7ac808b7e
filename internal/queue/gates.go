package queue

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/admit"
)

// A gateKey names a number that waiting entries need to rise. It is a gauge of quota if that is not
// zero, else a count of room if there is a bucket, and else the window for backfill.
type gateKey struct {
	gauge admit.Gauge
	// The entries behind a count agree in whether they would borrow, and whether backfill would let
	// them in, as those decide which room they may use.
	bucket         *bucket
	borrows, short bool
}

// A gate has the lines that wait for one number.
type gate struct {
	key     gateKey
	waiters []waiter
	level   int64 // in this pass, or less if the gate is new
	least   int64 // no more than any of their thresholds
}

type waiter struct {
	line      *line
	threshold int64
}

// A watch is a line's place behind a gate.
type watch struct {
	gate  *gate
	index int
}

type gates struct {
	all   []*gate
	byKey map[gateKey]*gate
}

// A need is a threshold that could make an entry due.
type need struct {
	gate      *gate
	threshold int64
	entry     *entry
}

func (n need) met() bool { return n.gate.level >= n.threshold }

// note adds to the needs of an entry's line a threshold that has not been reached.
func (gs *gates) note(e *entry, key gateKey, threshold int64) {
	g := gs.byKey[key]
	if g == nil {
		if gs.byKey == nil {
			gs.byKey = map[gateKey]*gate{}
		}
		g = &gate{key: key, level: math.MinInt64, least: threshold}
		gs.all, gs.byKey[key] = append(gs.all, g), g
	}
	e.line.needs = append(e.line.needs, need{g, threshold, e})
}

// watch puts l behind the gate of each of its needs, and no others.
func (l *line) watch() {
	l.unwatch()
	for _, n := range l.needs {
		g := n.gate
		if last := len(g.waiters) - 1; last >= 0 && g.waiters[last].line == l {
			g.waiters[last].threshold = min(g.waiters[last].threshold, n.threshold)
		} else {
			l.watches, g.waiters = append(l.watches, watch{g, last + 1}), append(g.waiters, waiter{l, n.threshold})
		}
		g.least = min(g.least, n.threshold)
	}
}

// unwatch takes l from behind all its gates.
func (l *line) unwatch() {
	for _, w := range l.watches {
		g, last := w.gate, len(w.gate.waiters)-1
		moved := g.waiters[last]
		g.waiters[w.index], g.waiters = moved, g.waiters[:last]
		moved.line.watches[slices.IndexFunc(moved.line.watches, func(other watch) bool { return other.gate == g })].index = w.index
	}
	l.watches = l.watches[:0]
}

// eachOpen visits the lines whose thresholds are reached, some perhaps more than once.
func (gs *gates) eachOpen(levelOf func(gateKey) int64, visit func(*line)) {
	gs.all = slices.DeleteFunc(gs.all, func(g *gate) bool {
		if len(g.waiters) == 0 {
			delete(gs.byKey, g.key)
			return true
		}
		g.level = levelOf(g.key)
		if g.level < g.least {
			return false
		}
		g.least = math.MaxInt64
		for _, w := range g.waiters {
			g.least = min(g.least, w.threshold)
			if w.threshold <= g.level {
				visit(w.line)
			}
		}
		return false
	})
}

// level returns the number that a gate stands for.
func (q *Queue) level(key gateKey) int64 {
	switch b := key.bucket; {
	case key.gauge != admit.Gauge{}:
		return q.lines.monitor.Read(key.gauge)
	case b == nil:
		return int64(q.lines.head.window)
	case b.dropped:
		return math.MaxInt64
	default:
		b.idle = 0
		return b.most(q.lines.head.access(key.borrows, key.short))
	}
}
