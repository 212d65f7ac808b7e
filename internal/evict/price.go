package evict

import (
	"math"
	"slices"
)

// A Price is what some victims cost. Its terms are compared in order. All but
// Tier add up over units, except that budgets forgive their first pods.
type Price [terms]int64

// The terms of a Price.
const (
	Violations = iota // pods evicted beyond their budgets
	Tier              // the lowest tier that has all the victims
	Custom            // by the caller's cost
	Pods
	Priorities

	// These only break ties, and nothing is claimed of them.
	stuck    // pods that could not run elsewhere
	breaking // how surely they drop their groups below the quorum
	age

	terms
	mainTerms = stuck
)

// impossible is the bound where no victims are enough.
func impossible() Price { return Price{Violations: math.MaxInt64} }

func (p *Price) possible() bool { return p[Violations] != math.MaxInt64 }

func (p *Price) add(q *Price) {
	for i := range p {
		p[i] += q[i]
	}
}

func (p *Price) subtract(q *Price) {
	for i := range p {
		p[i] -= q[i]
	}
}

func (p *Price) less(q *Price) bool {
	for i := range p {
		if p[i] != q[i] {
			return p[i] < q[i]
		}
	}
	return false
}

// cheaper is less without the terms that break ties.
func (p *Price) cheaper(q *Price) bool { return slices.Compare(p[:mainTerms], q[:mainTerms]) < 0 }

func comparePrices(p, q Price) int { return slices.Compare(p[:], q[:]) }

// grains is the number of parts into which one of each term is divided, so that a
// unit's price can be shared among its nodes. It is a multiple of 1 to 8, and
// small enough that the terms of 4 million victims do not overflow.
const grains = 840

// shared returns p, in grains, divided among some parts and rounded down.
func (p Price) shared(parts int) Price {
	for i := range p {
		if p[i] *= grains; parts > 1 && p[i] < 0 {
			p[i] -= int64(parts - 1)
		}
		if parts > 1 {
			p[i] /= int64(parts)
		}
	}
	return p
}

// whole turns a bound in grains into one on prices. A term can be rounded up, but
// the later ones then say nothing: they held only for its fraction.
func (p Price) whole(lowestPriority int32) Price {
	if !p.possible() {
		return p
	}
	for i := range p {
		part := p[i] % grains
		if p[i] /= grains; part > 0 {
			p[i]++
		}
		if part != 0 {
			return p.upTo(i, lowestPriority)
		}
	}
	return p
}

// upTo returns the least price that agrees with p up to the given term.
func (p Price) upTo(term int, lowestPriority int32) Price {
	clear(p[term+1:])
	if term == Pods {
		p[Priorities] = p[Pods] * int64(lowestPriority)
	}
	return p
}
