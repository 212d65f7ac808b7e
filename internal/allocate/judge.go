package allocate

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A judge says which devices suit an ask. What selectors say is kept with each
// pool. Where a pool has no answer yet, the judge looks for one on an equal device.
type judge struct {
	rulings map[uint64]ruling // by a hash of the selector's name and the device
	amounts []int64           // scratch
}

type ruling struct {
	selector, driver string
	device           *snapshot.Device
	selected         bool
	err              error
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
		i, err := pool.Select(s.name, among, func(i int) (bool, error) { return j.selects(s, pool.Driver, pool.Devices[i].Source) })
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

func (j *judge) selects(s selector, driver string, d *snapshot.Device) (bool, error) {
	hash := mix(mixText(mixText(0, s.name), driver), fingerprint(d))
	r, ok := j.rulings[hash]
	if !ok || r.selector != s.name || r.driver != driver || !alike(r.device, d) {
		r = ruling{selector: s.name, driver: driver, device: d}
		if r.selected, r.err = s.Selects(driver, d); j.rulings == nil {
			j.rulings = map[uint64]ruling{}
		}
		j.rulings[hash] = r
	}
	return r.selected, r.err
}

// fingerprint is a sum, so that it does not depend on the order of the maps.
func fingerprint(d *snapshot.Device) (sum uint64) {
	for name, attribute := range d.Attributes {
		hash := mixText(0, name)
		for _, value := range attribute.Values {
			hash = mixText(hash, value)
		}
		sum += hash
	}
	for name, capacity := range d.Capacity {
		sum += mixText(uint64(capacity.Value), name)
	}
	return sum
}

// alike reports whether no selector can tell two devices apart.
func alike(a, b *snapshot.Device) bool {
	same := func(x, y *snapshot.Quantity) bool { return x == y || x != nil && y != nil && *x == *y }
	return a.Shareable == b.Shareable &&
		maps.EqualFunc(a.Attributes, b.Attributes, func(x, y snapshot.Attribute) bool {
			return x.Type == y.Type && x.List == y.List && slices.Equal(x.Values, y.Values)
		}) &&
		maps.EqualFunc(a.Capacity, b.Capacity, func(x, y snapshot.Capacity) bool {
			return x.Value == y.Value && x.Min == y.Min && x.Step == y.Step &&
				same(x.Default, y.Default) && same(x.Max, y.Max) && slices.Equal(x.Valid, y.Valid)
		})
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

// values returns each device's values of an attribute, with their type in front,
// or nil if no device of the pool has any.
func values(pool *stock, attribute string) [][]string {
	return pool.Column(attribute, func(d *snapshot.Device) (typed []string) {
		found, _ := d.Attribute(pool.Driver, attribute)
		for _, value := range found.Values {
			typed = append(typed, string('0'+rune(found.Type))+value)
		}
		slices.Sort(typed)
		return slices.Compact(typed)
	})
}
