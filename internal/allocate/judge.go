package allocate

import (
	"slices"

	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A judge says which devices suit an ask.
type judge struct {
	amounts []int64 // scratch
}

// narrow takes out of among the devices that k could not have even if they were
// idle and untainted. Those on which a selector fails stay in. It stops at the first
// selector that does, with an error.
func (j *judge) narrow(k *ask, pool *stock, among set) error {
	if err := j.selected(k, pool, among); err != nil {
		return err
	}
	j.largeEnough(k, pool, among)
	return nil
}

func (j *judge) selected(k *ask, pool *stock, among set) error {
	for _, s := range k.selectors {
		if among.Len() == 0 {
			return nil
		}
		i, err := s.narrow(pool, among)
		if err != nil {
			return k.errorf("the selector %s fails on the device %s: %v", s.name, deviceID(pool, i), err)
		}
	}
	return nil
}

func (j *judge) largeEnough(k *ask, pool *stock, among set) {
	sized := pool.Shareable // the default share of one may be too large for it
	if len(k.capacity) > 0 {
		sized = among
	}
	for i := range among.And(sized) {
		if _, ok := j.share(k, pool, i); !ok {
			among.Remove(i)
		}
	}
}

func deviceID(pool *stock, i int) snapshot.DeviceID {
	return snapshot.DeviceID{Driver: pool.Driver, Pool: pool.Name, Device: pool.Devices[i].Name}
}

// share returns what k consumes of each capacity of a shareable device, valid
// until the next call, and whether the device is large enough.
func (j *judge) share(k *ask, pool *stock, i int) ([]int64, bool) {
	d, named := &pool.Devices[i], k.capacity
	j.amounts = j.amounts[:0]
	// Both lists are in order of name. Only a shareable device has limits.
	for _, limit := range pool.Limits[d.First:d.End] {
		capacity := d.Source.Capacity[limit.Name]
		amount, ok := capacity.Value, true
		if len(named) > 0 && named[0].Name == limit.Name {
			amount, ok = rounded(&capacity, snapshot.Quantity(named[0].Value)) // no less than was asked
			named = named[1:]
		} else if capacity.Default != nil {
			amount = *capacity.Default
		}
		if !ok || amount > capacity.Value {
			return nil, false
		}
		j.amounts = append(j.amounts, int64(amount))
	}
	for _, asked := range named {
		if capacity, ok := d.Source.Capacity[asked.Name]; !ok || int64(capacity.Value) < asked.Value {
			return nil, false
		}
	}
	return j.amounts, true
}

// rounded returns the least amount that a policy gives out and that covers asked.
func rounded(c *snapshot.Capacity, asked snapshot.Quantity) (snapshot.Quantity, bool) {
	if len(c.Valid) > 0 {
		i, _ := slices.BinarySearch(c.Valid, asked)
		return c.Valid[min(i, len(c.Valid)-1)], i < len(c.Valid)
	}
	amount := max(asked, c.Min)
	if c.Step > 0 && amount > c.Min {
		steps := int64((amount-c.Min-1)/c.Step) + 1
		amount = snapshot.Quantity(wide.Add(int64(c.Min), wide.Mul(steps, int64(c.Step))))
		if (amount-c.Min)%c.Step != 0 {
			return 0, false // the sum was cut off
		}
	}
	return amount, c.Max == nil || amount <= *c.Max
}

// admit takes out of among, which narrow has passed, the devices that k cannot
// have now.
func (j *judge) admit(k *ask, pool *stock, among set) {
	for i := range among.And(pool.Tainted) {
		if !k.tolerates(pool.Devices[i].Source) {
			among.Remove(i)
		}
	}
	if k.admin {
		return
	}
	among.Keep(pool.Free)
	for i := range among.And(pool.Shareable) {
		if share, _ := j.share(k, pool, i); overdraws(share, pool.Left[pool.Devices[i].First:]) >= 0 {
			among.Remove(i)
		}
	}
}

func (k *ask) tolerates(d *snapshot.Device) bool {
	for _, taint := range d.Taints {
		if (taint.Effect == snapshot.NoSchedule || taint.Effect == snapshot.NoExecute) && !k.tolerant.Tolerates(taint) {
			return false
		}
	}
	return true
}

// overdraws returns the first capacity of which a share takes more than is left,
// or -1.
func overdraws(share, left []int64) int {
	for i, amount := range share {
		if amount > left[i] {
			return i
		}
	}
	return -1
}

// suitable is narrow for the devices that matter to k: a selector is not asked
// about one that is in use, unless k could have it or must.
func (j *judge) suitable(k *ask, pool *stock, among set) error {
	if !k.all && !k.admin {
		among.Keep(pool.Free)
	}
	return j.narrow(k, pool, among)
}
