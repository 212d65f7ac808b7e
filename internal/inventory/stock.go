package inventory

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/wide"
)

// A Stock is a pool and what is left of it. It is replaced, never modified.
type Stock[D, T any] struct {
	*Pool[D, T]
	// Used has the devices that something holds, whole or in part. Free has those
	// that can be given out as far as their holders and their counters go.
	Used, Free Set
	// Left is what remains of each of the Limits, and negative if one is overdrawn.
	Left []int64

	// uses are in order of name, and outlive their devices: one that is published
	// again is still held.
	uses []use
}

// A use adds up the holds on one device. Holding one twice is legal state.
type use struct {
	device        string
	whole, shares int
	consumed      map[string]wide.Sum // never modified
}

// A Hold is a device, or if Shared a share of one, that is in use.
type Hold struct {
	Pool     ID
	Device   string
	Shared   bool
	Consumed []Amount
}

// charged adds a hold to uses if sign is 1, and takes it off if sign is -1.
func charged(uses []use, h Hold, sign int) []use {
	i, ok := slices.BinarySearchFunc(uses, h.Device, func(u use, name string) int { return strings.Compare(u.device, name) })
	if !ok {
		uses = slices.Insert(uses, i, use{device: h.Device})
	}
	u := &uses[i]
	if h.Shared {
		u.shares += sign
		consumed := make(map[string]wide.Sum, len(h.Consumed))
		maps.Copy(consumed, u.consumed)
		for _, amount := range h.Consumed {
			sum := consumed[amount.Name]
			sum.Add(int64(sign) * amount.Value)
			consumed[amount.Name] = sum
		}
		u.consumed = consumed
	} else {
		u.whole += sign
	}
	if u.whole == 0 && u.shares == 0 {
		return slices.Delete(uses, i, i+1)
	}
	return uses
}

// newStock works out what is left from the uses alone, so that taking a hold off
// restores it exactly.
func newStock[D, T any](p *Pool[D, T], uses []use) *Stock[D, T] {
	n := Words(len(p.Devices))
	words := make(Set, 2*n)
	s := &Stock[D, T]{Pool: p, Used: words[:n], Free: words[n:], Left: make([]int64, len(p.Limits)), uses: uses}
	taken := make([]int64, len(p.Limits))
	for _, u := range uses {
		i, ok := p.Find(u.device)
		if !ok {
			continue
		}
		d := &p.Devices[i]
		s.Used.Add(i)
		s.Free.addIf(u.whole == 0 && p.Shareable.Has(i), i) // its counters are drawn already
		for _, draw := range d.Draws {
			taken[draw.Limit] = wide.Add(taken[draw.Limit], draw.Amount)
		}
		for limit := d.First; limit < d.End; limit++ {
			taken[limit] = u.consumed[p.Limits[limit].Name].Int64()
		}
	}
	for i, limit := range p.Limits {
		s.Left[i] = limit.Value - taken[i]
	}
	for i := range p.Devices {
		s.Free.addIf(!s.Used.Has(i) && Affords(s.Left, p.Devices[i].Draws), i)
	}
	return s
}

// Affords reports whether what is left of a pool's limits covers the draws.
func Affords(left []int64, draws []Draw) bool {
	for _, draw := range draws {
		if draw.Amount > left[draw.Limit] {
			return false
		}
	}
	return true
}
