package ilp

// A change records the range that a variable had before it was narrowed.
type change struct {
	v      Var
	lo, hi int64
}

// narrow confines v to [lo, hi] and reports whether any value is left.
func (m *Model) narrow(v Var, lo, hi int64) bool {
	old := &m.vars[v]
	lo, hi = max(lo, old.lo), min(hi, old.hi)
	if lo > hi {
		return false
	}
	if lo > old.lo || hi < old.hi {
		m.trail = append(m.trail, change{v, old.lo, old.hi})
		m.setRange(v, lo, hi)
	}
	return true
}

func (m *Model) setRange(v Var, lo, hi int64) {
	x := &m.vars[v]
	m.meter.Spend(1 + len(x.uses))
	for _, u := range x.uses {
		rise := u.factor * (lo - x.lo)
		if u.factor < 0 {
			rise = u.factor * (hi - x.hi)
		}
		m.rows[u.row].least += rise
		if rise > 0 {
			m.enqueue(u.row)
		}
	}
	x.lo, x.hi = lo, hi
}

func (m *Model) undo(mark int) {
	for len(m.trail) > mark {
		c := m.trail[len(m.trail)-1]
		m.trail = m.trail[:len(m.trail)-1]
		m.setRange(c.v, c.lo, c.hi)
	}
}

func (m *Model) enqueue(i int) {
	if r := &m.rows[i]; !r.queued && r.limit-r.least < r.widest {
		r.queued = true
		m.queue = append(m.queue, i)
	}
}

// propagate removes the values with which some row cannot hold, whatever the
// other variables are. It returns false if a row cannot hold at all, or the
// meter is spent.
func (m *Model) propagate() bool {
	ok := true
	for next := 0; next < len(m.queue); next++ { //nolint:intrange // narrow appends to the queue
		r := &m.rows[m.queue[next]]
		r.queued = false
		slack := r.limit - r.least
		ok = ok && slack >= 0 && m.meter.Spend(1+len(r.terms)/2)
		if !ok {
			continue // the other rows must still leave the queue
		}
		for _, t := range r.terms {
			x := &m.vars[t.Var]
			if span := t.Factor * (x.hi - x.lo); span > slack {
				m.narrow(t.Var, x.lo, x.lo+slack/t.Factor)
			} else if -span > slack {
				m.narrow(t.Var, x.hi-slack/-t.Factor, x.hi)
			}
		}
	}
	m.queue = m.queue[:0]
	return ok
}
