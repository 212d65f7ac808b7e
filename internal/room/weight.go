package room

import "cmp"

// This file says what a unit adds to the draft. With an empty draft, no set of units costs
// less than the sum of their weights, less what the prices give back.

// gone reports whether the draft takes u, for its room or with its gang.
func (u *Unit) gone() bool { return u.users > 0 || u.gang != nil && u.gang.taken > u.gang.extras }

// use counts one more assignment that needs u gone if sign is 1, and one fewer if sign is -1.
func (u *Unit) use(sign int) {
	had := u.users > 0
	u.users += sign
	if had == (u.users > 0) {
		return
	}
	for _, c := range u.charges {
		c.total.taken += sign * c.amount
	}
	if u.gang != nil {
		u.gang.taken += sign
	}
}

// excess returns how much of c its total has no room for beside the draft.
func (c charge) excess() int { return max(c.amount-max(c.total.Allowed-c.total.taken, 0), 0) }

// marginal returns what taking u adds to the cost of the draft.
func (u *Unit) marginal() (cost Cost) {
	if u.gone() {
		return cost
	}
	cost = u.Cost
	for _, c := range u.charges {
		cost[Violations] += int64(c.excess())
	}
	if u.mustStay() { // so that its weight differs from what it was
		cost[Violations]++
	}
	if u.breaksGang() {
		for _, member := range u.gang.members {
			if member != u && member.users == 0 {
				cost.add(&member.Cost)
			}
		}
	}
	return cost
}

// breaksGang reports whether u is of a gang that has lost all its extras to the draft.
func (u *Unit) breaksGang() bool {
	return u.gang != nil && u.users == 0 && u.gang.taken == u.gang.extras
}

// mustStay reports whether the draft cannot take u.
func (u *Unit) mustStay() bool { return u.breaksGang() && !u.gang.mayGoWhole }

func marginal(units []*Unit) (sum Cost) {
	for _, u := range units {
		cost := u.marginal()
		sum.add(&cost)
	}
	return sum
}

// weigh returns the weight that each node bears which needs u gone: an equal part of what u adds
// for each node that some pods could need it gone from.
func (u *Unit) weigh(pods int) Cost {
	weight, nodes := u.marginal().times(scale), cmp.Or(u.sharers, u.nodes)
	for i := 0; i < len(u.charges) && !u.gone(); i++ {
		c := u.charges[i]
		weight[c.total.term] += c.total.price * int64(c.amount-c.excess())
	}
	if u.breaksGang() {
		nodes = max(len(u.gang.members)-u.gang.extras, 1)
	}
	return weight.divided(min(nodes, pods))
}
