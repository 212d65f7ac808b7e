package room

import (
	"slices"

	"github.com/muster/muster/internal/ilp"
)

// An elasticGang can spare some members one by one, and otherwise goes whole. Each member is a
// unit, so bounds that know nothing of the gang hold, and the rule is one on sets of victims.
type elasticGang struct {
	members []*Unit // those that may go
	extras  int
	// mayGoWhole is set if no member must stay.
	mayGoWhole bool
	taken      int // by the draft
}

// overdrawn returns the gangs from which some victims take more than the extras, in their order.
func overdrawn(victims []*Unit) (gangs []*elasticGang) {
	var taken map[*elasticGang]int
	for _, u := range victims {
		if u.gang == nil {
			continue
		}
		if taken == nil {
			taken = map[*elasticGang]int{}
		}
		taken[u.gang]++
		if taken[u.gang] == u.gang.extras+1 {
			gangs = append(gangs, u.gang)
		}
	}
	return gangs
}

// neededWithGangs is [reprieve.needed] for victims that are yet to be completed: a gang that
// loses more than its extras goes whole, and the room of the rest of it may spare others. It
// returns false if such a gang may not go whole.
func neededWithGangs(victims []*Unit, fresh func() *reprieve) (needed []*Unit, allowed bool) {
	var whole []*Unit
	for {
		victims = fresh().needed(victims, whole)
		gangs := overdrawn(victims)
		if len(gangs) == 0 {
			return append(victims, whole...), true
		}
		// One at a time, since its going may leave the next with enough members.
		g := gangs[0]
		if !g.mayGoWhole {
			return nil, false
		}
		victims, whole = slices.DeleteFunc(victims, func(u *Unit) bool { return u.gang == g }), append(whole, g.members...)
	}
}

// withWholeGangs adds to some units of a tier the other members of their gangs that are in it.
func withWholeGangs(units []*Unit, t tier) []*Unit {
	listed := map[*Unit]bool{}
	for _, u := range units {
		listed[u] = u.gang != nil
	}
	for _, g := range overdrawn(units) {
		for _, member := range g.members {
			if !listed[member] && member.Rank <= t.ceiling {
				units = append(units, member)
			}
		}
	}
	return units
}

// addGangs says that each gang loses at most its extras, or else every member.
func (p *program) addGangs() {
	for _, g := range overdrawn(p.units) {
		var lost ilp.Expr
		for _, member := range g.members {
			lost = append(lost, p.gone[member]...)
		}
		if !g.mayGoWhole || len(lost) < len(g.members) {
			p.AtMost(lost, int64(g.extras))
			continue
		}
		whole := p.Decision(1)
		p.AtMost(lost.Plus(int64(g.extras-len(g.members)), whole), int64(g.extras))
		for _, member := range g.members {
			p.AtLeast(slices.Clone(p.gone[member]).Plus(-1, whole), 0)
		}
	}
}
