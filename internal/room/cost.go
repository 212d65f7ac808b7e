package room

import (
	"math"
	"slices"
)

// A Cost is what some victims cost. Its terms are compared in order. All but Tier add
// up over units, except that a total allows its first charges.
type Cost [costTerms]int64

// The terms of a Cost. The search sets Violations, Tier and Pods, and a policy the rest.
const (
	Violations = iota // what is charged beyond the totals
	Tier              // the lowest tier that has all the victims
	Custom            // never negative
	Pods
	Secondary

	// These only break ties, and nothing is claimed of them.
	FirstTie
	SecondTie
	ThirdTie

	costTerms
)

// impossible is the bound where no victims are enough.
func impossible() Cost { return Cost{Violations: math.MaxInt64} }

func (c *Cost) possible() bool { return c[Violations] != math.MaxInt64 }

func (c *Cost) add(other *Cost) {
	for i := range c {
		c[i] += other[i]
	}
}

func (c *Cost) subtract(other *Cost) {
	for i := range c {
		c[i] -= other[i]
	}
}

func (c *Cost) less(other *Cost) bool {
	for i := range c {
		if c[i] != other[i] {
			return c[i] < other[i]
		}
	}
	return false
}

// cheaper is less without the terms that break ties.
func (c *Cost) cheaper(other *Cost) bool { return slices.Compare(c[:FirstTie], other[:FirstTie]) < 0 }

func compareCosts(a, b Cost) int { return slices.Compare(a[:], b[:]) }

// inTier returns a bound for the solutions of one tier.
func (c Cost) inTier(tier int) Cost {
	if c.possible() {
		c[Tier] = int64(tier)
	}
	return c
}

// scale is what a cost is multiplied by to make a weight, so that a unit's cost can be
// shared among its nodes in integers. It is a multiple of 1 to 8, and small enough that
// the terms of 4 million victims do not overflow.
const scale = 840

// shared returns the weight of one of some equal parts of c, rounded down.
func (c Cost) shared(parts int) Cost { return c.times(scale).divided(parts) }

func (c Cost) times(factor int64) Cost {
	for i := range c {
		c[i] *= factor
	}
	return c
}

// divided rounds each term down.
func (c Cost) divided(parts int) Cost {
	for i := 0; parts > 1 && i < len(c); i++ {
		if c[i] < 0 {
			c[i] -= int64(parts - 1)
		}
		c[i] /= int64(parts)
	}
	return c
}

// unscaled turns a bound on weights into one on costs. A term can be rounded up, but
// the later ones then say nothing: they held only for its fraction.
func (c Cost) unscaled(minSecondary int64) Cost {
	if !c.possible() {
		return c
	}
	for i := range c {
		fraction := c[i] % scale
		c[i] /= scale
		if fraction > 0 {
			c[i]++
		}
		if fraction != 0 {
			return c.upTo(i, minSecondary)
		}
	}
	return c
}

// upTo returns the least cost that agrees with c up to the given term.
func (c Cost) upTo(term int, minSecondary int64) Cost {
	clear(c[term+1:])
	if term == Pods {
		c[Secondary] = c[Pods] * minSecondary
	}
	return c
}
