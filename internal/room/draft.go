package room

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// A draft is a solution in the making. The nodes, units, totals and rules all know what it has, so
// that an estimate is of what more pods add to it. It is empty except while a builder works on it.
type draft struct {
	group  *group
	terms  *Terms
	nodes  *nodeTable
	pieces []*piece
}

// A piece is the pods of a task on one node, or its segments in one domain. It is never modified.
// Of the assignments to a node, the latest has units that make room for all of them.
type piece struct {
	task        *task
	assignments []assignment
}

func (p *piece) pods() (n int) {
	for _, a := range p.assignments {
		n += a.pods
	}
	return n
}

// units returns those that p needs gone, each once.
func (p *piece) units() []*Unit {
	if len(p.assignments) == 1 {
		return p.assignments[0].units
	}
	units, _ := (&estimate{assignments: p.assignments}).victims()
	return units
}

func (d *draft) add(p *piece) {
	d.pieces = append(d.pieces, p)
	d.account(p, 1)
}

// account shows a piece to all that knows of the draft if sign is 1, and takes that back if sign is -1.
func (d *draft) account(p *piece, sign int) {
	for _, a := range p.assignments {
		n := d.nodes.at(a.slot)
		if n.pattern == nil {
			n.pattern = d.nodes.countArena.Take(len(d.group.Shapes))
		}
		n.pattern[p.task.size] += sign * a.pods
		n.variable = true
		n.forget()
		d.group.Note(p.task.size, a.slot, sign*a.pods)
		for _, u := range a.units {
			u.use(sign)
		}
	}
}

// remove takes out the pieces that pass a test.
func (d *draft) remove(leaves func(*piece) bool) {
	d.pieces = slices.DeleteFunc(d.pieces, func(p *piece) bool {
		left := leaves(p)
		if left {
			d.account(p, -1)
		}
		return left
	})
}

// save returns the pieces, for restore.
func (d *draft) save() []*piece { return slices.Clone(d.pieces) }

// restore makes the draft some pieces, in time in proportion to them. It leaves the curves of the
// nodes that do not change.
func (d *draft) restore(pieces []*piece) {
	missing := make(map[*piece]bool, len(pieces))
	for _, p := range pieces {
		missing[p] = true
	}
	for _, p := range d.pieces {
		if !missing[p] {
			d.account(p, -1)
		}
		delete(missing, p)
	}
	for _, p := range pieces {
		if missing[p] {
			d.account(p, 1)
		}
	}
	d.pieces = append(d.pieces[:0], pieces...)
}

// victims returns the units that the pieces need gone.
func (d *draft) victims() (units []*Unit) {
	seen := map[*Unit]bool{}
	for _, p := range d.pieces {
		for _, a := range p.assignments {
			for _, u := range a.units {
				if !seen[u] {
					seen[u], units = true, append(units, u)
				}
			}
		}
	}
	return units
}

// cost returns that of the victims, with the rest of each gang that they overdraw.
func (d *draft) cost() Cost {
	victims := d.victims()
	for _, g := range overdrawn(victims) {
		if !g.mayGoWhole {
			return impossible()
		}
		for _, member := range g.members {
			if member.users == 0 {
				victims = append(victims, member)
			}
		}
	}
	return d.terms.costOf(victims)
}

// nodesOf returns the nodes that have pods of a shape.
func (d *draft) nodesOf(shape int) (slots []ledger.Slot) {
	for _, p := range d.pieces {
		for i := 0; p.task.size == shape && i < len(p.assignments); i++ {
			slots = append(slots, p.assignments[i].slot)
		}
	}
	return slots
}

// steps deals the pods of the pieces out to the lots of their tasks. A piece has whole segments, so
// no segment is split between domains.
func (d *draft) steps() (steps []problem.Step) {
	type cursor struct{ lot, pods int }
	dealt := map[*task]cursor{}
	for _, p := range d.pieces {
		at := dealt[p.task]
		for _, a := range p.assignments {
			for left := a.pods; left > 0; {
				lot := p.task.lots[at.lot]
				pods := min(left, lot.pods-at.pods)
				steps, left, at.pods = append(steps, problem.Step{Lot: lot.Lot, Slot: a.slot, Count: pods}), left-pods, at.pods+pods
				if at.pods == lot.pods {
					at = cursor{lot: at.lot + 1}
				}
			}
		}
		dealt[p.task] = at
	}
	return steps
}
