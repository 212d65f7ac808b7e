package inventory

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// An ID names a pool.
type ID struct{ Driver, Name string }

// Compare orders by driver and then by name.
func (a ID) Compare(b ID) int {
	if a.Driver != b.Driver {
		return strings.Compare(a.Driver, b.Driver)
	}
	return strings.Compare(a.Name, b.Name)
}

// An Amount is so much of a counter of some Set, or of a capacity if Set is empty.
type Amount struct {
	Set, Name string
	Value     int64
}

func (a Amount) compare(b Amount) int {
	return cmp.Or(strings.Compare(a.Set, b.Set), strings.Compare(a.Name, b.Name))
}

// Respells reports whether one name is bare, and the other is the same in a driver's domain.
func Respells(driver, a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	domain, id, qualified := strings.Cut(b, "/")
	return qualified && domain == driver && id == a
}

// A Reach is the nodes that can use a device: those that pass Term and, unless
// Node is empty, have that name.
type Reach[T any] struct {
	Node string
	Term T
	// Text is equal only for equal terms.
	Text string
	// Label, if not empty, is one that must have one of Values for Term to pass.
	Label  string
	Values []string
}

func (a Reach[T]) compare(b Reach[T]) int {
	return cmp.Or(strings.Compare(a.Node, b.Node), strings.Compare(a.Text, b.Text))
}

// A Listing is a device as it is published.
type Listing[D, T any] struct {
	Name   string
	Source *D
	Reach  Reach[T]

	Shareable, Tainted, Binds, Delayed bool
	// Capacities are read only if the device is shareable.
	Capacities, Counters []Amount
	// Qualifies is set if a hold may name a capacity with or without the driver's domain.
	Qualifies bool
}

// A Pool is the devices of one pool, numbered in order of name. Only its tags
// and memos ever change, so it is shared by every fork until a slice is replaced.
type Pool[D, T any] struct {
	ID
	// Flaw, if not empty, is why the pool is unusable. It then has only Areas.
	Flaw    string
	Devices []Device[D]
	// Limits are the counters, and then the capacities of each shareable device.
	Limits []Amount

	selections memo[Selection]
	columns    memo[Column]
	Tags       Tags

	All, Shareable, Tainted, Binds, Delayed Set
	// Local has the devices that name a node, as do all that they share counters
	// with. Far has those that neither name nor bind to a node, nor share counters
	// with one that does.
	Local, Far Set
	words      [7]uint64 // the memory of those sets, if that is enough

	// Areas group the devices by reach, in order of node. Nodes are those that they name.
	Areas []Area[T]
	Nodes []string
	// CounterGroups are the devices that counter sets tie to each other, such as the
	// partitions of one GPU.
	CounterGroups [][]int
}

// A Device is one device of a pool.
type Device[D any] struct {
	Name         string
	Source       *D
	Area         int
	CounterGroup int // NoCounterGroup if it draws on no counter
	Draws        []Draw
	// Its capacities are Limits[First:End], in order of name.
	First, End int
	qualifies  bool
}

// NoCounterGroup is the CounterGroup of a device that draws on no counter.
const NoCounterGroup = -1

// A Draw is a positive amount of one of the pool's Limits.
type Draw struct {
	Limit  int
	Amount int64
}

// An Area is the devices of a pool that have one reach, such as all that name the node n1,
// or all for the nodes with rack=r7.
type Area[T any] struct {
	Reach[T]
	Devices Set
}

// NewPool compiles a pool, and keeps its arguments. No name may be repeated, and
// the devices must draw only on the given counters.
func NewPool[D, T any](id ID, counters []Amount, listings []Listing[D, T]) *Pool[D, T] {
	slices.SortFunc(counters, Amount.compare)
	slices.SortFunc(listings, func(a, b Listing[D, T]) int { return strings.Compare(a.Name, b.Name) })
	n := len(listings)
	p := &Pool[D, T]{ID: id, Devices: make([]Device[D], n), Limits: counters}
	p.findAreas(listings)
	words := append(p.words[:0], make(Set, 7*Words(n))...)
	for i, set := range []*Set{&p.All, &p.Shareable, &p.Tainted, &p.Binds, &p.Delayed, &p.Local, &p.Far} {
		*set = words[i*Words(n) : (i+1)*Words(n)]
	}
	for i := range listings {
		p.add(i, &listings[i], counters)
	}
	p.findCounterGroups(listings)
	return p
}

