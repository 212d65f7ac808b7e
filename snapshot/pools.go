package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/inventory"
)

type (
	inventoryHandle = inventory.Handle[Device, NodeTerm] //nolint:unused // embedded in Snapshot
	pools           = inventory.Inventory[Device, NodeTerm]
	pool            = inventory.Pool[Device, NodeTerm]
	poolState       = inventory.PoolState[Device, NodeTerm]
	listing         = inventory.Listing[Device, NodeTerm]
)

func (s *Snapshot) pools() *pools { return inventory.Of(s) }

type (
	sliceByName struct{ *Slice }
	sliceByPool struct{ *Slice }
)

func (a sliceByName) Less(b sliceByName) bool { return a.Name < b.Name }

// Less puts the latest generation of a pool first.
func (a sliceByPool) Less(b sliceByPool) bool {
	return cmp.Or(a.pool().Compare(b.pool()), cmp.Compare(b.Generation, a.Generation), strings.Compare(a.Name, b.Name)) < 0
}

func (s *Slice) pool() inventory.ID    { return inventory.ID{Driver: s.Driver, Name: s.Pool} }
func (id DeviceID) pool() inventory.ID { return inventory.ID{Driver: id.Driver, Name: id.Pool} }

// SetSlice adds a slice, or replaces the one of the same name. It takes time in
// proportion to the size of the slice's pool, and forgets what selectors said of
// that pool's devices.
func (s *Snapshot) SetSlice(slice Slice) error {
	if err := slice.flaw().in("slice", "", slice.Name); err != nil {
		return err
	}
	if old := s.dropSlice(slice.Name); old != nil && old.pool() != slice.pool() {
		s.publish(old.pool())
	}
	s.slices.Put(s.write().Owner(), sliceByName{&slice})
	s.poolSlices.Put(s.write().Owner(), sliceByPool{&slice})
	s.publish(slice.pool())
	return nil
}

// RemoveSlice removes a slice and reports whether there was one. Claims keep their
// devices, which are in use again if they return.
func (s *Snapshot) RemoveSlice(name string) bool {
	old := s.dropSlice(name)
	if old != nil {
		s.publish(old.pool())
	}
	return old != nil
}

func (s *Snapshot) dropSlice(name string) *Slice {
	old, ok := s.slices.Get(sliceByName{&Slice{Name: name}})
	if ok {
		s.slices.Delete(s.write().Owner(), old)
		s.poolSlices.Delete(s.write().Owner(), sliceByPool(old))
	}
	return old.Slice
}

// Device finds a device of a usable pool.
func (s *Snapshot) Device(id DeviceID) (*Device, bool) {
	pool := s.pools().State(id.pool())
	i, ok := pool.Find(id.Device)
	if !ok {
		return nil, false
	}
	return pool.Devices[i].Source, true
}

// publish compiles a pool afresh from the slices of its latest generation.
func (s *Snapshot) publish(id inventory.ID) {
	var latest []*Slice
	for slice := range s.poolSlices.From(sliceByPool{&Slice{Driver: id.Driver, Pool: id.Name, Generation: 1<<63 - 1}}) {
		if slice.pool() != id || len(latest) > 0 && slice.Generation < latest[0].Generation {
			break
		}
		latest = append(latest, slice.Slice)
	}
	s.recount(s.pools().Publish(s.write().Owner(), compilePool(id, latest))...)
}

// recount brings what is kept by slot up to date for some nodes: their pools, and
// the ledger's count of their free devices.
func (s *Snapshot) recount(nodes ...string) {
	for _, node := range nodes {
		if slot, ok := s.read().Slot(node); ok {
			s.write().SetDevices(slot, s.pools().IndexNode(s.write().Owner(), node, int(slot)))
		}
	}
}

// refresh is recount for the nodes of some pools whose holds have changed.
func (s *Snapshot) refresh(changed []*poolState) {
	for _, pool := range changed {
		for _, node := range pool.Nodes {
			if slot, ok := s.read().Slot(node); ok {
				s.write().SetDevices(slot, s.pools().Refresh(s.write().Owner(), node, int(slot), pool))
			}
		}
	}
}

