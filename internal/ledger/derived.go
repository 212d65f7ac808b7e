package ledger

import (
	"sync"
	"sync/atomic"
)

// derived keeps what has been worked out from the names, labels and traits of a table's
// nodes. Forks share it, and a write that changes any of those starts a new one.
type derived struct {
	values sync.Map // by string
	count  atomic.Int32
}

// mostDerived bounds the values that are kept. A cluster has a few ways to be split and to
// pick the nodes of a spread, which all its workloads share.
const mostDerived = 256

// Derive returns the result of compute, which is called again only once the nodes have
// changed. Of t it must read only the slots, names, labels and traits of the nodes. The key
// must stand for all else that it reads, and the result must not be modified or refer to t.
func Derive[T any](t *Table, key []byte, compute func() T) T {
	d := t.derived
	if d == nil {
		return compute()
	}
	if value, ok := d.values.Load(string(key)); ok {
		return value.(T)
	}
	if d.count.Add(1)%mostDerived == 0 {
		d.values.Clear()
	}
	value, _ := d.values.LoadOrStore(string(key), compute())
	return value.(T)
}
