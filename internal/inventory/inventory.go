// Package inventory is the dense state behind a snapshot's devices: the pools,
// what is left of each, and which of them a node sees.
//
// Devices are numbered by name within their pool, and pools are listed by name,
// so nothing here depends on history. D is the type of a device and T that of a
// node term. They are type parameters because the package that defines them
// imports this one.
package inventory

import (
	"iter"
	"slices"

	"github.com/muster/muster/internal/cow"
)

// An Inventory holds the pools. The zero value is empty. It is copied by
// assignment and written by an owner, as the containers of package cow are.
//
// A write takes time in proportion to the size of the pools that it touches.
type Inventory[D, T any] struct {
	// wide is the part of stocks that not only one node at a time draws on.
	stocks, wide cow.Set[stocked[D, T]]
	shelves      cow.Set[shelf[D, T]]
	// seated has the stocks of each present node's shelf again, by the number that
	// Seat was given. A decision reads it once for each node, and names are slow.
	seated cow.Vec[*Seat[D, T]]
	// library is made with the first pool, so that all copies which share one share it.
	library *library
}

// A Seat has the pools that name a node. It is replaced when any of them is, so its
// tags last as long as the node's own devices stay as they are.
type Seat[D, T any] struct {
	Stocks []*Stock[D, T]
	// Whole is set if the node reaches all their devices, whatever its labels.
	Whole bool
	Tags  Tags
}

type stocked[D, T any] struct {
	id    ID
	stock *Stock[D, T]
}

func (a stocked[D, T]) Less(b stocked[D, T]) bool { return a.id.Compare(b.id) < 0 }

// A shelf has the pools that name a node, which need not exist.
type shelf[D, T any] struct {
	node   string
	stocks []*Stock[D, T] // in order of ID; replaced, never modified
}

func (a shelf[D, T]) Less(b shelf[D, T]) bool { return a.node < b.node }

// A Handle is embedded in a public type to hold its Inventory, which is then open
// to this module and closed to its users.
type Handle[D, T any] struct{ held Inventory[D, T] }

func (h *Handle[D, T]) inventory() *Inventory[D, T] { return &h.held }

// A Holder is a pointer to a type that embeds a Handle.
type Holder[D, T any] interface{ inventory() *Inventory[D, T] }

// Of returns the inventory of h.
func Of[D, T any](h Holder[D, T]) *Inventory[D, T] { return h.inventory() }

// Stock returns a pool, which is empty if it is not published.
func (v *Inventory[D, T]) Stock(id ID) *Stock[D, T] {
	if found, ok := v.stocks.Get(stocked[D, T]{id: id}); ok {
		return found.stock
	}
	return &Stock[D, T]{Pool: &Pool[D, T]{ID: id}}
}

// Stocks yields all pools, in order.
func (v *Inventory[D, T]) Stocks() iter.Seq[*Stock[D, T]] { return listed(&v.stocks) }

// Wide yields, in order, the pools that have a zone without a node or a device
// that is not Lone.
func (v *Inventory[D, T]) Wide() iter.Seq[*Stock[D, T]] { return listed(&v.wide) }

// HasWide reports whether Wide yields any.
func (v *Inventory[D, T]) HasWide() bool {
	_, ok := v.wide.Ceil(stocked[D, T]{})
	return ok
}

func listed[D, T any](set *cow.Set[stocked[D, T]]) iter.Seq[*Stock[D, T]] {
	return func(yield func(*Stock[D, T]) bool) {
		for s := range set.From(stocked[D, T]{}) {
			if !yield(s.stock) {
				return
			}
		}
	}
}

// Naming returns, in order, the pools that have a zone with the node's name. They
// must not be modified.
func (v *Inventory[D, T]) Naming(node string) []*Stock[D, T] {
	found, _ := v.shelves.Get(shelf[D, T]{node: node})
	return found.stocks
}

