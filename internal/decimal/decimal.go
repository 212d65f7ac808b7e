// Package decimal turns prices into whole numbers, so that sums of them are exact and 0.1 + 0.2 is 0.3.
package decimal

import (
	"math"
	"strconv"
	"strings"
)

// digits keeps a price below 2^40, and so any sum far from overflow.
const digits = 12

// A Scale is the power of ten that prices are multiplied by.
type Scale int

// For returns the scale that keeps twelve digits of the highest price.
func For(highest float64) Scale {
	_, exponent, _ := strings.Cut(strconv.FormatFloat(highest, 'e', -1, 64), "e")
	power, _ := strconv.Atoi(exponent)
	return Scale(digits - 1 - power)
}

// Whole returns a price as a whole number.
func (s Scale) Whole(price float64) int64 { return int64(math.Round(shift(price, int(s)))) }

// Price is the inverse of Whole.
func (s Scale) Price(whole int64) float64 { return shift(float64(whole), -int(s)) }

// shift moves the decimal point of x. It goes through text, in which that is exact.
func shift(x float64, places int) float64 {
	shifted, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'f', -1, 64)+"e"+strconv.Itoa(places), 64)
	return shifted
}
