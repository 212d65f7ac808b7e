package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
)

// A cachedPick is one device for one of a node's wants. The want and the pool are numbered
// within the node, so it holds for any node in the same state.
type cachedPick struct {
	want, pool, index int32
	request, option   uint8
}

const cachedPickBytes = 16

// refusal is the answer for wants that a node cannot serve.
type refusal struct{}

// allocate writes the allocations of the wants that compete only with others on
// their node, wherever that needs no search. It returns the indexes of the rest in
// rising order, or false if some node refuses.
func (c *answerCache) allocate(wants []Want, out *allocationWriter) (rest []int, ok bool) {
	var local []int
	for i, w := range wants {
		if c.keepsPicks && oneNode(w.Nodes) && c.states.of(w.Nodes[0]) != stateless && c.states.locator.private(w.Nodes[0]) {
			local = append(slices.Grow(local, len(wants)-i), i)
		} else {
			rest = append(rest, i)
		}
	}
	slices.SortFunc(local, func(i, j int) int {
		return cmp.Or(cmp.Compare(wants[i].Nodes[0], wants[j].Nodes[0]), cmp.Compare(i, j))
	})
	var claims []*Claim
	var grants []grant
	for len(local) > 0 {
		slot := wants[local[0]].Nodes[0]
		claims = claims[:0]
		for len(claims) < len(local) && wants[local[len(claims)]].Nodes[0] == slot {
			claims = append(claims, wants[local[len(claims)]].Claim)
		}
		here := local[:len(claims)]
		switch answer := c.picks(slot, claims).(type) {
		case []cachedPick:
			pools := c.states.locator.poolsOf(slot)
			grants = grants[:0]
			for _, p := range answer {
				grants = append(grants, grant{deviceRef{pools[p.pool], int(p.index)}, here[p.want], int(p.request), int(p.option)})
			}
			out.writeLocal(slot, grants)
		case refusal:
			return nil, false
		default:
			rest = append(rest, here...)
		}
		local = local[len(here):]
	}
	slices.Sort(rest)
	return rest, true
}

// picks returns the cachedPicks of some claims on a node, in the order of their
// allocations, or else refusal or needsSolver.
func (c *answerCache) picks(slot ledger.Slot, claims []*Claim) any {
	return c.answer(slot, c.query(picksText, nil, claims), func(at *location) (any, int) {
		var parts []wantPart
		for i, claim := range claims {
			parts = appendParts(parts, i, claim, at)
		}
		if c.solver.assign(parts, nil) != budget.Yes {
			return refusal{}, 0
		}
		grants := grantsOf(c.solver.refine(parts))
		picks := make([]cachedPick, len(grants))
		for i, g := range grants {
			pool := slices.IndexFunc(at.pools, func(pool reachedPool) bool { return pool.poolState == g.pool })
			picks[i] = cachedPick{int32(g.want), int32(pool), int32(g.index), uint8(g.request), uint8(g.option)}
		}
		return picks, cachedPickBytes * len(picks)
	})
}