// Seated is Naming for a node's number.
func (v *Inventory[D, T]) Seated(number int) []*Stock[D, T] {
	if seat := v.SeatOf(number); seat != nil {
		return seat.Stocks
	}
	return nil
}

// SeatOf returns the seat of a node's number, which may be nil if it has no pools.
func (v *Inventory[D, T]) SeatOf(number int) *Seat[D, T] { return v.seated.Get(number) }

// Seat files a node's pools under its number, and returns how many Free devices
// name it. It must be called when a node arrives, and when a write returns its name.
func (v *Inventory[D, T]) Seat(o *cow.Owner, node string, number int) (n int) {
	stocks := v.Naming(node)
	if !slices.Equal(stocks, v.Seated(number)) {
		divided := func(s *Stock[D, T]) bool { return len(s.Zones) > 1 || s.Zones[0].Text != "" }
		*v.seated.Ref(o, number) = &Seat[D, T]{Stocks: stocks, Whole: !slices.ContainsFunc(stocks, divided)}
	}
	for _, s := range stocks {
		for _, zone := range s.ZonesOf(node) {
			n += zone.Devices.Common(s.Free)
		}
	}
	return n
}

// Publish replaces a pool and keeps the holds on it. A pool without zones is
// withdrawn. It returns the nodes that must be seated again.
func (v *Inventory[D, T]) Publish(o *cow.Owner, p *Pool[D, T]) (nodes []string) {
	if v.library == nil {
		v.library = new(library)
	}
	old := v.Stock(p.ID)
	for _, node := range old.nodes() {
		v.shelve(o, node, p.ID, nil)
	}
	if old.wide() {
		v.wide.Delete(o, stocked[D, T]{id: p.ID})
	}
	return append(old.nodes(), v.put(o, newStock(p, old.uses))...)
}

// Hold adds some holds, and returns the nodes that must be seated again.
func (v *Inventory[D, T]) Hold(o *cow.Owner, holds []Hold) []string { return v.charge(o, holds, 1) }

// Release takes off holds that were added, and is otherwise like Hold.
func (v *Inventory[D, T]) Release(o *cow.Owner, holds []Hold) []string { return v.charge(o, holds, -1) }

func (v *Inventory[D, T]) charge(o *cow.Owner, holds []Hold, sign int) (nodes []string) {
	for len(holds) > 0 {
		old := v.Stock(holds[0].Pool)
		uses := slices.Clone(old.uses)
		for ; len(holds) > 0 && holds[0].Pool == old.ID; holds = holds[1:] {
			uses = charged(uses, holds[0], sign)
		}
		nodes = append(nodes, v.put(o, newStock(old.Pool, uses))...)
	}
	return nodes
}

// put files a stock, and returns the nodes that it names.
func (v *Inventory[D, T]) put(o *cow.Owner, s *Stock[D, T]) []string {
	entry := stocked[D, T]{s.ID, s}
	if len(s.Zones)+len(s.uses) == 0 {
		v.stocks.Delete(o, entry)
		return nil
	}
	v.stocks.Put(o, entry)
	if s.wide() {
		v.wide.Put(o, entry)
	}
	nodes := s.nodes()
	for _, node := range nodes {
		v.shelve(o, node, s.ID, s)
	}
	return nodes
}

// shelve replaces a pool on a node's shelf with s, or with nothing if s is nil.
func (v *Inventory[D, T]) shelve(o *cow.Owner, node string, id ID, s *Stock[D, T]) {
	stocks := slices.Clone(v.Naming(node))
	i, ok := slices.BinarySearchFunc(stocks, id, func(s *Stock[D, T], id ID) int { return s.Compare(id) })
	if ok {
		stocks = slices.Delete(stocks, i, i+1)
	}
	if s != nil {
		stocks = slices.Insert(stocks, i, s)
	}
	if len(stocks) == 0 {
		v.shelves.Delete(o, shelf[D, T]{node: node})
		return
	}
	v.shelves.Put(o, shelf[D, T]{node, stocks})
}
