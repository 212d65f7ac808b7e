// Package storage has a snapshot's indexes of volumes, so that a decision reads only those
// of the nodes and claims that it is about. All are copy-on-write, as package cow describes.
//
// Volumes (V), capacities (C) and attachments (A) are type parameters because the package
// that defines them imports this one.
package storage

// A Store has the indexes, each with the parts of its Key. The zero value is empty.
type Store[V, C, A any] struct {
	Volumes  Index[*V] // name
	Reserved Index[*V] // the namespace and name of its claim, name
	Free     Shelves[*V]

	Capacities Index[*C] // name
	Offered    Shelves[*C]

	SelectedNodes Index[string] // the namespace and name of a claim

	Limits  Index[map[string]int] // node
	Limited Index[struct{}]       // a driver, a node that limits it

	Attachments Index[*A] // name
	AttachedTo  Index[*A] // node, driver, handle, name
	AttachedBy  Index[*A] // driver, handle, name
}

// A Handle is embedded in a public type to hold its Store, which is then open to this module
// and closed to its users.
type Handle[V, C, A any] struct{ held Store[V, C, A] }

func (h *Handle[V, C, A]) storage() *Store[V, C, A] { return &h.held }

// Of returns the store of what embeds a Handle.
func Of[V, C, A any](holder interface{ storage() *Store[V, C, A] }) *Store[V, C, A] {
	return holder.storage()
}
