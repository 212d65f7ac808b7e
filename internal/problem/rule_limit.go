package problem

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
)

// RuleLimit bounds what the pods of a domain consume together.
const RuleLimit Rule = "limit"

// A Limit is all of the snapshot's limits on one resource by the same keys.
type Limit struct {
	// Partition has only the domains that are limited.
	Partition
	// Amounts, by shape, is what one pod adds to the sum.
	Amounts []int64

	resource string
	room     map[Part]int64 // before the placement
	// find, if not nil, gives what room lacks. It visits the domain.
	find  func(Part) int64
	taken *counter
}

// Room returns how much more the domain of a node, which must be in one, takes.
func (l *Limit) Room(slot ledger.Slot) int64 {
	part := l.Of(slot)
	room, known := l.room[part]
	if !known && l.find != nil {
		room = l.find(part)
		l.room[part] = room
	}
	return room - l.taken.at(slot)
}

// A limitFamily gathers limits that differ only in their domain and maximum.
type limitFamily struct {
	keys     []string
	resource string
	each     int64            // the least maximum among those for every domain, or -1
	single   map[string]int64 // the same for single domains, by a key for their values
}

func (f *limitFamily) add(limit ledger.Limit) {
	if len(limit.Values) == 0 {
		if f.each < 0 || limit.Max < f.each {
			f.each = limit.Max
		}
		return
	}
	domain := string(fingerprint.Append(nil, &limit.Values))
	if earlier, ok := f.single[domain]; !ok || limit.Max < earlier {
		f.single[domain] = limit.Max
	}
}

func (f *limitFamily) maxAround(labels map[string]string) (most int64, limited bool) {
	most, limited = math.MaxInt64, f.each >= 0
	if limited {
		most = f.each
	}
	if len(f.single) == 0 {
		return most, limited
	}
	values := make([]string, len(f.keys))
	for i, key := range f.keys {
		values[i] = labels[key]
	}
	if own, ok := f.single[string(fingerprint.Append(nil, &values))]; ok {
		return min(most, own), true
	}
	return most, limited
}

func compileLimits(c *compiler) {
	var families []*limitFamily
	for _, limit := range c.store.Limits() {
		i := slices.IndexFunc(families, func(f *limitFamily) bool {
			return f.resource == limit.Resource && slices.Equal(f.keys, limit.Keys)
		})
		if i < 0 {
			i, families = len(families), append(families, &limitFamily{limit.Keys, limit.Resource, -1, map[string]int64{}})
		}
		families[i].add(limit)
	}
	for _, f := range families {
		if consumers := c.shapesWhere(func(s *Shape) bool { return s.Pod.Consumes(f.resource) > 0 }); !consumers.empty() {
			compileLimit(c, f, consumers)
		}
	}
}

func compileLimit(c *compiler, f *limitFamily, consumers ShapeSet) {
	division, column := c.Table.Division(f.keys), c.Table.Resource(f.resource)
	maxOf := func(part Part) (int64, bool) { return f.maxAround(c.Node(division.Nodes(int(part - 1))[0]).Labels) }
	limited := map[Part]bool{NoPart: false}
	l := &Limit{Amounts: make([]int64, len(c.Shapes)), resource: f.resource, room: map[Part]int64{}}
	l.Of = func(slot ledger.Slot) Part {
		part := Part(division.Of(slot) + 1)
		if f.each >= 0 {
			return part
		}
		if _, known := limited[part]; !known {
			_, limited[part] = maxOf(part)
		}
		return part * Part(oneIf(limited[part]))
	}
	l.find = func(part Part) int64 {
		var consumed int64
		for _, slot := range division.Nodes(int(part - 1)) {
			consumed = wide.Add(consumed, column.Consumed(slot))
		}
		most, _ := maxOf(part)
		return max(most-consumed, 0)
	}
	c.each(consumers, func(shape int, s *Shape) { l.Amounts[shape] = s.Pod.Consumes(f.resource) })
	addLimit(c, Reason{RuleLimit, f.resource}, l, consumers)
}

func addLimit(c *compiler, reason Reason, l *Limit, consumers ShapeSet) {
	l.taken = c.counting(newCounter(l.Partition), consumers)
	l.taken.worth = l.Amounts
	c.couple(reason, consumers, consumers, []Partition{l.Partition}, func(shape int, slot ledger.Slot) bool {
		return l.Of(slot) == NoPart || l.Amounts[shape] <= l.Room(slot)
	})
	c.Limits = append(c.Limits, l)
}