func compilePool(id inventory.ID, parts []*Slice) *pool {
	why := unusable(parts)
	var counters []inventory.Amount
	var listings []listing
	for _, slice := range parts {
		reach := slice.Reach.and(Reach{})
		if why != "" && len(slice.Devices) == 0 {
			listings = append(listings, listing{Reach: reach})
		}
		counters = appendCounters(counters, slice.CounterSets)
		for i := range slice.Devices {
			d := &slice.Devices[i]
			l := d.listing()
			l.Reach = reach
			if d.Reach.Node != "" || !d.Reach.Nodes.empty() {
				l.Reach = slice.Reach.and(d.Reach)
			}
			listings = append(listings, l)
		}
	}
	if why != "" {
		return inventory.Unusable(id, why, listings)
	}
	return inventory.NewPool(id, counters, listings)
}

func (t NodeTerm) empty() bool { return len(t.Labels)+len(t.Name) == 0 }

// and joins two reaches that do not name different nodes.
func (r Reach) and(other Reach) inventory.Reach[NodeTerm] {
	both := inventory.Reach[NodeTerm]{
		Node: cmp.Or(r.Node, other.Node),
		Term: NodeTerm{Labels: slices.Concat(r.Nodes.Labels, other.Nodes.Labels), Name: slices.Concat(r.Nodes.Name, other.Nodes.Name)},
	}
	if !both.Term.empty() {
		both.Text = fmt.Sprintf("%q", both.Term)
	}
	if i := slices.IndexFunc(both.Term.Labels, func(r Requirement) bool { return r.Operator == In }); i >= 0 {
		both.Label, both.Values = both.Term.Labels[i].Key, both.Term.Labels[i].Values
	}
	return both
}

func (d *Device) listing() listing {
	l := listing{
		Name: d.Name, Source: d, Counters: appendCounters(nil, d.Counters),
		Shareable: d.Shareable, Tainted: len(d.Taints) > 0, Binds: d.BindsToNode, Delayed: d.Delayed, Qualifies: d.QualifyCapacity,
	}
	if d.Shareable {
		for name, capacity := range d.Capacity {
			l.Capacities = append(l.Capacities, inventory.Amount{Name: name, Value: int64(capacity.Value)})
		}
	}
	return l
}

func appendCounters(amounts []inventory.Amount, sets map[string]Quantities) []inventory.Amount {
	for set, counters := range sets {
		for name, value := range counters {
			amounts = append(amounts, inventory.Amount{Set: set, Name: name, Value: int64(value)})
		}
	}
	return amounts
}

// unusable returns why the slices of one generation do not make a pool, or "".
func unusable(parts []*Slice) string {
	sets, names := map[string]Quantities{}, map[string]bool{}
	for _, slice := range parts {
		if slice.SliceCount != 0 && slice.SliceCount != len(parts) {
			return fmt.Sprintf("it has %d of %d slices", len(parts), slice.SliceCount)
		}
		for _, set := range slices.Sorted(maps.Keys(slice.CounterSets)) {
			if _, repeated := sets[set]; repeated {
				return fmt.Sprintf("it has two counter sets named %q", set)
			}
			sets[set] = slice.CounterSets[set]
		}
	}
	for _, slice := range parts {
		for i := range slice.Devices {
			switch d := &slice.Devices[i]; {
			case names[d.Name]:
				return fmt.Sprintf("it has two devices named %q", d.Name)
			case !d.drawsOnly(sets):
				return fmt.Sprintf("its device %q draws on an unknown counter", d.Name)
			default:
				names[d.Name] = true
			}
		}
	}
	return ""
}

func (d *Device) drawsOnly(sets map[string]Quantities) bool {
	for set, draws := range d.Counters {
		counters, ok := sets[set]
		if !ok {
			return false
		}
		for name := range draws {
			if _, ok := counters[name]; !ok {
				return false
			}
		}
	}
	return true
}
