package inventory

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/wide"
)

// A PoolState is a pool and what is left of it. It is replaced, never modified.
type PoolState[D, T any] struct {
	*Pool[D, T]
	// Used has the devices that something holds, whole or in part. Free has those
	// that can be given out as far as their holders and their counters go.
	Used, Free Set
	// Left is what remains of each of the Limits, and negative if one is overdrawn.
	Left []int64

	// uses are in order of name, and outlive their devices: one that is published
	// again is still held.
	uses  []use
	words [2]uint64 // the memory of Used and Free, if that is enough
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

// NewHold returns a hold that consumes some amounts, by name.
func NewHold[Q ~int64](pool ID, device string, shared bool, consumed map[string]Q) Hold {
	h := Hold{Pool: pool, Device: device, Shared: shared}
	for name, amount := range consumed {
		h.Consumed = append(h.Consumed, Amount{Name: name, Value: int64(amount)})
	}
	return h
}

// With returns the state that has one more hold, which must be on this pool.
func (s *PoolState[D, T]) With(h Hold) *PoolState[D, T] { return s.charged([]Hold{h}, 1) }

// charged adds holds if sign is 1, and takes them off if sign is -1.
func (s *PoolState[D, T]) charged(holds []Hold, sign int) *PoolState[D, T] {
	uses := append(make([]use, 0, len(s.uses)+max(sign*len(holds), 0)), s.uses...)
	for _, h := range holds {
		uses = charge(uses, h, sign)
	}
	return newPoolState(s.Pool, uses)
}

func charge(uses []use, h Hold, sign int) []use {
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
			if sum == (wide.Sum{}) { // or a device that always has some share would keep every name
				delete(consumed, amount.Name)
			}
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

// newPoolState works out what is left from the uses alone, so that taking a hold off
// restores it exactly.
func newPoolState[D, T any](p *Pool[D, T], uses []use) *PoolState[D, T] {
	n := Words(len(p.Devices))
	s := &PoolState[D, T]{Pool: p, Left: make([]int64, len(p.Limits)), uses: uses}
	words := append(s.words[:0], make(Set, 2*n)...)
	s.Used, s.Free = words[:n], words[n:]
	taken := s.Left // until the last step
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
		if d.qualifies {
			addRespelled(taken[d.First:d.End], p.Limits[d.First:d.End], p.Driver, u.consumed)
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

// addRespelled adds to what is taken of a device's capacities what is consumed under the other
// spelling of their names, unless that is a capacity of its own.
func addRespelled(taken []int64, capacities []Amount, driver string, consumed map[string]wide.Sum) {
	for name, sum := range consumed {
		i := slices.IndexFunc(capacities, func(c Amount) bool { return Respells(driver, c.Name, name) })
		if i >= 0 && !slices.ContainsFunc(capacities, func(c Amount) bool { return c.Name == name }) {
			taken[i] = wide.Add(taken[i], sum.Int64())
		}
	}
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