// Unusable returns a pool without devices that is seen wherever the listings are.
func Unusable[D, T any](id ID, flaw string, listings []Listing[D, T]) *Pool[D, T] {
	p := &Pool[D, T]{ID: id, Flaw: flaw}
	p.findAreas(listings)
	return p
}

// findAreas sets Nodes and Areas, whose sets it leaves empty.
func (p *Pool[D, T]) findAreas(listings []Listing[D, T]) {
	reaches := make([]Reach[T], len(listings))
	for i := range listings {
		reaches[i] = listings[i].Reach
	}
	slices.SortFunc(reaches, Reach[T].compare)
	for _, reach := range slices.CompactFunc(reaches, func(a, b Reach[T]) bool { return a.compare(b) == 0 }) {
		p.Areas = append(p.Areas, Area[T]{reach, NewSet(len(p.Devices))})
		if reach.Node != "" {
			p.Nodes = append(p.Nodes, reach.Node)
		}
	}
	p.Nodes = slices.Compact(p.Nodes)
}

func (p *Pool[D, T]) add(i int, l *Listing[D, T], counters []Amount) {
	d := &p.Devices[i]
	d.Name, d.Source, d.CounterGroup = l.Name, l.Source, NoCounterGroup
	d.qualifies = l.Qualifies
	d.Area, _ = slices.BinarySearchFunc(p.Areas, l.Reach, func(z Area[T], r Reach[T]) int { return z.compare(r) })
	p.Areas[d.Area].Devices.Add(i)
	slices.SortFunc(l.Counters, Amount.compare)
	for _, c := range l.Counters {
		if limit, _ := slices.BinarySearchFunc(counters, c, Amount.compare); c.Value > 0 {
			d.Draws = append(d.Draws, Draw{limit, c.Value})
		}
	}
	d.First = len(p.Limits)
	if l.Shareable {
		slices.SortFunc(l.Capacities, Amount.compare)
		p.Limits = append(p.Limits, l.Capacities...)
	}
	d.End = len(p.Limits)
	p.All.Add(i)
	p.Shareable.addIf(l.Shareable, i)
	p.Tainted.addIf(l.Tainted, i)
	p.Binds.addIf(l.Binds, i)
	p.Delayed.addIf(l.Delayed, i)
}

func (s Set) addIf(ok bool, i int) {
	if ok {
		s.Add(i)
	}
}

// findCounterGroups sets CounterGroups, Local and Far.
func (p *Pool[D, T]) findCounterGroups(listings []Listing[D, T]) {
	tied, firstUser := NewPartition(len(listings)), map[string]int{}
	for i, d := range p.Devices {
		for _, draw := range d.Draws {
			if first, ok := firstUser[p.Limits[draw.Limit].Set]; ok {
				tied.Merge(first, i)
			} else {
				firstUser[p.Limits[draw.Limit].Set] = i
			}
		}
	}
	for _, cell := range tied.Groups() {
		node := listings[cell[0]].Reach.Node
		oneNode := !slices.ContainsFunc(cell, func(i int) bool { return listings[i].Reach.Node != node })
		binds, draws := slices.ContainsFunc(cell, p.Binds.Has), len(p.Devices[cell[0]].Draws) > 0
		for _, i := range cell {
			p.Local.addIf(oneNode && node != "", i)
			p.Far.addIf(oneNode && node == "" && !binds, i)
			if draws {
				p.Devices[i].CounterGroup = len(p.CounterGroups)
			}
		}
		if draws {
			p.CounterGroups = append(p.CounterGroups, cell)
		}
	}
}

// Find returns the number of a device.
func (p *Pool[D, T]) Find(name string) (int, bool) {
	return sort.Find(len(p.Devices), func(i int) int { return strings.Compare(name, p.Devices[i].Name) })
}

// AreasOf returns the areas that name a node, or with "" those that name none.
func (p *Pool[D, T]) AreasOf(node string) []Area[T] {
	first := sort.Search(len(p.Areas), func(i int) bool { return p.Areas[i].Node >= node })
	end := first
	for end < len(p.Areas) && p.Areas[end].Node == node {
		end++
	}
	return p.Areas[first:end]
}

// multiNode reports whether p can be seen from a node that it does not name, or ties
// nodes together.
func (p *Pool[D, T]) multiNode() bool {
	return len(p.AreasOf("")) > 0 || p.Local.Len() < len(p.Devices)
}
