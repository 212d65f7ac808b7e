// Package wide does arithmetic on non-negative quantities without wrapping.
package wide

import (
	"math"
	"math/bits"
)

// A Sum is a running total from which terms can be taken out again. Its 128
// bits hold any number of int64 terms that fits in memory.
type Sum struct{ hi, lo uint64 }

// Add adds n, which is negative to take a term out.
func (s *Sum) Add(n int64) {
	var carry uint64
	s.lo, carry = bits.Add64(s.lo, uint64(n), 0)
	s.hi += carry + uint64(n>>63)
}

// Int64 returns the total, or math.MaxInt64 if it is more.
func (s Sum) Int64() int64 {
	if s.hi != 0 || s.lo > math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(s.lo)
}

// Within returns a total that may be negative, or the nearest to it from -bound to bound.
func (s Sum) Within(bound int64) int64 {
	switch n := int64(s.lo); {
	case s.hi == uint64(n>>63):
		return min(max(n, -bound), bound)
	case int64(s.hi) < 0:
		return -bound
	default:
		return bound
	}
}

// Add returns a+b, or math.MaxInt64 if that is more.
func Add(a, b int64) int64 {
	if sum := a + b; sum >= a {
		return sum
	}
	return math.MaxInt64
}

// Mul returns a*b, or math.MaxInt64 if that is more.
func Mul(a, b int64) int64 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return Sum{hi, lo}.Int64()
}

// GCD returns the greatest common divisor of a and b, which is 0 if both are.
func GCD(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// A Divisor divides by multiplying, which takes a tenth of the time.
type Divisor struct {
	amount     int64
	reciprocal uint64 // 2^63 / amount, rounded up
}

// NewDivisor returns the divisor of a positive amount.
func NewDivisor(amount int64) Divisor { return Divisor{amount, uint64(math.MaxInt64/amount) + 1} }

// Short returns what n, which may be negative, lacks for d to go into it once more.
func (d Divisor) Short(n int64) int64 {
	if n < 0 {
		return Add(d.amount, -n)
	}
	return d.amount - n%d.amount
}

// Into returns how many whole times d goes into n.
func (d Divisor) Into(n int64) int64 {
	// The reciprocal is less than 1 too large and n is less than 2^63, so the
	// estimate is the quotient or one more.
	estimate, _ := bits.Mul64(2*uint64(n), d.reciprocal)
	_, over := bits.Sub64(uint64(n), estimate*uint64(d.amount), 0)
	return int64(estimate - over)
}
