package ledger

import (
	"sync/atomic"

	"github.com/muster/muster/internal/cow"
)

// A Handle holds the Store of a snapshot, which embeds it under an unexported name. The
// searches take a *snapshot.Snapshot and need its indexes. An exported method would put an
// internal type in the public API, and a registered function would be global state. So Read
// reaches the store through one promoted, unexported method, and a Store has no method that
// writes. Writing and forking take the Handle itself, which only package snapshot can name.
type Handle[N, P any] struct {
	store Store[N, P]
	// shared is set while another handle has memory that store.owner allocated.
	shared atomic.Bool
}

func (h *Handle[N, P]) read() *Store[N, P] { return &h.store }

// Read returns the store of what embeds a Handle.
func Read[N, P any](holder interface{ read() *Store[N, P] }) *Store[N, P] { return holder.read() }

// Write returns the store of h for writing. The model must always be the same.
func Write[N, P any](h *Handle[N, P], model Model[N, P]) Writer[N, P] {
	if h.store.owner == nil || h.shared.Load() {
		h.store.owner, h.store.model = new(cow.Owner), model
		h.shared.Store(false)
	}
	return Writer[N, P]{&h.store}
}

// Fork makes to a copy of from. It counts as a read of from.
func Fork[N, P any](to, from *Handle[N, P]) {
	to.store = from.store
	to.store.owner = nil
	from.shared.Store(true)
}
