// Package forest does the arithmetic of queues that lend each other quota. It is Kueue's: for
// one flavor and resource, and a queue x with children c,
//
//	total(x) = nominal(x) + Σ (total(c) − kept(c))
//	kept(x)  = max(0, total(x) − lend(x))
//	used(x)  = what its own pods use + Σ max(0, used(c) − kept(c))
//
// A [Forest] keeps those sums up to date in a snapshot. A [View] is a private copy of the
// queues that one decision reads, in which it can try pods out.
package forest

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/wide"
)

// Unlimited is the largest quota, and stands for any larger one. It leaves room to add a few.
const Unlimited = 1 << 60

// mostUsed stands for any larger use, and so overdraws every quota.
const mostUsed = 2 * Unlimited

func clamp(n int64) int64 { return min(max(n, -Unlimited), Unlimited) }

// A Pair is a flavor and a resource. All amounts are of one pair.
type Pair struct{ Flavor, Resource string }

func (p Pair) compare(q Pair) int {
	return cmp.Or(strings.Compare(p.Flavor, q.Flavor), strings.Compare(p.Resource, q.Resource))
}

// A Quota is what a queue lists for one pair.
type Quota struct {
	Pair
	Nominal, Borrow, Lend, Floor int64
}

// A Config is a queue as it was given.
type Config struct {
	Parent string
	Quotas []Quota
	Weight float64
	// Source is the *snapshot.Queue, whose type this package cannot name.
	Source any
}

// A Forest has an account for each queue that is set, is named as a parent or is charged. The
// zero value is empty. It is copied by assignment, as the containers of package cow are.
type Forest struct {
	accounts cow.Set[*account]
	edges    cow.Set[edge]
}

type account struct {
	owner  *cow.Owner
	name   string
	config *Config // nil unless the queue is set
	cells  []cell  // in order of pair; none is zero
}

func (a *account) Less(b *account) bool { return a.name < b.name }

func (a *account) parent() string {
	if a.config == nil {
		return ""
	}
	return a.config.Parent
}

// An edge joins a queue that is set to its parent, whose name is empty for a root.
type edge struct{ parent, child string }

func (a edge) Less(b edge) bool {
	return a.parent < b.parent || a.parent == b.parent && a.child < b.child
}

// A cell has one queue's sums for one pair. They are exact, so any change can be undone.
type cell struct {
	Pair
	quota      *Quota   // nil unless the queue lists the pair
	lent, used wide.Sum // lent is what the children add to the total
}

func (c *cell) level() level {
	l := level{total: c.lent.Within(Unlimited), used: c.used.Within(mostUsed), borrow: Unlimited}
	if q := c.quota; q != nil {
		l.listed, l.total, l.borrow, l.floor = true, clamp(l.total+clamp(q.Nominal)), clamp(q.Borrow), q.Floor
		if q.Lend < Unlimited {
			l.kept = max(l.total-q.Lend, 0)
		}
	}
	return l
}

func (f *Forest) find(name string) *account {
	a, _ := f.accounts.Get(&account{name: name})
	return a
}

// write returns an account for o to modify, which it makes if there is none.
func (f *Forest) write(o *cow.Owner, name string) *account {
	a := f.find(name)
	switch {
	case a == nil:
		a = &account{owner: o, name: name}
	case a.owner != o:
		a = &account{o, name, a.config, slices.Clone(a.cells)}
	default:
		return a
	}
	f.accounts.Put(o, a)
	return a
}

// change edits one cell of an account, and carries the difference up to the root.
func (f *Forest) change(o *cow.Owner, name string, pair Pair, edit func(*cell)) {
	a := f.write(o, name)
	i, found := slices.BinarySearchFunc(a.cells, pair, func(c cell, pair Pair) int { return c.compare(pair) })
	if !found {
		a.cells = slices.Insert(a.cells, i, cell{Pair: pair})
	}
	before := a.cells[i].level()
	edit(&a.cells[i])
	after := a.cells[i].level()
	if a.cells[i] == (cell{Pair: pair}) {
		a.cells = slices.Delete(a.cells, i, i+1)
	}
	f.carry(o, a.parent(), pair, before, after)
	f.dropIfUnused(o, a)
}

// carry tells a parent, if there is one, that a child's level has changed.
func (f *Forest) carry(o *cow.Owner, parent string, pair Pair, before, after level) {
	lent, used := after.lent()-before.lent(), after.excess()-before.excess()
	if parent != "" && (lent != 0 || used != 0) {
		f.change(o, parent, pair, func(c *cell) {
			c.lent.Add(lent)
			c.used.Add(used)
		})
	}
}

func (f *Forest) dropIfUnused(o *cow.Owner, a *account) {
	if a.config == nil && len(a.cells) == 0 {
		f.accounts.Delete(o, a)
	}
}

// Charge adds an amount, which is negative to take it back, to what a queue's own pods use.
// It takes O(d log n) for n queues of depth d.
func (f *Forest) Charge(o *cow.Owner, queue string, pair Pair, amount int64) {
	if amount != 0 {
		f.change(o, queue, pair, func(c *cell) { c.used.Add(amount) })
	}
}

// Set adds or replaces a queue or, given nil, removes it. Its use and its children stay. The
// parent must not be the queue or lie below it.
func (f *Forest) Set(o *cow.Owner, name string, config *Config) {
	a := f.write(o, name)
	if a.config != nil {
		f.edges.Delete(o, edge{a.parent(), name})
	}
	for i := range a.cells {
		c := &a.cells[i]
		f.carry(o, a.parent(), c.Pair, c.level(), level{})
		c.quota = nil
	}
	a.cells = slices.DeleteFunc(a.cells, func(c cell) bool { return c == cell{Pair: c.Pair} })
	a.config = config
	if config == nil {
		f.dropIfUnused(o, a)
		return
	}
	f.edges.Put(o, edge{config.Parent, name})
	for i := range a.cells {
		f.carry(o, config.Parent, a.cells[i].Pair, level{}, a.cells[i].level())
	}
	for i := range config.Quotas {
		f.change(o, name, config.Quotas[i].Pair, func(c *cell) { c.quota = &config.Quotas[i] })
	}
}

// Config returns nil for a queue that is not set.
func (f *Forest) Config(name string) *Config {
	if a := f.find(name); a != nil {
		return a.config
	}
	return nil
}

// Configs yields those of the queues that are set, in order of name.
func (f *Forest) Configs() iter.Seq[*Config] {
	return func(yield func(*Config) bool) {
		for a := range f.accounts.From(&account{}) {
			if a.config != nil && !yield(a.config) {
				return
			}
		}
	}
}

// Children yields the names of the queues directly below one, in order.
func (f *Forest) Children(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for e := range f.edges.From(edge{parent: name}) {
			if e.parent != name || !yield(e.child) {
				return
			}
		}
	}
}

// HasChildren reports whether any queue names this one as its parent.
func (f *Forest) HasChildren(name string) bool {
	e, ok := f.edges.Ceil(edge{parent: name})
	return ok && e.parent == name
}
