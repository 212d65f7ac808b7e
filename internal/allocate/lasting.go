package allocate

import (
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// This file is for callers that keep an answer about one node from one Allocator
// to the next. With the same preference, it holds for claims with equal keys on a
// node with the same Stocks, if both allocators are Insular and it needed no search.

// Stocks are the pools that name a node, and what is left of them. They are never
// modified, so equal pointers are equal state.
type Stocks = []*inventory.Stock[snapshot.Device, snapshot.NodeTerm]

// Stocks returns those of a node, with the holds taken.
func (a *Allocator) Stocks(slot ledger.Slot) Stocks { return a.pools.Seated(int(slot)) }

// Insular reports whether what each node serves depends on its Stocks alone.
func (a *Allocator) Insular() bool { return a.options.Delegate == nil && !a.pools.HasWide() }

// Searched reports whether any question so far went beyond counting and matching,
// or failed. Later answers may then owe something to the budget or to each other.
func (a *Allocator) Searched() bool { return a.searched != nil || a.doubtful || a.err != nil }

// AppendKey appends a text that is equal only for claims that get the same
// devices, whichever Allocator compiled them.
func (a *Allocator) AppendKey(text []byte, c *Claim) []byte {
	k := key(text).number(len(c.requests)).number(len(c.rules))
	for _, options := range c.requests {
		k = k.number(len(options))
		for _, option := range options {
			k = k.text(option.text)
		}
	}
	// The order in which requests pick their devices depends on the other claims.
	k = k.number(len(c.members))
	for _, m := range c.members {
		k = k.number(len(m.origins))
		for _, request := range m.origins {
			k = k.number(request)
		}
	}
	for _, r := range c.rules {
		k = append(k.text(a.attributes[r.attribute]).flag(r.distinct), r.covers[:len(c.requests)]...)
	}
	return k
}
