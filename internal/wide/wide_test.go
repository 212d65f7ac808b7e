package wide_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/internal/wide"
)

func TestArithmeticAgreesWithBigIntegers(t *testing.T) {
	saturated := func(n *big.Int) int64 {
		if !n.IsInt64() {
			return math.MaxInt64
		}
		return n.Int64()
	}
	edges := []int64{0, 1, 2, 1 << 31, 1 << 32, 3037000499, 3037000500, 1<<62 - 1, 1 << 62, math.MaxInt64 - 1, math.MaxInt64}
	for _, a := range edges {
		for _, b := range edges {
			x, y := big.NewInt(a), big.NewInt(b)
			assert.Equal(t, saturated(new(big.Int).Add(x, y)), wide.Add(a, b), "%d + %d", a, b)
			assert.Equal(t, saturated(new(big.Int).Mul(x, y)), wide.Mul(a, b), "%d × %d", a, b)
			assert.Equal(t, new(big.Int).GCD(nil, nil, x, y).Int64(), wide.GCD(a, b), "gcd(%d, %d)", a, b)
		}
	}
}

func TestSumComesBackFromBeyondInt64(t *testing.T) {
	var s wide.Sum
	s.Add(7)
	for range 5 {
		s.Add(math.MaxInt64)
		assert.Equal(t, int64(math.MaxInt64), s.Int64())
	}
	for range 5 {
		s.Add(-math.MaxInt64)
	}
	assert.EqualValues(t, 7, s.Int64())
}

func TestADivisorAgreesWithDivision(t *testing.T) {
	rng := rand.New(rand.NewPCG(0, 0))
	for range 20_000 {
		amount := max(rng.Int64()>>rng.IntN(63), 1)
		multiple := (rng.Int64() >> rng.IntN(63)) / amount * amount
		for _, n := range []int64{0, multiple, max(multiple-1, 0), amount - 1, amount, math.MaxInt64} {
			if got := wide.NewDivisor(amount).Into(n); got != n/amount {
				t.Fatalf("%d / %d is %d, not %d", n, amount, n/amount, got)
			}
		}
	}
}

func TestShortLeadsToTheNextMultiple(t *testing.T) {
	for n, want := range map[int64]int64{-math.MaxInt64: math.MaxInt64, -5: 9, 0: 4, 3: 1, 4: 4, 9: 3} {
		assert.Equal(t, want, wide.NewDivisor(4).Short(n), n)
	}
}
