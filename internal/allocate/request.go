package allocate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A deviceRequest is a request, or one of its alternatives, without its name: "two devices
// of the class gpu", say. Equal ones are one. It says which devices of a pool suit it.
type deviceRequest struct {
	id   int
	text string // equal only for equal requests
	// owner and label name the first that was compiled, for errors.
	owner, label string
	selectors    []*selector
	count        int // at least 1, which is all that is known if all is set
	all, admin   bool
	capacity     []inventory.Amount // in order of name
	tolerant     snapshot.Constraints

	amounts   []int64 // scratch
	respelled []inventory.Amount
	among     set
}

func fewest(options []*deviceRequest) int {
	least := options[0].count
	for _, o := range options[1:] {
		least = min(least, o.count)
	}
	return least
}

// leastFree returns how many Free devices a node must reach for any of some options.
func leastFree(options []*deviceRequest) int {
	if slices.ContainsFunc(options, func(r *deviceRequest) bool { return r.all || r.admin }) {
		return 0
	}
	return fewest(options)
}

// rejectsDriver reports whether r is known to take no device of a driver, and to meet no error on one.
func (r *deviceRequest) rejectsDriver(driver string) bool {
	for _, s := range r.selectors {
		if answer := s.onDriver(driver); answer != budget.Yes {
			return answer == budget.No
		}
	}
	return false
}

// keepCapable takes out of among the devices that r could not have even if they were
// idle and untainted. Those on which a selector fails stay in. It stops at the first
// selector that does, with an error.
func (r *deviceRequest) keepCapable(pool *poolState, among set) error {
	if err := r.keepSelected(pool, among); err != nil {
		return err
	}
	r.keepLargeEnough(pool, among)
	return nil
}

func (r *deviceRequest) keepSelected(pool *poolState, among set) error {
	for _, s := range r.selectors {
		if among.Len() == 0 {
			return nil
		}
		i, err := s.narrow(pool, among)
		if err != nil {
			return r.errorf("the selector %s fails on the device %s: %v", s.name, deviceID(pool, i), err)
		}
	}
	return nil
}

func (r *deviceRequest) keepLargeEnough(pool *poolState, among set) {
	sized := pool.Shareable // the default share of one may be too large for it
	if len(r.capacity) > 0 {
		sized = among
	}
	for i := range among.And(sized) {
		if _, ok := r.share(pool, i); !ok {
			among.Remove(i)
		}
	}
}

func deviceID(pool *poolState, i int) snapshot.DeviceID {
	return snapshot.DeviceID{Driver: pool.Driver, Pool: pool.Name, Device: pool.Devices[i].Name}
}

// share returns what r consumes of each capacity of a shareable device, valid
// until the next call, and whether the device is large enough.
func (r *deviceRequest) share(pool *poolState, i int) ([]int64, bool) {
	d := &pool.Devices[i]
	named := r.capacityOf(pool.Driver, d.Source)
	r.amounts = r.amounts[:0]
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
		r.amounts = append(r.amounts, int64(amount))
	}
	for _, asked := range named {
		if capacity, ok := d.Source.Capacity[asked.Name]; !ok || int64(capacity.Value) < asked.Value {
			return nil, false
		}
	}
	return r.amounts, true
}

// capacityOf returns what r asks for under the names that a device has, in order of name. It is valid
// until the next call. Of two spellings of one name the larger amount holds.
func (r *deviceRequest) capacityOf(driver string, d *snapshot.Device) []inventory.Amount {
	if !d.QualifyCapacity {
		return r.capacity
	}
	r.respelled = append(r.respelled[:0], r.capacity...)
	for i, asked := range r.capacity {
		r.respelled[i].Name, _ = d.CapacityName(driver, asked.Name)
	}
	slices.SortFunc(r.respelled, func(a, b inventory.Amount) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(b.Value, a.Value))
	})
	return slices.CompactFunc(r.respelled, func(a, b inventory.Amount) bool { return a.Name == b.Name })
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

// keepAvailable takes out of among, which keepCapable has passed, the devices that r cannot
// have now.
func (r *deviceRequest) keepAvailable(pool *poolState, among set) {
	r.keepTolerated(pool, among)
	if r.admin {
		return
	}
	among.Keep(pool.Free)
	for i := range among.And(pool.Shareable) {
		if share, _ := r.share(pool, i); overdraws(share, pool.Left[pool.Devices[i].First:]) >= 0 {
			among.Remove(i)
		}
	}
}

func (r *deviceRequest) keepTolerated(pool *poolState, among set) {
	for i := range among.And(pool.Tainted) {
		if !r.tolerates(pool.Devices[i].Source) {
			among.Remove(i)
		}
	}
}

func (r *deviceRequest) tolerates(d *snapshot.Device) bool {
	for _, taint := range d.Taints {
		if (taint.Effect == snapshot.NoSchedule || taint.Effect == snapshot.NoExecute) && !r.tolerant.Tolerates(taint) {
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

// keepSuitable is keepCapable for the devices that matter to r: a selector is not asked
// about one that is in use, unless r could have it or must.
func (r *deviceRequest) keepSuitable(pool *poolState, among set) error {
	if !r.all && !r.admin {
		among.Keep(pool.Free)
	}
	return r.keepCapable(pool, among)
}
