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

// watch has a line read again once a number reaches a threshold.
func (gs *gates) watch(l *line, key gateKey, threshold int64) {
	for _, w := range l.watches {
		if g := w.gate; g.key == key {
			own := &g.waiters[w.index].threshold
			*own, g.least = min(*own, threshold), min(g.least, threshold)
			return
		}
	}
	g := gs.byKey[key]
	if g == nil {
		if gs.byKey == nil {
			gs.byKey = map[gateKey]*gate{}
		}
		g = &gate{key: key, least: threshold}
		gs.all, gs.byKey[key] = append(gs.all, g), g
	}
	l.watches = append(l.watches, watch{g, len(g.waiters)})
	g.waiters, g.least = append(g.waiters, waiter{l, threshold}), min(g.least, threshold)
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
		level := levelOf(g.key)
		if level < g.least {
			return false
		}
		g.least = math.MaxInt64
		for _, w := range g.waiters {
			g.least = min(g.least, w.threshold)
			if w.threshold <= level {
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
